"""What the default caller does, on small tables whose right answer is plain and on simulated studies."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from rapidfuzz.distance import Postfix, Prefix

from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.otu import assign_otus, list_representatives, merge_table
from q2_dbotu.otu.facts import MixedRegions, MixedStrands, PrimersLeft, facts_of
from q2_dbotu.sequences.packed import reverse_complement
from tests.otu.reference import make_table


def gene(seed, length=250):
    return "".join(np.random.default_rng(seed).choice(list("ACGT"), length))


def changed(sequence, *sites):
    return "".join("CGTA"["ACGT".index(base)] if at in sites else base for at, base in enumerate(sequence))


def call(features, **settings):
    """Take each feature as (sequence, counts)."""
    table = make_table({id_: counts for id_, (_, counts) in features.items()})
    return assign_otus(table, {id_: sequence for id_, (sequence, _) in features.items()}, **settings)


A = gene(0)
B = changed(A, *range(4, 250, 12))
FAMILY = {
    "a": (A, [9000, 3000, 1000, 0]),
    "b": (B, [6000, 0, 4000, 2000]),
    "error": (changed(A, 100), [18, 7, 2, 0]),
    "chimera": (B[:80] + A[80:], [30, 0, 7, 0]),
    "sister": (changed(A, 50), [0, 1, 0, 300]),
    "relative": (changed(A, *range(7, 250, 25)), [500, 160, 60, 0]),
    "far": (gene(1), [5, 0, 0, 0]),
    "trimmed": (reverse_complement(B[:200]), [0, 5000, 0, 0]),
    "unseen": (A, [0, 0, 0, 0]),
}


def test_each_kind_of_feature_is_told_apart():
    result = call(FAMILY)
    assert dict(zip(result.index, zip(result["otu-id"], result["reason"], strict=True), strict=True)) == {
        "a": ("a", "abundance"),
        "b": ("b", "abundance"),
        "error": ("a", "merged"),
        "chimera": ("a", "chimera"),
        "sister": ("sister", "distribution"),
        "relative": ("relative", "organism"),
        "far": ("far", "distance"),
        "trimmed": ("b", "twin"),
        "unseen": ("unseen", "no-reads"),
    }
    assert result.loc["error", ["compared-with", "edits", "distance"]].tolist() == ["a", 1, 1 / 250]
    assert result["second-parent"].dropna().to_dict() == {"chimera": "b"}
    assert 76 < result.loc["chimera", "breakpoint"] <= 88  # the parents differ at 76 and at 88
    assert list(result.index[result["artefact-score"] > 0.5]) == ["error", "chimera"]
    assert list(result.index[result["reversed"]]) == ["trimmed"]


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        ({"chimeras": "keep"}, {"chimera": ("chimera", "chimera")}),
        ({"gen_crit": 0}, {"error": ("error", "distance"), "chimera": ("chimera", "distance")}),
        ({"abund_crit": 1000}, {"error": ("error", "abundance"), "chimera": ("chimera", "abundance")}),
        ({"pval_crit": 1}, {"error": ("error", "distribution"), "chimera": ("chimera", "distribution")}),
    ],
    ids=str,
)
def test_each_setting_stops_what_it_says_and_leaves_twins_alone(settings, changes):
    result = call(FAMILY, **settings)
    assert {id_: tuple(result.loc[id_, ["otu-id", "reason"]]) for id_ in changes} == changes
    assert result.loc["trimmed", "otu-id"] == "b"


def test_an_error_must_share_a_sample_unless_distributions_are_left_out():
    features = {"a": (A, [9000, 0]), "b": (changed(A, 9), [0, 5])}
    assert call(features).loc["b", "reason"] == "distribution"
    assert call(features, pval_crit=0).loc["b", "otu-id"] == "a"


@pytest.mark.parametrize(
    "error", [changed(A, 9)[:200], changed(A, 99)[20:], A[:90] + A[93:], gene(2, 18) + changed(A, 9)]
)
@pytest.mark.parametrize("strand", [str, reverse_complement])
def test_an_error_finds_its_parent_on_either_strand_and_at_any_length(error, strand):
    result = call({"a": (A, [9000, 4000]), "b": (strand(error), [4, 2])})
    assert result.loc["b", ["otu-id", "reason", "edits"]].tolist() == ["a", "merged", 1]


@pytest.mark.parametrize("reads", [(90, 50, 70), (50, 90, 70), (90, 70, 50)])
def test_sequences_that_differ_are_not_twins_through_a_shorter_one(reads):
    sequences = [A[:200], A, changed(A, 240)]
    otus = call({str(at): (sequences[at], np.eye(3)[at] * reads[at]) for at in range(3)})["otu-id"]
    assert otus["1"] != otus["2"]
    assert otus.nunique() == 2


def test_windows_that_overlap_in_part_join_only_their_one_match():
    long = gene(3, 420)
    pair = {"start": (long[:250], [90, 0]), "end": (long[170:], [0, 80])}
    assert call(pair)["otu-id"].tolist() == ["start", "start"]
    assert call(pair | {"end": (long[190:], [0, 80])})["otu-id"].nunique() == 2
    result = call(pair | {"other": (changed(long[:250], 5, 50), [70, 0])})
    assert result["otu-id"].nunique() == 3
    assert facts_of(result) == [MixedRegions(3)]


def test_representatives_come_out_on_the_strand_of_most_reads():
    sequences = {"top": reverse_complement(A), "b": changed(A, 9, 99), "c": changed(A, 1, 20, 40), "unrelated": gene(4)}
    table = make_table({"top": [100], "b": [90], "c": [80], "unrelated": [70]})
    result = assign_otus(table, sequences)
    assert list_representatives(table, sequences, result) == sequences | {"top": A}
    assert list_representatives(table, sequences, result.drop(columns="reversed")) == sequences
    assert facts_of(result) == [MixedStrands(1)]


@pytest.fixture(scope="module", params=[False, True], ids=["ribosomal", "coding"])
def study(request):
    return simulate_study(samples=16, strains=40, reads=2500, chimera_share=0.04, is_coding=request.param, seed=5)


def test_a_simulated_study_gives_its_strains(study):
    result = assign_otus(study.table, study.sequences)
    reads = pd.Series(study.table.sum("observation"), result.index)
    strains, otus = set(study.strain_of.values()) & set(result.index), set(result["otu-id"])
    assert len({strain for strain in strains - otus if reads[strain] >= 10}) <= 1
    assert len(otus - strains) <= 3
    assert result["reason"][list(strains)].ne("chimera").all()
    assert result.index[result["reason"] == "chimera"].isin(study.chimeras).mean() > 0.9
    assert list(merge_table(study.table, result).sum("sample")) == list(study.table.sum("sample"))


@pytest.mark.parametrize("other_form", [reverse_complement, lambda text: text[:-15], lambda text: text[6:]])
def test_a_second_run_in_another_form_adds_few_otus(study, other_form):
    counts, sequences = {}, {}
    for id_, row in zip(study.table.ids("observation"), study.table.matrix_data.toarray(), strict=True):
        for sequence, is_in_run in ((study.sequences[id_], 0), (other_form(study.sequences[id_]), 1)):
            part = row * (np.arange(len(row)) % 2 == is_in_run)
            if part.any():
                counts[sequence], sequences[sequence] = counts.get(sequence, 0) + part, sequence
    clean = assign_otus(study.table, study.sequences)["otu-id"].nunique()
    assert abs(assign_otus(make_table(counts), sequences)["otu-id"].nunique() - clean) <= 3


def test_a_table_without_errors_loses_only_rare_sisters():
    study = simulate_study(samples=12, strains=400, reads=20_000, errors_per_read=0, is_coding=True, seed=6)
    result = assign_otus(study.table, study.sequences)
    is_lost, reads = result["otu-id"] != result.index, study.table.sum("observation")
    assert is_lost[reads >= 10].mean() <= 0.01
    assert is_lost.mean() <= 0.05  # sisters of a read or two can't be told from errors
    assert study.taxonomy[result["otu-id"]].tolist() == study.taxonomy[result.index].tolist()


@pytest.mark.parametrize(
    ("parent_reads", "n_errors", "reads"),
    [(100_000, 0, 1), (100_000, 3, 2), (100_000, 60, 2), (600, 60, 2)],
    ids=["single reads", "two reads", "denoised with leftover errors", "raw"],
)
def test_rare_distant_relatives_are_kept_in_one_sample(parent_reads, n_errors, reads):
    rng, features = np.random.default_rng(0), {}
    for number in range(10):
        parent = gene(number)
        features[f"parent{number}"] = parent, [parent_reads]
        relative = list(parent)
        for site in rng.choice(250, 20, replace=False):  # mostly transitions
            relative[site] = "ACTG"["ACTG".index(parent[site]) ^ rng.choice([1, 2, 3], p=[0.2, 0.2, 0.6])]
        features[f"relative{number}"] = "".join(relative), [reads]
        for site in rng.choice(250, n_errors, replace=False):
            features[f"error{number}-{site}"] = changed(parent, site), [2]
    assert set(call(features)["otu-id"]) == {id_ for id_ in features if not id_.startswith("error")}


def test_raw_reads_give_their_rare_strains_and_not_those_strains_errors():
    study = simulate_study(samples=12, strains=200, reads=1500, seed=7)
    result = assign_otus(study.table, study.sequences)
    reads = pd.Series(study.table.sum("observation"), result.index)
    strains = reads[reads.index.isin(study.strain_of.values())]
    rare = strains.index[strains.between(2, 7)]
    errors = [id_ for id_, strain in study.strain_of.items() if strain in rare and id_ != strain]
    assert min(len(rare), len(errors)) > 20
    assert result["otu-id"][rare].eq(rare).mean() >= 0.7
    assert result["otu-id"][errors].eq(pd.Series(study.strain_of)[errors]).mean() >= 0.7


def test_a_chimera_may_have_a_parent_with_one_read_in_its_sample():
    result = call({"a": (A, [9000, 300]), "b": (B, [6000, 1]), "chimera": (B[:80] + A[80:], [0, 1])})
    assert result.loc["chimera", ["reason", "second-parent"]].tolist() == ["chimera", "b"]


@pytest.mark.parametrize("length", [3, 200])
def test_copies_of_a_sequence_always_end_in_one_otu(length):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        texts = [changed(gene(seed, length), *rng.choice(3, rng.integers(3))) for _ in range(10)]
        counts = (rng.lognormal(2, 2.5, (10, 1)) * rng.random((10, 3))).astype(int) + np.array([0, 0, 1])
        otus = call({str(at): (texts[at], counts[at]) for at in range(10)})["otu-id"]
        assert otus.groupby(texts).nunique().eq(1).all()


def test_a_sequence_at_many_lengths_is_one_otu():
    rng = np.random.default_rng(0)
    features = {str(end): (A[rng.integers(4) : end], [rng.integers(1, 500)]) for end in range(120, 250)}
    assert call(features)["otu-id"].nunique() == 1


def test_the_simulators_chimeras_are_splices_and_its_coding_strains_differ_at_third_positions():
    study = simulate_study(samples=4, strains=12, reads=500, errors_per_read=0, chimera_share=0.1, is_coding=True)
    strains = [text for id_, text in study.sequences.items() if id_ not in study.chimeras]
    assert len(study.chimeras) > 20
    for chimera in map(study.sequences.get, study.chimeras):
        ends = (max(end.similarity(chimera, strain) for strain in strains) for end in (Prefix, Postfix))
        assert sum(ends) >= len(chimera)
    letters = np.array([list(strain) for strain in strains])
    assert (letters != letters[0])[:, 2::3].sum() > 0.7 * (letters != letters[0]).sum()


@pytest.mark.parametrize("part", [slice(60), slice(120), slice(-60, None), slice(-120, None)], ids=str)
@pytest.mark.parametrize("n_edits", [0, 1])
def test_an_abundant_fragment_takes_in_no_organisms(part, n_edits):
    features = {"fragment": (A[part], [3000, 2000, 1000])}
    for number, reads in enumerate([30, 9, 3]):
        shared, own = changed(A[part], *[10 + 7 * number] * n_edits), gene(number + 1, 200)
        features[str(number)] = own + shared if part.start else shared + own, [reads] * 3
    assert call(features)["otu-id"].nunique() == 4


@pytest.mark.parametrize(("part", "sites"), [(slice(170), (190, 210, 230)), (slice(30, None), (4, 14, 24))], ids=str)
def test_a_fragment_hides_no_parent(part, sites):
    result = call({"a": (A, [2000]), "fragment": (A[part], [3]), "error": (changed(A, *sites), [1])})
    assert result.loc["error", ["otu-id", "compared-with", "edits"]].tolist() == ["a", "a", 3]


def test_a_fragment_gives_no_chimera_an_end_that_it_lacks():
    organism = A[:100] + gene(1, 150)
    features = {"a": (A, [9000]), "fragment": (changed(organism[:110], 5), [5000]), "organism": (organism, [20])}
    assert call(features).loc["organism", "otu-id"] == "organism"


@pytest.mark.parametrize("other_length", [150, 250, 330])
@pytest.mark.parametrize("step", [1, -1], ids=["conserved start", "conserved end"])
def test_parents_that_share_only_a_conserved_end_have_chimeras(other_length, step):
    start = gene(5, 100)
    left, right = start + gene(6, other_length), changed(start, *range(5, 70, 8)) + A
    features = {"l": (left, [2000, 1500]), "r": (right, [1500, 2000]), "c": (left[:80] + right[80:], [20, 20])}
    result = call({id_: (text[::step], counts) for id_, (text, counts) in features.items()})
    assert result.loc["c", ["otu-id", "reason", "second-parent", "edits"]].tolist() == ["r", "chimera", "l", 0]


@pytest.mark.parametrize(
    ("forward", "reverse"),
    [
        ("CCTACGGGNGGCWGCAG", "GGATTAGATACCCBDGTAGTC"),
        ("CCTACGGGNGGCWGCAG", ""),
        ("ATGCATTGNCAGTWCAGGAT", "TTGABCCATGGTAC"),
    ],
    ids=["both known", "one known", "unlisted"],
)
def test_sequences_that_differ_only_within_primers_are_one_otu(forward, reverse):
    rng, codes = np.random.default_rng(0), {"N": "ACGT", "W": "AT", "B": "CGT", "D": "AGT"}
    inserts = [A, changed(A, 0), changed(A, 249), gene(1), gene(2)]  # three differ just inside the primers
    reads = {}
    for number, insert in enumerate(inserts * 200):
        start, end = ("".join(rng.choice(list(codes.get(x, x))) for x in each) for each in (forward, reverse))
        reads.setdefault(start + insert + end, [0] * 5)[number % 5] += 1
    result = call({text: (text, counts) for text, counts in reads.items()})
    assert result["otu-id"].nunique() == 5
    assert all(np.argmax(reads[id_]) == np.argmax(reads[otu]) for id_, otu in result["otu-id"].items())
    assert facts_of(result) == [PrimersLeft(len(reads))]


def test_a_primers_site_that_splits_no_organism_is_left_alone():
    result = call({"a": ("CCTACGGGAGGCAGCAG" + A, [900]), "b": ("CCTACGGGTGGCAGCAG" + B, [800])})
    assert result["primer-bases"].tolist() == [0, 0]


def test_a_neighbour_with_too_few_reads_is_named():
    result = call({"a": (A, [900]), "far": (gene(1), [90_000]), "b": (changed(A, 9), [200])})
    assert result.loc["b", ["reason", "compared-with"]].tolist() == ["abundance", "a"]


def test_a_feature_merges_where_that_is_expected_to_cost_less():
    """A wrong merge costs a feature's reads × its edits, and a spurious OTU 300. No one score parts the outcomes."""
    study = simulate_study(samples=6, strains=300, reads=3000, errors_per_read=0.02, seed=1)
    result = assign_otus(study.table, study.sequences).assign(reads=study.table.sum("observation"))
    result = result.query("edits > 1 and reason in ('merged', 'organism') and 0.0005 < `artefact-score` < 0.5")
    score, is_merged = result["artefact-score"], result["reason"] == "merged"
    wrong_merge = ((result["reads"] - 0.97) * result["edits"]).clip(upper=300)
    assert is_merged.tolist() == ((1 - score) * wrong_merge < score * 300).tolist()
    assert score[is_merged].min() < score[~is_merged].max()


@pytest.mark.parametrize("fewest_reads", [1, 2])
@pytest.mark.parametrize(("hot_site", "reason"), [(90, "merged"), (None, "organism")])
def test_raw_reads_keep_a_sister_unless_other_parents_err_at_its_site(fewest_reads, hot_site, reason):
    rng, counts = np.random.default_rng(0), {}
    for number in range(8):
        parent = gene(number, 150)
        for site, base in np.ndindex(150, 4):
            counts[parent[:site] + "ACGT"[base] + parent[site + 1 :]] = rng.poisson(120 if site == hot_site else 0.7)
        counts[parent] = 3000
    sister = changed(parent, 90)
    counts[sister] = 120
    result = call({text: (text, [reads]) for text, reads in counts.items() if reads >= fewest_reads})
    assert result.loc[sister, "reason"] == reason
    assert result["otu-id"].nunique() == 8 + (reason == "organism")


def test_a_chimeras_breakpoint_counts_the_primer_before_it():
    primers = [f"CCTACGGG{one}GGC{other}GCAG" for one in "ACGT" for other in "AT"]
    features = {
        f"{id_}{at}": (x + FAMILY[id_][0], FAMILY[id_][1]) for id_ in ("a", "b") for at, x in enumerate(primers)
    }
    result = call(features | {"chimera": (primers[0] + FAMILY["chimera"][0], FAMILY["chimera"][1])})
    assert 76 < result.loc["chimera", "breakpoint"] - len(primers[0]) <= 88
    assert result.loc["chimera", ["otu-id", "length", "primer-bases"]].tolist() == ["a0", 267, 17]


def test_the_p_value_is_the_ratio_of_the_samples_likelihoods(monkeypatch):
    """Before learning, an artefact follows its parent at one of five precisions. An organism may follow the depths."""
    monkeypatch.setattr("q2_dbotu.otu.errors.constants.ROUNDS", 0)
    parent, own = np.array([9000, 100]), np.array([3, 9])
    depths = parent + own + [0, 9000]

    def chance(shares):
        return np.mean([scipy.stats.betabinom.pmf(3, 12, *size * shares) for size in (0.5, 4, 32, 256, 4096)])

    following, roaming = chance((parent + depths / depths.sum()) / (parent.sum() + 1)), chance(depths / depths.sum())
    result = call({"a": (A, parent), "b": (changed(A, 9), own), "other": (gene(1), [0, 9000])})
    assert result.loc["b", "p-value"] == pytest.approx(2 * following / (following + roaming))


def test_what_a_denoiser_left_is_not_taken_for_all_the_errors():
    """Against a hundred stray errors of a few reads, one of 0.3% would seem a sister."""
    features = {"parent": (A, [1_000_000]), "error": (changed(A, 200), [3000])}
    features |= {str(site): (changed(A, site), [2]) for site in range(100)}
    assert call(features)["otu-id"].nunique() == 1
