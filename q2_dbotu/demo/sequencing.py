"""A simulated sequencer: from molecules to FASTQ, with errors as frequent as the qualities say."""

from collections.abc import Sequence

import numpy as np

from q2_dbotu.sequences.packed import reverse_complement

V4_PRIMERS = ("GTGYCAGCMGCCGCGGTAA", "GGACTACNVGGGTWTCTAAT")  # 515F and 806R

_ADAPTERS = (b"AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", b"AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT")  # TruSeq's
_CODES = {
    **{base: base for base in "ACGT"},
    **dict(zip("RYSWKMBDHVN", ("AG", "CT", "CG", "AT", "GT", "AC", "CGT", "AGT", "ACT", "ACG", "ACGT"), strict=True)),
}
_CHOICES = np.zeros((256, 12), np.uint8)  # twelve draws share out evenly among two, three or four bases
for _code, _bases in _CODES.items():
    _CHOICES[ord(_code)] = np.resize(list(_bases.encode()), 12)
_BASES = np.frombuffer(b"ACTG", np.uint8)  # in the order of their bits 1 and 2
_MISCALLS = (2**16 * np.minimum(10 ** (-np.arange(94) / 10), 0.75)).astype(np.uint16)
_PROFILES = 500


def with_primers(gene: str, primers: Sequence[str] = V4_PRIMERS) -> str:
    return primers[0] + gene + reverse_complement(primers[1])


def typical_qualities(rng: np.random.Generator, length: int) -> list[np.ndarray]:
    """Return Phred scores for forward and reverse reads, a row a read. They fall along it, and some reads are poor."""
    decline = np.linspace(0, 1, length) ** 3
    qualities = []
    for worst in (0.05, 0.12):  # the share of poor bases at the end of a usual read
        is_poor = rng.random((_PROFILES, length)) < (0.002 + worst * decline) * rng.lognormal(0, 1, (_PROFILES, 1))
        qualities.append(np.where(is_poor, rng.integers(8, 20, is_poor.shape), 38 - 5 * decline).astype(np.uint8))
    return qualities


def sequence_reads(
    rng: np.random.Generator,
    molecules: Sequence[str],
    sources: np.ndarray,
    qualities: Sequence[np.ndarray],
    *,
    pcr_errors: float = 0.0,
    chimera_share: float = 0.0,
) -> list[bytes]:
    """Return a FASTQ file for each array of `qualities`: the forward reads and perhaps the reverse.

    Read i is of molecule `sources[i]`, whose IUPAC codes are drawn afresh. It takes one row of the qualities. Before
    that, each base is miscopied with the chance `pcr_errors`, and some reads switch to the molecule of another.
    """
    sizes = np.array(list(map(len, molecules)))
    letters = np.array([molecule.encode() for molecule in molecules]).view(np.uint8).reshape(len(sizes), -1)
    is_degenerate = ~np.isin(letters, [0, *_BASES]).all(axis=0)
    letters, sizes = letters[sources], sizes[sources]
    chimeras = np.flatnonzero(rng.random(len(sizes)) < chimera_share)
    partners, cuts = rng.integers(max(len(sizes), 1), size=len(chimeras)), rng.integers(sizes[chimeras])
    is_own = np.arange(letters.shape[1]) < cuts[:, None]
    is_spliced = cuts < sizes[partners]
    spliced = np.where(is_own, letters[chimeras], letters[partners])
    letters[chimeras[is_spliced]], sizes[chimeras[is_spliced]] = spliced[is_spliced], sizes[partners[is_spliced]]
    codes = letters[:, is_degenerate]
    letters[:, is_degenerate] = _CHOICES[codes, rng.integers(12, size=codes.shape, dtype=np.uint8)]
    cells = rng.integers(max(letters.size, 1), size=rng.poisson(pcr_errors * letters.size))
    _change(rng, letters, cells, [0.15, 0.15, 0.7])  # a polymerase makes mostly transitions
    rows = rng.integers(len(qualities[0]), size=len(sizes))
    return [_fastq(rng, letters, sizes, each[rows], mate) for mate, each in enumerate(qualities)]


def _change(rng: np.random.Generator, letters: np.ndarray, cells: np.ndarray, shares: list[float] | None) -> None:
    flat = letters.reshape(-1)
    flat[cells] = _BASES[(flat[cells] >> 1 & 3) ^ rng.choice([1, 2, 3], len(cells), p=shares)]


def _fastq(rng: np.random.Generator, letters: np.ndarray, sizes: np.ndarray, phreds: np.ndarray, mate: int) -> bytes:
    """Read each molecule from one end, and on into the adapter and the dark, which reads as G."""
    length = phreds.shape[1]
    reads = np.empty(phreds.shape, np.uint8)
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        own = _BASES[letters[rows, size - 1 :: -1] >> 1 & 3 ^ 2] if mate else letters[rows, :size]
        reads[rows, :size] = own[:, :length]
        reads[rows, size:] = np.frombuffer(_ADAPTERS[mate].ljust(length, b"G")[: max(length - size, 0)], np.uint8)
    _change(
        rng, reads, np.flatnonzero(rng.integers(2**16, size=reads.shape, dtype=np.uint16) < _MISCALLS[phreds]), None
    )
    digits = (np.arange(len(reads))[:, None] // 10 ** np.arange(7, -1, -1) % 10 + ord("0")).astype(np.uint8)
    parts = [b"@read", digits, f" {mate + 1}\n".encode(), reads, b"\n+\n", phreds + np.uint8(33), b"\n"]
    return np.hstack(
        [np.tile(np.frombuffer(part, np.uint8), (len(reads), 1)) if isinstance(part, bytes) else part for part in parts]
    ).tobytes()
