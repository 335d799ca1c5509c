"""How right each distribution test is, beside vsearch at 97%: on real studies, mock communities and simulations."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks.common import load_table, load_tsv, parser_with_data, print_table
from benchmarks.otu import measures
from benchmarks.otu.pairs import Scenario, error_scenarios, split_rate
from benchmarks.otu.peers import run_vsearch
from q2_dbotu.counts import feature_ids, sample_ids
from q2_dbotu.otu import assign_otus
from q2_dbotu.otu.settings import TESTS, Settings
from q2_dbotu.simulation import simulate_study

_REAL = ("moving-pictures", "cfs", "lulu", "mock-hmp", "miseq-sop-raw")
# Samples, strains, reads and error_cv. The test's settings were chosen on other sizes and seeds.
_SIMULATED = [
    (10, 50, 15_000, 0.3),
    (15, 60, 10_000, 0.9),
    (40, 100, 5000, 0.6),
    (100, 120, 2000, 0.9),
    (300, 150, 800, 0.5),
]
_FIRST_SEED = 100
_GEN_CRITS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15)
_JSD_CRITS = (0.2, 0.3, 0.4, 0.5, 0.7, 0.9, 0.99)


@dataclass(frozen=True)
class Study:
    table: biom.Table
    sequences: Mapping[str, str]
    strain_of: Mapping[str, str]

    def otus(self, method: str, **settings: float) -> pd.Series:
        if method == "vsearch":
            return run_vsearch(self.table, self.sequences)[0]
        return assign_otus(self.table, self.sequences, test=method, **settings)["otu-id"]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--simulated", type=Path, nargs="*", default=[], help="folders of further simulated studies")
    arguments = parser.parse_args()
    real = {name: _load(arguments.data / name) for name in _REAL}
    own = [simulate_study(*size, error_cv=cv, seed=_FIRST_SEED + n) for n, (*size, cv) in enumerate(_SIMULATED)]
    simulated = {"Own": [Study(study.table, study.sequences, study.strain_of) for study in own]}
    if arguments.simulated:
        simulated["Further"] = [_load(folder) for folder in arguments.simulated]

    def measure(method: str, **settings: float) -> dict[str, object]:
        return _real_studies(arguments.data, real, method, settings) | _simulations(simulated, method, settings)

    mackerel = _load(arguments.data / "mackerel")
    columns = {method: measure(method) | _mackerel(mackerel, method) for method in (*TESTS, "vsearch")}
    for test in TESTS:
        columns[test] |= _pairs(test) | ({} if test == "chi-squared" else _stability(real["cfs"], test))
    _print_columns("At the defaults", columns)
    _print_columns(
        "The default test by gen_crit", {str(crit): measure("calibrated", gen_crit=crit) for crit in _GEN_CRITS}
    )
    _print_columns("The jsd test by jsd_crit", {str(crit): measure("jsd", jsd_crit=crit) for crit in _JSD_CRITS})
    remaining = measures.merges_without_shared_sample(mackerel.table, mackerel.otus("calibrated"))
    print_table("The default's merges without a shared sample in mackerel", remaining.to_dict("records"))


def _load(folder: Path) -> Study:
    truth = load_tsv(folder / "truth.tsv") if (folder / "truth.tsv").exists() else {}
    return Study(load_table(folder), measures.load_sequences(folder / "seqs.fasta"), dict(truth.get("strain-id", {})))


def _print_columns(title: str, columns: dict[str, dict[str, object]]) -> None:
    print_table(title, pd.DataFrame(columns).fillna("").rename_axis("").reset_index().to_dict("records"))


def _real_studies(data: Path, real: dict[str, Study], method: str, settings: dict[str, float]) -> dict[str, object]:
    otus = {name: study.otus(method, **settings) for name, study in real.items()}
    mock_samples = {"mock-hmp": sample_ids(real["mock-hmp"].table), "miseq-sop-raw": ["Mock"]}
    outcomes = [
        measures.mock_outcome(
            real[name].table, otus[name], measures.true_features(data / name, real[name].sequences), samples
        )
        for name, samples in mock_samples.items()
    ]
    true, kept, _ = np.sum(outcomes, axis=0)
    unshared = sum(len(measures.merges_without_shared_sample(real[name].table, otus[name])) for name in _REAL[:3])
    return {
        "Merges of 5+ reads without a shared sample": unshared,
        "Merges across genera": sum(measures.merges_across_genera(data / name, otus[name]) for name in _REAL[:2]),
        f"Mock: true features kept, of {true}": kept,
        "Mock: spurious OTUs, denoised + raw": " + ".join(str(spurious) for *_, spurious in outcomes),
        "lulu: R²": f"{measures.richness_r_squared(data / 'lulu', real['lulu'].table, otus['lulu']):.3f}",
    }


def _simulations(simulated: dict[str, list[Study]], method: str, settings: dict[str, float]) -> dict[str, object]:
    rows: dict[str, object] = {}
    for source, studies in simulated.items():
        mistakes = [measures.simulated_mistakes(s.table, s.otus(method, **settings), s.strain_of) for s in studies]
        rows[f"{source} simulations: strains lost + spurious OTUs"] = "{} + {}".format(*np.sum(mistakes, axis=0))
    return rows


def _mackerel(study: Study, method: str) -> dict[str, object]:
    if method == "chi-squared":  # too slow
        return {}
    return {
        "mackerel: without a shared sample": len(measures.merges_without_shared_sample(study.table, study.otus(method)))
    }


def _pairs(test: str) -> dict[str, object]:
    rng = np.random.default_rng(0)
    max_samples, trials = (30, 1000) if test == "chi-squared" else (1000, 10_000)
    rows: dict[str, object] = {}
    for label, is_varying in (("Poisson", False), ("documented variation", True)):
        scenarios = error_scenarios(is_varying, max_samples)
        # The worst of many noisy rates is too high, so the worst few are measured afresh, with many more trials.
        suspects = sorted(scenarios, key=lambda scenario: -split_rate(scenario, test, trials, rng, enough=15))[:6]
        worst = max(split_rate(scenario, test, 20 * trials, rng, enough=100) for scenario in suspects)
        rows[f"Errors rejected at worst, ÷ `pval_crit`: {label}"] = f"{worst / Settings.pval_crit:,.1f}"
    power = split_rate(Scenario(200, 20, is_error=False), test, 1000, rng, enough=1000)
    return rows | {"20 reads told from 2,000": f"{power:.1%}"}


def _stability(study: Study, test: str) -> dict[str, object]:
    rng, table, expected = np.random.default_rng(0), study.table, study.otus(test)
    empty = [f"empty-{number}" for number in range(200)]
    counts = scipy.sparse.hstack([table.matrix_data, scipy.sparse.csr_matrix((table.shape[0], len(empty)))])
    padded = biom.Table(counts, feature_ids(table), sample_ids(table) + empty)
    shuffled = table.sort_order(rng.permutation(table.ids())).sort_order(
        rng.permutation(table.ids("observation")), "observation"
    )
    results = [Study(changed, study.sequences, {}).otus(test) for changed in (padded, shuffled)]
    moved = [(otus[expected.index] != expected).sum() for otus in (*results, study.otus(test, n_threads=2))]
    return {"cfs: moved by 200 empty samples, shuffling, threads": ", ".join(map(str, moved))}


if __name__ == "__main__":
    main()
