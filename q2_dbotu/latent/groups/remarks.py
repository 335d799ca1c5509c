"""What the result says of the design, the denominators, dropout and the verdict."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from q2_dbotu.latent.groups.comparison import Comparison
from q2_dbotu.latent.groups.denominator import Denominator
from q2_dbotu.latent.groups.dropout import Dropout
from q2_dbotu.latent.groups.record import Record
from q2_dbotu.latent.groups.samples import Study
from q2_dbotu.messages import name_some
from q2_dbotu.stats.strata import FEWEST_ARRANGEMENTS

_SMALL_REFERENCE = 0.25  # of the median size of a group
_NOTABLE_SHIFT = 0.5  # in log2


def describe_design(study: Study, comparisons: list[Comparison], subject: str | None, record: Record) -> None:
    against = "each other" if len(comparisons) >= len(study.levels) else f"the reference, {study.levels[0]!r}"
    record.choices.insert(0, f"The groups were compared with {against}.")
    sizes = pd.Series(study.groups).value_counts()
    if against != "each other" and len(sizes) > 2 and sizes[study.levels[0]] < _SMALL_REFERENCE * sizes.median():
        record.notes.append(
            f"The reference, {study.levels[0]!r}, has only {sizes[study.levels[0]]:,} samples, which weakens every "
            "comparison. Unless it is the group you meant, name another as the reference."
        )
    within = [each.name for each in comparisons if each.blocks is not None]
    if subject is None:
        record.choices.append("The samples were taken as independent, each from a different subject.")
    if within:
        which = "Groups were" if len(within) == len(comparisons) else f"In {', '.join(within)}, groups were"
        n_blocks = len(
            {each for pair in comparisons if pair.blocks is not None for each in study.subjects[pair.samples]}
        )
        record.notes.append(
            f"{which} compared within each {subject!r}, and permuted within it. The conclusions hold for "
            f"these subjects ({n_blocks:,}), and need not hold for others."
        )
    if few := [each.name for each in comparisons if each.form == "blocks" and np.bincount(each.strata).max() > 2]:
        record.notes.append(
            f"In {name_some(few)}, there are too few subjects to pair, so each sample counts as independent evidence. "
            "Replicates of one visit then give false findings: add them up first."
        )
    if paired := [each.name for each in comparisons if each.form == "paired-means"]:
        record.choices.append(f"In {name_some(paired)}, a subject's samples in one group were averaged first.")
    if stratified := [each.name for each in comparisons if each.is_stratified]:
        record.choices.append(
            f"In {name_some(stratified)}, samples were permuted only among those whose covariates make the two groups "
            "about as likely."
        )
    if subject is not None and len(within) < len(comparisons):
        which = "In the other comparisons, the" if within else "The"
        record.choices.append(f"{which} samples of each {subject!r} were averaged, and the subjects compared.")


def describe_denominators(comparisons: list[Comparison], denominators: dict[str, Denominator], record: Record) -> None:
    if anchors := [each.n_anchors for each in denominators.values() if each.n_anchors]:
        record.choices.append(
            f"The denominator is a robust mean of {_span(anchors)} features found in most samples of the two groups."
        )
    depths = [each.depth for each in denominators.values()]
    record.choices.append(
        f"The samples were thinned until their denominators matched, at {_span(depths)} reads, and each outcome is the "
        "exact average over all thinnings."
    )
    if centres := [f"{each.centre:.2f} in {name}" for name, each in denominators.items() if each.centre]:
        record.choices.append(
            "Most of the features that the groups share were taken as unchanged, so their commonest fold change was "
            f"divided out: {', '.join(centres)}."
        )
    if scaled_up := max(np.count_nonzero(each.keep > 1 + 1e-9) for each in denominators.values()):
        record.choices.append(f"Samples that fall short of that depth were scaled up instead: up to {scaled_up:,}.")
    if obstacles := {name: each.obstacle for name, each in denominators.items() if each.obstacle}:
        name, obstacle = next(iter(obstacles.items()))
        record.notes.insert(
            0,
            f"The groups share too few features to anchor {name_some(obstacles)}. In {name}, {obstacle}. Fold changes "
            "there are of shares of all reads, and a feature can seem to fall only because others rose.",
        )
    shifts = {}
    for each in comparisons:
        in_level, in_reference = np.split(denominators[each.name].offsets, [each.n_in_level])
        shifts[each.name] = in_level.mean() - in_reference.mean()
    if large := [f"{2**shift:.2g} in {name}" for name, shift in shifts.items() if abs(shift) > _NOTABLE_SHIFT]:
        record.notes.append(
            "Fold changes are measured against the features that the groups share, most of which were taken as "
            f"unchanged. For the change in a feature's share of all reads, multiply by about {', '.join(large)}."
        )


def describe_dropouts(dropouts: Mapping[str, Dropout], record: Record) -> None:
    discounted = {name: each.limits[each.limits > 1] for name, each in dropouts.items() if (each.limits > 1).any()}
    if not discounted:
        return
    limits = np.concatenate(list(discounted.values()))
    record.choices.append(
        f"In {name_some(discounted)}, the shallower group lacks small counts, as after denoising. In {len(limits):,} "
        "of the tests, counts of the deeper group were therefore discounted by the chance that they would have gone "
        f"unreported at that depth. The reporting limits found were {limits.min():.0f} to {limits.max():.0f} reads, "
        f"with a median of {np.median(limits):.0f}."
    )


def describe_verdict(comparisons: list[Comparison], n_resamples: int, record: Record) -> None:
    record.choices.append(
        "Each outcome is log2(1 + reads / pseudocount), where the pseudocount is about a quarter of the feature's "
        "typical count. Each fold change is the factor by which one group must be thinned to match the other."
    )
    needed = FEWEST_ARRANGEMENTS * len(comparisons)
    tiny = [each.name for each in comparisons if each.n_arrangements < needed]
    if n_resamples and tiny:
        record.notes.append(
            f"In {name_some(tiny)} the samples can be split into the two groups in fewer than {needed:,} ways, so a "
            "permutation test can hardly find even a large difference. Add subjects, or compare fewer groups."
        )
    if not n_resamples:
        record.notes.append(
            "Without permutations the verdict rests on the analytic max-test, which assumes normal outcomes. It gives "
            "false findings for patchy features when the groups differ in size."
        )


def _span(numbers: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:,.0f}" for end in (min(numbers), max(numbers))))
