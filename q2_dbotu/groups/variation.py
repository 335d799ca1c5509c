"""The samples as whole communities: what the tested term explains, an ordination, and the groups' spreads."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from scipy.sparse.linalg import svds

from q2_dbotu.abundance.normalisation import Normalisation, normalise
from q2_dbotu.groups.terms import for_normalisation, whole_model
from q2_dbotu.stats.regression import TINY
from q2_dbotu.stats.resampling import chunk_sizes
from q2_dbotu.stats.subjects import Subjects
from q2_dbotu.study.reading import Study

FEWEST_SUBJECTS = 4  # in a group whose spread is measured: the jackknife of three rests on single pairs

_AXES = ["axis-1", "axis-2"]
_LARGEST_EXACT = 100  # rows or columns; past this, only the first axes are computed


@dataclass(frozen=True)
class Community:
    """See `GroupComparison` for the tables. `figures` join its `fit`."""

    variation_explained: float
    ordination: pd.DataFrame
    spreads: pd.DataFrame
    figures: dict[str, float]


def describe_community(study: Study, features: np.ndarray, normalisation: Normalisation | None) -> Community:
    """Describe the features' log abundances at equal depth, where those not detected are at half their limit."""
    design, model = study.design, whole_model(study.design)
    counts = study.counts.T.tocsr()
    if normalisation is None or len(normalisation.thinning.sizes) < counts.shape[1]:
        normalisation = normalise(counts, for_normalisation(model, design), study.amounts.get("load"))
    logs, noise = np.empty((len(features), counts.shape[1]), dtype=np.float32), np.zeros(counts.shape[1])
    for rows in np.split(np.arange(len(features)), np.cumsum(chunk_sizes(*logs.shape))[:-1]):
        block = counts[features[rows]].toarray()
        detections, floors = normalisation.averaged(block), normalisation.floors(block)
        logs[rows] = (values := detections.filled(floors)) - values.mean(axis=1, keepdims=True)
        noise += detections.noise(floors).sum(axis=0)

    basis = model.basis.astype(np.float32)
    given, tested = np.hsplit(basis, [basis.shape[1] - model.n_tested])
    explained = _sum_of_squares(logs @ tested) / (_sum_of_squares(logs) + TINY)
    is_plain = design.question.interaction is None  # or the columns that interact would be taken out too
    if is_plain:
        logs -= logs @ given @ given.T
    places = _principal_components(logs)
    figures = {
        f"{axis}-share": _sum_of_squares(row) / (_sum_of_squares(logs) + TINY)
        for axis, row in zip(_AXES, places, strict=True)
    }
    spreads = pd.DataFrame()
    if is_plain and study.groups is not None:
        logs -= logs @ tested @ tested.T
        spreads = _spreads(logs, noise, model.basis, study)
    ordination = pd.DataFrame(places.T.astype(float), pd.Index(design.sample_ids, name="id"), _AXES)
    return Community(explained, ordination, spreads, figures)


def _sum_of_squares(values: np.ndarray) -> float:
    return float(np.square(values).sum(dtype=float))


def _principal_components(logs: np.ndarray) -> np.ndarray:
    """Return the samples' places on two axes. On each, the farthest sample is on the positive side."""
    if min(logs.shape) <= _LARGEST_EXACT:
        _, sizes, axes = np.linalg.svd(logs, full_matrices=False)
    else:
        _, sizes, axes = svds(logs, len(_AXES), v0=np.random.default_rng(0).normal(size=min(logs.shape)), tol=1e-2)
    order = np.argsort(-sizes)[: len(_AXES)]
    places = np.zeros((len(_AXES), logs.shape[1]))
    places[: len(order)] = sizes[order, None] * axes[order]
    return places * np.sign(places[np.arange(len(_AXES)), np.abs(places).argmax(axis=1)])[:, None]


def _spreads(residuals: np.ndarray, noise: np.ndarray, basis: np.ndarray, study: Study) -> pd.DataFrame:
    """Compare the groups' root mean squared distances between samples of different subjects, in all pairs of groups.

    Distances from a centroid would be shorter in a smaller group. The variances come from leaving out each subject.
    """
    design, free = study.design, 1 - (basis**2).sum(axis=1)
    # An average over thinnings is quieter than one thinning, and so a deeper group would seem the tighter.
    squares = np.square(residuals).sum(axis=0, dtype=float) + noise * free
    levels, logs, influences, sizes = [], [], [], []
    for level in design.levels[design.question.group]:
        members = study.groups == level
        subjects = Subjects(codes := design.subjects[members])
        if (size := len(subjects.sizes)) < FEWEST_SUBJECTS:
            continue
        seen = _distances(subjects, squares[members], residuals[:, members], -1)
        expected = _distances(subjects, free[members], basis[members].T, 1)  # for a variance of 1
        halves = np.log(np.maximum(seen.sum() - 2 * seen, TINY) / np.maximum(expected.sum() - 2 * expected, TINY)) / 2
        influence = np.zeros(design.subjects.max() + 1)
        influence[subjects.mean(codes).round().astype(int)] = (halves - halves.mean()) * np.sqrt(1 - 1 / size)
        levels.append(level)
        logs.append(np.log(max(seen.sum(), TINY) / max(expected.sum(), TINY)) / 2)
        influences.append(influence)
        sizes.append(size)
    if len(levels) < 2:
        return pd.DataFrame()

    first, second = np.triu_indices(len(levels), 1)
    covariances = np.array(influences) @ np.array(influences).T
    own, differences = np.diag(covariances) + TINY, np.take(logs, second) - np.take(logs, first)
    # A small group often lacks the few outlying samples, and then seems both tight and sure of it.
    own = np.maximum(own, np.average(own * sizes, weights=np.array(sizes) - 1) / sizes)
    errors = np.sqrt(own[first] + own[second] - 2 * covariances[first, second])
    parts = own**2 / (np.array(sizes) - 1)
    df = (own[first] + own[second]) ** 2 / (parts[first] + parts[second])  # Welch's
    margins = special.stdtrit(df, 0.975) * errors
    columns = {
        "level": np.array(levels, dtype=object)[second],
        "reference": np.array(levels, dtype=object)[first],
        **dict(zip(("ratio", "lower", "upper"), np.exp(differences + np.outer([0, -1, 1], margins)), strict=True)),
        "p-bonferroni": np.minimum(2 * len(df) * special.stdtr(df, -np.abs(differences) / errors), 1),
    }
    return pd.DataFrame(columns)


def _distances(subjects: Subjects, squares: np.ndarray, vectors: np.ndarray, sign: int) -> np.ndarray:
    """Sum a + b + 2 sign u·v over the pairs of each subject's samples with all other subjects' samples."""
    sizes, totals, sums = subjects.sizes, subjects.sum(squares), subjects.sum(vectors)
    products = sums.sum(axis=1, dtype=float) @ sums - np.square(sums).sum(axis=0, dtype=float)
    return (sizes.sum() - sizes) * totals + sizes * (totals.sum() - totals) + 2 * sign * products
