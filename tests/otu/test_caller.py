import numpy as np
import pandas as pd
import pytest

from q2_dbotu.common import progress
from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.otu import assign_otus, caller
from q2_dbotu.otu.errors import caller as error_caller
from q2_dbotu.otu.settings import TESTS
from tests.otu import reference
from tests.otu.reference import make_table


def mutate(rng, sequence, edits, alphabet):
    letters = list(sequence)
    for _ in range(edits):
        at = rng.integers(len(letters))
        letters[at : at + rng.integers(2)] = rng.choice(list(alphabet), rng.integers(2))
        letters = letters or [alphabet[0]]
    return "".join(letters)


def random_study(rng, features, length):
    """Relatives with indels and uneven ends; small alphabets and counts make many ties."""
    alphabet = rng.choice(["AC", "ACGT", "ACGT", "ACGTNRacgt"])
    sequences = ["".join(rng.choice(list(alphabet), length))]
    while len(sequences) < features:
        child = mutate(rng, rng.choice(sequences), rng.choice([0, 1, 1, 2, 3, length // 12, length // 4]), alphabet)
        sequences.append(child[: max(1, len(child) - rng.choice([0] * 8 + [3, length // 3]))])
    samples = rng.choice([1, 2, 5, 30])
    profiles = rng.lognormal(0, 1, (4, samples)) * (rng.random((4, samples)) < 0.7)
    counts = rng.poisson(rng.lognormal(0, 2.5, (features, 1)) * profiles[rng.integers(4, size=features)])
    ids = [f"f{number}" for number in rng.permutation(features)]
    return make_table(dict(zip(ids, counts, strict=True))), dict(zip(ids, sequences, strict=True))


def assert_matches_reference(table, sequences, **settings):
    expected = reference.assign_otus(table, sequences, **settings)
    found = assign_otus(table, sequences, **settings)[expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5, atol=1e-9)
    assert found["distance"].equals(expected["distance"])


@pytest.mark.parametrize("seed", range(120))
def test_equals_the_plain_caller_on_random_studies(seed):
    rng = np.random.default_rng(seed)
    table, sequences = random_study(rng, 50, rng.choice([3, 12, 40, 150, 400]))
    assert_matches_reference(
        table,
        sequences,
        test=["dbotu3", "calibrated", "jsd"][seed % 3],
        gen_crit=rng.choice([0, 0.01, 0.03, 0.1, 0.1, 0.1, 0.25, 0.5, 1]),
        abund_crit=rng.choice([0, 0.5, 1, 2, 10, 10]),
        pval_crit=rng.choice([0, 1e-30, 0.0005, 0.0005, 0.0005, 0.4, 1]),
    )


@pytest.mark.parametrize("length", [1500, 5000])
def test_equals_the_plain_caller_on_long_reads(length):
    table, sequences = random_study(np.random.default_rng(length), 16, length)
    assert_matches_reference(table, sequences, test="dbotu3", abund_crit=1, gen_crit=0.15)


def test_equals_the_plain_caller_with_more_otus_than_one_tile_of_the_index():
    rng = np.random.default_rng(0)
    parents = ["".join(rng.choice(list("ACGT"), 40)) for _ in range(600)]
    sequences = dict(enumerate(parents + [mutate(rng, parent, 4, "ACGT") for parent in parents[::10]]))
    table = make_table({str(number): [1000 - number if number < 600 else 3] for number in sequences})
    assert_matches_reference(table, {str(number): text for number, text in sequences.items()}, test="dbotu3")


def test_equals_the_plain_caller_where_many_equally_near_otus_fail_the_test():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(3, 1, (80, 1)) * (rng.random((80, 12)) < 0.2))
    table = make_table({f"f{number}": row for number, row in enumerate(counts)})
    sequences = {f"f{number}": "ACGTTGCAAGGCTTAACCGG" + "A" * (number % 3) for number in range(80)}
    assert_matches_reference(table, sequences, test="dbotu3", abund_crit=0)


@pytest.fixture(scope="module")
def study():
    return simulate_study(samples=12, strains=25, reads=700, seed=3)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("abund_crit", [0, 10])
def test_threads_change_nothing(study, monkeypatch, test, abund_crit):
    expected = assign_otus(study.table, study.sequences, test=test, abund_crit=abund_crit)
    monkeypatch.setattr(caller, "_LETTERS_PER_BATCH", 5000)
    monkeypatch.setattr(error_caller, "_LETTERS_PER_TASK", 5000)
    for n_threads, room in [(2, 64), (3, 1)]:
        monkeypatch.setattr(caller, "_NEIGHBOURS_PER_CANDIDATE", room)
        found = assign_otus(study.table, study.sequences, test=test, abund_crit=abund_crit, n_threads=n_threads)
        assert found.equals(expected)


@pytest.mark.parametrize("test", ["error-model", "calibrated", "chi-squared", "jsd"])
def test_empty_samples_and_the_order_of_rows_and_columns_change_nothing(study, test):
    rng = np.random.default_rng(1)
    counts = study.table.to_dataframe(dense=True)
    counts[[f"empty{number}" for number in range(40)]] = 0.0
    counts = counts.iloc[rng.permutation(len(counts)), rng.permutation(counts.shape[1])]
    shuffled = make_table(dict(zip(counts.index, counts.to_numpy(), strict=True)), list(counts.columns))
    expected = assign_otus(study.table, study.sequences, test=test)
    assert assign_otus(shuffled, study.sequences, test=test).loc[expected.index].equals(expected)


def test_the_default_recovers_the_simulated_strains():
    study = simulate_study(samples=30, strains=20, reads=4000, error_cv=0.8, seed=11)
    otus = set(assign_otus(study.table, study.sequences)["otu-id"])
    assert len(otus ^ set(study.strain_of.values())) <= 2


def test_a_long_run_shows_progress_on_standard_error_only(study, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assign_otus(study.table, study.sequences)
    printed = capsys.readouterr()
    assert "Calling OTUs" in printed.err
    assert printed.out == ""
