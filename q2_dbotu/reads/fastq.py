"""Reading one sample's FASTQ files a chunk at a time, and saying what is wrong with them."""

import itertools
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dnaio
import numpy as np
from xopen import xopen

from q2_dbotu.common.messages import name_some
from q2_dbotu.reads.bases import BASE_BITS, BEST_QUALITY, COMPLEMENT_BIT, QUALITY_SHIFT, room_for
from q2_dbotu.reads.start import Files
from q2_dbotu.sequences.compiled import compiled, entry_point
from q2_dbotu.sequences.packed import MAX_LENGTH
from q2_dbotu.sequences.primers import Stretches

MAX_GIGABYTES = 500  # of files: some two billion pairs
_CHUNK_BYTES = 2**21  # enough reads that Python's share of the time is small
_OFFSET = ord("!")
# Phred+64 and Solexa's scores run from ";" to "j". As Phred+33 they would all be 26 or more, with some above the 55
# that any short-read instrument gives. PacBio's are as high, but reach "~", and its reads are long.
_LOWEST_64, _HIGHEST_64, _HIGHEST_SHORT_READ, _LONGEST_SHORT_READ = ord(";"), ord("n"), _OFFSET + 55, 600
_UNREADABLE = (dnaio.FileFormatError, dnaio.UnknownFileFormat, EOFError, OSError, OverflowError, ValueError, zlib.error)


@dataclass
class Qualities:
    """The reads of one direction, and their Phred scores, summed by position."""

    reads: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    sums: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    def add(self, other: "Qualities") -> None:
        if (more := len(other.reads) - len(self.reads)) > 0:
            self.reads, self.sums = (np.append(each, np.zeros(more, np.int64)) for each in (self.reads, self.sums))
        self.reads[: len(other.reads)] += other.reads
        self.sums[: len(other.sums)] += other.sums


def checked_files(files: Files, forward_only: bool) -> dict[str, tuple[Path, ...]]:
    """Return the one or two paths of each sample, in the order given."""
    if not isinstance(files, Mapping) or not files:
        raise ValueError("files must map each sample's ID to a FASTQ file, or to a pair of them, and can't be empty.")
    paths = {
        str(sample): (Path(given),) if isinstance(given, str | os.PathLike) else tuple(map(Path, given))
        for sample, given in files.items()
    }
    if len(paths) < len(files):
        raise ValueError("Some samples' IDs are the same as text, as 1 and '1' are. Give each sample its own ID.")
    if wrong := [sample for sample, each in paths.items() if len(each) not in (1, 2) or len(set(each)) < len(each)]:
        raise ValueError(f"Give one file, or two different ones (forward and reverse), for {name_some(wrong)}.")
    paths = {sample: each[:1] if forward_only else each for sample, each in paths.items()}
    if missing := [path for each in paths.values() for path in each if not path.is_file()]:
        raise ValueError(f"There is no file {name_some(missing)}. Check the paths, and the folder that you are in.")
    if 0 < len(single := [sample for sample, each in paths.items() if len(each) == 1]) < len(paths):
        raise ValueError(
            f"Some samples have pairs, but {name_some(single)} have one file, so their sequences would not match. "
            "Give both files of every sample, or set forward_only."
        )
    if (size := sum(path.stat().st_size for each in paths.values() for path in each) / 1e9) > MAX_GIGABYTES:
        raise ValueError(f"The files hold {size:,.0f} GB, and the limit is {MAX_GIGABYTES}. Denoise each run alone.")
    return paths


def read_sample(sample: str, paths: Sequence[Path], qualities: Sequence[Qualities]) -> Iterator[list[Stretches]]:
    """Yield batches of forward reads and, if paired, their mates' reverse complements. Add to their `qualities`."""
    limits = np.array([255, 0])
    try:
        for chunks in _chunks(paths):
            records = list(map(_Records, chunks))
            if len(records) == 2 and not records[0].pair_with(records[1]):
                raise ValueError("the mates are out of step")
            yield [each.packed(turn == 1, qualities[turn], limits) for turn, each in enumerate(records)]
    except _UNREADABLE as error:
        raise ValueError(f"In sample {sample!r}, {_first_fault(paths) or f'{error}.'}") from error
    is_short = max(len(each.reads) for each in qualities) <= _LONGEST_SHORT_READ
    if is_short and limits[0] >= _LOWEST_64 and _HIGHEST_SHORT_READ < limits[1] <= _HIGHEST_64:
        raise ValueError(f"In sample {sample!r}, {_describe_phred_64(paths)}")


def _chunks(paths: Sequence[Path]) -> Iterator[Sequence[memoryview]]:
    with ExitStack() as stack:
        opened: list[Any] = [stack.enter_context(xopen(path, "rb", threads=0)) for path in paths]
        if len(opened) == 2:
            yield from dnaio.read_paired_chunks(opened[0], opened[1], _CHUNK_BYTES)
        else:
            yield from zip(dnaio.read_chunks(opened[0], _CHUNK_BYTES))


class _Records:
    """Where the four lines of each record lie in a chunk. An object for each would double the time."""

    def __init__(self, chunk: memoryview) -> None:
        self._data = data = np.frombuffer(chunk, np.uint8)
        ends = np.append(np.flatnonzero(data == ord("\n")), len(data))  # the last line may have no end
        starts = np.append(0, ends[:-1] + 1)
        size = len(ends) // 4
        while size and not bytes(chunk[starts[4 * size - 4] :]).strip():  # blank lines may follow the last record
            size -= 1
        is_whole = not bytes(chunk[ends[4 * size - 1] if size else 0 :]).strip()
        starts, ends = (each[: 4 * size].reshape(size, 4).T.copy() for each in (starts, ends))
        ends -= data[ends - 1] == ord("\r")
        self._starts, self._lengths = starts, ends - starts
        is_marked = (data[starts[0]] == ord("@")) & (data[starts[2]] == ord("+"))
        if not (is_whole and is_marked.all() and (self._lengths[1] == self._lengths[3]).all()):
            raise ValueError("a record is malformed")

    def pair_with(self, other: "_Records") -> bool:
        names, others = self._starts[0], other._starts[0]
        return len(names) == len(others) and _are_mates(self._data, names, other._data, others)

    def packed(self, is_reverse: bool, qualities: Qualities, limits: np.ndarray) -> Stretches:
        lengths = self._lengths[1].clip(max=MAX_LENGTH)  # a longer read is no amplicon, and will match nothing
        reads, sums = room_for(lengths), np.zeros(lengths.max(initial=0), np.int32)
        _pack(self._data, self._starts[1], self._starts[3], is_reverse, *reads, sums, limits)
        if limits[0] < _OFFSET or limits[1] > ord("~"):
            raise ValueError("some qualities are not printable characters. Fetch the file again")
        reaching = len(lengths) - np.cumsum(np.bincount(lengths))[: len(sums)]
        qualities.add(Qualities(reaching, sums - _OFFSET * reaching))
        return reads


@entry_point
def _pack(
    data: np.ndarray,
    base_starts: np.ndarray,
    quality_starts: np.ndarray,
    is_reverse: bool,
    letters: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    sums: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Pack each read, sum the qualities' characters by position, and widen `limits` to their range."""
    lowest, highest = np.uint8(limits[0]), np.uint8(limits[1])
    for row in range(len(firsts)):
        bases, marks, read = data[base_starts[row] :], data[quality_starts[row] :], letters[firsts[row] : lasts[row]]
        for at in range(len(read)):
            sums[at] += np.int32(marks[at])
            lowest, highest = min(lowest, marks[at]), max(highest, marks[at])
        if is_reverse:
            for at in range(len(read)):
                read[np.uint64(len(read) - 1 - at)] = _packed(bases[at], marks[at]) ^ COMPLEMENT_BIT
        else:
            for at in range(len(read)):
                read[at] = _packed(bases[at], marks[at])
    limits[0], limits[1] = lowest, highest


@compiled
def _packed(letter: np.uint8, mark: np.uint8) -> np.uint8:
    # Casts keep the arithmetic in bytes, so that the processor takes 32 bases at once.
    upper = np.uint8(letter & 0xDF)
    is_base = (upper == 65) | (upper == 67) | (upper == 71) | (np.uint8(upper & 0xFE) == 84)  # A, C, G, and T or U
    half = min(max(np.uint8(np.uint8(mark - _OFFSET) >> 1), np.uint8(1)), np.uint8(BEST_QUALITY))
    return np.uint8(letter & BASE_BITS | (np.uint8(half << QUALITY_SHIFT) if is_base else np.uint8(0)))


@entry_point
def _are_mates(data: np.ndarray, starts: np.ndarray, other_data: np.ndarray, other_starts: np.ndarray) -> bool:
    """Say whether all names agree up to the first space, but for a last 1, 2 or 3, as dnaio has it."""
    for row in range(len(starts)):
        name, other, at = data[starts[row] :], other_data[other_starts[row] :], 0
        while name[at] == other[at] and name[at] > 32:
            at += 1
        at += (49 <= name[at] <= 51) & (49 <= other[at] <= 51)
        if name[at] > 32 or other[at] > 32:
            return False
    return True


def _records(path: Path) -> Iterator[dnaio.SequenceRecord]:
    with xopen(path, "rb", threads=0) as opened:
        yield from dnaio.FastqReader(opened)


def _first_fault(paths: Sequence[Path]) -> str | None:
    """Read the files again, a record at a time, to say which is at fault."""
    for path in paths:
        number = 1
        try:
            for _ in _records(path):
                number += 1
        except _UNREADABLE as error:
            cause = str(getattr(error, "message", error)).splitlines()[0].rstrip(".")
            return (
                f"{path.name!r} can't be read from record {number:,} on ({cause}). "
                "The file is cut short or damaged, or isn't FASTQ. Fetch it again."
            )
    if len(paths) == 2:
        for number, pair in enumerate(itertools.zip_longest(*map(_records, paths)), 1):
            if any(each is None for each in pair) or not pair[0].is_mate(pair[1]):
                names = " and ".join(
                    f"{'missing' if each is None else repr(each.name)} in {path.name!r}"
                    for each, path in zip(pair, paths, strict=True)
                )
                return (
                    f"the mates are out of step: record {number:,} is {names}. A file is cut short, or was filtered "
                    "without its mate. Give the files as they were demultiplexed, or set forward_only."
                )
    return None


def _describe_phred_64(paths: Sequence[Path]) -> str:
    path, number, mark = next(
        (path, number, mark)
        for path in paths
        for number, record in enumerate(_records(path), 1)
        if ord(mark := max(record.qualities or "!")) > _HIGHEST_SHORT_READ
    )
    return (
        f"the qualities are in the old encoding, Phred+64: record {number:,} of {path.name!r} has {mark!r}, which "
        f"would be Q{ord(mark) - _OFFSET}. Import the reads with a Phred64 manifest format, or make them Phred+33."
    )
