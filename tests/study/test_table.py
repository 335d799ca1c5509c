import biom
import numpy as np
import pytest
from scipy import sparse

from q2_dbotu.study.table import TableKind, checked_counts, implied_reads, read_table, table_kind


def table_with(value):
    return biom.Table(np.array([[1, 0], [2, value]], dtype=float), ["f1", "f2"], ["s1", "s2"])


def test_whole_floats_become_exact_integers():
    assert checked_counts(table_with(2**40 + 1)).toarray().tolist() == [[1, 0], [2, 2**40 + 1]]


@pytest.mark.parametrize(
    ("value", "kind"), [(-1, "negative"), (0.25, "fractional"), (np.nan, "missing"), (np.inf, "infinite")]
)
def test_a_value_that_is_no_count_is_located(value, kind):
    with pytest.raises(ValueError, match=f"{kind}.*{float(value)}.*features 'f2' in samples 's2'"):
        checked_counts(table_with(value))


def test_empty_and_impossibly_deep_tables_are_refused():
    with pytest.raises(ValueError, match="empty"):
        checked_counts(biom.Table(np.zeros((0, 0)), [], []))
    with pytest.raises(ValueError, match="limit"):
        checked_counts(table_with(1e17))


def test_a_frame_is_told_how_to_become_a_table():
    with pytest.raises(TypeError, match=r"DataFrame, not a biom\.Table"):
        checked_counts(table_with(1).to_dataframe())


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    return rng.poisson(rng.lognormal(1, 2, (200, 1)) * rng.lognormal(0, 1, (200, 12)))


def kind_of(values):
    return table_kind(sparse.csr_matrix(values))


def test_counts_presence_and_rarefied_counts_are_told_apart(counts):
    rarefied = np.random.default_rng(0).multinomial(10_000, (counts / counts.sum(axis=0)).T).T
    assert kind_of(counts) == TableKind("counts", None, 1)
    assert kind_of(counts * (counts >= 10)) == TableKind("counts", None, 10)
    assert kind_of(counts > 0).values == "presence"
    assert kind_of(rarefied) == TableKind("counts", 10_000, 1)
    assert kind_of(rarefied[rarefied.sum(axis=1) > 2]).values == "counts"
    assert kind_of(rarefied[rarefied.min(axis=1) > 30]).values == "counts"


@pytest.mark.parametrize("rounded", [np.round, np.floor, lambda values: values / 1e6], ids=["round", "cut", "shares"])
@pytest.mark.parametrize("least", [1, 3])
def test_proportions_are_known_on_any_scale_and_show_their_reads(counts, rounded, least):
    counts = counts * (counts >= least)
    values = rounded(counts / counts.sum(axis=0) * 1e6)
    assert kind_of(values).values == kind_of(values[::2]).values == "proportions"
    assert implied_reads(sparse.csr_matrix(values)) == pytest.approx(counts.sum(axis=0), rel=0.002)


def test_proportions_per_million_are_refused_even_without_a_lattice():
    shares = np.random.default_rng(0).dirichlet(np.full(200, 0.2), 12).T
    with pytest.raises(ValueError, match="per million"):
        read_table(biom.Table((shares * 1e6).round(), list(map(str, range(200))), list("abcdefghijkl")))


def test_a_few_large_counts_are_no_multiples_of_a_step():
    rng = np.random.default_rng(0)
    for size in range(1, 60):
        assert kind_of(3 + rng.lognormal(5, 2, (size % 20 + 2, 1)).round()).values == "counts"


@pytest.mark.parametrize("rounded", [np.round, np.floor])
@pytest.mark.parametrize("scale", [1e5, 1e6])
def test_very_deep_samples_on_a_round_scale_are_no_counts(rounded, scale):
    rng = np.random.default_rng(0)
    shares = rng.lognormal(0, 4, (3000, 1)) * rng.lognormal(0, 1, (3000, 12))
    shares /= shares.sum(axis=0)
    assert kind_of(rounded(shares * scale)).values == "proportions"
    assert kind_of(rng.poisson(shares * scale)).values == "counts"
    assert kind_of(rng.multinomial(int(scale), shares.T).T).rarefied_to == scale
