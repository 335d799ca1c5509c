import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.reports import PALETTE, number
from q2_dbotu.reports.richness import write_comparison_report
from q2_dbotu.richness.comparison import compare
from q2_dbotu.richness.settings import Settings
from q2_dbotu.study.question import Question


def compared(question, ratios=False):
    """Palm samples come from communities half the size of the others."""
    rng, habitats = np.random.default_rng(0), np.repeat(["gut", "mouth", "palm"], 8)
    shares = rng.lognormal(0, 1, (24, 200)) * (np.arange(200) < np.where(habitats == "palm", 100, 200)[:, None])
    counts = rng.multinomial(2000, shares / shares.sum(axis=1, keepdims=True))
    table = biom.Table(counts.T, [f"f{row}" for row in range(200)], [f"s{row:02}" for row in range(24)])
    metadata = pd.DataFrame({"habitat": habitats, "visit": ["pre", "post"] * 12}, table.ids())
    return compare(table, metadata, question, Settings(), 199, ratios)


@pytest.mark.parametrize("ratios", [False, True])
def test_a_finding_is_worded_and_marked_beside_the_means(open_report, tmp_path, ratios):
    comparison = compared(Question("habitat"), ratios)
    write_comparison_report(tmp_path, comparison)
    report, test = open_report(tmp_path), comparison.tests.query("measure == 'richness'").iloc[1]
    estimate, lower, upper = test[["estimate", "lower", "upper"]]
    words = f"{number(-estimate)} fewer features in palm than in gut (95% interval {number(-upper)} to"
    if ratios:
        words = f"{number(estimate)} times as many features in palm as in gut (95% interval {number(lower)} to"
    assert words in report.text("#summary")
    found = report.traces("richness-effects")[0]
    assert (found["x"], found["marker"]["color"]) == (pytest.approx([estimate], rel=1e-4), PALETTE[1])
    assert float(report.rows("means")[2]["Richness"]) == pytest.approx(test["mean[palm]"], rel=0.005)


def test_any_difference_is_told_by_the_groups_means(open_report, tmp_path):
    write_comparison_report(tmp_path, compared(Question("habitat", comparisons="any")))
    report = open_report(tmp_path)
    assert "Richness differs among the groups" in report.text("#summary")
    assert "features in palm to" in report.text("#summary")
    assert list(report.rows("tests")[0]) == ["Measure", "p-value", "Adjusted p-value"]


def test_an_interaction_is_worded_and_has_each_groups_mean_at_each_visit(open_report, tmp_path):
    comparison = compared(Question("habitat", interaction="visit"))
    write_comparison_report(tmp_path, comparison)
    report = open_report(tmp_path)
    assert report.rows("tests")[0]["Comparison"] == "mouth - gut: change from pre to post"
    *_, last = rows = report.rows("means")
    assert [row["Group"] for row in rows[:3]] == ["gut, pre", "gut, post", "mouth, pre"]
    expected = comparison.estimates["richness"].iloc[17::2].mean()
    assert (last["Samples"], float(last["Richness"])) == ("4", pytest.approx(expected, rel=0.005))
