"""Real read sets, simulated runs, and how a table of either is scored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import dnaio
import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein, Postfix, Prefix
from xopen import xopen

from q2_dbotu.demo.sequencing import V4_PRIMERS, sequence_reads, with_primers
from q2_dbotu.reads import DenoisedReads
from q2_dbotu.sequences.packed import reverse_complement
from q2_dbotu.sequences.primers import Site, match_primers, stretches_of
from q2_dbotu.sequences.primers_known import Primer

PCR_ERRORS, CHIMERA_SHARE = 3e-4, 0.03  # a base, and of the reads
_QUALITY_SET, _READ_LENGTH = "coi-eif3l-flies", 250  # a MiSeq run whose reads are all as long as they were read
_AT_ONCE = 25_000


@dataclass(frozen=True)
class ReadSet:
    name: str
    files: dict[str, tuple[Path, ...]]
    primers: list[tuple[str, str]]
    references: list[str] = field(default_factory=list)
    findable: list[str] = field(default_factory=list)  # the references' amplicons that the reads show
    mocks: list[str] | None = None  # the samples that the references apply to, if not all

    def count_reads(self) -> int:
        return sum(1 for paths in self.files.values() for _ in records(paths[0]))


def records(path: Path):
    with dnaio.open(path) as reader:
        yield from reader


def fasta(path: Path) -> list[str]:
    return [record.sequence.replace(" ", "").upper() for record in records(path)] if path.exists() else []


def load_set(folder: Path) -> ReadSet:
    forward = sorted(folder.glob("reads/*_R1.fastq.gz"))
    pairs = [(path, path.with_name(path.name.replace("_R1.", "_R2."))) for path in forward]
    listed = folder / "mock-samples.txt"
    return ReadSet(
        folder.name,
        {pair[0].name.removesuffix("_R1.fastq.gz"): tuple(filter(Path.exists, pair)) for pair in pairs},
        list(pd.read_csv(folder / "primers.tsv", sep="\t").itertuples(index=False, name=None)),
        fasta(folder / "truth.fasta"),
        fasta(folder / "findable.fasta"),
        listed.read_text().split() if listed.exists() else None,
    )


def simulate_run(data: Path, folder: Path, name: str, genes: Sequence[str], counts: np.ndarray) -> ReadSet:
    """Write pairs of these V4 genes, `counts` being samples × genes. Each pair has the qualities of a real one."""
    rng, molecules = np.random.default_rng(0), np.array(list(map(with_primers, genes)), object)
    real = load_set(data / "reads" / _QUALITY_SET).files.values()
    pairs = [pair for paths in real for pair in zip(*map(records, paths), strict=True)]
    marks = [[each.qualities[:_READ_LENGTH] for each in pair] for pair in pairs if min(map(len, pair)) >= _READ_LENGTH]
    qualities = [
        np.array(each, bytes).view(np.uint8).reshape(-1, _READ_LENGTH) - 33 for each in zip(*marks, strict=True)
    ]
    files = {}
    for number, row in enumerate(counts):
        files[f"s{number}"] = paths = tuple(folder / f"{name}-s{number}_R{mate}.fastq.gz" for mate in (1, 2))
        sources = rng.permutation(np.repeat(np.arange(np.count_nonzero(row)), row[row > 0]))
        if paths[1].exists():  # from an earlier run in this folder
            continue
        with xopen(paths[0], "wb", 1, threads=0) as forward, xopen(paths[1], "wb", 1, threads=0) as reverse:
            for part in np.array_split(sources, len(sources) // _AT_ONCE + 1):
                errors = {"pcr_errors": PCR_ERRORS, "chimera_share": CHIMERA_SHARE}
                mates = sequence_reads(rng, molecules[row > 0], part, qualities, **errors)
                forward.write(mates[0])
                reverse.write(mates[1])
    return ReadSet(name, files, [V4_PRIMERS], list(genes), list(genes))


def v4_regions(references: Sequence[str]) -> list[str]:
    """Return the distinct amplicons of 515F and 806R in some whole genes."""
    genes = stretches_of(references)
    starts, ends = (
        match_primers(genes, [Site(Primer("", primer), 1000)], at_end).lengths
        for primer, at_end in zip(V4_PRIMERS, (False, True), strict=True)
    )
    regions = {gene[start:-end] for gene, start, end in zip(references, starts, ends, strict=True) if start and end}
    return sorted(region for region in regions if 245 < len(region) < 260)


def as_frame(result: DenoisedReads) -> pd.DataFrame:
    return pd.DataFrame(result.table.matrix_data.toarray(), list(result.sequences.values()), result.table.ids())


def score(reads: ReadSet, table: pd.DataFrame) -> Counter:
    """Count the true sequences kept, further parts of a reference, artefacts and others, in a table by sequence."""
    totals = table.reindex(columns=reads.mocks or table.columns).sum(axis=1).sort_values(ascending=False, kind="stable")
    known, waiting, counts = "|".join(reads.references), list(reads.findable), Counter()
    for sequence in totals.index[totals > 0]:
        strands = sequence, reverse_complement(sequence)
        if any(strand in known for strand in strands):
            long_enough = (true for true in waiting if len(sequence) >= 0.9 * len(true))
            found = next((true for true in long_enough if any(each in true or true in each for each in strands)), None)
            counts["kept" if found else "copies"] += 1
            waiting = [true for true in waiting if true != found]
        else:
            counts["artefacts" if any(_is_artefact(each, reads.findable) for each in strands) else "others"] += 1
    return counts


def _is_artefact(sequence: str, parents: Sequence[str]) -> bool:
    spliced = sum(max(side.similarity(sequence, parent) for parent in parents) for side in (Prefix, Postfix))
    return spliced >= len(sequence) or any(Levenshtein.distance(sequence, each) <= len(each) / 10 for each in parents)
