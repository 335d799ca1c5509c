"""The record of a run, as a table by sample and as plain values."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from q2_dbotu import __version__
from q2_dbotu.otu.decisions import Reason
from q2_dbotu.reads.calling import Called, Placed
from q2_dbotu.reads.fastq import Qualities
from q2_dbotu.reads.results import ID_HEADER, LOSS_COLUMNS, PERCENT_KEPT, READS_GIVEN, READS_KEPT, Loss
from q2_dbotu.reads.samples import Sample
from q2_dbotu.reads.survey import Plan

_LOST_LISTED, _CLOSE = 50, 3
_POSITIONS_SHOWN, _LEAST_REACHING = 400, 0.01  # a position is left out if fewer of the reads reach it


def stats_of(samples: Sequence[Sample], placed: Sequence[Placed]) -> pd.DataFrame:
    losses = np.array([sample.losses + own.losses for sample, own in zip(samples, placed, strict=True)])
    given, kept = np.array([sample.given for sample in samples]), np.array([own.column.reads.sum() for own in placed])
    columns = {READS_GIVEN: given, **dict(zip(LOSS_COLUMNS, losses.T, strict=True)), READS_KEPT: kept}
    columns[PERCENT_KEPT] = (100 * kept / given.clip(1)).round(2)
    return pd.DataFrame(columns, pd.Index([sample.name for sample in samples], name=ID_HEADER))


def of_reads(samples: Sequence[Sample], plan: Plan) -> dict[str, Any]:
    overlaps = sum((sample.overlaps for sample in samples), Counter())
    primers: Counter[tuple[str, str, str]] = Counter()
    for sample in samples:
        for (side, site), reads in sorted(sample.primers.items()):
            name, sequence, *_ = (plan.starts, plan.ends)[side][site].primer
            primers[("start", "end")[side], name, sequence] += reads
    return {
        "version": __version__,
        "is-paired": len(samples[0].paths) == 2,
        "unmerged": overlaps.pop(0, 0),
        "overlaps": _pairs(overlaps),
        "primers": [
            dict(zip(("at", "name", "sequence", "reads"), (*key, reads), strict=True)) for key, reads in primers.items()
        ],
        "flipped": sum(sample.flipped for sample in samples),
        "other-end": sum(sample.from_other_end for sample in samples),
        "qualities": [_profile(each) for each in zip(*(sample.qualities for sample in samples), strict=True)],
    }


def of_otus(
    samples: Sequence[Sample], called: Called, placed: Sequence[Placed], texts: Sequence[str], totals: np.ndarray
) -> dict[str, Any]:
    lengths: Counter[int] = Counter()
    for sequence, reads in zip(texts, totals.tolist(), strict=True):
        lengths[len(sequence)] += reads
    reasons, is_otu = called.decisions.reasons, called.decisions.otus == np.arange(len(called.reads))
    kinds = {
        "otus": is_otu & (called.reads > 0),
        "errors": ~is_otu & (reasons != Reason.CHIMERA) & (reasons != Reason.TWIN),
        "chimeras": ~is_otu & (reasons == Reason.CHIMERA),
        "copies": ~is_otu & (reasons == Reason.TWIN),
    }
    return {
        "lengths": _pairs(lengths),
        "called": {
            kind: {"sequences": int(rows.sum()), "reads": int(called.reads[rows].sum())} for kind, rows in kinds.items()
        },
        "neighbours": _neighbours(called, kinds["errors"], kinds["otus"]),
        "lost": _lost(samples, placed),
    }


def _neighbours(called: Called, is_error: np.ndarray, is_otu: np.ndarray) -> list[dict[str, Any]]:
    """Describe the errors and the OTUs that lie a few differences from a more abundant sequence."""
    decisions, rows = called.decisions, []
    shares = called.reads / called.reads[decisions.compared_with].clip(1)
    for differences in range(1, _CLOSE + 1):
        errors, otus = (shares[each & (decisions.edits == differences)] for each in (is_error, is_otu))
        usual = [float(np.median(each)) if len(each) else None for each in (errors, otus)]
        sizes = {"differences": differences, "errors": len(errors), "otus": len(otus)}
        rows.append(sizes | {"usual-error": usual[0], "usual-otu": usual[1]})
    return [row for row in rows if row["errors"] or row["otus"]]


def _pairs(sizes: Counter[int]) -> list[list[int]]:
    return [[value, size] for value, size in sorted(sizes.items())]


def _profile(by_sample: Sequence[Qualities]) -> list[list[float]]:
    """Return positions along the read, and the mean Phred score at each."""
    total = Qualities()
    for qualities in by_sample:
        total.add(qualities)
    size = np.count_nonzero(total.reads > _LEAST_REACHING * total.reads.max(initial=0))
    firsts = np.arange(0, size, size // _POSITIONS_SHOWN + 1)
    means = np.add.reduceat(total.sums[:size], firsts) / np.add.reduceat(total.reads[:size], firsts)
    return [[first + 1, round(mean, 1)] for first, mean in zip(firsts.tolist(), means.tolist(), strict=True)]


def _lost(samples: Sequence[Sample], placed: Sequence[Placed]) -> list[dict[str, Any]]:
    """List the abundant sequences that are not in the table, each with the sample that it fills most."""
    totals, peaks = sum((own.lost for own in placed), Counter()), dict[tuple[int, str], tuple[float, str]]()
    for sample, own in zip(samples, placed, strict=True):
        for key, reads in own.lost.items():
            peaks[key] = max(peaks.get(key, (0, "")), (reads / sample.given, sample.name))
    return [
        {
            "start": key[1],
            "step": Loss(key[0]).column,
            "reads": totals[key],
            "share": peaks[key][0],
            "sample": peaks[key][1],
        }
        for key in sorted(totals, key=lambda key: (-peaks[key][0], key))[:_LOST_LISTED]
    ]
