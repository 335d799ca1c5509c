import gzip
import hashlib
import signal
import tempfile
import threading
import time

import numpy as np
import pandas as pd
import pytest

from q2_dbotu.demo.sequencing import V4_PRIMERS, with_primers
from q2_dbotu.reads import denoise, fastq
from q2_dbotu.reads.facts import failed_samples
from q2_dbotu.reads.results import FINDINGS, LOSS_COLUMNS
from q2_dbotu.reads.samples import Sample
from q2_dbotu.reads.screening import phix_genome
from q2_dbotu.reports.reads.prose import methods
from q2_dbotu.sequences.packed import reverse_complement

UNLISTED = ("GATCCGYTAGGCATWCTGAC", "TTGACRGGATCCAAYTGCRG")


def reads_of(result):
    return dict(zip(result.sequences.values(), result.table.sum("observation"), strict=True))


def as_fastq(reads):
    return "".join(f"@r{n}\n{bases}\n+\n{marks}\n" for n, (bases, marks) in enumerate(reads)).encode()


def changed(sequence, *places):
    return "".join("CGTA"["ACGT".index(base)] if at in places else base for at, base in enumerate(sequence))


@pytest.mark.parametrize(("mates", "length"), [(2, 150), (2, 300), (1, 300)], ids=["pairs", "read-through", "single"])
def test_the_genes_come_back_with_their_reads(run, gene, mates, length):
    counts = {gene(size): reads for size, reads in [(200, 600), (220, 200), (120, 60), (200, 8)]}
    files = run({with_primers(each): reads for each, reads in counts.items()}, length, mates, pcr_errors=2e-4)
    result = denoise({"a": files})
    assert reads_of(result) == pytest.approx(counts, rel=0.01)
    assert list(result.sequences) == [hashlib.md5(each.encode()).hexdigest() for each in counts]
    assert {primer["name"] for primer in result.findings["primers"]} == {"515F", "806R"}
    assert set(result.findings) == set(FINDINGS)
    assert result.notes == ()


def test_every_read_is_counted_under_the_step_that_took_it(run, gene):
    true, phix = gene(), phix_genome()
    good, long = with_primers(true), with_primers(true[:160] + gene(240))
    junk = {
        "phix": {phix[100:340]: 10, reverse_complement(phix[3000:3500]): 10},
        "too-short": {with_primers(""): 10, "A": 10},
        "no-overlap": {long: 20},
        "no-primer": {gene(): 20},
        "unmatched": {with_primers(gene()): 1 for _ in range(20)},
    }
    result = denoise({step: run({good: 400, **counts}) for step, counts in junk.items()})
    for step, row in result.stats.iterrows():
        assert (row["reads-given"], row["reads-kept"]) == (420, 400)
        assert row[LOSS_COLUMNS].sum() == 20 and row[f"lost-{step}"] >= 18
    assert result.table.sum("sample").tolist() == [400] * 5 and len(result.sequences) == 1
    assert "don't overlap" in result.notes[0] or "don't overlap" in result.notes[1]
    assert any(lost["start"] in long and lost["sample"] == "no-overlap" for lost in result.findings["lost"])


def test_order_and_threads_change_nothing(run, gene, rng, save, monkeypatch):
    genes = [gene() for _ in range(6)]
    counts = {with_primers(each, UNLISTED): 10 * 2**rank for rank, each in enumerate([changed(genes[5], 9), *genes])}
    files = {name: run(counts, pcr_errors=1e-3, chimera_share=0.05) for name in ("b", "a", "c")}
    shuffled = {}
    for name in reversed(files):
        mates = [
            np.array(gzip.decompress(path.read_bytes()).splitlines(True), object).reshape(-1, 4) for path in files[name]
        ]
        order = rng.permutation(len(mates[0]))
        shuffled[name] = [save(b"".join(lines[order].ravel())) for lines in mates]
    first = denoise(files)
    monkeypatch.setattr(fastq, "_CHUNK_BYTES", 2**16)
    second = denoise(shuffled, n_threads=3)
    assert list(first.table.ids()) == ["b", "a", "c"] and list(second.table.ids()) == ["c", "a", "b"]
    assert first.table == second.table.sort_order(first.table.ids())
    assert first.findings == second.findings
    pd.testing.assert_frame_equal(first.stats, second.stats.loc[first.stats.index])


def test_empty_samples_stay_and_failures_get_a_cause(run, gene, save):
    molecule = with_primers(gene())
    files = {"001": run({molecule: 300}), "1.10": (save(b""), save(b"")), "é _": run({"A": 200, molecule: 40})}
    result = denoise(files)
    assert dict(zip(result.table.ids(), result.table.sum("sample"), strict=True)) == {"001": 300, "1.10": 0, "é _": 40}
    causes = failed_samples(result.stats, result.findings)
    assert list(causes) == ["1.10", "é _"] and "no reads" in causes["1.10"] and "dimers" in causes["é _"]


def test_pairs_that_do_not_overlap_are_pointed_to_forward_only(run, gene):
    short, long = gene(), gene(400)
    with pytest.raises(ValueError, match=r"100 of the 100 pairs don't overlap.*forward_only"):
        denoise({"a": run({with_primers(long): 100})})
    files = {"a": run({with_primers(long): 140, with_primers(short): 60})}
    assert "70% of the pairs don't overlap" in denoise(files).notes[0] and "forward_only" in denoise(files).notes[0]
    assert reads_of(denoise(files, forward_only=True)) == {long[:131]: 140, short[:131]: 60}
    rare = {with_primers(gene(400)): 2 for _ in range(20)}
    with pytest.raises(ValueError, match=r"140 of the 200 pairs don't overlap.*forward_only"):
        denoise({"a": run(rare | {with_primers(long): 100, with_primers(short): 60})})


@pytest.mark.parametrize("is_turned", [False, True], ids=["forward-first", "reverse-first"])
def test_an_abundant_organism_whose_pairs_do_not_overlap_is_kept_by_its_forward_read(run, gene, is_turned):
    short, long = gene(), gene(400)
    turn = reverse_complement if is_turned else str
    result = denoise({"a": run({turn(with_primers(long)): 40, turn(with_primers(short)): 160})})
    assert reads_of(result) == {short: 160, long[-130:] if is_turned else long[:131]: 40}
    assert result.findings["forward-otus"] == 1 and f"forward read: '{list(result.sequences)[1]}'." in result.notes[0]
    assert "For 1 OTU whose pairs did not overlap" in methods(result.stats, result.findings)
    assert "no good reads" not in methods(result.stats, result.findings)


def test_a_rare_short_product_of_a_long_organism_neither_hides_it_nor_takes_its_reads(run, gene):
    short, long = gene(), gene(400)
    counts = {short: 300, long: 200, long[:160] + long[-40:]: 4}
    found = reads_of(denoise({"a": run({with_primers(each): size for each, size in counts.items()})}))
    assert found == {short: 300, long[:131]: 200, long[:160] + long[-40:]: 4}


def test_a_chimera_of_two_forward_reads_is_no_otu(run, gene):
    short, first, second = gene(), gene(400), gene(400)
    counts = {short: 400, first: 150, second: 150, first[:90] + second[90:]: 6}
    found = reads_of(denoise({"a": run({with_primers(each): size for each, size in counts.items()})}))
    assert found == {short: 400, first[:131]: 156, second[:131]: 150}


def test_a_marker_that_was_not_named_gives_no_otu_by_its_forward_reads(run, gene):
    true = gene()
    result = denoise({"a": run({with_primers(true): 100, with_primers(gene(400), UNLISTED): 150})}, primers=V4_PRIMERS)
    assert reads_of(result) == {true: 100} and result.stats["lost-no-primer"].sum() == 150


def test_pairs_of_both_strands_that_do_not_overlap_give_no_otu_for_each_end(run, gene):
    short, long = gene(), gene(400)
    counts = {with_primers(long): 15, with_primers(short): 150}
    result = denoise({"a": run(counts | {reverse_complement(each): size for each, size in counts.items()})})
    assert reads_of(result) == {short: 300} and "is not in the table" in result.notes[0]


def test_a_long_amplicon_is_not_taken_for_a_short_one_that_starts_alike(run, gene):
    short = gene()
    result = denoise({"a": run({with_primers(short): 300, with_primers(short[:160] + gene(300)): 100})})
    assert reads_of(result) == pytest.approx({short: 300}, abs=2)
    assert "25% of all pairs were lost" in result.notes[0]


def test_a_pair_with_a_dark_mate_joins_its_otu(gene, save):
    true = gene(140)
    mates = [reverse_complement(true)] * 30 + ["G" * 140] * 10
    files = [save(as_fastq((bases, "F" * 140) for bases in each)) for each in ([true] * 40, mates)]
    assert reads_of(denoise({"a": files})) == {true: 40}


def test_reads_of_both_strands_and_all_spacers_are_one_otu(run, gene):
    true = gene()
    molecules = [gene(size) + with_primers(true) + gene(7 - size) for size in range(8)]
    result = denoise({"a": run(dict.fromkeys([*molecules[:3], *map(reverse_complement, molecules[3:])], 20))})
    assert reads_of(result) == {true: 160} and result.findings["flipped"] == 100


@pytest.mark.parametrize(
    "primers", [UNLISTED, ("GATCCGTTAGGCATACTGAC", "TTGACAGGATCCAATTGCAG")], ids=["iupac", "plain"]
)
def test_unlisted_primers_split_no_organism_and_are_cut_exactly_if_given(run, gene, primers):
    genes = [gene() for _ in range(3)]
    files = {
        "a": run({gene(size) + with_primers(each, primers) + gene(size): 25 for each in genes for size in range(6)})
    }
    found = reads_of(denoise(files))
    assert list(found.values()) == [150] * 3
    assert all(any(otu in true and len(otu) >= len(true) - 4 for otu in found) for true in genes)
    assert reads_of(denoise(files, primers=[each.lower() for each in primers])) == dict.fromkeys(genes, 150)


def test_forward_reads_end_alike_whatever_their_spacers(run, gene):
    true = gene(300)
    files = run({gene(size) + with_primers(true): 30 for size in range(6)}, mates=1)
    result = denoise({"a": files})
    assert reads_of(result) == {true[: 150 - 5 - 19]: 180} and result.findings["called"]["copies"]["reads"] == 0


def test_nothing_is_cut_from_reads_without_primers(run, gene):
    genes = [gene() for _ in range(3)]
    counts = dict.fromkeys([*genes, changed(genes[0], 5), changed(genes[1], 190)], 150)
    files = {"a": run(counts)}
    assert set(reads_of(denoise(files))) == set(counts)
    result = denoise(files, primers=V4_PRIMERS)
    assert set(reads_of(result)) == set(counts) and "don't have the primers" in result.notes[0]


def test_samples_with_and_without_primers_share_their_otus(run, gene):
    true, own = gene(), gene()
    result = denoise({"raw": run({with_primers(true): 2000}), "cut": run({true: 50, own: 50})})
    assert reads_of(result) == {true: 2050, own: 50}


def test_primers_can_be_left_on(run, gene):
    molecule = with_primers(gene(), ("GTGCCAGCAGCCGCGGTAA", "GGACTACAAGGGTATCTAAT"))
    assert list(denoise({"a": run({molecule: 50})}, trim_primers=False).sequences.values()) == [molecule]


@pytest.mark.parametrize(("mark", "n_otus"), [("-", 1), ("F", 2)], ids=["Q12", "Q37"])
def test_a_common_variant_is_an_error_only_if_its_base_is_unsure(gene, save, mark, n_otus):
    true = gene()
    reads = [(true, "F" * 200)] * 150 + [(changed(true, 170), "F" * 170 + mark + "F" * 29)] * 50
    result = denoise({"a": save(as_fastq(reads))})
    assert len(result.sequences) == n_otus and result.table.sum() == 200


def test_noisy_long_reads_give_their_consensus_and_keep_strains_apart(gene, rng, save):
    first, other = gene(900), gene(800)
    counts, reads = {first: 60, changed(first, 200, 500): 30, other: 15}, []
    for true in np.repeat(list(counts), list(counts.values())):
        bases = [
            (base, "?")
            for base in gene(rng.integers(20, 40)) + with_primers(true, ("AGAGTTTGATCCTGGCTCAG", "GGTTACCTTGTTACGACTT"))
        ]
        for at in sorted(rng.choice(len(bases), 20, replace=False), reverse=True):
            bases[at : at + 1] = [(base, "&") for base in gene(rng.integers(3))]
        text, marks = map("".join, zip(*bases, strict=True))
        reads.append((text, marks) if rng.random() < 0.5 else (reverse_complement(text), marks[::-1]))
    result = denoise({"a": save(as_fastq(reads))})
    assert result.findings["is-noisy"]
    assert reads_of(result) == pytest.approx(counts, abs=3)


def test_noisy_reads_are_joined_though_their_qualities_show_half_their_errors(gene, rng, save):
    true = gene(1500)
    reads = [(changed(true, *rng.choice(1500, 60, replace=False)), "2" * 1500) for _ in range(12)]  # Q17 is 2%
    assert reads_of(denoise({"a": save(as_fastq(reads))})) == {true: 12}


def test_an_organism_whose_reads_are_all_poor_is_not_lost(gene, rng, save):
    good, poor = gene(300), gene(500)
    reads = [(good, "F" * 300)] * 200
    reads += [(changed(poor, *rng.integers(200, 300, 8)), "F" * 200 + "+" * 100 + "F" * 200) for _ in range(20)]
    assert reads_of(denoise({"a": save(as_fastq(reads))})) == {good: 200, poor: 20}


def test_a_run_with_no_otu_says_why(run, gene, save):
    with pytest.raises(ValueError, match="Every file is empty"):
        denoise({"a": save(b"")})
    with pytest.raises(ValueError, match="50 of the 50 reads were dimers"):
        denoise({"a": run({"A": 50})})
    with pytest.raises(ValueError, match="singletons"):
        denoise({"a": run({gene(): 1 for _ in range(30)})})


@pytest.mark.parametrize("primers", [["515F"], ["515F GTGYCAGCMGCCGCGGTAA"], ["ACGT"]])
def test_a_primer_must_be_one_sequence(run, gene, primers):
    with pytest.raises(ValueError, match=f"primers has '{primers[0]}'"):
        denoise({"a": run({gene(): 5})}, primers=primers)


def test_primers_are_read_as_people_write_them_and_wrong_ones_are_refused(run, gene):
    true = gene()
    files = {"a": run({with_primers(true): 30})}
    triplets = "5′-GTG YCA GCM GCC GCG GTA A-3′"
    for primers in (" ".join(V4_PRIMERS), [", ".join(V4_PRIMERS)], [triplets, "5'ggactacivgggtwtctaat3'"]):
        assert reads_of(denoise(files, primers=primers)) == {true: 30}
    with pytest.raises(ValueError, match=r"primers 'ATTAGAWACCCBNGTAGTCC', but they have .* \(806R\)"):
        denoise(files, primers=[V4_PRIMERS[0], reverse_complement(V4_PRIMERS[1])])


def test_ctrl_c_stops_the_threads_and_leaves_no_file(run, gene, monkeypatch, tmp_path):
    stopped = threading.Event()

    def endless(_sample, _size, progress):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            for _ in range(1000):
                progress(1)
                time.sleep(0.01)
        except Exception:
            stopped.set()

    files = {"a": run({gene(): 5})}
    monkeypatch.setattr(Sample, "merge", endless)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        denoise(files)
    assert stopped.wait(20) and set(tmp_path.iterdir()) == set(files["a"])


def test_a_short_markers_shortest_amplicons_are_no_dimers(run, gene):
    trnl = ("GGGCAATCCTGAGCCAA", "CCATTGAGTCTCTGCACCTATC")
    plants, other = {gene(size): 40 for size in (13, 22, 29, 52, 80, 95)}, gene()
    files = {"a": run({with_primers(each, trnl): 40 for each in [*plants, ""]} | {with_primers(other): 300})}
    assert reads_of(denoise(files)) == pytest.approx(plants | {other: 300}, abs=1)


def test_a_pair_joins_its_otu_if_a_mate_was_trimmed_or_went_dark_halfway(gene, save):
    true = gene(200)
    mate = reverse_complement(true)[:150]
    pairs = [(true[:150], mate)] * 30 + [(true[:150], mate[:40]), (true[:150], mate[:90] + "G" * 60)] * 10
    files = [save(as_fastq((bases, "F" * len(bases)) for bases in each)) for each in zip(*pairs, strict=True)]
    result = denoise({"a": files})
    assert reads_of(result) == {true: 50} and result.notes == ()


def test_a_base_that_no_read_has_is_not_made_up(gene, save):
    read = gene(80) + "N" + gene(119)
    assert reads_of(denoise({"a": save(as_fastq([(read, "F" * 200)] * 20))})) == {read: 20}
