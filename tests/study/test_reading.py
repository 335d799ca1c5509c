import json

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import compare_groups, fit_latent_model
from q2_dbotu.study.facts import ManyLeftOut, NotInMetadata, ShallowSamples
from q2_dbotu.study.groupings import groupings
from q2_dbotu.study.samples import failure_limit
from q2_dbotu.study.summary import ColumnUse, DesignSummary, GroupSize

GROUP = np.tile(["a", "b"], 12)


def test_samples_that_the_metadata_lacks_are_left_out_and_counted(simulate, read):
    table, metadata = simulate(group=GROUP)
    study = read((table, metadata.drop("s003")))
    assert NotInMetadata(("s003",), 24) in study.facts
    assert study.summary.left_out == (("not in the metadata", 1),)


@pytest.mark.parametrize("name", ["dose: mg", "mother's dose: mg"])
def test_a_reason_for_leaving_samples_out_keeps_a_columns_whole_name(simulate, read, name):
    study = read(simulate(group=GROUP, **{name: [np.nan] * 4 + list(np.linspace(0, 1, 20))}), covariates=[name])
    assert ManyLeftOut(4, 24, f"no value for {name!r}") in study.facts
    assert study.summary.left_out == ((f"no value for {name!r}", 4),)


@pytest.mark.parametrize(("in_table", "typed"), [("001", "1"), ("1.10", "1.1"), ("S_1", "s.1"), ("x", "x ")])
def test_an_id_that_a_spreadsheet_or_a_person_changed_is_shown(simulate, read, in_table, typed):
    table, metadata = simulate(group=GROUP, ids=[in_table, *"abcdefghijklmnopqrstuvw"])
    with pytest.raises(ValueError, match=f"samples: '{in_table}'. It has '{typed}' instead"):
        read((table, metadata.rename(index={in_table: typed})))


def test_the_metadata_of_another_study_is_refused(simulate, read):
    table, metadata = simulate(group=GROUP)
    with pytest.raises(ValueError, match="lacks 24 of the table's samples"):
        read((table, metadata.rename(index="x{}y".format)))


def test_where_gives_what_the_filtered_table_gives(simulate):
    table, metadata = simulate(group=GROUP, age=np.arange(24), **{"body-site": ["gut"] * 20 + ["skin"] * 4})
    chosen = compare_groups(table, metadata, "group", where="[BODY-site]='gut' AND age >= 2", n_resamples=0)
    filtered = compare_groups(table.filter(metadata.index[2:20], inplace=False), metadata, "group", n_resamples=0)
    pd.testing.assert_frame_equal(chosen.hypotheses, filtered.hypotheses)
    model = fit_latent_model(metadata, "age ~ group", where="id != 's000'", n_resamples=0)
    assert (model.fit["n-samples"], list(model.left_out["id"])) == (23, ["s000"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "[gruop]='a'"}, "no such column.*Did you mean 'group'"),
        ({"where": "[group]='A'"}, "No sample meets"),
        ({"where": "1); DROP TABLE metadata; --"}, "can't be read"),
        ({"ignore": ["group"]}, "also has a role"),
        ({"ignore": ["cgae"]}, "no column 'cgae'"),
        ({"categorical": ["group"], "continuous": ["group"]}, "both"),
        ({"baseline": "pre"}, "give an `interaction`"),
    ],
)
def test_mistaken_options_are_named(simulate, read, options, message):
    with pytest.raises(ValueError, match=message):
        read(simulate(group=GROUP), **options)


@pytest.mark.parametrize(
    ("medians", "limit"),
    [
        ([5_000], 500),
        ([50_000], 1_000),
        ([10**6], 10_000),
        ([800, 50_000], 400),
        ([100, 50_000], 50),
        ([100, 50_000, 60_000], 1_000),
    ],
)
def test_a_sample_fails_far_below_the_others_unless_its_group_is_shallow(medians, limit):
    reads = np.repeat(medians, 10)
    assert failure_limit(reads, [reads]) == limit


def test_a_lone_group_is_set_aside_unless_it_is_the_reference(simulate, read):
    inputs = simulate(group=["odd", *GROUP])
    assert read(inputs).design.levels["group"] == ["a", "b"]
    assert read(inputs, reference="odd").design.levels["group"] == ["odd", "a", "b"]


def test_the_summary_counts_subjects_and_survives_json(simulate, read):
    table, metadata = simulate(group=[*GROUP[:-1], "odd"], who=np.arange(24) % 6, age=[None, *np.arange(23) + 0.5])
    counts = table.matrix_data.toarray()
    counts[:, 1] = np.arange(40) == 0
    study = read((biom.Table(counts, table.ids("observation"), table.ids()), metadata), subject="who", covariates="age")
    summary = study.summary
    assert study.reads.tolist() == np.ravel(study.counts.sum(axis=1)).tolist() == counts[:, 2:-1].sum(axis=0).tolist()
    assert summary.groups == (GroupSize("group", "a", 3, 11), GroupSize("group", "b", 3, 10))
    assert summary.columns[1:] == (ColumnUse("age", "covariate", "number"), ColumnUse("who", "subject", "labels"))
    assert dict(summary.left_out) == {"no value for 'age'": 1, "too few reads": 1, "its group has too few subjects": 1}
    assert any(isinstance(fact, ShallowSamples) and fact.by_group[1] == ("b", 1, 11) for fact in study.facts)
    assert DesignSummary.from_dict(json.loads(json.dumps(summary.to_dict()))) == summary


def test_columns_become_groupings_as_the_tests_read_them():
    ids = [f"s{at}" for at in range(41)]
    columns = {
        "barcode": ids[:40],
        "same": "x",
        "age": ["NA", *map(str, range(1, 40))],
        "dose": [0.0] * 30 + list(range(1, 11)),
        "visit": ["post", "pre", "pre", "not applicable"] * 10,
        "group": ["Ctl", "ctl"] * 20,
    }
    found, cautions = groupings(pd.DataFrame(columns, ids[:40]), ids, 8)
    names = {each.column: each.names for each in found}
    assert (found[0].names, found[0].codes[:4]) == (["pre", "post", "(missing)"], [1, 0, 0, 2])
    assert names["age"] == ["1 to 10", "11 to 20", "21 to 30", "31 to 39", "(missing)"]
    assert names["dose"] == ["0", "1 to 10", "(missing)"]
    assert (len(names["barcode"]), found[-1].names) == (26, ["all samples"])
    assert "group" not in names
    assert "lacks 1" in cautions[0] and "'Ctl', 'ctl'" in cautions[1]


def test_dropping_samples_does_not_check_the_design_again(simulate, read):
    study = read(simulate(group=GROUP, run=np.repeat(["r1", "r2"], 12)))
    leaves_a_run_to_each_group = [f"s{at:03}" for at in (*range(1, 12, 2), *range(12, 24, 2))]
    fewer = study.without(leaves_a_run_to_each_group, "no estimate")
    assert (len(fewer.design.sample_ids), fewer.summary.left_out) == (12, (("no estimate", 12),))
    with pytest.raises(ValueError, match=r"'run'.*confounded"):
        read(simulate(group=fewer.groups, run=np.repeat(["r1", "r2"], 6)))
