"""Which primers are cut from libraries of many designs."""

import numpy as np
import pytest

from q2_dbotu.demo.sequencing import V4_PRIMERS, sequence_reads, with_primers
from q2_dbotu.reads import denoise
from q2_dbotu.reports.reads.prose import summary
from q2_dbotu.sequences.packed import reverse_complement
from q2_dbotu.sequences.primers_known import KNOWN_PRIMERS
from tests.reads.test_denoise import UNLISTED, as_fastq, changed, reads_of

LISTED = {primer.name: primer.sequence for primer in KNOWN_PRIMERS}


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


def test_single_end_reads_that_stop_within_a_given_far_primer_are_not_split_by_it(run, gene):
    genes = [gene(118) for _ in range(3)]
    files = {"a": run({with_primers(each, UNLISTED): 200 for each in genes}, mates=1)}
    result = denoise(files, primers=UNLISTED)
    assert sorted(otu[:100] for otu in result.sequences.values()) == sorted(each[:100] for each in genes)


def test_short_reads_of_organisms_that_share_a_stretch_show_no_primer(run, gene):
    shared = gene(24)
    genes = [gene(38) + shared + gene(100) for _ in range(4)]
    genes = [changed(genes[0][:38], *range(rank, 38, 7)) + each[38:] for rank, each in enumerate(genes)]
    result = denoise({"a": run(dict.fromkeys(genes, 60), length=100, mates=1)})
    assert reads_of(result) == {each[:100]: 60 for each in genes}


def test_a_forward_primer_is_not_cut_from_the_end_of_forward_reads(run, gene):
    true = gene(114) + reverse_complement(LISTED["LR0R"]) + gene(100)
    assert reads_of(denoise({"a": run({with_primers(true): 60}, mates=1)})) == {true[:131]: 60}


def both_strands(genes, primers, reads=40):
    molecules = [with_primers(each, primers) for each in genes]
    return dict.fromkeys([*molecules, *map(reverse_complement, molecules)], reads)


@pytest.mark.parametrize(("primers", "given"), [(V4_PRIMERS, None), (UNLISTED, UNLISTED)], ids=["listed", "given"])
def test_single_end_reads_from_both_ends_give_each_organism_one_otu(run, gene, primers, given):
    genes = [gene(400), gene(170)]
    result = denoise({"a": run(both_strands(genes, primers), mates=1)}, primers=given)
    assert reads_of(result) == {each[: 150 - len(primers[0])]: 40 for each in genes}
    assert result.stats["lost-no-primer"].sum() == 80
    assert len(result.notes) == 1 and "(50% of the reads) were left out" in result.notes[0]
    assert "more than one marker" not in " ".join(summary(result.stats, result.findings))


def test_reads_that_stop_at_the_site_of_a_third_primer_have_not_reached_the_far_end(run, gene):
    true = gene(250) + "GTGCCAGCAGCCGCGGTAA" + gene(105)
    result = denoise({"a": run(both_strands([true], (LISTED["341F"], LISTED["805R"])), mates=1)})
    assert list(reads_of(result).values()) == [40]


def test_unlisted_primers_that_may_be_the_two_ends_are_asked_for(run, gene):
    with pytest.raises(ValueError, match=r"two ends of one amplicon.*--p-primers"):
        denoise({"a": run(both_strands([gene(400), gene(400)], UNLISTED), mates=1)})


def test_two_markers_read_from_opposite_ends_are_both_kept(run, gene):
    its = with_primers(gene(400), (LISTED["ITS4"], LISTED["ITS3"]))
    result = denoise({"a": run({with_primers(gene(400)): 150, its: 50}, mates=1)})
    assert sorted(reads_of(result).values()) == [50, 150]
    assert "more than one marker" in " ".join(summary(result.stats, result.findings))


def test_the_forward_primers_of_two_markers_are_not_taken_for_a_pair(run, gene):
    files = {"a": run({with_primers(gene(400)): 300, with_primers(gene(400), UNLISTED): 100}, mates=1)}
    assert list(reads_of(denoise(files, primers=[V4_PRIMERS[0], UNLISTED[0]])).values()) == [300, 100]


def test_long_reads_that_lack_their_far_primer_are_used_from_both_ends(gene, save):
    true = gene(900)
    reads = [
        V4_PRIMERS[0].replace("Y", "C").replace("M", "A") + true,
        "GGACTACAAGGGTATCTAAT" + reverse_complement(true),
    ]
    assert reads_of(denoise({"a": save(as_fastq((read, "F" * len(read)) for read in reads * 20))})) == {true: 40}


def long_reads(rng, gene, molecules):
    """Return reads of both strands behind one sample's ragged barcodes."""
    flank, reads = gene(60), []
    for molecule in molecules:
        read = flank[rng.integers(12) :] + molecule + reverse_complement(flank[rng.integers(30) :])
        reads.append(read if rng.random() < 0.5 else reverse_complement(read))
    return as_fastq((read, "5" * len(read)) for read in reads)


def test_barcodes_behind_unlisted_primers_are_refused_until_those_are_named(gene, rng, save):
    genes, primers = [gene(700), gene(720)], (gene(20), gene(20))
    files = {name: save(long_reads(rng, gene, [with_primers(each, primers) for each in genes] * 12)) for name in "ab"}
    with pytest.raises(ValueError, match=r"keep their barcodes.*--p-primers"):
        denoise(files)
    assert reads_of(denoise(files, primers=primers)) == dict.fromkeys(genes, 24)


def test_long_reads_are_cut_at_the_outermost_site_and_not_at_all_once_that_is_gone(gene, rng, save):
    inner = "TTGTACACACCGCCCGT"  # the site of 1392R, some 90 bases within that of 1492R
    genes = [gene(600) + inner + gene(size) for size in (60, 66, 72)]
    primers = "AGAGTTTGATCCTGGCTCAG", "GGTTACCTTGTTACGACTT"
    untrimmed = long_reads(rng, gene, [with_primers(each, primers) for each in genes] * 20)
    assert reads_of(denoise({"a": save(untrimmed)})) == dict.fromkeys(genes, 20)
    shared = gene(40) + inner
    trimmed = [gene(600) + shared + gene(size) for size in (60, 66, 72)]
    result = denoise({"a": save(as_fastq((read, "5" * len(read)) for read in trimmed * 20))})
    assert reads_of(result) == dict.fromkeys(trimmed, 20)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("TTTCCGTAGGTGAACCTGCGGAAGGATCATTA", "AACTTTCAACAACGGATCTCTTGGTTCTG"),
        ("TGGGGAATTTTCCGCAATGGGCGAAAGCC", ""),
        ("", "TTAATCAAGAACGAAAGTTAGGGGAT"),
        ("ATGCGATACTTGGTGTGAATTGCAGAATCCCGTGAACCATCGAGTCTTTG", ""),
        ("AGCAGCCGCGGTAATTCCAGCTCCAATAGCG", ""),
    ],
    ids=["ITS5-ITS2", "341F-cyanobacteria", "E1009R", "ITS3_KYO2-plants", "NS31"],
)
def test_reads_whose_primers_are_off_keep_the_sites_of_other_primers(run, gene, start, end):
    counts = {start + gene(160) + end: 30 for _ in range(3)}
    assert reads_of(denoise({"a": run(counts)})) == counts
