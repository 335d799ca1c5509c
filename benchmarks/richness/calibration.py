"""Coverage of the richness intervals on simulations from each model's prior, and on communities of many shapes."""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.richness.scoring import as_table, thinned
from q2_dbotu.richness import estimate_richness
from q2_dbotu.richness.checks.calibration import QUANTITIES, calibrate
from q2_dbotu.richness.checks.validation import Split, coverage, validate, worst_gap
from q2_dbotu.richness.models.model import RichnessModel
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import DIRICHLET, MIXTURE

MODELS = {
    "dirichlet": RichnessModel(DIRICHLET),
    "dirichlet, unbiased": RichnessModel(DIRICHLET, unbias=True),
    "dirichlet-mixture": RichnessModel(MIXTURE),
    "rare-counts": RichnessModel(),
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
_COMMUNITIES, _SAMPLES = 200, 20
_HEAVY_TOTAL = 40_000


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

    print_table(
        "40 samples of 150,000 reads from 40,000 lognormal features", [heavy_tail(alone) for alone in (True, False)]
    )


def community(shape: Shape, rng: np.random.Generator, sizes: tuple[int, int]) -> np.ndarray:
    abundances = shape(rng, int(np.exp(rng.uniform(*np.log(sizes)))))
    return abundances / abundances.sum()


def held(shape: Shape, reads: int, factor: int) -> str:
    rng = np.random.default_rng(0)
    samples = [
        Sample.of(rng.multinomial(reads * factor, community(shape, rng, (50, 5000)))) for _ in range(_COMMUNITIES)
    ]
    tables = [
        dict(zip(map(str, range(_SAMPLES)), samples[start : start + _SAMPLES], strict=True))
        for start in range(0, _COMMUNITIES, _SAMPLES)
    ]
    ranks = pd.concat(validate(table, RichnessModel(), Split("some reads", 1 / factor)) for table in tables)[
        "new-features"
    ]
    return f"{coverage(ranks)[-1]:.0%}"


def heavy_tail(alone: bool) -> dict[str, object]:
    rng = np.random.default_rng(0)
    shares = rng.lognormal(0, 2, (40, _HEAVY_TOTAL))
    deep = rng.multinomial(1_500_000, shares / shares.sum(axis=1, keepdims=True))
    counts = thinned(deep, 150_000, rng)
    tables = np.split(counts, len(counts) if alone else 1)
    estimates = pd.concat(estimate_richness(as_table(part), depth=1_500_000) for part in tables)
    truth = (deep > 0).sum(axis=1)
    return {
        "Analysed": "each alone" if alone else "together",
        "Lower limit above the total": (estimates["total-lower"] > _HEAVY_TOTAL).sum(),
        "95% intervals that held at tenfold": (
            (estimates["richness-lower"] <= truth) & (estimates["richness-upper"] >= truth)
        ).sum(),
    }


if __name__ == "__main__":
    main()
