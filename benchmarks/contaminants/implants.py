"""Real samples given a real blank's reagents and cross-talk: what cleaning recovers, and what the next steps conclude.

The samples are dealt into two groups that differ only in biomass, so every finding is false.
"""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import biom
import numpy as np
import pandas as pd

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.contaminants.studies import Scored
from q2_dbotu.contaminants import Cleaning, remove_contaminants
from q2_dbotu.latent import compare_groups
from q2_dbotu.richness import estimate_richness

# No implant in these shaped the method.
STUDIES = ("udca-trial", "stool-storage", "hmp-454", "case-control/gevers-ileum", "case-control/turnbaugh-obesity")
# The blanks, the molecules of reagent in a library, and whether biomass follows the habitat
DESIGNS = {
    "four blanks": (4, 150, False),
    "one blank": (1, 150, False),
    "sparse reagents": (4, 20, False),
    "rich habitats have little DNA": (4, 150, True),
}
N_SAMPLES, CROSS_TALK = 40, 0.003
SPLASH = 0.4  # each blank also gets 30 molecules of one sample, at this many reads for each of reagent


def implanted(
    data: Path, name: str, rng: np.random.Generator, n_blanks: int, molecules: int, by_habitat: bool
) -> tuple[Scored, biom.Table]:
    """Return the contaminated study, and its samples as they were."""
    whole = load_table(data / name).matrix_data.T.tocsr()
    own = whole[rng.permutation(np.flatnonzero(np.ravel(whole.sum(axis=1)) > 800))[:N_SAMPLES]].toarray()
    own, n = own[:, own.any(axis=0)], len(own)
    kit = load_table(data / "contamination" / "karstens").data("Blank")
    kit = kit[kit > 0] / kit.sum()
    is_poor = np.arange(n) % 2 == 0
    if by_habitat:  # the hardest case: the samples with the most features of their own have the least DNA
        private = own[:, np.count_nonzero(own, axis=0) == 1].sum(axis=1) / own.sum(axis=1)
        is_poor = private + rng.normal(0, 1e-9, n) > np.median(private)
    ratios = np.where(is_poor, 0.1, 0.01) * rng.lognormal(0, 0.8, n)  # of reagent to the sample's own DNA
    reads = np.r_[ratios * own.sum(axis=1), np.full(n_blanks, 0.15 * np.median(own.sum(axis=1)))]
    amounts = rng.multinomial(molecules, kit, len(reads)) * rng.gamma(2, size=(len(reads), len(kit)))
    own = np.pad(own, ((0, n_blanks), (0, len(kit))))
    counts = own.copy()
    counts[:, -len(kit) :] = rng.poisson(reads[:, None] * amounts / amounts.sum(axis=1, keepdims=True))
    splashed = own[rng.choice(np.flatnonzero(is_poor) if by_habitat else n, n_blanks)]
    splashes = rng.multinomial(30, splashed / splashed.sum(axis=1, keepdims=True))
    counts[n:] += rng.poisson(SPLASH * reads[n:, None] * splashes / 30)
    counts += rng.poisson(CROSS_TALK * np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum())

    samples, features = (
        np.array([f"{kind}{k}" for k in range(size)]) for kind, size in zip("sf", own.shape, strict=True)
    )
    columns = {
        "control": [None] * n + ["extraction"] * n_blanks,
        "concentration": np.r_[1 + 1 / ratios, np.ones(n_blanks)] * rng.lognormal(0, 0.3, len(reads)),
        "group": [*np.where(is_poor, "poor", "rich"), *[None] * n_blanks],
    }
    at = np.nonzero(counts[:n])
    truth = pd.DataFrame({"sample": samples[at[0]], "feature": features[at[1]], "own": own[at], "reads": counts[at]})
    study = Scored(biom.Table(counts.T, features, samples), pd.DataFrame(columns, samples), truth)
    return study, biom.Table(own[:n].T, features, samples[:n])


def conclusions(study: Scored, clean: biom.Table, cleaning: Cleaning) -> Iterator[dict[str, object]]:
    """Count each table's false findings, and set its richness against that of the clean samples."""
    metadata = study.metadata.loc[clean.ids(), ["group"]].assign(reagent=cleaning.samples["reagent-share"])
    depth, suspects = int(clean.sum("sample").min() / 2), cleaning.features.query("verdict == 'suspect'").index
    true = estimate_richness(clean, depth=depth)["richness"]
    for name, table, covariates in (
        ("clean", clean, []),
        ("contaminated", study.table.filter(clean.ids(), inplace=False), []),
        ("cleaned", cleaning.table, []),
        ("cleaned, with the share of reagent as a covariate", cleaning.table, ["reagent"]),
    ):
        results = compare_groups(table, metadata, "group", covariates=covariates, n_resamples=199)
        found = results.hypotheses.loc[results.hypotheses[results.verdict_column] <= 0.05, "feature-id"]
        row = {"Table": name, "Studies with a false finding, %": 100.0 * (len(found) > 0), "False findings": len(found)}
        if table is cleaning.table:
            row["Of those, not called suspect"] = (~found.isin(suspects)).sum()
        if table is not clean and not covariates:
            richness = estimate_richness(table, depth=depth)
            row["Bias of richness, %"] = 100 * (richness["richness"] / true - 1).median()
            is_held = true.between(richness["richness-lower"], richness["richness-upper"])
            row["Intervals that hold the clean estimate, %"] = 100 * is_held.mean()
        yield row


def with_leaks(data: Path, name: str) -> tuple[Scored, biom.Table]:
    """Return a ready-made implant, in two groups by concentration, and its samples as they were."""
    study = Scored.load(data, name)
    amounts = study.metadata["concentration"][study.metadata["control"].isna()]
    study.metadata["group"] = (amounts > amounts.median()).map({True: "rich", False: "poor"})
    own = study.truth.pivot(index="feature", columns="sample", values="own").fillna(0)[amounts.index]
    return study, biom.Table(own.to_numpy(), own.index, own.columns)


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--trials", type=int, default=4, help="for each study")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rng, scores, outcomes = np.random.default_rng(2), [], []
    for name, (design, settings), _ in product(STUDIES, DESIGNS.items(), range(arguments.trials)):
        study, clean = implanted(arguments.data, name, rng, *settings)
        cleaning = remove_contaminants(study.table, study.metadata, **study.options)
        table = cleaning.table
        scores.append({"Design": design} | study.score(table.matrix_data, table.ids("observation"), table.ids()))
        if design == "four blanks":
            outcomes += conclusions(study, clean, cleaning)
    by_design = pd.DataFrame(scores).groupby("Design", sort=False)
    tables = {
        "Scores": by_design.mean().assign(most_lost=by_design["lost"].max()),
        "Conclusions": pd.DataFrame(outcomes).groupby("Table", sort=False).mean(),
    }
    for name in ("implant-stool", "implant-body"):
        study, clean = with_leaks(arguments.data, name)
        cleaning = remove_contaminants(study.table, study.metadata, **study.options)
        tables[name] = pd.DataFrame(conclusions(study, clean, cleaning)).set_index("Table")
    for title, means in tables.items():
        print_table(title, means.round(2).reset_index().to_dict("records"))


if __name__ == "__main__":
    main()
