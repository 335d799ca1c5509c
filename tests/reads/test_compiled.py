"""Each compiled loop beside a plain twin. A read is a list of (base, half its Phred score), with 0 for an N."""

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from q2_dbotu.reads.bases import bytes_of, flip, from_texts, summarise, texts_of
from q2_dbotu.reads.calling import repeated_among
from q2_dbotu.reads.fastq import Qualities, read_sample
from q2_dbotu.reads.merging import merge_pairs
from q2_dbotu.reads.placing import Targets, allowed_differences
from q2_dbotu.reads.screening import screen
from q2_dbotu.sequences.packed import reverse_complement

TRUSEQ = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC"


def packed(reads):
    return from_texts([bytes("ACTG".index(base) << 1 | half << 3 for base, half in read) for read in reads])


def unpacked(reads):
    return [[("ACTG"[byte >> 1 & 3], byte >> 3) for byte in read] for read in bytes_of(reads)]


def sure(text):
    return [("G", 0) if base == "N" else (base, 19) for base in text]


def misread(rng, text):
    halves = rng.choice([1, 5, 10, 19], len(text), p=[0.03, 0.07, 0.2, 0.7]).tolist()
    return [
        (rng.choice(list("ACGT")) if rng.random() < 10 ** (-h / 5) else b, h) for b, h in zip(text, halves, strict=True)
    ]


def plain_merge(read, mate):
    def columns(shift):
        return list(zip(read[max(shift, 0) :], mate[max(-shift, 0) :], strict=False))

    def score(shift):
        phreds = [(a == b, 2 * min(p, q)) for (a, p), (b, q) in columns(shift)]
        return sum(min(phred, 6) if agree else 1 - min(phred, 23) for agree, phred in phreds)

    shift = max(range(10 - len(mate), len(read) - 9), key=score)
    if score(shift) < 60:
        return read, 0
    overlap = []
    for pair in columns(shift):
        (worse, low), (better, high) = sorted(pair, key=lambda base: (base[1], "ACTG".index(base[0])))
        overlap.append((better, min(high + low, 31) if better == worse else max(high - low, 1)))
    return read[: max(shift, 0)] + overlap + mate[len(read) - shift :], len(overlap)


def test_merging_agrees_with_trying_every_overlap(rng, gene):
    molecules = [gene(size) for size in rng.integers(15, 130, 120)]
    reads = [misread(rng, (each + gene(60))[:60]) for each in molecules]
    mates = [misread(rng, (gene(55) + each)[-55:]) for each in molecules]
    merged, overlaps = merge_pairs(packed(reads), packed(mates))
    assert list(zip(unpacked(merged), overlaps, strict=True)) == list(map(plain_merge, reads, mates))
    for molecule, text, overlap in zip(molecules, texts_of(merged), overlaps, strict=True):
        assert len(text) == len(molecule) if overlap else len(molecule) > 95 or len(molecule) < 20


def test_packing_keeps_bases_and_qualities_and_sums_them(save):
    paths = [save(b"@a\nACgNU\n+\n!+5I~\n@b\nTC\n+\n#?\n") for _ in range(2)]
    qualities = [Qualities(), Qualities()]
    [[forward, reverse]] = read_sample("s", paths, qualities)
    assert unpacked(forward) == [[("A", 1), ("C", 5), ("G", 10), ("G", 0), ("T", 31)], [("T", 1), ("C", 15)]]
    flip(*reverse)
    assert unpacked(reverse) == unpacked(forward)
    assert qualities[1].reads.tolist() == [2, 2, 1, 1, 1] and qualities[1].sums.tolist() == [2, 40, 20, 40, 93]


def test_hashes_tell_sequences_apart_whatever_their_qualities(rng, gene):
    texts = ["A" * size for size in range(1, 20)] + [gene(size) for size in rng.integers(1, 12, 400)]
    reads = [[(base, int(rng.integers(0, 32))) for base in text] for text in texts]
    hashes, errors, has_n = summarise(packed(reads))
    assert len(set(hashes)) == len(set(texts)) == len(set(zip(hashes, texts, strict=True)))
    expected = [sum(min(10 ** (-(2 * half + 0.5) / 10), 0.75) for _, half in read) for read in reads]
    assert errors == pytest.approx(expected, abs=2e-4)
    assert has_n.tolist() == [any(half == 0 for _, half in read) for read in reads]


def test_repeated_hashes_are_those_counted_twice(rng):
    samples = [rng.integers(400, size=size).astype(np.uint64) for size in (0, 1, 200, 3, 150, 40)]
    hashes, counts = np.unique(np.concatenate(samples), return_counts=True)
    assert repeated_among(samples).tolist() == hashes[counts > 1].tolist()


def test_screening_cuts_where_the_molecule_ends(gene):
    for size in range(40, 48):
        true = gene(size) + "ACTACT"
        tails = [TRUSEQ + gene(30), TRUSEQ[:3] + "A" + TRUSEQ[4:], "G" * 12 + "A" + "G" * 20, "NN"]
        reads = packed([sure("N" + true + tail) for tail in [*tails, "G" * 12, "G" * 30]])
        is_phix, has_ended = screen(reads, is_merged=np.arange(6) == 5)
        assert texts_of(reads) == [true] * 4 + [true + "G" * 12, true + "G" * 30]
        assert has_ended.tolist() == [True] * 2 + [False] * 4 and not is_phix.any()


def test_placing_agrees_with_comparing_every_target(rng, gene):
    def edited(text, n_edits):
        for at in rng.integers(12, len(text) - 20, n_edits):
            text = text[:at] + gene(rng.integers(3)) + text[at + 1 :]
        return text

    root = gene(200)
    targets = list(dict.fromkeys(edited(root, size) for size in rng.integers(1, 9, 25)))
    texts = [edited(targets[row], rng.integers(8)) for row in rng.integers(len(targets), size=300)]
    weights = rng.integers(3, size=len(targets))
    reads = packed([sure(reverse_complement(text) if row % 2 else text) for row, text in enumerate(texts)])
    found = Targets(targets).place(reads, np.full(300, 5), weights)
    assert 30 < (found < 0).sum() < 150
    for text, placed, target in zip(texts, texts_of(reads), found, strict=True):
        fewest, _, best = min(
            (Levenshtein.distance(text, each), -weights[row], row) for row, each in enumerate(targets)
        )
        assert target == (best if fewest <= 5 else -1)
        assert target < 0 or placed == text


def test_a_part_of_a_target_is_placed_and_illegible_bases_count_for_nothing(gene):
    true = gene(200)
    garbled = sure(true[:150]) + [(base, 1) for base in gene(50)]
    reads = packed([sure(true[30:120]), garbled, sure(true[:150] + gene(50)), sure(true + gene(40))])
    assert Targets([true]).place(reads, np.full(4, 2)).tolist() == [0, 0, -1, -1]


def test_few_reads_have_more_errors_than_are_allowed(rng):
    for expected in (0.05, 1, 8):
        allowed = allowed_differences(np.array([expected]), np.array([450]))
        assert (rng.poisson(2 * expected + 0.9, 20_000) > allowed).mean() < 0.001
        assert allowed < 3 * expected + 10
