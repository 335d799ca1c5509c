"""What compare-groups finds: a raised feature in real controls, and the patients of cfs for any seed and order."""

from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import load_table, load_tsv, parser_with_data, print_table
from benchmarks.groups.studies import as_study, rate, real_groups, verdicts
from q2_dbotu.latent import compare_groups
from q2_dbotu.taxonomy import feature_labels

FOLD = 30
N_SEEDS = 20


def raised_feature(controls: np.ndarray, n_trials: int) -> None:
    by_abundance, prevalence = np.argsort(-controls.sum(axis=0)), (controls > 0).mean(axis=0)
    kinds = {
        "the 10 most abundant": by_abundance[:10],
        "the 50 most abundant": by_abundance[:50],
        "those in at least 90% of controls": np.flatnonzero(prevalence >= 0.9),
        "those in 75–90%": np.flatnonzero((prevalence >= 0.75) & (prevalence < 0.9)),
        "those in 50–75%": np.flatnonzero((prevalence >= 0.5) & (prevalence < 0.75)),
    }
    rows = []
    for seed, (kind, candidates) in enumerate(kinds.items()):
        rng = np.random.default_rng(seed)
        found, others = [], []
        for trial in range(n_trials):
            thinned, feature = rng.permutation(len(controls)) < len(controls) // 2, rng.choice(candidates)
            counts = controls.copy()
            counts[thinned if trial % 2 else ~thinned, feature] *= FOLD
            counts[thinned] = rng.binomial(counts[thinned], 0.1)
            differs = verdicts(*as_study(counts, thinned), 999, trial) <= 0.05
            found.append(differs.get(str(feature), False))
            others.append(differs.sum() > found[-1])
        rows.append(
            {"Feature drawn from": kind, "Candidates": len(candidates), "Found": rate(found), "Any other": rate(others)}
        )
    print_table(f"One feature raised {FOLD}-fold in half of the cfs controls: % of {n_trials} trials", rows)


def patients(study: Path) -> None:
    table, metadata = load_table(study), load_tsv(study / "metadata.tsv")
    runs = [compare_groups(table, metadata, "group", random_seed=seed).hypotheses for seed in range(N_SEEDS)]
    first, p_values = runs[0], np.array([run["p-resampled"] for run in runs])
    labels = feature_labels(first["feature-id"], load_tsv(study / "taxonomy.tsv")["Taxon"])
    rows = [
        {
            "Feature": labels[row],
            "log2 fold change": f"{first['estimate'].iloc[row]:.1f}",
            "Adjusted p": f"{p_values[:, row].min():.3f}–{p_values[:, row].max():.3f}",
            "Seeds that find it": (p_values[:, row] <= 0.05).sum(),
        }
        for row in np.argsort(-first["statistic"].abs().to_numpy())
        if p_values[:, row].min() <= 0.05
    ]
    print_table(f"cfs, patients against controls, {len(first)} features, {N_SEEDS} seeds", rows)
    print("\nSeeds by number of findings:", dict(Counter((p_values <= 0.05).sum(axis=1).tolist())))

    rng = np.random.default_rng(0)
    shuffled = table.sort_order(rng.permutation(table.ids("observation")), "observation").sort_order(
        rng.permutation(table.ids())
    )
    same = compare_groups(shuffled, metadata, "group").hypotheses.equals(first)
    print("Identical after shuffling features and samples:", same)


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--trials", type=int, default=400)
    arguments = parser.parse_args()
    patients(arguments.data / "cfs")
    raised_feature(real_groups(arguments.data / "cfs", "group", "Control")[0], arguments.trials)


if __name__ == "__main__":
    main()
