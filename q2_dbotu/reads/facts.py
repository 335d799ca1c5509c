"""What a run has to say of itself, and when it has nothing to give."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from q2_dbotu.common.facts import Caution, Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.common.wording import counted
from q2_dbotu.reads.results import LOSS_COLUMNS, READS_GIVEN, READS_KEPT, Loss
from q2_dbotu.study.samples import failure_limit

_LEAST_KEPT = 0.5  # of a sample's reads, or it has failed
_HOPELESS = 0.9  # of the pairs without an overlap: the rest are dimers and other short products
_NOTABLE_LOSS = 0.1  # of the pairs, lost for want of an overlap: a caution or, if most pairs lack one, a refusal
_NOTABLE_SHARE, _NOTABLE_READS = 0.01, 10  # of some sample, for a lost sequence to be a caution

CAUSES = {
    Loss.PHIX.column: "PhiX, the sequencing control",
    Loss.TOO_SHORT.column: "dimers or other short products, which form when there is little DNA",
    Loss.NO_OVERLAP.column: "pairs that don't overlap, being too long or too poor",
    Loss.NO_PRIMER.column: "reads that lack the expected primer",
    Loss.POOR_QUALITY.column: "poor reads that are near no OTU",
    Loss.UNMATCHED.column: "singletons that are near no OTU, which are common in a shallow run",
}
_FORWARD_ONLY = "Set forward_only (--p-forward-only) to use the forward reads alone."


@dataclass(frozen=True)
class PairsApart(Caution):
    share: float
    lost: float

    def sentence(self) -> str:
        return (
            f"{self.share:.0%} of the pairs don't overlap: the amplicon is too long for the reads, or their ends are "
            f"too poor. Where possible they were counted by their forward read, and {self.lost:.0%} of all pairs were "
            f"lost. {_FORWARD_ONLY}"
        )


@dataclass(frozen=True)
class ForwardOtus(Caution):
    otus: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"For {counted(len(self.otus), 'OTU')} the pairs don't overlap, as happens with long ITS, so the sequence "
            f"is that of the forward read: {name_some(self.otus)}. Rarer organisms of that length may be lost. "
            f"{_FORWARD_ONLY}"
        )


@dataclass(frozen=True)
class BothEndsRead(Caution):
    share: float

    def sentence(self) -> str:
        return (
            "The reads start from both ends of the amplicon, and most stop short of the far end. So that no organism "
            f"gets two OTUs, those from one end ({self.share:.0%} of the reads) were left out, under 'No primer'. "
            "If you named the forward primers of two markers, name their reverse primers too."
        )


@dataclass(frozen=True)
class AbundantLost(Caution):
    step: str
    share: float
    sample: str

    def sentence(self) -> str:
        remedy = {
            Loss.NO_OVERLAP.column: f"its pairs don't overlap, as happens with long ITS. {_FORWARD_ONLY}",
            Loss.NO_PRIMER.column: "it lacks the primers. If it is another marker, name all the primers.",
            Loss.POOR_QUALITY.column: "none of its reads is good throughout.",
        }[self.step]
        return (
            f"A sequence that makes up at least {self.share:.0%} of sample {self.sample!r} is not in the table, "
            f"because {remedy} The report lists such sequences."
        )


@dataclass(frozen=True)
class SamplesFailed(Caution):
    samples: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"These samples have few reads, or lost over half of them: {name_some(self.samples)}. That is normal for a "
            "blank. They stay in the table, and the report gives the likely cause."
        )


@dataclass(frozen=True)
class PrimersAbsent(Caution):
    primers: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"The reads don't have the primers {name_some(self.primers)}. They may be cut already, or out of the "
            "reads' reach. If not, check that each is written from 5' to 3', or give none and they will be sought."
        )


def failed_samples(stats: pd.DataFrame, findings: dict[str, Any]) -> dict[str, str]:
    """Return the likely cause for each sample that kept few reads, or a small share of them."""
    kept, limit = stats[READS_KEPT], failure_limit(stats[READS_KEPT].to_numpy())
    least = _LEAST_KEPT * (1 - findings["other-end"] / stats[READS_GIVEN].sum())
    causes = {}
    for sample, row in stats[(kept < least * stats[READS_GIVEN]) | (kept < limit)].iterrows():
        step = row[LOSS_COLUMNS].idxmax()
        if row[READS_KEPT] < least * row[READS_GIVEN]:
            causes[sample] = f"{row[step] / row[READS_GIVEN]:.0%} of its reads were {CAUSES[step]}."
        else:
            amount = "few" if row[READS_GIVEN] else "no"
            causes[sample] = (
                f"It came with {amount} reads: there was little DNA, or its PCR, pooling or barcode failed."
            )
    return causes


def facts_of(stats: pd.DataFrame, findings: dict[str, Any], forward_otus: Sequence[str]) -> list[Fact]:
    facts: list[Fact] = []
    told = set()
    unmerged, lost_apart = findings["unmerged"], stats[Loss.NO_OVERLAP.column].sum()
    pairs = unmerged + sum(size for _, size in findings["overlaps"])
    if 2 * unmerged > pairs or lost_apart > _NOTABLE_LOSS * pairs:
        facts.append(PairsApart(unmerged / pairs, lost_apart / pairs))
        told.add(Loss.NO_OVERLAP.column)
    if forward_otus:
        facts.append(ForwardOtus(tuple(forward_otus)))
    for lost in findings["lost"]:
        if lost["step"] not in told and lost["share"] >= _NOTABLE_SHARE and lost["reads"] >= _NOTABLE_READS:
            facts.append(AbundantLost(lost["step"], lost["share"], lost["sample"]))
            told.add(lost["step"])
    if findings["other-end"]:
        facts.append(BothEndsRead(findings["other-end"] / stats[READS_GIVEN].sum()))
    found = {primer["sequence"] for primer in findings["primers"]}
    if absent := [primer for primer in findings["settings"]["primers"] if primer not in found]:
        facts.append(PrimersAbsent(tuple(absent)))
    if failed := failed_samples(stats, findings):
        facts.append(SamplesFailed(tuple(sorted(failed))))
    return facts


def require_overlaps(overlaps: Counter[int], lost: int = 0) -> None:
    """Refuse pairs whose forward reads alone would make the better table. `overlaps` has 0 for none."""
    unmerged, pairs = overlaps[0], overlaps.total()
    if unmerged > _HOPELESS * pairs or (2 * unmerged > pairs and lost > _NOTABLE_LOSS * pairs):
        raise ValueError(
            f"{unmerged:,} of the {pairs:,} pairs don't overlap: the amplicon is too long for the reads, "
            f"or their ends are too poor. {_FORWARD_ONLY}"
        )


def require_reads(given: int, losses: Sequence[int]) -> None:
    """Refuse to go on if the steps so far have taken every read."""
    if given == 0:
        raise ValueError("Every file is empty. Check the demultiplexing, and the barcodes that it was given.")
    if given == sum(losses):
        most, step = max(zip(losses, LOSS_COLUMNS, strict=True))
        check = "Check that these are the files of an amplicon run. If they are, name its primers (--p-primers)."
        remedy = _FORWARD_ONLY if step == Loss.NO_OVERLAP.column else check
        raise ValueError(f"No OTU was found: {most:,} of the {given:,} reads were {CAUSES[step]}. {remedy}")
