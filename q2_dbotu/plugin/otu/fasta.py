"""Sequences in and out of QIIME 2's FASTA format, as plain strings: its own views are too slow for raw reads."""

from collections.abc import Iterable, Iterator, Mapping

import biom
from q2_types.feature_data import DNAFASTAFormat

from q2_dbotu.study.table import feature_ids


def read_sequences(file: DNAFASTAFormat, table: biom.Table) -> dict[str, str]:
    """Return the sequences of the table's features, by ID."""
    wanted = set(feature_ids(table))
    sequences: dict[str, str] = {}
    with file.path.open(encoding="utf-8-sig") as lines:
        for id_, sequence in _records(lines):
            if id_ in wanted and sequences.setdefault(id_, sequence) != sequence:
                raise ValueError(f"There are two different sequences with the ID {id_!r}. Keep the right one.")
    return sequences


def write_sequences(sequences: Mapping[str, str], ids: Iterable[str]) -> DNAFASTAFormat:
    """Return a file with the sequences of `ids`, in that order."""
    file = DNAFASTAFormat()
    with file.path.open("w", encoding="utf-8") as out:
        out.writelines(f">{id_}\n{sequences[id_]}\n" for id_ in ids)
    return file


def _records(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    id_, parts = None, []
    for line in lines:
        if not line.startswith(">"):
            parts.append(line.strip())
            continue
        if id_ is not None:
            yield id_, "".join(parts)
        id_, parts = "".join(line[1:].split()[:1]), []
    if id_ is not None:
        yield id_, "".join(parts)
