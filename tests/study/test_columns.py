import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import compare_groups, fit_latent_model
from q2_dbotu.study.coding import read_column
from q2_dbotu.study.columns import labels_and_levels, without_missing_words
from q2_dbotu.study.question import Handling
from q2_dbotu.study.refusal import FaultError

DATES = pd.date_range("2020-11-20", periods=30, freq="3D")
MANY = np.repeat(np.arange(1, 19), 4)


def column(cells, name="x", role="group", **options):
    stated = without_missing_words(pd.DataFrame({name: cells}))[0][name].dropna()
    return read_column(stated, role, Handling.among(options))


@pytest.mark.parametrize(
    ("name", "cells", "role", "expected"),
    [
        ("batch", MANY, "covariate", "labels"),
        ("batch", MANY, "predictor", "labels"),
        ("site", MANY[:20], "group", "labels"),
        ("run", [*MANY[:16], 5], "covariate", "labels"),
        ("dose", [*MANY[:12], 99], "group", "labels"),
        ("dose", MANY[:20], "group", "number"),
        ("age", MANY, "covariate", "number"),
        ("diet", MANY[:20], "group", "labels"),
        ("diet", np.arange(1800, 2200, 10), "group", "number"),
        ("x", MANY, "covariate", "labels"),
        ("x", MANY, "predictor", "number"),
        ("x", MANY / 4, "covariate", "number"),
        ("x", np.arange(30), "group", "number"),
        ("group", [0, 1] * 5, "predictor", "number"),
        ("run_date", DATES.repeat(3), "covariate", "labels"),
        ("x", ["<50", ">50"] * 6, "covariate", "labels"),
        ("x", ["0%", "5%"] * 6, "covariate", "labels"),
        ("x", ["1", "2", "pilot"] * 4, "covariate", "labels"),
        ("x", ["01.12.2020", "05.01.2021"] * 6, "covariate", "labels"),
        ("age", pd.Categorical([*map(str, MANY), "90+"]), "covariate", "labels"),
    ],
)
def test_numbers_are_labels_or_amounts_by_name_and_repeats(name, cells, role, expected):
    assert column(cells, name, role).taken_as == expected


@pytest.mark.parametrize(("cells", "role"), [(MANY[:20], "group"), (np.repeat(np.arange(18), 2), "covariate")])
def test_numbers_that_could_be_either_are_asked_about(cells, role):
    with pytest.raises(FaultError, match=r"`categorical`.*`continuous`"):
        column(cells, role=role)
    assert column(cells, role=role, categorical="x").taken_as == "labels"
    assert column(cells, role=role, continuous="x").taken_as == "number"


def test_numbered_sites_and_batches_give_the_result_of_lettered_ones(simulate):
    table, numbered = simulate(site=np.arange(72) % 5 + 1, batch=MANY, y=np.sin(np.arange(72)))
    lettered = numbered.assign(site="s" + numbered["site"].astype(str), batch="b" + numbered["batch"].astype(str))
    for analyse in (
        lambda data: compare_groups(table, data, "site", covariates=["batch"], n_resamples=0),
        lambda data: fit_latent_model(data, "y ~ site + batch", hypotheses=["site"], n_resamples=0, score_tests=False),
    ):
        np.testing.assert_allclose(analyse(numbered).hypotheses["p-value"], analyse(lettered).hypotheses["p-value"])


@pytest.mark.parametrize(
    "cells",
    [
        DATES,
        DATES.date,
        DATES.strftime("%Y%m%d").astype(float),
        *(DATES.strftime(style) for style in ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]),
        [*DATES.strftime("%Y/%m/%d 12:00:00 AM"), "NA"],
    ],
)
def test_dates_are_days_in_any_spelling(cells):
    assert column(cells).values.tolist() == list(range(0, 90, 3))


def test_the_time_of_day_counts():
    clocks = ["12:00 AM", "6:00 AM", "12:00 PM", "18:00"]
    assert column([f"2021-03-04 {clock}" for clock in clocks]).values.tolist() == [0, 0.25, 0.5, 0.75]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{day}/{13 - day}/2021" for day in range(1, 12)], "day and month can't be told apart"),
        (["13/1/2021", *(f"1/{day}/2021" for day in range(13, 20))], "day first in some"),
        ([*DATES.strftime("%Y-%m-%d"), "spring"], "has 'spring'"),
        (DATES.strftime("%y%m%d").astype(int), "seems to hold dates"),
    ],
)
def test_dates_that_cannot_be_read_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        column(cells, "date")


@pytest.mark.parametrize("word", ["ND", "n.d.", "BDL", "<0.5", "< LOD", "not detected"])
@pytest.mark.parametrize("n_low", [1, 16])
def test_values_below_a_limit_are_not_missing(word, n_low):
    data = pd.DataFrame({"il6": [word] * n_low + list(np.linspace(1, 2, 20 - n_low)), "group": ["a", "b"] * 10})
    for model in ("il6 ~ group", "y ~ il6"):
        with pytest.raises(ValueError, match="is not a missing one"):
            fit_latent_model(data.assign(y=np.arange(20)), model)


@pytest.mark.parametrize(
    "levels",
    [
        ["pre", "post"],
        ["Before", "During", "After"],
        ["pretreatment", "treatment", "post-treatment", "follow up"],
        ["day -1", "day 2", "day 10"],
        ["baseline", "3 days", "2 weeks", "1 month"],
        ["baseline", "4", "12"],
        ["7 days before", "1 day before", "1 day after"],
        ["Feb", "Apr", "Dec"],
        ["20/12/2020", "5/1/2021"],
        ["control", "pre", "post", "NA"],
        ["preinfection", "postinfection"],
        ["pre-FMT", "FMT", "post-FMT"],
        ["posterior", "premolar"],
        ["Day_-7", "Day_-1", "Day_0"],
        ["week1_pre", "week2_pre"],
        ["birth", "4M", "12M"],
        ["s2", "s10"],
        ["CD4", "CD4+", "CD4-"],
        ["1_11", "11_1"],
        ["D-1", "D1"][::-1],
    ],
)
def test_levels_keep_an_evident_order(levels):
    for cells in (pd.Series(levels[::-1] * 2), pd.Series(levels * 2, dtype="category")):
        assert labels_and_levels(cells)[1] == levels


def test_an_order_that_was_given_stands():
    assert labels_and_levels(pd.Series(pd.Categorical(["pre", "post"], ordered=True)))[1] == ["post", "pre"]


def test_a_rise_from_pre_to_post_is_positive_unless_the_baseline_is_post(simulate):
    person = np.arange(40) // 2
    table, metadata = simulate(person, person=person, arm=person % 2, visit=["pre", "post"] * 20)
    rise = np.where((metadata["arm"] == 1) & (metadata["visit"] == "post"), 8, 1)
    counts = table.matrix_data.toarray()
    counts[0] *= rise
    table = biom.Table(counts, table.ids("observation"), table.ids())
    for baseline, expected in [(None, 3), ("post", -3)]:
        options = {"interaction": "visit", "subject": "person", "baseline": baseline, "features": ["f0"]}
        results = compare_groups(table, metadata, "arm", n_resamples=0, **options)
        assert results.hypotheses["estimate"].iloc[0] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("other", ["high_fat", "high-fat", "High.Fat", "highfat"])
def test_labels_that_differ_by_a_separator_are_refused(other):
    with pytest.raises(ValueError, match="is ambiguous"):
        column(["chow", "high fat", other] * 4)
