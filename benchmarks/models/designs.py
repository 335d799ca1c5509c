"""Simulated designs: how to draw a study with an effect of a given size, and how to analyse it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import biom
import numpy as np
import pandas as pd

GROUP_SIZES = {36: (22, 14), 20: (12, 8)}
KINDS = ("One factor", "Weak factor", "Three blocks", "Log counts")
THREE_FACTORS = "a =~ y1 + y2 + y3; b =~ y4 + y5 + y6; c =~ y7 + y8 + y9"
MEDIATION = "m ~ a*group; y ~ b*m + group; indirect := a*b"
GROWTH = (
    "i =~ 1*y1 + 1*y2 + 1*y3 + 1*y4; s =~ 0*y1 + 1*y2 + 2*y3 + 3*y4; y1 + y2 + y3 + y4 ~ 0*1; i + s ~ 1 + group; i ~~ s"
)


@dataclass(frozen=True)
class Design:
    """`draw` takes a generator and an effect, which is then the true value of every hypothesis."""

    draw: Callable[[np.random.Generator, float], pd.DataFrame]
    model: str
    hypotheses: Sequence[str] | None = ("group",)
    subject: str | None = None


def outcomes(count: int) -> str:
    return " + ".join(f"y{number + 1}" for number in range(count))


def on_outcomes(count: int, covariates: str = "group") -> str:
    return (f"eta =~ {outcomes(count)}; " if count > 2 else "") + f"{outcomes(count)} ~ {covariates}"


def on_factor(count: int, covariates: str = "group") -> str:
    return f"eta =~ {outcomes(count)}; eta ~ {covariates}"


def two_groups(
    rng: np.random.Generator,
    effect: float,
    sizes: Sequence[int],
    count: int = 9,
    kind: str = "Equal correlations",
    spread: float = 1,
    missing: float = 0,
    correlation: float = 0.6,
) -> pd.DataFrame:
    """The second group has `spread` times the noise. A `missing` share of cells is lost, more where y1 is high."""
    group, n = np.repeat([0.0, 1.0], sizes), sum(sizes)
    values = rng.standard_normal((n, count)) @ np.linalg.cholesky(_covariance(kind, count, correlation)).T
    if kind == "Log counts":
        values = np.log1p(rng.poisson(np.exp(2 * (values + effect * group[:, None]) - 2.5)))
    else:
        values = np.exp(values) - np.exp(0.5) if kind == "Lognormal" else values
        values = values * np.where(group, spread, 1)[:, None] + effect * group[:, None]
    if missing:
        values[:, 1:][rng.random((n, count - 1)) < missing * (1 + np.tanh(values[:, :1]))] = np.nan
    return _frame(values).assign(group=group, gene=rng.permutation(np.arange(n) < 0.45 * n).astype(float))


def repeated(
    rng: np.random.Generator,
    effect: float,
    sizes: Sequence[int],
    count: int = 1,
    slope: float = 0.5,
    noise: float = 1,
    missing: float = 0,
) -> pd.DataFrame:
    """Subjects with `sizes` samples, and their own intercepts and slopes. Every other one is in the second group."""
    subject = np.repeat(np.arange(len(sizes)), sizes)
    time, group = np.concatenate([np.arange(size) for size in sizes]) / 2, subject % 2 * 1.0
    root = np.linalg.cholesky(_covariance("Equal correlations", count)).T
    intercepts, slopes = (rng.standard_normal((2, len(sizes), count)) @ root)[:, subject]
    values = intercepts + slope * slopes * time[:, None] + noise * rng.standard_normal((len(subject), count)) @ root
    if missing:
        values[:, 1:][rng.random((len(subject), count - 1)) < missing] = np.nan
    return _frame(values + effect * group[:, None]).assign(group=group, time=time, person=[f"p{s}" for s in subject])


def mediated(rng: np.random.Generator, effect: float, n: int, a: float, b: float) -> pd.DataFrame:
    """An `effect` replaces both paths by its root."""
    a, b = (np.sqrt(effect),) * 2 if effect else (a, b)
    group = np.arange(n) % 2 * 1.0
    m = a * group + rng.standard_normal(n)
    return pd.DataFrame({"group": group, "m": m, "y": b * m + 0.3 * group + rng.standard_normal(n)})


def growing(rng: np.random.Generator, effect: float, n: int) -> pd.DataFrame:
    """Four visits. The second group starts higher, and subjects with a high value tend not to return."""
    group = np.arange(n) % 2 * 1.0
    starts, slopes = group + rng.standard_normal(n), effect * (1 + group) + 0.4 * rng.standard_normal(n)
    values = starts[:, None] + np.outer(slopes, np.arange(4)) + 0.7 * rng.standard_normal((n, 4))
    for visit in (1, 2, 3):
        stays = rng.random(n) > 0.2 * (1 + np.tanh(values[:, visit - 1] - 0.7))
        values[~stays, visit:] = np.nan
    return _frame(values).assign(group=group)


def two_factors(rng: np.random.Generator, effect: float, n: int) -> pd.DataFrame:
    group, first = np.arange(n) % 2 * 1.0, rng.standard_normal(n)
    factors = np.column_stack([first + group, effect * (first + group) + rng.standard_normal(n)])
    return _frame(factors.repeat(3, axis=1) + 0.6 * rng.standard_normal((n, 6))).assign(group=group)


def confounded(rng: np.random.Generator, effect: float, n: int) -> pd.DataFrame:
    """Age acts on y4 through a factor, and directly by `effect`."""
    age = rng.standard_normal(n)
    factor = 0.6 * age + 0.8 * rng.standard_normal(n)
    indicators = factor[:, None] + 0.8 * rng.standard_normal((n, 3))
    return _frame(indicators).assign(y4=0.7 * factor + effect * age + rng.standard_normal(n), age=age)


def sequenced(rng: np.random.Generator, effect: float, sizes: Sequence[int], first: int) -> pd.DataFrame:
    """A hundred features, ever rarer, with y1 to y4 from rank `first`. The second group has a tenth of the reads."""
    group, n = np.repeat([0.0, 1.0], sizes), sum(sizes)
    logs = np.linspace(0, -12, 100) + 1.5 * rng.standard_normal((n, 100))
    logs[:, first : first + 4] += rng.standard_normal((n, 1)) + effect * group[:, None]
    shares = 2**logs / (2**logs).sum(axis=1, keepdims=True)
    counts = rng.poisson(shares * (rng.lognormal(0, 0.3, n) * np.where(group, 2_000, 20_000))[:, None])
    study = pd.DataFrame({"group": group}, [f"s{number}" for number in range(n)])
    names = [f"y{(rank - first) % 100 + 1}" for rank in range(100)]
    study.attrs["table"] = biom.Table(counts.T, names, list(study.index))
    return study


def _covariance(kind: str, count: int, correlation: float = 0.6) -> np.ndarray:
    def equal(value: float, size: int) -> np.ndarray:
        return value + (1 - value) * np.eye(size)

    if kind == "One factor":
        loadings = np.linspace(0.8, 1.1, count)
        return np.outer(loadings, loadings) + np.diag(np.linspace(0.35, 0.65, count) ** 2)
    if kind == "Three blocks":
        return np.kron(np.eye(3), equal(0.7, 3))
    return equal(0.2 if kind == "Weak factor" else correlation, count)


def _frame(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, columns=outcomes(values.shape[1]).split(" + "))


def _groups(*sizes: int, **options: object) -> Callable[[np.random.Generator, float], pd.DataFrame]:
    return partial(two_groups, sizes=sizes, **options)


def _people(sizes: Sequence[int], model: str, hypotheses: Sequence[str] | None, **options: float) -> Design:
    return Design(partial(repeated, sizes=sizes, **options), model, hypotheses, "person")


def _by_kind(model_of: Callable[[str, str], str], hypotheses: Sequence[str] | None) -> dict[str, Design]:
    return {
        f"{kind}, {n}": Design(
            _groups(*sizes, kind=kind),
            model_of(*((THREE_FACTORS, "a + b + c") if kind == "Three blocks" else (f"eta =~ {outcomes(9)}", "eta"))),
            hypotheses,
        )
        for kind in KINDS
        for n, sizes in GROUP_SIZES.items()
    }


_EVEN, _UNEVEN = (3,) * 12, (1, 2, 2, 3, 8, 2, 4, 10, 3, 6, 2, 1)
_LOPSIDED = (15, 15, *[2] * 10)
_TWO_RICH = (30, 1, 30, *[1] * 17)
_FOLLOWED = (2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 6, 6, 8, 12, 12)
_BESIDE = "f =~ y1 + y2 + y3; y4 ~ f + age"
_CHANGE = "y1 ~ group + time + group:time"
_TWO_FACTORS = "a =~ y1 + y2 + y3; b =~ y4 + y5 + y6; a ~ group; b ~ a + group"

DESIGNS: dict[str, dict[str, Design]] = {
    "spread": {
        "30 + 10, spread × 2, 1 outcome": Design(_groups(30, 10, count=1, spread=2), on_outcomes(1)),
        "40 + 8, × 3, 1 outcome": Design(_groups(40, 8, count=1, spread=3), on_outcomes(1)),
        "30 + 10, × 2, 5 outcomes": Design(_groups(30, 10, count=5, spread=2), on_outcomes(5)),
        "40 + 8, × 3, 5 outcomes": Design(_groups(40, 8, count=5, spread=3), on_outcomes(5)),
        "24 + 8, × 3, on a factor": Design(_groups(24, 8, count=5, spread=3), on_factor(5)),
        "16 + 4, × 3, 1 outcome": Design(_groups(16, 4, count=1, spread=3), on_outcomes(1)),
        "16 + 4, × 2, 5 outcomes": Design(_groups(16, 4, count=5, spread=2), on_outcomes(5)),
    },
    "skew": {
        f"{first} + {second}, × {spread}, {count} outcomes": Design(
            _groups(first, second, count=count, kind="Lognormal", spread=spread), f"{outcomes(count)} ~ group"
        )
        for first, second, spread, count in [(30, 8, 1, 5), (30, 8, 3, 5), (20, 20, 3, 5), (8, 8, 3, 5), (4, 4, 3, 3)]
    },
    "subjects": {
        "12 × 3, between": _people(_EVEN, "y1 ~ group", ["group"]),
        "12 × 3, within": _people(_EVEN, _CHANGE, ["time", "group:time"]),
        "12 × 1 to 10, between": _people(_UNEVEN, "y1 ~ group", ["group"]),
        "12 × 1 to 10, within": _people(_UNEVEN, "y1 ~ group + time", ["time"]),
        "12 × 1 to 10, both, on a factor": _people(_UNEVEN, on_factor(4, "group + time"), None, count=4),
        "2 × 30 and 18 × 1, between, 3 outcomes": _people(
            _TWO_RICH, f"{outcomes(3)} ~ group", None, count=3, slope=0, noise=0.3
        ),
        "2 × 15 and 10 × 2, within, 5 outcomes": _people(_LOPSIDED, f"{outcomes(5)} ~ time", None, count=5),
        "20 × 2 to 12, within, 5 outcomes": _people(_FOLLOWED, f"{outcomes(5)} ~ time", None, count=5, slope=2),
        "The same, 10% missing": _people(_FOLLOWED, f"{outcomes(5)} ~ time", None, count=5, slope=2, missing=0.1),
    },
    "missing": {
        "22 + 14, 20% missing, 5 outcomes": Design(_groups(22, 14, count=5, missing=0.2), on_outcomes(5)),
        "12 + 8, 15% missing, 5 outcomes": Design(_groups(12, 8, count=5, missing=0.15), on_outcomes(5)),
        "20 + 20, 40% missing, 2 outcomes": Design(_groups(20, 20, count=2, missing=0.4), on_outcomes(2)),
        "30 + 10, × 2, 20% missing, on a factor": Design(_groups(30, 10, count=5, spread=2, missing=0.2), on_factor(5)),
        "40, growth with dropout": Design(partial(growing, n=40), GROWTH, ["s~1", "s~group"]),
    },
    "paths": {
        "12 + 12, one coefficient for 6 outcomes": Design(_groups(12, 12, count=6), f"{outcomes(6)} ~ b*group"),
        "30, indirect, first path zero": Design(partial(mediated, n=30, a=0, b=1), MEDIATION, ["indirect"]),
        "30, indirect, second path zero": Design(partial(mediated, n=30, a=2, b=0), MEDIATION, ["indirect"]),
        "30, one factor on another": Design(partial(two_factors, n=30), _TWO_FACTORS, ["b~a"]),
        "200, a covariate beside a factor": Design(partial(confounded, n=200), _BESIDE, ["y4~age"]),
        "1,000, the same": Design(partial(confounded, n=1000), _BESIDE, ["y4~age"]),
    },
    "depth": {
        "15 + 15, common features": Design(partial(sequenced, sizes=(15, 15), first=10), on_outcomes(4)),
        "15 + 15, rare features": Design(partial(sequenced, sizes=(15, 15), first=70), on_outcomes(4)),
        "30 + 10, rare features": Design(partial(sequenced, sizes=(30, 10), first=70), on_outcomes(4)),
        "10 + 30, rare features, on a factor": Design(partial(sequenced, sizes=(10, 30), first=60), on_factor(4)),
    },
    "outcomes": _by_kind(lambda _, __: on_outcomes(9, "group + gene"), ["group"]),
    "factors": _by_kind(lambda factors, names: f"{factors}; {names} ~ group + gene", None),
    "factor-alone": _by_kind(lambda factors, names: f"{factors}; {names} ~ group", None),
    "links": _by_kind(lambda factors, _: f"{factors}; {outcomes(9)} ~ group + gene", []),
}
