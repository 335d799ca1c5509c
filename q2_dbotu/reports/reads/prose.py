"""The words of the report of denoising."""

from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu.reads.facts import CAUSES
from q2_dbotu.reads.results import GIVEN, INFERRED, LOSS_COLUMNS, READS_GIVEN, READS_KEPT, Loss
from q2_dbotu.reports import cite, counted, listed, release

Findings = dict[str, Any]

LABELS = {
    READS_KEPT: "Kept",
    Loss.PHIX.column: "PhiX",
    Loss.TOO_SHORT.column: "Too short",
    Loss.NO_OVERLAP.column: "No overlap",
    Loss.NO_PRIMER.column: "No primer",
    Loss.POOR_QUALITY.column: "Poor quality",
    Loss.UNMATCHED.column: "Singleton",
}
KINDS = {
    "otus": "The OTUs' own sequences",
    "errors": "Errors, added to their parents",
    "chimeras": "Chimeras, added to their main parents",
    "copies": "Copies on the other strand, or shorter",
    "others": "Poor reads and singletons, added afterwards",
}
_NOTABLE_LOSS, _NOTABLE_MARKER = 0.02, 0.05  # of the reads


def steps(found: Findings) -> dict[str, tuple[str, str]]:
    """Return the name and meaning of each step that takes reads."""
    meanings = {
        Loss.PHIX: "Reads of the phage that is added to Illumina runs as a control.",
        Loss.TOO_SHORT: f"Under {found['shortest']} bases without adapters, primers and runs of G: mostly dimers.",
        Loss.NO_OVERLAP: "The mates don't overlap: the molecule is too long, or their ends are too poor.",
        Loss.NO_PRIMER: "It lacks a primer that its sample's other reads have, and is near no OTU."
        + " Or it starts from the other end of the amplicon." * bool(found["other-end"]),
        Loss.POOR_QUALITY: f"It has an N or over {_most_errors(found)}, and is near no OTU.",
        Loss.UNMATCHED: "A good read that occurs once and is near no OTU: a chimera, or a very rare organism.",
    }
    return {loss.column: (LABELS[loss.column], meaning) for loss, meaning in meanings.items()}


def figures(stats: pd.DataFrame, found: Findings) -> list[tuple[str, str]]:
    return [
        ("Samples", f"{len(stats):,}"),
        (f"{_unit(found).capitalize()}s given", f"{stats[READS_GIVEN].sum():,}"),
        ("Kept", f"{_share_kept(stats):.1%}"),
        ("OTUs", f"{found['otus']:,}"),
    ]


def summary(stats: pd.DataFrame, found: Findings) -> list[str]:
    given, losses = stats[READS_GIVEN].sum(), stats[LOSS_COLUMNS].sum()
    outcome = (
        f"The table has {counted(found['otus'], 'OTU')}, which hold {_share_kept(stats):.1%} of the "
        f"{counted(given, _unit(found))} in {counted(len(stats), 'sample')}."
    )
    if losses.max() >= _NOTABLE_LOSS * given:
        outcome += f" The largest loss, {losses.max() / given:.0%}, was {CAUSES[losses.idxmax()]}."
    shortest, longest = _middle(found["lengths"])
    span = f"{shortest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
    paragraphs = [outcome, f"Nine in ten of the reads kept are in OTUs {span} bases long. {_primers(found)}"]
    if found["settings"]["trim_primers"] and not found["primers"]:
        paragraphs[-1] += (
            " That is normal if they were cut already, or were never read, as in the Earth Microbiome Project's "
            "protocol. If your reads do start with a primer, name your primers with --p-primers."
        )
    if _count_markers(found, given) > 1:
        paragraphs.append(
            "The reads seem to be of more than one marker, and the table holds them all. For a table of one marker, "
            "name only its primers with --p-primers."
        )
    if any(primer["name"] == INFERRED for primer in found["primers"]):
        paragraphs.append(
            "An inferred primer is not on this plugin's list. The reads don't show exactly where it ends, so a few "
            "more bases are cut, written as N. Every OTU may lose a little of the gene, or keep a little of the "
            "primer. To cut it exactly, name all your primers with --p-primers."
        )
    if found["is-noisy"]:
        paragraphs.append("Hardly any of these reads is free of errors, so each OTU is the consensus of its reads.")
    return paragraphs


def methods(stats: pd.DataFrame, found: Findings) -> str:
    sentences = [f"Reads were denoised with {release(found['version'])}."]
    if found["settings"]["forward_only"]:
        sentences.append("Only forward reads were used.")
    if found["is-paired"]:
        sentences.append("Pairs were merged at their likeliest overlap, with bases weighed by quality.")
    sentences += [
        _primers(found, in_full=True),
        f"Adapters and runs of G were cut, and PhiX and reads of under {found['shortest']} bases were removed.",
    ]
    if found["other-end"]:
        sentences.append("Reads started from both ends of the amplicon, and those from one end were used.")
    caller = f"a model of their abundance, sequence and distribution across samples {cite('preheim2013')}"
    if found["is-noisy"]:
        sentences += [
            "Reads of all samples were clustered, clusters were split at recurring variants, and the consensus of each "
            "was taken. Each read was assigned to the nearest consensus, within the differences that its expected "
            f"errors {cite('edgar2015')} allowed.",
            f"Errors and chimeras among these sequences were merged into their parents by {caller}.",
        ]
    else:
        sentences += [
            "OTUs were called on all samples at once, from the sequences that were read at least twice, counting reads "
            f"with at most {_most_errors(found)} "
            f"{cite('edgar2015')}. Errors and chimeras were merged into their parents by {caller}.",
            "Each remaining read was assigned to the nearest OTU, within the differences that its qualities allowed.",
        ]
        if found["miscalled"]:
            sentences.append("OTUs that differed from a more abundant one only in bases of poor quality joined it.")
        if apart := found["forward-otus"]:
            sentences.append(
                f"For {counted(apart, 'OTU')} whose pairs did not overlap, the consensus of forward reads was taken."
            )
        if rescued := found["otus"] + found["miscalled"] - apart - found["called"]["otus"]["sequences"]:
            sentences.append(f"For {counted(rescued, 'OTU')} with no good reads, the consensus of poor ones was taken.")
    sentences.append(
        f"Of {counted(stats[READS_GIVEN].sum(), _unit(found))} in {counted(len(stats), 'sample')}, "
        f"{stats[READS_KEPT].sum():,} ({_share_kept(stats):.1%}) were kept, in {counted(found['otus'], 'OTU')}."
    )
    return " ".join(sentences)


def _primers(found: Findings, in_full: bool = False) -> str:
    if not found["settings"]["trim_primers"]:
        return "Primers were not sought, and any were left on."
    names = []
    for sequence, name in {primer["sequence"]: primer["name"] for primer in found["primers"]}.items():
        own = sequence if name == GIVEN else f"{sequence} (inferred from the reads)" if name == INFERRED else None
        names.append(own or (f"{name} ({sequence})" if in_full else name))
    if not names:
        return "No primers were found in the reads, so none were cut."
    # A variant of a listed primer matches it too.
    return f"Primers matching {listed(names)} were cut."


def _count_markers(found: Findings, n_reads: int) -> int:
    """A marker's reads start with one primer or, if they are of both strands, with two."""
    common = [primer for primer in found["primers"] if primer["reads"] >= _NOTABLE_MARKER * n_reads]
    starts, ends = ({primer["sequence"] for primer in common if primer["at"] == at} for at in ("start", "end"))
    return len(starts) - max(len(starts & ends) // 2, bool(found["other-end"]))


def _most_errors(found: Findings) -> str:
    return f"{found['most-errors']:g} expected error{'s' * (found['most-errors'] != 1)}"


def _unit(found: Findings) -> str:
    return "pair" if found["is-paired"] else "read"


def _share_kept(stats: pd.DataFrame) -> float:
    return stats[READS_KEPT].sum() / stats[READS_GIVEN].sum()


def _middle(pairs: list[list[int]]) -> list[int]:
    """Return the values between which nine tenths of the weight lies."""
    values, weights = np.array(pairs).T
    return values[np.cumsum(weights).searchsorted(np.array([0.05, 0.95]) * weights.sum())].tolist()
