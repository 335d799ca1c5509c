"""Whether compare-groups reports the true fold change, and whether its intervals cover."""

from pathlib import Path

import numpy as np

from benchmarks.common import load_table, load_tsv, parser_with_data, print_table
from benchmarks.groups import implants
from benchmarks.groups.studies import Trial, log_normal_abundances, rate, sequence
from q2_dbotu.groups.effects import SHOWN
from q2_dbotu.latent import compare_groups

GROUPS = np.arange(60) >= 30
# None of these shaped the choice of effects.
REAL_LABELS = [
    *((f"case-control/{name}", "group", {}) for name in ("ravel-vaginal", "gastrectomy", "throat-smoking")),
    ("atacama", "AverageSoilRelativeHumidity", {"subject": "SiteName"}),
    ("barlow", "group", {"subject": "mouse"}),
    ("udca-trial", "treatmentgroup", {"subject": "host_subject_id", "covariates": ["MiSeqRun"]}),
]


def simulated(n_trials: int) -> None:
    """Each trial changes one feature of each kind 4-fold, and one 30-fold."""
    kinds = {"abundant": (2e-3, 1.0), "rare": (5e-5, 1.0), "absent from half": (2e-3, 0.5)}
    shares, present = np.repeat(list(kinds.values()), 2, axis=0).T
    folds, found, rng = np.tile([4, 30], 3), [], np.random.default_rng(0)
    for _ in range(n_trials):
        abundances = log_normal_abundances(rng, 60, 80, 1.0)
        own = shares * rng.lognormal(size=(60, 6)) * (rng.random((60, 6)) < present) * folds ** GROUPS[:, None]
        abundances[:, :6] = own * np.median(abundances.sum(axis=1))
        trial = Trial(sequence(rng, abundances, np.where(GROUPS, 5_000, 20_000)), GROUPS)
        found.append(trial.analysed(features=list("012345"), n_resamples=0).hypotheses[["estimate", "lower", "upper"]])
    rows = []
    for kind, fold, (estimates, lower, upper) in zip(
        np.repeat(list(kinds), 2), folds, np.transpose(found, (1, 2, 0)), strict=True
    ):
        is_given = ~np.isnan(estimates)
        covers = rate(((lower <= np.log2(fold)) & (np.log2(fold) <= upper))[is_given])
        median = f"{2 ** np.nanmedian(estimates):.1f}"
        rows.append({"Feature": kind, "True fold": fold, "Given": rate(is_given), "Median": median, "Covers": covers})
    print_table(f"Simulated fold changes, {n_trials} trials", rows)


def in_real_samples(data: Path, n_trials: int) -> None:
    rows = []
    for sources, name in ((implants.SHAPED_THE_METHOD, "Shaped the method"), (implants.SPARSER, "Sparser")):
        covered: dict[bool, list[bool]] = {True: [], False: []}
        for seed in range(n_trials):
            rng, groups = np.random.default_rng(seed), np.arange(40) % 2
            counts = rng.permutation(implants.pool(data, sources[seed % len(sources)])[0])[:40]
            truth = rng.choice([-2, 0, 2], counts.shape[1], p=[0.05, 0.9, 0.05])
            trial = Trial(implants.lowered(counts, np.outer(groups, truth * np.log(2)), rng), groups)
            tests = trial.analysed(n_resamples=0).hypotheses.dropna(subset="estimate")
            for true, lower, upper in zip(
                truth[tests["feature-id"].astype(int)], tests["lower"], tests["upper"], strict=True
            ):
                covered[true != 0].append(lower <= true <= upper)
        rows.append({"Studies": name, "Changed 4-fold": rate(covered[True]), "Unchanged": rate(covered[False])})
    print_table("Intervals that cover, in 20 + 20 real samples, %", rows)


def shown_effects(data: Path) -> None:
    """Count the findings, with real labels, whose effect is missing, points the other way or includes no change."""
    rows = []
    for name, group, options in REAL_LABELS:
        table, metadata = load_table(data / name), load_tsv(data / name / "metadata.tsv")
        columns = [group, *options.get("covariates", []), *filter(None, [options.get("subject")])]
        tests = compare_groups(table, metadata[columns], group, control="fdr", **options).hypotheses
        found = tests[tests["q-value"] <= 0.05]
        estimates, lower, upper = found[SHOWN].to_numpy().T
        counts = {
            "No effect": np.isnan(estimates),
            "Opposed": estimates * found["statistic"] < 0,
            "Includes no change": lower * upper <= 0,
            "One limit only": np.isinf(estimates),
        }
        rows.append({"Study": name, "Findings": len(found), **{kind: each.sum() for kind, each in counts.items()}})
    print_table("The effects that show findings", rows)


def run(data: Path) -> None:
    simulated(200)
    in_real_samples(data, 48)
    shown_effects(data)


if __name__ == "__main__":
    run(parser_with_data(__doc__).parse_args().data)
