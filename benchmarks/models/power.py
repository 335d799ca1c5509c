"""How often real effects are found, and how often the simultaneous intervals hold them."""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.models import designs
from benchmarks.models.levels import N_RESAMPLES, by_steps
from q2_dbotu.latent import fit_latent_model
from q2_dbotu.stats.max_test import ALPHA, resampled_max_test

COVERED = [
    ("paths", "12 + 12, one coefficient for 6 outcomes", 0.6),
    ("paths", "30, indirect, first path zero", 0.6),
    ("paths", "30, one factor on another", 0.6),
    ("spread", "40 + 8, × 3, 5 outcomes", 5),
    ("missing", "40, growth with dropout", 0.3),
]


def power(n: int, correlation: float, effect: float, replicates: int) -> dict[str, object]:
    """The group shifts three of nine equally correlated outcomes, by `effect` standard deviations."""
    rng, found = np.random.default_rng(0), []
    for seed in range(replicates):
        study = designs.two_groups(rng, 0, designs.GROUP_SIZES[n], correlation=correlation)
        study[["y1", "y2", "y3"]] += effect * study[["group"]].to_numpy()
        model = designs.on_outcomes(9, "group + gene")
        result = fit_latent_model(study, model, hypotheses=["group"], score_tests=False, random_seed=seed)
        singles = result.hypotheses[["p-resampled", "p-max", "p-bonferroni"]].iloc[:3] <= 0.05
        found.append({**singles.mean(), "Global": result.global_tests["p-value"].iloc[0] <= 0.05})
    shares = {name: f"{100 * share:.0f}" for name, share in pd.DataFrame(found).mean().items()}
    return {"n": n, "Correlation": correlation, "Effect": effect, **shares}


def sparse(sizes: tuple[int, int], effect: float, replicates: int) -> dict[str, object]:
    """The second group raises nine logs of counts that are mostly zero. A permutation test assumes one spread."""
    draw = partial(designs.two_groups, sizes=sizes, kind="Log counts")
    studies = by_steps(designs.Design(draw, f"{designs.outcomes(9)} ~ group"), rng := np.random.default_rng(0), effect)
    ours = np.mean([next(studies)["p-resampled"] for _ in range(replicates)])
    studies.close()
    permuted = np.mean([_by_permutation(draw(rng, effect), rng) for _ in range(replicates)])
    return {"Samples": sizes, "Effect": effect, "p-resampled": f"{100 * ours:.0f}", "Permuted": f"{100 * permuted:.0f}"}


def _by_permutation(study: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    values, group = study.filter(like="y").to_numpy(), study["group"].to_numpy()
    standardised = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
    maxima = np.abs(rng.permuted(np.tile(group, (N_RESAMPLES, 1)), axis=1) @ standardised).max(axis=1)
    return resampled_max_test(group @ standardised, maxima).p_values <= ALPHA


def coverage(part: str, name: str, effect: float, replicates: int) -> dict[str, object]:
    design, rng, held = designs.DESIGNS[part][name], np.random.default_rng(0), []
    for seed in range(replicates):
        options = {"hypotheses": design.hypotheses, "score_tests": False, "random_seed": seed}
        found = fit_latent_model(design.draw(rng, effect), design.model, **options).hypotheses
        held.append(((found["lower"] <= effect) & (effect <= found["upper"])).all())
    return {"Design": name, "Effect": effect, "Coverage": f"{100 * np.mean(held):.1f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["power", "sparse", "coverage"])
    parser.add_argument("--replicates", type=int, default=200)
    arguments = parser.parse_args()
    count = arguments.replicates
    if arguments.part == "power":
        settings = [(36, 0.3, 1.0), (36, 0.6, 0.6), (36, 0.6, 1.0), (36, 0.9, 1.0), (20, 0.6, 1.4)]
        print_table(f"% of affected outcomes found, in {count} studies", [power(*each, count) for each in settings])
    elif arguments.part == "sparse":
        rows = [sparse(*each, count) for each in [((22, 14), 1), ((30, 10), 1), ((12, 8), 1.4), ((20, 20), 1)]]
        print_table(f"% of sparse outcomes found, in {count} studies", rows)
    else:
        rows = [coverage(*each, count) for each in COVERED]
        print_table(f"% of {count} studies whose intervals all hold the truth", rows)


if __name__ == "__main__":
    main()
