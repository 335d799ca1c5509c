import biom
import numpy as np
import pytest

from q2_dbotu.otu import assign_otus
from q2_dbotu.otu.settings import TESTS
from q2_dbotu.sequences.packed import MAX_LENGTH
from tests.otu.reference import make_table

PARENT = "ACGTTGCAAGGCTTAACCGGATCGATTGCA"
ERROR = PARENT[:-1] + "T"
PAIR = {"parent": PARENT, "error": ERROR}


def test_each_feature_says_where_it_went_and_why():
    counts = {"parent": [900, 0], "error": [9, 0], "sister": [0, 30], "far": [5, 0], "peer": [400, 0], "unseen": [0, 0]}
    sequences = dict.fromkeys(counts, ERROR) | {"parent": PARENT, "far": "T" * 30, "peer": "G" * 30, "unused": "?"}
    result = assign_otus(make_table(counts), sequences, test="calibrated")
    assert list(result.index) == list(counts)
    assert list(result["reason"]) == ["abundance", "merged", "distribution", "distance", "abundance", "no-reads"]
    assert list(result["otu-id"]) == ["parent", "parent", "sister", "far", "peer", "unseen"]
    assert result["compared-with"].dropna().to_dict() == {"error": "parent", "sister": "parent"}
    assert result.loc["error", ["distance", "p-value", "test", "gen-crit"]].tolist() == [1 / 30, 1, "calibrated", 0.1]


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("scale", [1, 2**33, 2**42])
@pytest.mark.parametrize("error", [ERROR.lower(), PARENT, PARENT[:-1] + "N", PARENT[1:]])
@pytest.mark.parametrize("samples", [1, 3])
def test_awkward_but_sound_input_merges(test, scale, error, samples):
    table = make_table({"001": np.array([500, 0, 200][:samples]) * scale, "NA": np.array([5, 0, 2][:samples]) * scale})
    assert assign_otus(table, {"001": PARENT, "NA": error}, test=test)["otu-id"].to_dict() == {
        "001": "001",
        "NA": "001",
    }


@pytest.mark.parametrize("counts", [[3, 4], [0, 0]])
def test_a_lone_feature_is_its_own_otu(counts):
    assert assign_otus(make_table({"é菌": counts}), {"é菌": "A"})["otu-id"].to_dict() == {"é菌": "é菌"}


def test_the_longest_sequences_work_beside_short_ones():
    longest = "".join(np.random.default_rng(0).choice(list("ACGT"), MAX_LENGTH))
    sequences = PAIR | {"long": longest, "copy": longest[:-2], "tiny": "A"}
    table = make_table({"parent": [99], "error": [1], "long": [99], "copy": [1], "tiny": [1]})
    assert list(assign_otus(table, sequences)["otu-id"]) == ["parent", "parent", "long", "long", "tiny"]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (None, "no sequence for 1 .*'error'"),
        (float("nan"), "no sequence for 1 .*'error'"),
        ("", "'error' are empty"),
        ("AC-GT é", "'error' hold ' ', '-', 'é'.*unaligned"),
        ("A" * (MAX_LENGTH + 1), "'error' are up to 50,001 nt"),
    ],
    ids=["missing", "nan", "empty", "aligned", "too-long"],
)
def test_an_unusable_sequence_is_named(error, message):
    with pytest.raises(ValueError, match=message):
        assign_otus(make_table({"parent": [99], "error": [1]}), PAIR | {"error": error})


@pytest.mark.parametrize(
    "settings",
    [
        {"gen_crit": 97},
        {"gen_crit": float("nan")},
        {"abund_crit": -1},
        {"abund_crit": float("inf")},
        {"pval_crit": "0.05"},
        {"pval_crit": 1e-9, "test": "chi-squared"},
        {"jsd_crit": 2},
        {"n_threads": -1},
        {"n_threads": 1.5},
        {"random_seed": -1},
        {"test": "dbOTU3"},
        {"chimeras": "drop"},
    ],
    ids=str,
)
def test_a_setting_out_of_range_is_named(settings):
    name, value = next(iter(settings.items()))
    with pytest.raises(ValueError, match=f"^{name} (is|can't be|must be a .+, not) {value!r}[.,]"):
        assign_otus(make_table({"parent": [99], "error": [1]}), PAIR, **settings)


def test_the_table_is_left_as_it_was():
    table = make_table({"parent": [99, 0], "error": [1, 1]})
    assign_otus(table, PAIR, pval_crit=0)
    assert table == biom.Table(np.array([[99, 0], [1, 1]]), list(PAIR), ["s0", "s1"])
