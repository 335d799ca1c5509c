"""Which samples are analysed: those that have metadata, were chosen, didn't fail, and have a group of some size."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from q2_dbotu.common.messages import name_some, suggest_retyped
from q2_dbotu.study.coding import Column

NOT_IN_METADATA, NOT_CHOSEN = "not in the metadata", "not chosen"
TOO_FEW_READS, SMALL_GROUP = "too few reads", "its group has too few subjects"
SMALLEST_GROUP = 2  # in subjects: one shows no spread

# The rule for failed samples. Conventions, none fitted to data.
_FEWEST_READS = 2  # one read says nothing of how often features repeat
_USABLE_READS = 1000  # a usual least depth to keep
_NEAR_EMPTY = 500  # a group's median, below which it is taken for blanks


def cause_of(reason: str) -> str:
    """Return the reason for leaving out a sample without its detail, which follows a colon outside any quoted name."""
    return reason if reason.endswith(("'", '"')) else reason.split(": ")[0]


def match_samples(sample_ids: Sequence[str], metadata: pd.DataFrame) -> np.ndarray:
    """Tell which of a table's samples the metadata has.

    Raises
    ------
    ValueError
        If it has none, or has some of the others in another spelling.
    """
    ids = pd.Index(sample_ids, dtype=object)
    is_known = ids.isin(metadata.index)
    if not is_known.all():
        missing = ids[~is_known]
        remedy = suggest_retyped(missing, metadata.index.difference(ids))
        if remedy or not is_known.any():
            other = f"It has {name_some(metadata.index) or 'no rows'}. Give the metadata of the same study."
            raise ValueError(
                f"The metadata lacks {len(missing):,} of the table's samples: {name_some(missing)}. {remedy or other}"
            )
    return is_known


def failure_limit(reads: np.ndarray, groupings: Iterable[np.ndarray] = ()) -> float:
    """Return the reads below which a sample is taken for a blank or a failure.

    That is a tenth of a good sample's depth, but a run that is merely shallower than another hasn't failed: from
    1,000 reads up it takes a hundredth. The upper quartile stands for a good sample, as over half may be blanks.
    A group that is shallow throughout lowers the limit to half its median, unless it is near-empty and two others
    remain. `groupings` holds the samples' labels in each column that has groups.
    """
    if not (reads >= _FEWEST_READS).any():
        return 1.0
    good = np.quantile(reads[reads >= _FEWEST_READS], 0.75)
    limit = max(min(good / 10, _USABLE_READS), good / 100)
    for labels in groupings:
        by_group = pd.Series(reads).groupby(labels).agg(["median", "size"])
        medians = np.sort(by_group["median"][by_group["size"] >= SMALLEST_GROUP])
        limit = min([limit, *medians[-2:] / 2, *medians[medians >= _NEAR_EMPTY] / 2])
    return float(max(limit, _FEWEST_READS))


def small_groups(group: Column, subjects: np.ndarray, is_kept: np.ndarray, has_reference: bool) -> tuple[str, ...]:
    """Return the groups to set aside. Small ones stay if no comparison would be left, or it would be another one."""
    sizes = {level: len(set(subjects[is_kept & (group.values == level)])) for level in group.levels}
    small = [level for level in group.levels[has_reference:] if sizes[level] < SMALLEST_GROUP]
    return tuple(small if len(sizes) - len(small) >= 2 else (level for level in small if not sizes[level]))
