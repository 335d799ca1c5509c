"""The error model's fast parts, each against a plain version or an independent program."""

import itertools

import numpy as np
import pytest
import scipy.sparse
import scipy.special
import scipy.stats
from rapidfuzz.distance import Levenshtein

from q2_dbotu.otu.errors import constants, substitutions, twins
from q2_dbotu.otu.errors.constants import PRECISIONS
from q2_dbotu.otu.errors.origins import Origins, find_origins
from q2_dbotu.otu.errors.samples import Samples
from q2_dbotu.otu.errors.shortlist import PLACES, Pools, shortlist
from q2_dbotu.sequences.alignment import PER_POSITION
from q2_dbotu.sequences.packed import pack_sequences, reverse_complement
from q2_dbotu.sequences.strands import orient
from tests.otu.test_caller import mutate
from tests.otu.test_error_model import call, changed, gene


def origins_of(feature, parents):
    """Search among parents that are all in the feature's one sample."""
    packed, size = pack_sequences([*parents, feature]), len(parents)
    pool = Pools(packed, scipy.sparse.csr_matrix(np.full((size + 1, 1), 100))).of(np.arange(size))
    listed = shortlist(packed, pool, np.array([size]), np.array([0]), np.array([size]), is_single=False)
    assert listed[0].shape == (1, PLACES)
    return find_origins(packed, np.array([size]), *listed, is_rare=False)[0]


@pytest.mark.parametrize("seed", range(20))
def test_substitutions_are_listed_where_they_are(seed):
    rng, parent = np.random.default_rng(seed), gene(seed)
    sites = sorted(rng.choice(np.arange(8, 242), 1 + seed // 2, replace=False))
    assert list(origins_of(changed(parent, *sites), [parent]).edits // PER_POSITION) == sites


@pytest.mark.parametrize("length", [150, 1500])
def test_the_letters_that_differ_are_about_the_edit_distance(length):
    rng, excess = np.random.default_rng(length), []
    for seed in range(200):
        parent = gene(seed, length)
        feature = parent[:10] + mutate(rng, parent[10:-10], length // 30, "ACGT") + parent[-10:]
        if feature != parent:
            excess.append(origins_of(feature, [parent]).letters[0] / Levenshtein.distance(feature, parent) - 1)
    assert min(excess) >= 0
    assert np.mean(excess) < 0.25  # indels within eight letters of each other count for more


@pytest.mark.parametrize("seed", range(20))
def test_the_parents_found_are_the_best_of_all_parents_and_splices(seed):
    rng, root = np.random.default_rng(seed), gene(seed)
    parents = [changed(root, *rng.choice(250, 12)) for _ in range(60)]
    cut = rng.integers(60, 190)
    feature = changed(parents[7][:cut] + parents[41][cut:], *rng.choice(250, seed % 2))
    differences = np.array([[a != b for a, b in zip(feature, parent, strict=True)] for parent in parents])
    before = differences.cumsum(axis=1)
    found = origins_of(feature, parents)
    assert found.n_edits.min() == (before.min(axis=0) + (before[:, -1:] - before).min(axis=0)).min()
    assert list(origins_of(changed(parents[seed], 30, 200), parents).parent[:1]) == [seed]


@pytest.mark.parametrize("cut", range(80, 200, 10))
def test_a_chimeras_end_is_found_after_a_chance_match_led_its_alignment_astray(cut):
    right = gene(1)
    left = right[:10] + gene(2, 38) + right[13:23] + gene(3, 192)  # ten bases put the two 35 out of step
    assert origins_of(left[:cut] + right[cut:], [left, right]).n_edits.min() == 0


def test_profiles_have_the_dirichlet_multinomials_likelihood():
    counts = np.array([[900, 300, 0, 1], [100, 700, 40, 0], [5, 1, 2, 0]])
    depths, own = counts.sum(axis=0), counts[2]
    origins = Origins(np.array([2, 2]), np.array([0, 0]), np.array([-1, 1]), *[None] * 5)
    found = Samples(scipy.sparse.csr_matrix(counts)).fit_profiles(origins)
    for row, source in enumerate([counts[0], counts[0] * counts[1] / depths]):
        assert found.sources[row] == pytest.approx(source.sum())
        profiles = [source / source.sum() * counts[0].sum() + (1 + 1) * depths / depths.sum(), depths]
        for column, (profile, precision) in enumerate(itertools.product(profiles, PRECISIONS)):
            shapes = precision * profile / profile.sum()
            # Sample by sample, it is a beta-binomial of the reads that are left.
            chain = [(own[at], own[at:].sum(), shapes[at], shapes[at + 1 :].sum()) for at in range(3)]
            orders = scipy.special.gammaln(own.sum() + 1) - scipy.special.gammaln(own + 1).sum()
            expected = sum(scipy.stats.betabinom.logpmf(*step) for step in chain) - orders
            assert found.as_organism[row, column] == pytest.approx(expected)
    assert found.as_artefact.tolist() == np.maximum.accumulate(found.as_organism[:, : len(PRECISIONS)]).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_overlaps_are_those_of_trying_every_pair_at_every_offset(seed, monkeypatch):
    monkeypatch.setattr(constants, "MATCHES", 40)
    rng, root = np.random.default_rng(seed), gene(seed, 300)
    genes = [root, changed(root, 40), changed(root, 150), changed(root, 260)]
    texts = [rng.choice(genes)[rng.choice([0, 0, 3, 90, 170]) :][: rng.choice([40, 100, 110, 250])] for _ in range(40)]
    expected = set()
    for (first, text), (second, other) in itertools.permutations(enumerate(texts), 2):
        for offset in range(len(text)):
            shared = min(len(text) - offset, len(other))
            if text[offset:][:shared] == other[:shared] and shared >= min(70, 0.8 * max(len(text), len(other))):
                expected.add((first, second, -offset) if first > second else (second, first, offset))
    starts = twins._possible_starts(pack_sequences(texts), np.arange(len(texts)))
    assert {overlap[:3] for overlap in twins._overlaps(dict(enumerate(texts)), starts)} == expected


@pytest.mark.parametrize("length", [60, 250, 3000])
def test_related_sequences_end_up_on_one_strand(length):
    rng, texts = np.random.default_rng(length), [gene(length, length)]
    texts += [mutate(rng, texts[0], length // 50, "ACGTN") for _ in range(200)]
    is_reversed = np.append(True, rng.random(200) < 0.3)
    packed = pack_sequences([reverse_complement(t) if flip else t for t, flip in zip(texts, is_reversed, strict=True)])
    assert list(orient(packed, np.ones(len(texts)))) == list(is_reversed)
    assert packed.letters[: packed.starts[-1]].tobytes().decode() == "".join(texts)


def test_a_substitutions_expected_reads_are_learnt_from_the_others_alone():
    rng = np.random.default_rng(0)
    sources, groupings = rng.integers(100, 3000, 80), rng.integers(5, size=(2, 80))
    seen, teaches = rng.poisson(sources * 1e-3 * rng.lognormal(0, 2, 80)), np.arange(80) < 70
    expected = sources * (seen[teaches].sum() + 1) / sources[teaches].sum()
    for groups in groupings:
        others = [teaches & (groups == groups[cell]) & (np.arange(80) != cell) for cell in range(80)]
        shown = np.minimum(seen, 8 * (1 + expected))
        expected = expected * [(shown[each].sum() + 8) / (expected[each].sum() + 8) for each in others]
    found = substitutions._expected_reads(seen * teaches, teaches, sources, iter(groupings), lacks_singles=False)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("mean", "fewest_reads"), [(0.5, 1), (0.5, 2), (8, 2)])
def test_a_substitutions_chance_is_that_of_its_true_rate_even_without_single_reads(mean, fewest_reads, monkeypatch):
    """Rates vary as a lognormal. At 8 reads each, the table is so deep that few errors have only two."""
    rng, counts, found = np.random.default_rng(0), {}, []
    for parent in (gene(number, 200) for number in range(10)):
        for site, base in np.ndindex(200, 4):
            counts[parent[:site] + "ACGT"[base] + parent[site + 1 :]] = rng.poisson(mean * rng.lognormal(-0.18, 0.6))
        counts[parent] = int(mean * 4000)

    def watched(sequences, reads, origins, artefact):
        rows, log_chances = substitutions.substitution_chances(sequences, reads, origins, artefact)
        found.append(np.median(np.exp(log_chances[reads[origins.feature[rows]] == 3])))
        return rows, log_chances

    monkeypatch.setattr("q2_dbotu.otu.errors.caller.substitution_chances", watched)
    call({text: (text, [reads]) for text, reads in counts.items() if reads >= fewest_reads})
    true = scipy.stats.poisson.pmf(3, mean * rng.lognormal(-0.18, 0.6, 10_000)).mean()
    assert found == pytest.approx([true], rel=0.35)


def test_a_pool_that_is_extended_is_the_one_made_at_once(monkeypatch):
    monkeypatch.setattr("q2_dbotu.otu.errors.shortlist._MAX_HASH_BITS", 10)
    packed, counts = pack_sequences([gene(seed) for seed in range(30)]), scipy.sparse.csr_matrix(np.ones((30, 1)))
    pools, at_once = Pools(packed, counts), Pools(packed, counts).of(np.arange(30))
    extended = [pools.of(np.arange(size)) for size in (0, 1, 10, 20, 30)][-1]
    assert all(map(np.array_equal, extended, at_once))
