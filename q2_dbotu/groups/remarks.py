"""Which facts hold of a study's design, normalisation and resampling."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.groups import facts
from q2_dbotu.groups.comparison import Comparison
from q2_dbotu.stats.strata import FEWEST_ARRANGEMENTS
from q2_dbotu.study.facts import TooFewSubjects
from q2_dbotu.study.reading import Study

_SMALL_REFERENCE = 0.25  # of the median size of a group
_UNEVEN_DEPTHS = 2.0
_NOTABLE_FACTOR = np.log(1.4)


def names_of(comparisons: list[Comparison], holds: Callable[[Comparison], object]) -> tuple[str, ...]:
    return tuple(each.contrast.name for each in comparisons if holds(each))


def of_resampling(study: Study, comparisons: list[Comparison], n_resamples: int) -> Iterator[Fact]:
    unanswered: dict[tuple[int, str | None], list[str]] = {}
    for each in comparisons:
        if not each.arrangements.are_enough:
            repeated = study.design.question.subject if each.arrangements.is_within else None
            unanswered.setdefault((each.contrast.n_subjects, repeated), []).append(each.contrast.name)
    yield from (TooFewSubjects(name_some(names), *cause) for cause, names in unanswered.items())
    if not n_resamples:
        yield facts.NotResampled()
        return
    needed = FEWEST_ARRANGEMENTS * len(comparisons)
    if few := names_of(comparisons, lambda each: FEWEST_ARRANGEMENTS <= each.arrangements.count < needed):
        yield facts.FewArrangements(few)
    tested = [each for each in comparisons if each.arrangements.are_enough]
    if within := names_of(tested, lambda each: each.arrangements.is_within):
        yield facts.WithinSubjects(within)
    if stratified := names_of(tested, lambda each: not each.arrangements.is_within and each.arrangements.strata.any()):
        yield facts.Stratified(stratified)


def of_normalisation(comparisons: list[Comparison]) -> Iterator[Fact]:
    if shares := names_of(comparisons, lambda each: each.normalisation.by_shares):
        yield facts.ComparedAsShares(shares)
    if referenced := [each for each in comparisons if not each.normalisation.by_shares]:
        yield facts.Normalised(min(len(each.normalisation.references) for each in referenced))
    shifts = {each.contrast.name: _shift(each) for each in referenced if _is_of_two_groups(each)}
    if large := tuple((name, float(np.exp(shift))) for name, shift in shifts.items() if abs(shift) > _NOTABLE_FACTOR):
        yield facts.SharesDiffer(large)
    if thinned := names_of(comparisons, lambda each: (each.normalisation.thinning.keep < 1).any()):
        least = min(float(each.normalisation.thinning.keep.min()) for each in comparisons)
        yield facts.Thinned(thinned, least, any(each.normalisation.is_denoised for each in comparisons))


def of_groups(study: Study) -> Iterator[Fact]:
    if study.groups is None:
        return
    question, reads = study.design.question, pd.Series(study.reads).groupby(study.groups)
    sizes, medians, reference = reads.size(), reads.median(), study.design.levels[question.group][0]
    if question.comparisons == "reference" and len(sizes) > 2 and sizes[reference] < _SMALL_REFERENCE * sizes.median():
        yield facts.SmallReference(reference, int(sizes[reference]))
    if medians.max() > _UNEVEN_DEPTHS * medians.min():
        yield facts.UnevenDepths(medians.idxmin(), float(medians.min()), medians.idxmax(), float(medians.max()))


def _is_of_two_groups(comparison: Comparison) -> bool:
    return bool(comparison.contrast.group.level) and comparison.contrast.interaction is None


def _shift(comparison: Comparison) -> float:
    """Return the log fold change of the reference features' share of all reads."""
    offsets = comparison.normalisation.thinning.sizes - np.log(comparison.reads)
    design = np.column_stack([comparison.covariates.design, comparison.contrast.tested])
    return float(np.linalg.lstsq(design, offsets, rcond=None)[0][-1])
