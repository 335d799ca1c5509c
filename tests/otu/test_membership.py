import pandas as pd
import pytest

from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.otu import assign_otus, list_members, merge_table
from tests.otu.reference import make_table

TABLE = make_table({"b": [1, 2, 0], "a": [10, 0, 0], "c": [0, 12, 0], "d": [3, 0, 0], "z": [0, 0, 0]}, ["9", "1", "5"])
OTUS = {"a": "a", "b": "a", "c": "c", "d": "a", "z": "z"}


def membership(otus):
    return pd.Series(otus).to_frame("otu-id")


def test_members_are_added_up_with_the_largest_otu_first_and_samples_as_given():
    expected = make_table({"a": [14, 2, 0], "c": [0, 12, 0], "z": [0, 0, 0]}, ["9", "1", "5"])
    assert merge_table(TABLE, membership(OTUS)) == expected
    assert list(list_members(TABLE, membership(OTUS)).items()) == [("a", ["a", "b", "d"]), ("c", ["c"]), ("z", ["z"])]


@pytest.mark.parametrize("seed", range(3))
def test_merging_equals_a_sum_by_group_and_keeps_every_read(seed):
    study = simulate_study(samples=6, strains=10, reads=400, seed=seed)
    assigned = assign_otus(study.table, study.sequences)
    merged = merge_table(study.table, assigned).to_dataframe(dense=True)
    assert merged.sort_index().equals(study.table.to_dataframe(dense=True).groupby(assigned["otu-id"]).sum())
    assert list(merged.sum()) == list(study.table.sum("sample"))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (membership(OTUS).drop("d"), "lacks 1 of the table's features: 'd'"),
        (membership(OTUS).rename(index={"d": "D"}), "features: 'd'. It has 'D' instead"),
        (membership(OTUS | {"e": "e"}), "doesn't match the membership.*'e'"),
        (membership(OTUS | {"d": "b"}), "OTUs 'b' are themselves members"),
        (membership(OTUS | {"d": "x"}), "puts 'd' into OTUs that are not among its features: 'x'"),
        (membership(OTUS).iloc[[0, 1, 1, 2, 3, 4]], "lists 'b' more than once"),
        (membership(OTUS).rename(columns={"otu-id": "otu"}), "no column 'otu-id'"),
    ],
)
def test_a_membership_that_does_not_fit_is_refused(frame, message):
    with pytest.raises(ValueError, match=message):
        merge_table(TABLE, frame)


def test_a_merged_table_is_recognised():
    with pytest.raises(ValueError, match=r"already merged.*original table"):
        merge_table(merge_table(TABLE, membership(OTUS)), membership(OTUS))
