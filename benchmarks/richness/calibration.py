"""Coverage of the richness intervals on simulations from each model's prior, and on communities of many shapes."""

import argparse
from collections.abc import Callable

import numpy as np

from benchmarks.common import print_table
from q2_dbotu.richness.checks.calibration import QUANTITIES, calibrate
from q2_dbotu.richness.checks.validation import SCORED_LEVEL, Holdout, coverage, score_holdout, worst_gap
from q2_dbotu.richness.models.detection import find_detection
from q2_dbotu.richness.models.model import Model
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sample_fit import SampleFit
from q2_dbotu.richness.settings import DIRICHLET, MIXTURE

MODELS = {
    "dirichlet": Model(DIRICHLET),
    "dirichlet, unbiased": Model(DIRICHLET, unbias=True),
    "dirichlet-mixture": Model(MIXTURE),
    "rare-counts": Model(),
}
Shape = Callable[[np.random.Generator, int], np.ndarray]
SHAPES: dict[str, Shape] = {
    "even": lambda rng, size: np.ones(size),
    "broken stick": lambda rng, size: rng.exponential(size=size),
    "lognormal, σ = 1": lambda rng, size: rng.lognormal(0, 1, size),
    "lognormal, σ = 2": lambda rng, size: rng.lognormal(0, 2, size),
    "lognormal, σ = 3": lambda rng, size: rng.lognormal(0, 3, size),
    "Dirichlet 0.1": lambda rng, size: rng.gamma(0.1, size=size),
    "geometric": lambda rng, size: np.exp(-20 * np.arange(size) / size),
    "Zipf 1": lambda rng, size: np.arange(1, size + 1) ** -1.0,
    "Zipf 1.5": lambda rng, size: np.arange(1, size + 1) ** -1.5,
    "lognormal, σ = 2, with 10% errors": lambda rng, size: np.append(
        rng.lognormal(0, 2, size), np.full(20_000, size * np.exp(2) / 9 / 20_000)
    ),
}
PIPELINES = {"singletons removed": (2, 2), "cut at 10": (10, 10), "gradual, 2 to 9": (2, 9)}
_COMMUNITIES = 200
_TABLES, _SAMPLES = 5, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="simulations from each model")
    runs = parser.parse_args().runs
    rows = []
    for name, model in MODELS.items():
        ranks = calibrate(model, runs)
        gaps = {f"Worst gap, {quantity}": f"{100 * worst_gap(ranks[quantity]):.1f}" for quantity in QUANTITIES}
        rows.append({"Model": name, **gaps})
    print_table(f"Points between level and coverage, over the 10% to 90% intervals, in {runs:,} runs", rows)

    designs = [(reads, factor) for reads in (100, 3000) for factor in (2, 10)]
    rows = [
        {"Community": name, **{f"{reads:,} reads, ×{factor}": held(shape, reads, factor) for reads, factor in designs}}
        for name, shape in SHAPES.items()
    ]
    print_table("The default's 90% intervals for new features that held, ties split", rows)

    rows = [
        {"Community": name, **{label: held_when_denoised(SHAPES[name], *cut) for label, cut in PIPELINES.items()}}
        for name in ("lognormal, σ = 1", "lognormal, σ = 2", "lognormal, σ = 3", "Dirichlet 0.1", "Zipf 1.5")
    ]
    print_table("Simulated pipelines: 90% intervals that held at a quarter of the reads / at twice the reads", rows)


def community(shape: Shape, rng: np.random.Generator, sizes: tuple[int, int]) -> np.ndarray:
    abundances = shape(rng, int(np.exp(rng.uniform(*np.log(sizes)))))
    return abundances / abundances.sum()


def held(shape: Shape, reads: int, factor: int) -> str:
    rng = np.random.default_rng(0)
    samples = [
        Sample.of(rng.multinomial(reads * factor, community(shape, rng, (50, 5000)))) for _ in range(_COMMUNITIES)
    ]
    ranks = [score_holdout(Holdout.draw(sample, reads, rng), Model())["new-features"] for sample in samples]
    return f"{coverage(ranks)[-1]:.0%}"


def held_when_denoised(shape: Shape, lowest: int, highest: int) -> str:
    """Each feature is reported from a count of its own between `lowest` and `highest`, which the fit isn't told."""
    rng = np.random.default_rng(0)
    holds = []
    for _ in range(_TABLES):
        studies = []
        for _ in range(_SAMPLES):
            deepest = rng.multinomial(rng.integers(8000, 40_000), community(shape, rng, (300, 3000)))
            middle = rng.binomial(deepest, 0.5)
            thresholds = rng.integers(lowest, highest + 1, deepest.size)
            studies.append([raw[raw >= thresholds] for raw in (middle, rng.binomial(middle, 0.25), deepest)])
        model = Model(detection=find_detection(Sample.of(np.concatenate([study[0] for study in studies]))))
        for fitted, *targets in studies:
            fit = SampleFit(Sample.of(fitted), model, SCORED_LEVEL)
            _, lower, upper = fit.richness_at([target.sum() for target in targets])
            truths = [target.size for target in targets]
            holds.append((lower <= truths) & (upper >= truths))
    return " / ".join(f"{share:.0%}" for share in np.mean(holds, axis=0))


if __name__ == "__main__":
    main()
