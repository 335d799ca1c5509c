"""The power of the global test, beside PERMANOVA of Bray-Curtis distances and the largest change alone."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist, squareform

from benchmarks.common import parser_with_data, print_table
from benchmarks.groups import implants
from benchmarks.groups.studies import Trial, rate, verdicts

N_RESAMPLES = 199
GROUPS = np.arange(50) % 2


def permanova(counts: np.ndarray, rng: np.random.Generator) -> float:
    """For two groups, the pseudo-F rises with this quadratic form of the centred labels."""
    squares = squareform(pdist(counts / counts.sum(axis=1, keepdims=True), "braycurtis")) ** 2
    labels = np.vstack([GROUPS, rng.permuted(np.tile(GROUPS, (N_RESAMPLES, 1)), axis=1)]) - GROUPS.mean()
    statistics = -((labels @ squares) * labels).sum(axis=1)
    return np.mean(statistics >= statistics[0] - 1e-9)


def log_folds(kind: str, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    ranks, signs = np.argsort(np.argsort(-counts.sum(axis=0))), rng.choice([-1, 1], counts.shape[1])
    return (
        signs
        * {
            "Half of the features 1.8-fold": np.log(1.8) * (rng.random(len(ranks)) < 0.5),
            "The 20 most abundant 2.2-fold": np.log(2.2) * (ranks < 20),
            "One of the 20 most abundant 16-fold": np.log(16) * (ranks == rng.integers(20)),
        }[kind]
    )


def run(data: Path, n_trials: int = 180) -> None:
    pools = [implants.pool(data, source)[0] for source in implants.SHAPED_THE_METHOD + implants.SPARSER]
    pools = [counts for counts in pools if len(counts) >= len(GROUPS)]
    rows = []
    for kind in (
        "Half of the features 1.8-fold",
        "The 20 most abundant 2.2-fold",
        "One of the 20 most abundant 16-fold",
    ):
        p_values = []
        for seed in range(n_trials):
            rng = np.random.default_rng([1, seed])
            counts = rng.permutation(pools[seed % len(pools)])[: len(GROUPS)]
            counts = implants.lowered(counts, np.outer(GROUPS, log_folds(kind, counts, rng)), rng)
            found = verdicts(Trial(counts, GROUPS), seed, N_RESAMPLES)
            p_values.append([found.global_p, permanova(counts, rng), found.largest_p])
        rates = map(rate, np.transpose(p_values) <= 0.05)
        rows.append({"Change": kind, **dict(zip(("Global test", "PERMANOVA", "Largest change"), rates, strict=True))})
    print_table(f"Power in 25 + 25 real samples, % of {n_trials} trials", rows)


if __name__ == "__main__":
    run(parser_with_data(__doc__).parse_args().data)
