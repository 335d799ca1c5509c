"""Accuracy and CPU time of `denoise` on real read sets, beside DADA2 and vsearch."""

import numpy as np
import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from benchmarks.common import cpu_seconds, parser_with_data, print_table
from benchmarks.reads import peers
from benchmarks.reads.sets import ReadSet, as_frame, load_set, records, score
from q2_dbotu.reads import denoise
from q2_dbotu.sequences.primers import Site, match_primers, stretches_of
from q2_dbotu.sequences.primers_known import Primer

_COMPARED = 150  # bases of a forward read, after its primer


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    accuracy, speed, bias = [], [], []
    for reads in map(load_set, sorted((data / "reads").iterdir())):
        given, own = reads.count_reads(), as_frame(denoise(reads.files))
        results = {
            "denoise": (own, cpu_seconds(lambda files=reads.files: denoise(files), repeats=5)),
            "DADA2": peers.dada2(reads),
            "vsearch": peers.vsearch(reads),
        }
        label = f"`{reads.name}`" + (f" ({len(reads.findable)})" if reads.findable else "")
        accuracy.append({"Set": label} | {name: _cell(reads, table, given) for name, (table, _) in results.items()})
        seconds = results["denoise"][1]
        times = {name: f"{each:.2f} s ({each / seconds:.0f}×)" for name, (_, each) in results.items()}
        times["denoise"] = f"{seconds:.2f} s"
        speed.append({"Set": f"`{reads.name}`", "Reads": f"{given:,}"} | times)
        if reads.findable and reads.name.startswith("its"):
            bias.append({"Set": label} | {name: f"{_bias(reads, table):.3f}" for name, (table, _) in results.items()})
    print_table("True sequences kept / artefacts / copies, or else OTUs; and reads kept", accuracy)
    print_table("CPU time", speed)
    print_table("Bray–Curtis distance from the raw forward reads", bias)


def _cell(reads: ReadSet, table: pd.DataFrame, given: int) -> str:
    counts = score(reads, table) if reads.findable else None
    found = f"{counts['kept']} / {counts['artefacts']} / {counts['copies']}" if counts is not None else len(table)
    return f"{found}; {table.to_numpy().sum() / given:.0%}"


def _bias(reads: ReadSet, table: pd.DataFrame) -> float:
    """Match the raw forward reads, and the table's sequences, to the references by their starts, and compare shares."""
    raw = [record.sequence for paths in reads.files.values() for record in records(paths[0])]
    sites = [Site(Primer("", forward), 20) for forward, _ in reads.primers]
    raw = [text[cut:] for text, cut in zip(raw, match_primers(stretches_of(raw), sites, False).lengths, strict=True)]
    starts = sorted({true[:_COMPARED] for true in reads.findable})

    def shares(texts: list[str], weights: np.ndarray) -> np.ndarray:
        distances = process.cdist([text[:_COMPARED] for text in texts], starts, scorer=Levenshtein.distance)
        sizes = np.bincount(distances.argmin(axis=1), weights * (distances.min(axis=1) <= _COMPARED / 10), len(starts))
        return sizes / sizes.sum()

    return np.abs(shares(raw, np.ones(len(raw))) - shares(list(table.index), table.sum(axis=1).to_numpy())).sum() / 2


if __name__ == "__main__":
    main()
