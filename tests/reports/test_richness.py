import io

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.reports.richness import (
    curves,
    write_checks_report,
    write_comparison_report,
    write_presence_report,
    write_richness_report,
)
from q2_dbotu.reports.richness.checks import conclude
from q2_dbotu.richness import check_richness, estimate_richness, fit_richness, pooled_richness
from q2_dbotu.richness.comparison import compare
from q2_dbotu.richness.settings import Settings
from q2_dbotu.richness.table import SampleTable
from q2_dbotu.richness.tree import Tree
from q2_dbotu.study.question import Question

CURVE_CHARTS = ["curves", "richness", "depths", "pooled", "curve", "coverage", "new", "share", "total"]


def simulated_table(sample_ids, fewest_reads=1):
    """Make a table whose last sample has no reads."""
    rng = np.random.default_rng(0)
    abundances = rng.lognormal(0, 2, (len(sample_ids), 300))
    counts = np.array([rng.multinomial(rng.integers(600, 3000), row / row.sum()) for row in abundances])
    counts[-1] = 0
    return biom.Table((counts * (counts >= fewest_reads)).T, [f"f{row}" for row in range(300)], sample_ids)


@pytest.fixture(scope="module")
def table(awkward_names):
    return simulated_table([*awkward_names, "empty"])


@pytest.fixture(scope="module")
def curves_page(tmp_path_factory, table, awkward_names):
    folder = tmp_path_factory.mktemp("curves")
    metadata = pd.DataFrame(
        {"<i>site</i>": awkward_names[:2] * 4, "dose": [1.0, 2, 2, 2, 2, 2, 2, np.nan]}, table.ids()
    )
    write_richness_report(folder, fit_richness(table), metadata, 0.99)
    return folder


@pytest.fixture(scope="module")
def checks_page(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("checks")
    write_checks_report(folder, check_richness(fit_richness(table), 20))
    return folder


def test_curves_are_drawn_with_names_as_text(open_report, curves_page, awkward_names, width):
    report = open_report(curves_page, width)
    assert report.assert_charts_drawn() == CURVE_CHARTS
    report.assert_fits_width()
    assert [row["Sample"] for row in report.rows("samples")] == [*awkward_names, "empty"]
    assert report.text("#sample-name") == f"Sample {awkward_names[0]}"
    assert {"<i>site</i>", "<b>bold</b>"} <= set(report.chart_texts("richness"))


def test_the_report_shows_the_numbers_of_the_artifact(open_report, curves_page, table):
    report = open_report(curves_page)
    expected = estimate_richness(table)
    saved = pd.read_csv(io.StringIO(report.download("richness-estimates.tsv")), sep="\t")
    for column in ("richness", "richness-upper", "unseen-share", "total-lower"):
        np.testing.assert_allclose(saved[column], expected[column])
    along = pd.read_csv(io.StringIO(report.download("curves.tsv")), sep="\t")
    np.testing.assert_allclose(along.loc[along["depth"] == saved["depth"][0], "richness"], expected["richness"][:-1])
    assert f"At {saved['depth'][0]:,} reads" in report.text("#summary")
    assert "(model rare-counts, random seed 0)" in report.text("#methods")
    assert "1 had no estimate" in report.text("#methods")
    assert report.save_svg("curves").startswith("<svg")


def test_the_page_agrees_with_its_downloads(open_report, curves_page, table):
    report = open_report(curves_page)
    estimates, deeper = estimate_richness(table), pd.read_csv(curves_page / "sequencing-deeper.tsv", sep="\t")
    report.page.select_option("#grouping", label="dose")
    first = report.rows("samples")[0]
    assert first["dose"] == "1"
    assert first["Reads for 99%"].startswith(f"{deeper['reads-needed-lower'][0]:,.0f}")
    assert report.text("#sample-advice") == deeper["advice"][0]
    gains = deeper.filter(like="gain-from-doubling").div(estimates["observed"].to_numpy(), axis=0)
    _, least, most = gains.median()
    assert f"more features ({least:.0%} to {most:.0%})" in report.text("#summary")
    assert estimates["total"].isna().equals(estimates["total-upper"].isna())
    medians = {row["Group"]: float(row["Median richness"]) for row in report.rows("medians")}
    assert medians == pytest.approx(
        {"1": estimates["richness"].iloc[0], "2": estimates["richness"][1:7].median()}, rel=0.005
    )
    report.page.select_option("#grouping", label="(no grouping)")
    assert report.rows("pools")[0]["With twice the samples"] == f"{pooled_richness(table).loc['all', 'richness']:.0f}"


def test_the_hill_numbers_can_be_chosen_and_name_the_saved_chart(open_report, curves_page, table):
    report = open_report(curves_page)
    report.page.select_option("#grouping", label="(no grouping)")
    report.page.select_option("#measure", label="Hill–Simpson diversity")
    assert report.traces("richness")[1]["x"] == pytest.approx(
        estimate_richness(table)["hill-simpson"][:-1].tolist(), abs=0.01
    )
    assert "Hill–Simpson diversity against reads: all samples" in report.save_svg("curves")


def test_a_common_coverage_and_samples_without_curves_give_a_page(open_report, tmp_path, monkeypatch):
    monkeypatch.setattr(curves, "MOST_CURVES", 3)
    write_richness_report(tmp_path, fit_richness(simulated_table(list("abcdef")), coverage=0.9), None, 0.99)
    report = open_report(tmp_path)
    assert report.assert_charts_drawn() == CURVE_CHARTS
    assert "At 90% coverage" in report.text("#summary")
    without = []
    for place in range(6):
        report.select_row("samples", place)
        without.append(report.page.locator("#no-curve").is_visible())
    assert sum(without) == 3


def test_presence_gets_the_pooled_curves(open_report, tmp_path, table, width):
    metadata = pd.DataFrame({"site": list("aaaabbbb")}, table.ids())
    write_presence_report(tmp_path, SampleTable(table.pa(inplace=False)), metadata, Settings())
    report = open_report(tmp_path, width)
    assert report.assert_charts_drawn() == ["pooled"]
    report.assert_fits_width()
    assert [row["Samples"] for row in report.rows("pools")] == ["4", "3", "7"]


@pytest.mark.parametrize("question", [Question("<i>site</i>"), Question("dose", interaction="<i>site</i>")])
def test_a_comparison_shows_its_tests_and_its_samples(open_report, tmp_path, table, awkward_names, question):
    metadata = pd.DataFrame({"<i>site</i>": awkward_names[:2] * 4, "dose": np.linspace(0, 1, 8)}, table.ids())
    comparison = compare(table, metadata, question, Settings(), 199)
    write_comparison_report(tmp_path, comparison)
    report, measures = open_report(tmp_path, 375), comparison.fit.measures
    assert report.assert_charts_drawn() == [*(f"{name}-effects" for name in measures), *measures, "reads"]
    report.assert_fits_width()
    shown = [float(row["Estimate"]) for row in report.rows("tests")]
    assert shown == pytest.approx(comparison.tests["estimate"].tolist(), rel=0.005)
    assert report.download("left-out.tsv").splitlines()[1].startswith("empty")
    assert "<i>site</i>" in report.chart_texts("richness")
    assert "<i>site</i>" in report.text("h1")
    assert ("change in the effect of dose" in report.text("#summary")) == bool(question.interaction)


def test_the_report_does_not_open_on_a_blank(open_report, tmp_path):
    counts = simulated_table(list("abcdef")).matrix_data.toarray()
    counts[:, 0] = np.arange(300) < 5
    table = biom.Table(counts, [f"f{row}" for row in range(300)], list("abcdef"))
    write_richness_report(tmp_path, fit_richness(table), None, 0.99)
    assert open_report(tmp_path).text("#sample-name") == "Sample b"


def test_the_conclusion_tests_the_extrapolation_that_the_table_needs():
    table = simulated_table([f"s{at}" for at in range(13)])
    near, far = (conclude(check_richness(fit_richness(table, depth=depth), 10)) for depth in (1000, 5000))
    assert (near.split.kept, far.split.kept) == (0.5, 0.1)
    assert far.needed == pytest.approx(5000 / np.sort(table.sum("sample"))[2])
    assert (len(far.scores["rare-counts"]), far.model) == (12, "rare-counts")


def test_the_checks_name_one_model_and_open_on_the_test_behind_that(open_report, tmp_path):
    table = simulated_table([f"s{at}" for at in range(13)])
    write_checks_report(tmp_path, check_richness(fit_richness(table, depth=5000, model="dirichlet"), 10))
    report = open_report(tmp_path)
    rows = pd.read_csv(tmp_path / "validation.tsv", sep="\t")
    rows = rows[(rows["model"] == "rare-counts") & (rows["split"] == "a tenth of the reads")]
    assert "Use the model rare-counts" in report.text("#summary")
    assert f"held in {rows['truth'].between(rows['lower'], rows['upper']).sum()} of 12" in report.text("#summary")
    assert report.page.locator("#split option:checked").text_content() == "a tenth of the reads"


def test_a_short_logarithmic_axis_has_numbers(open_report, tmp_path):
    table = biom.Table(np.array([[2001, 2502, 3001], [1000, 1001, 1003]]), ["a", "b"], list("xyz"))
    write_richness_report(tmp_path, fit_richness(table), None, 0.99)
    report = open_report(tmp_path)
    report.page.select_option("#scale", label="logarithmic")
    assert report.page.locator("#depths .xtick").count() >= 3


def test_a_rarefied_table_with_a_tree_gets_curves_and_no_coverage(open_report, tmp_path):
    counts = simulated_table(list("abcdef"), fewest_reads=8).matrix_data.toarray().T[:5].astype(int)
    rarefied = [np.random.default_rng(0).multivariate_hypergeometric(row, counts.sum(axis=1).min()) for row in counts]
    names = [f"f{row}" for row in range(300)]
    tree = Tree.from_newick(f"({','.join(name + ':0.001' for name in names)});")
    fit = fit_richness(biom.Table(np.transpose(rarefied), names, list("abcde")), phylogeny=tree)
    (caution,) = write_richness_report(tmp_path, fit, None, 0.99)
    report = open_report(tmp_path)
    report.page.select_option("#measure", label="Faith's PD")
    assert "use the table from before rarefying" in caution
    assert (
        f"median of Faith's PD is {np.median(np.count_nonzero(rarefied, axis=1)) / 1000:g}"
        in report.page.inner_text("body")
    )
    assert report.assert_charts_drawn() == CURVE_CHARTS[:5]
    assert report.traces("richness")[1]["x"] == pytest.approx(np.count_nonzero(rarefied, axis=1) / 1000)


def test_the_overview_ends_at_twice_the_deepest_sample(open_report, curves_page, table):
    _, end = open_report(curves_page).page.locator("#curves").evaluate("chart => chart.layout.xaxis.range")
    assert end == pytest.approx(2 * table.sum("sample").max(), rel=0.05)


def test_samples_can_be_grouped_sorted_searched_and_chosen(open_report, curves_page, awkward_names):
    report = open_report(curves_page)
    report.sort("samples", "Reads")
    report.select_row("samples", 0)
    assert report.text("#sample-note") == "No estimate: the sample has no reads."
    assert report.assert_charts_drawn() == CURVE_CHARTS[:4]
    report.search("samples", "no reads")
    assert [row["Sample"] for row in report.rows("samples")] == ["empty"]
    report.search("samples", "")
    report.page.select_option("#grouping", label="dose")
    report.page.select_option("#group", label="1")
    report.page.select_option("#scale", label="logarithmic")
    assert [row["Sample"] for row in report.rows("samples")] == awkward_names[:1]
    assert report.assert_charts_drawn() == CURVE_CHARTS
    report.page.select_option("#group", label="(missing)")
    assert report.text("#sample-name") == "Sample empty"


def test_many_samples_get_fewer_curves_and_no_bands(open_report, tmp_path):
    table = biom.Table(np.arange(2, 522).reshape(2, 260), ["a", "b"], [f"s{at}" for at in range(260)])
    write_richness_report(tmp_path, fit_richness(table, model="dirichlet"), None, 0.9)
    report = open_report(tmp_path)
    assert "130 curves are drawn" in report.text("#curves-note")
    assert len(report.traces("curves")[-1]["x"]) == 260


def test_a_model_without_any_posterior_still_gives_a_page(open_report, tmp_path):
    table = biom.Table(np.array([[1], [1], [1], [1], [2]]), list("abcde"), ["s"])
    write_richness_report(tmp_path, fit_richness(table, model="dirichlet", depth=50), None, 0.99)
    assert "says nothing of what these samples missed" in open_report(tmp_path).text("#summary")


def test_checks_are_drawn(open_report, checks_page, awkward_names, width):
    report = open_report(checks_page, width)
    assert len(report.assert_charts_drawn()) == 11
    report.assert_fits_width()
    assert set(report.page.locator("#sample option").all_text_contents()) == set(awkward_names)


def test_the_menus_of_the_checks_redraw(open_report, checks_page):
    report = open_report(checks_page)
    for menu, chart in (("#split", "validation-new-features"), ("#sample", "ranks-dirichlet")):
        before = report.traces(chart)
        report.page.select_option(menu, "1")
        assert report.traces(chart) != before
    assert "of 7 samples, too few to judge by" in report.text("#summary")
    assert len(report.download("validation.tsv").splitlines()) == 1 + 3 * 3 * 7


def test_a_denoised_table_is_not_called_validated(open_report, tmp_path):
    write_checks_report(tmp_path, check_richness(fit_richness(simulated_table(list("abcde"), fewest_reads=2)), 10))
    report = open_report(tmp_path)
    assert "its own reads can't test that" in report.text("#summary")
    assert "as few as 71%. That tests the computation" in report.text("#summary")
    assert "nor its allowance for denoisers" in report.text("#summary")
    assert not [name for name in report.assert_charts_drawn() if name.startswith(("validation", "tuning"))]
    assert "No reads were held out" in report.text("#methods")


@pytest.mark.parametrize("counts", [[1, 2], [2] + [1] * 50, [7]], ids=["three reads", "singletons", "one feature"])
def test_checks_run_on_a_single_awkward_sample(open_report, tmp_path, counts):
    table = biom.Table(np.array(counts)[:, None], [f"f{at}" for at in range(len(counts))], ["s"])
    write_checks_report(tmp_path, check_richness(fit_richness(table), 10))
    assert "it needs two samples" in open_report(tmp_path).text()
