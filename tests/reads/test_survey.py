"""Which primers are cut from libraries of many designs."""

import numpy as np
import pytest

from q2_dbotu.demo.sequencing import V4_PRIMERS, sequence_reads, with_primers
from q2_dbotu.reads import denoise
from q2_dbotu.sequences.packed import reverse_complement
from tests.reads.test_denoise import UNLISTED, as_fastq, changed, reads_of


def assert_one_otu_each(result, genes):
    assert sorted(sum(true[5:-5] in otu for otu in result.sequences.values()) for true in genes) == [1] * len(genes)
    assert len(result.sequences) == len(genes) and result.findings["primers"]


@pytest.mark.parametrize(
    ("size", "phred", "tail"),
    [(45, 37, ""), (200, 24, ""), (200, 37, "TGTAAAACGACGGCCAGT")],
    ids=["short", "poor", "tailed"],
)
def test_unlisted_degenerate_primers_are_found(gene, rng, save, size, phred, tail):
    genes = [gene(size) for _ in range(3)]
    molecules = [with_primers(each, [tail + primer for primer in UNLISTED]) for each in genes]
    files = sequence_reads(rng, molecules, np.arange(900) % 3, [np.full((1, 150), phred, np.uint8)] * 2)
    assert_one_otu_each(denoise({"a": list(map(save, files))}), genes)


def test_strains_that_differ_just_after_an_unlisted_primer_stay_apart(run, gene):
    first = gene()
    counts = {first: 250, changed(first, 7): 200, gene(): 150, gene(): 150}
    assert_one_otu_each(denoise({"a": run({with_primers(each, UNLISTED): n for each, n in counts.items()})}), counts)


def test_a_primer_that_slips_by_a_base_is_still_read_clearly(run, gene):
    genes = ["CCCC" + gene() for _ in range(3)]
    counts = {with_primers(each[slip:], UNLISTED): reads for each in genes for slip, reads in [(0, 150), (1, 50)]}
    result = denoise({"a": run(counts)})
    assert result.findings["primers"][0]["sequence"] == UNLISTED[0][:17] + "NNNN" and len(result.sequences) == 3


def test_two_strains_and_their_errors_are_no_primer(gene, save):
    first = gene()
    reads = [first, changed(first, 9)] * 100 + [changed(first, 30)] * 2
    result = denoise({"a": save(as_fastq((read, "F" * 200) for read in reads))})
    assert set(reads_of(result)) == {first, changed(first, 9)}


def test_a_first_base_that_is_often_n_is_no_spacer(gene, save):
    genes = [gene() for _ in range(3)]
    reads = [read for each in genes for read in [each] * 30 + ["N" + each[1:]] * 20]
    assert reads_of(denoise({"a": save(as_fastq((read, "F" * 200) for read in reads))})) == dict.fromkeys(genes, 50)


def test_given_primers_put_unrelated_organisms_on_the_first_ones_strand(run, gene):
    genes, primers = [gene(), gene()], ("GATCCGTTAGGCATACTGAC", "TTGACAGGATCCAATTGCAG")
    files = {"a": run({with_primers(genes[0], primers): 20, reverse_complement(with_primers(genes[1], primers)): 50})}
    assert reads_of(denoise(files, primers=primers)) == {genes[0]: 20, genes[1]: 50}


def test_single_reads_lose_the_far_primer_though_their_adapter_is_misread(gene, save):
    true, adapter = gene(90), "AGATCGGAAGAGCACACGTCT"
    molecule = with_primers(true, ("GTGCCAGCAGCCGCGGTAA", "GGACTACAAGGGTATCTAAT"))
    reads = [molecule + adapter] * 200 + [molecule + changed(adapter, 10)] * 20
    result = denoise({"a": save(as_fastq((read, "F" * len(read)) for read in reads))})
    assert [primer["reads"] for primer in result.findings["primers"]] == [220, 220]


def test_short_amplicons_lose_their_primers_behind_nanopores_barcodes(gene, rng, save):
    genes, flank = [gene(300), gene(320)], gene(60)
    reads = []
    for true in genes * 40:
        read = with_primers(true, ("GTGCCAGCAGCCGCGGTAA", "GGACTACAAGGGTATCTAAT"))
        read = flank[rng.integers(12) :] + read + reverse_complement(flank[rng.integers(30) :])
        reads.append(read if rng.random() < 0.5 else reverse_complement(read))
    assert reads_of(denoise({"a": save(as_fastq((read, "?" * len(read)) for read in reads))})) == dict.fromkeys(
        genes, 40
    )


def test_single_reads_from_both_ends_get_a_caution(run, gene):
    true = gene(400)
    molecules = with_primers(true), with_primers(reverse_complement(true), V4_PRIMERS[::-1])
    assert "two OTUs, one for each end" in denoise({"a": run(dict.fromkeys(molecules, 40), mates=1)}).notes[0]
