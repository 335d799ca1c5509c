"""What goes in and what comes out."""

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.contaminants import remove_contaminants

BLANKS = {"blank_column": "kind", "blank_values": ["blank"]}


def dense(table, like):
    frame = (
        pd.DataFrame(table.matrix_data.toarray(), table.ids("observation"), table.ids()) if all(table.shape) else None
    )
    return pd.DataFrame(frame).reindex(like.ids("observation"), columns=like.ids()).fillna(0).to_numpy(dtype=float)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_any_table_is_split_into_whole_counts_that_the_evidence_adds_up(study, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 30), (n := rng.integers(1, 14))
    counts = rng.poisson(rng.lognormal(2, 2, shape)) * (rng.random(shape) < rng.random()) * (rng.random(n) < 0.8)
    given = study(counts + (counts == 1), rng.integers(0, n // 2 + 1))
    columns = {"concentration": rng.choice([np.nan, 0, -1, 2, 50], n), "run": np.arange(n) % max(n // 3, 1)}
    cleaning = given.clean(**columns)
    kept, removed = dense(cleaning.table, given.table), dense(cleaning.removed, given.table)
    assert (kept + removed == given.counts).all() and not (kept * removed).any()
    assert list(cleaning.table.ids()) == list(given.table.ids()[: n - given.n_blanks])
    assert (cleaning.samples["kept-reads"] == kept.sum(axis=0)).all()
    sources = ["reagent-reads", "background-reads", "cross-talk-reads", "blank-reads"]
    assert (cleaning.features[sources].sum(axis="columns") == removed.sum(axis=1)).all()


def test_the_order_of_features_samples_and_metadata_doesnt_matter(contaminated):
    study, rng = contaminated(), np.random.default_rng(0)
    table = study.table.sort_order(rng.permutation(study.table.ids()))
    table = table.sort_order(rng.permutation(table.ids("observation")), "observation")
    shuffled = remove_contaminants(table, study.metadata[::-1], **BLANKS)
    assert (dense(shuffled.table, study.table) == dense(study.clean().table, study.table)).all()


def test_a_tables_own_annotations_are_kept(contaminated):
    table = contaminated().table
    table.add_metadata({name: {"taxonomy": [name]} for name in table.ids("observation")}, "observation")
    cleaning = remove_contaminants(table, contaminated().metadata, **BLANKS)
    assert cleaning.removed.metadata("f105", "observation")["taxonomy"] == ["f105"]


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["gut", "Kit blank", "kit-blank ", "PCR", "pcr"], ["kit blank", "PCR"]),
        ([None, "blank", "blank", "blank", "blank"], "blank"),
        ([0.0, 1.0, 1.0, 1.0, 1.0], ["1"]),
        ([False, True, True, True, True], ["TRUE"]),
        ([False, True, True, True, True], [True]),
    ],
)
def test_blanks_are_found_however_they_are_typed(contaminated, labels, values):
    study = contaminated()
    metadata = study.metadata.assign(kind=labels[:1] * 30 + labels[1:])
    assert (
        remove_contaminants(study.table, metadata, blank_column="kind", blank_values=values).table
        == study.clean().table
    )


def test_a_blank_that_gave_no_reads_may_be_missing_from_the_table(contaminated):
    study = contaminated()
    metadata = pd.concat([study.metadata, pd.DataFrame({"kind": ["water"]}, ["gone"])])
    cleaning = remove_contaminants(study.table, metadata, blank_column="kind", blank_values=["blank", "water"])
    assert cleaning.table == study.clean().table
    with pytest.raises(ValueError, match="No sample of the table has 'water'"):
        remove_contaminants(study.table, metadata, blank_column="kind", blank_values=["water"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (BLANKS | {"blank_values": ["blank", "blnk"]}, "No sample has 'blnk' in column 'kind'.*Did you mean 'blank'"),
        (BLANKS | {"blank_values": ["tissue"]}, "would make blanks of most of the samples: 30 of 34"),
        ({"blank_column": "kind"}, "which of its values mean a blank.*'tissue', 'blank'"),
        ({"blank_values": ["blank"]}, "no column is named"),
        (BLANKS | {"blank_column": "Kind"}, "no column 'Kind'. Did you mean 'kind'"),
        ({"concentration": "kind"}, "must hold finite numbers"),
        ({"run": "tube"}, "34 different values for 34 samples"),
    ],
)
def test_bad_options_are_refused(contaminated, options, message):
    study = contaminated()
    with pytest.raises(ValueError, match=message):
        remove_contaminants(study.table, study.metadata.assign(tube=range(34)), **options)


def test_columns_need_metadata_and_the_table_must_hold_counts(contaminated):
    table = contaminated().table
    with pytest.raises(ValueError, match="there is no metadata"):
        remove_contaminants(table, run="run")
    with pytest.raises(ValueError, match="fractional"):
        remove_contaminants(table.norm(inplace=False))
    with pytest.raises(ValueError, match="holds presence"):
        remove_contaminants(table.pa(inplace=False))


def test_samples_that_the_metadata_lacks_are_cleaned_and_named(contaminated):
    study = contaminated()
    cleaning = remove_contaminants(study.table, study.metadata[2:], **BLANKS)
    assert cleaning.table == study.clean().table
    assert "lacks 2 of the table's samples: 's0', 's1'" in cleaning.notes[0]


def test_blanks_that_were_not_named_are_pointed_out_but_mocks_are_not(contaminated):
    study = contaminated()
    metadata = study.metadata.assign(dna=np.arange(34))
    metadata.loc["s0", "kind"] = "mock community"
    cleaning = remove_contaminants(study.table, metadata, concentration="dna")
    assert "cleaned as samples: 's30', 's31', 's32', 's33'." in cleaning.notes[0]
    assert "concentrations were not used" in cleaning.notes[1]
    assert not cleaning.features["reagent-reads"].any()


def test_a_slow_cleaning_shows_its_progress(contaminated, monkeypatch, capsys):
    monkeypatch.setattr("q2_dbotu.common.progress.QUIET_SECONDS", 0)
    contaminated().clean()
    assert "Removing contaminants" in capsys.readouterr().err


def test_one_sample_is_left_as_it_is():
    table = biom.Table(np.array([[500], [1], [0]]), ["a", "b", "never seen"], ["s"])
    assert remove_contaminants(table).table == table
