"""What denoising gives: the table, and a record of the run that is all a report needs."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import biom
import pandas as pd


class Loss(IntEnum):
    """The steps that take reads, in their order."""

    PHIX = 0
    TOO_SHORT = 1
    NO_OVERLAP = 2
    NO_PRIMER = 3
    POOR_QUALITY = 4
    UNMATCHED = 5

    @property
    def column(self) -> str:
        return f"lost-{self.name.lower().replace('_', '-')}"


ID_HEADER, READS_GIVEN, READS_KEPT, PERCENT_KEPT = "sample-id", "reads-given", "reads-kept", "percent-kept"
LOSS_COLUMNS = [loss.column for loss in Loss]
STATS_COLUMNS = [READS_GIVEN, *LOSS_COLUMNS, READS_KEPT, PERCENT_KEPT]
FINDINGS = (
    *("version", "settings", "is-paired", "is-noisy", "shortest", "most-errors", "qualities", "overlaps", "unmerged"),
    *(
        "primers",
        "flipped",
        "other-end",
        "otus",
        "forward-otus",
        "lengths",
        "called",
        "neighbours",
        "miscalled",
        "lost",
    ),
)
INFERRED, GIVEN = "inferred", "given"  # the names of primers that aren't well known


@dataclass(frozen=True, eq=False)
class Denoising:
    """Where the reads went, and what was found. docs/reference/reads.md lists the contents.

    Attributes
    ----------
    stats
        A row for each sample: its reads (or pairs), those that each step took, and those kept.
    findings
        The primers, lengths, overlaps, qualities, errors and settings, as lists, numbers and text.
    notes
        Cautions that bear on the table, one sentence each.
    """

    stats: pd.DataFrame
    findings: dict[str, Any]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class DenoisedReads(Denoising):
    """The record of a run, with its `table` and the `sequences` by feature ID, which is the sequence's MD5."""

    table: biom.Table
    sequences: dict[str, str]
