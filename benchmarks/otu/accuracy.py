"""How right the OTUs are, beside those of other programs: on mock communities, real studies and simulations."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import parser_with_data, print_table
from benchmarks.otu import measures, peers
from benchmarks.otu.studies import Study, diet_simulation, in_two_forms, load_study, raw_simulations, real_studies
from q2_dbotu.otu import assign_otus
from q2_dbotu.sequences.packed import reverse_complement

_SCORES = ["0 to 0.01", "0.01 to 0.1", "0.1 to 0.5", "0.5 to 0.9", "0.9 to 0.99", "0.99 to 1"]
Method = Callable[[Study], pd.DataFrame]  # gives `otu-id` and, if it has one, `reason`


def ours(study: Study, test: str = "error-model") -> pd.DataFrame:
    return assign_otus(study.table, study.sequences, test=test)


METHODS: dict[str, Method] = {
    "error-model": ours,
    "calibrated": partial(ours, test="calibrated"),
    "dbotu3": partial(ours, test="dbotu3"),
    "unoise3": lambda study: peers.run_unoise(study.table, study.sequences, minsize=8)[0].to_frame("otu-id"),
    "swarm": lambda study: peers.run_swarm(study.table, study.sequences).to_frame("otu-id"),
    "dada2": lambda study: peers.run_dada2(study.table, study.sequences).to_frame("otu-id"),
}


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--simulated", type=Path, nargs="*", default=[], help="folders of further simulated studies")
    arguments = parser.parse_args()
    real = real_studies(arguments.data)
    simulated = {"Raw simulations": raw_simulations(), "Simulated diets": [diet_simulation()]}
    if arguments.simulated:
        simulated["Further simulations"] = [load_study(folder) for folder in arguments.simulated]
    columns = {}
    for name in arguments.methods:
        columns[name] = on_real_studies(METHODS[name], arguments.data, real) | _on_two_forms(METHODS[name], real["cfs"])
        if name != "dada2":  # which is slow, and needs the reads' qualities to be itself
            columns[name] |= on_simulations(METHODS[name], simulated)
    print_columns("At the defaults", columns)
    print_table("Artefacts among features, by score", _calibration(real, simulated))


def print_columns(title: str, columns: Mapping[str, Mapping[str, object]]) -> None:
    print_table(title, pd.DataFrame(columns).fillna("").rename_axis("").reset_index().to_dict("records"))


def on_real_studies(method: Method, data: Path, real: Mapping[str, Study]) -> dict[str, object]:
    results = {name: method(study) for name, study in real.items()}
    otus = {name: result["otu-id"] for name, result in results.items()}
    kept, twins, artefacts = sum(study.mock.outcome(otus[name]) for name, study in real.items() if study.mock)
    denoised = ("moving-pictures", "cfs")
    across = sum(measures.merges_across_genera(data / name, _without("chimera", results[name])) for name in denoised)
    unshared = 0
    for name in (*denoised, "lulu"):
        listed = measures.merges_without_shared_sample(real[name].table, otus[name])
        unshared += _without("twin", results[name])[listed.index].ne(listed.index).sum()
    return {
        f"Mocks: true features kept, of {sum(len(study.mock.true) for study in real.values() if study.mock)}": kept,
        "Mocks: copies left": twins,
        "Mocks: artefacts left": artefacts,
        "Merges across genera": across,
        "Merges of 5+ reads without a shared sample": unshared,
        "`lulu`: R²": f"{measures.richness_r_squared(data / 'lulu', real['lulu'].table, otus['lulu']):.2f}",
        "`miseq-sop-raw`: OTUs": otus["miseq-sop-raw"].nunique(),
    }


def on_simulations(method: Method, simulated: Mapping[str, list[Study]]) -> dict[str, object]:
    rows: dict[str, object] = {}
    called_chimeras = []
    for source, studies in simulated.items():
        mistakes = np.zeros(3, int)
        for study in studies:
            result = method(study).reindex(columns=["otu-id", "reason"])
            mistakes += measures.simulated_mistakes(study.table, result["otu-id"], study.strain_of)
            called_chimeras += result["reason"][result.index.isin(study.strain_of.values())].eq("chimera").tolist()
        rows[f"{source}: strains lost (rare ones) + spurious OTUs"] = "{} ({}) + {}".format(*mistakes)
    return rows | {"Strains called chimeras": f"{np.mean(called_chimeras):.1%}" if any(called_chimeras) else ""}


def _without(reason: str, result: pd.DataFrame) -> pd.Series:
    """Return the OTUs with the merges for one reason undone."""
    return result["otu-id"].mask(result.reindex(columns=["reason"])["reason"] == reason, result.index.to_series())


def _on_two_forms(method: Method, study: Study) -> dict[str, object]:
    clean = method(study)["otu-id"].nunique()
    forms = {"strands": reverse_complement, "lengths": lambda sequence: sequence[:-10]}
    return {
        f"`cfs` at two {name}: more OTUs": f"{method(in_two_forms(study, form))['otu-id'].nunique() / clean - 1:.1%}"
        for name, form in forms.items()
    }


def _calibration(real: Mapping[str, Study], simulated: Mapping[str, list[Study]]) -> list[dict[str, object]]:
    """In a mock, contaminants are left out: nothing says whether they are organisms."""
    labelled = []
    for study in real.values():
        if mock := study.mock:
            features = [each for each in mock.present if mock.is_known(each) or mock.is_artefact(each)]
            scores = ours(study)["artefact-score"]
            labelled += [("Mocks", scores[each], not mock.is_known(each)) for each in features]
    for study in (study for studies in simulated.values() for study in studies):
        strains, result = set(study.strain_of.values()), ours(study)
        labelled += [("Simulations", score, each not in strains) for each, score in result["artefact-score"].items()]
    frame = pd.DataFrame(labelled, columns=["source", "score", "is-artefact"])
    bins = pd.cut(frame["score"], [0, 0.01, 0.1, 0.5, 0.9, 0.99, 1], labels=_SCORES, include_lowest=True).astype(str)
    return [
        {"": source} | {span: f"{each.mean():.0%} of {len(each):,}" for span, each in rows["is-artefact"].groupby(bins)}
        for source, rows in frame.groupby("source")
    ]


if __name__ == "__main__":
    main()
