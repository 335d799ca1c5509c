import io
import re
from dataclasses import replace
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2

from q2_dbotu.latent import LatentModelResults, compare_groups
from q2_dbotu.reports import number
from q2_dbotu.reports.groups import write_groups_report
from q2_dbotu.reports.groups.findings import Findings
from q2_dbotu.reports.groups.methods import methods_paragraph
from q2_dbotu.reports.groups.summary import answers, strongest_findings
from q2_dbotu.reports.latent import write_latent_report
from q2_dbotu.study.facts import TooFewSubjects

CHARTS = ["by-group", "forest", "volcano", "ordination"]
SAMPLES = [f"s{number:02}" for number in range(24)]
PATIENT = np.arange(24) % 2 == 1
AGE = np.arange(24) // 2 + 0.5


def counts(n_features):
    rng = np.random.default_rng(0)
    return rng.poisson(200 * rng.lognormal(0, 0.4, (n_features, 24)))


def compare(table, ids=None, groups=("Control", "Patient"), column="group", **options):
    ids = ids or [f"f{number}" for number in range(len(table))]
    metadata = pd.DataFrame({"group": np.resize(groups, 24), "age": AGE, "who": np.arange(24) // 4}, SAMPLES)
    return compare_groups(biom.Table(table, ids, SAMPLES), metadata, column, **{"n_resamples": 199, **options})


@pytest.fixture
def opened(open_report, tmp_path):
    def open_(results, *width):
        write_groups_report(tmp_path, results)
        return open_report(tmp_path, *width)

    return open_


@pytest.fixture(scope="module")
def compared():
    table = counts(30)
    table[0, PATIENT] *= 16
    table[1, PATIENT] = 0
    table[2, ~PATIENT] *= 4
    table[3, 1:] = 0
    return compare(
        table, covariates=["age"], taxonomy=pd.Series({"f0": "k__Bacteria; g__Dorea", "f3": "k__Bacteria; g__Rothia"})
    )


def points(report, chart):
    """Return the place of each point on the horizontal axis, by its feature's label."""
    traces = report.traces(chart)
    return {text.split("\n")[0]: x for trace in traces for text, x in zip(trace["text"], trace["x"], strict=True)}


def marked(report, meta):
    return [trace for trace in report.traces("by-group") if trace.get("meta") == meta]


def test_a_comparison_is_answered_in_sentences_and_drawn(opened, compared, width):
    report = opened(compared, width)
    assert report.assert_charts_drawn() == CHARTS
    report.assert_fits_width()
    summary = report.text("#summary")
    for words in ("The groups differ", "Of the 29 features tested, 3 stand out", "taken as independent"):
        assert words in summary
    assert "Found in 0 of 12 samples of Patient and 12 of 12 samples of Control" in summary
    assert "Dorea (f0)" in report.chart_texts("forest")
    assert "pointwise" in report.text("#forest-caption")
    report.search("left-out", "rothia")
    assert [(row["ID"], row["Reason"]) for row in report.rows("left-out")] == [("f3", "in under 10% of the samples")]


def test_every_number_in_a_sentence_agrees_with_the_plots_the_table_and_the_download(opened, compared):
    report = opened(compared)
    saved = pd.read_csv(io.StringIO(report.download("tests.tsv")), sep="\t", index_col="label")
    rows = {row["Feature"]: row for row in report.rows("tests")}
    sentences = report.page.locator("#strongest li").all_inner_texts()
    assert len(sentences) == (saved["differs"] == "yes").sum() == 3
    for label, sentence in (each.split(": ", 1) for each in sentences):
        test, row = saved.loc[label], rows[label]
        p, *effect, in_level, n_level, in_reference, n_reference = re.findall(
            r"(?<![\w.])\d[\d.e-]*\d(?![%\d])|\b\d\b", sentence
        )
        if label == "f1":  # which no patient has
            expected = {"To": np.exp(test["presence-upper"])}
            assert "The odds ratio of presence is at most" in sentence
            assert (row["Effect"], row["Size"], row["From"]) == ("odds of presence", "–", "0")
        else:
            expected = dict(zip(("Size", "From", "To"), 2 ** test[["estimate", "lower", "upper"]], strict=True))
            assert row["Effect"] == "fold change"
        assert [p, *effect] == [row[heading] for heading in ("Adjusted p", *expected)]
        assert list(map(float, [p, *effect])) == pytest.approx([test["p-resampled"], *expected.values()], rel=0.005)
        for chart in ("forest", "volcano"):
            assert points(report, chart)[label] == pytest.approx(next(iter(expected.values())))
        assert [f"{in_level} of {n_level}", f"{in_reference} of {n_reference}"] == [
            row["Found in Patient"],
            row["Found in Control"],
        ]
        assert int(in_level) == np.count_nonzero(compared.data[test["feature-id"]][PATIENT])
        assert sentence.startswith(row["Finding"])
    overall = pd.read_csv(io.StringIO(report.download("global-tests.tsv")), sep="\t").iloc[0]
    p, explained = re.search(r"differ \(p = (.*?)\).* explains (.*?)%", report.text("#summary")).groups()
    assert p == report.rows("global-tests")[0]["p"]
    assert [float(p), float(explained) / 100] == pytest.approx(
        overall[["p-value", "variation-explained"]].tolist(), rel=0.005
    )


def test_sentences_print_numbers_as_tables_do(opened, compared):
    values = [0.0625, 0.1235, 1.005, 12.0, 999.6, 12345.6, 3.14e-5, 0.00012345, -2.5, 0.0, 100.0]
    printed = opened(compared).page.evaluate("values => values.map(value => Report.format(value, 'number'))", values)
    assert list(map(number, values)) == printed


def test_a_chosen_feature_shows_its_relative_abundance_and_reads(opened, compared):
    report = opened(compared)
    report.search("tests", "f17")
    shares = 100 * compared.data["f17"] / compared.data["total-reads"]
    for trace, (level, values) in zip(report.traces("by-group"), shares.groupby(compared.data["group"]), strict=True):
        assert set(trace["x"]) == {level}
        assert trace["y"] == pytest.approx(values.tolist())
    reads, total = compared.data.loc["s00", ["f17", "total-reads"]]
    assert f"{reads} of {total:,} reads" in report.traces("by-group")[0]["text"][0]
    assert "f17, by group" in report.save_svg("by-group")


def test_a_menu_chooses_the_comparison_and_findings_can_be_shown_alone(opened):
    table, groups = counts(30), np.resize(["control", "treated", "untreated"], 24)
    table[0, groups == "treated"] *= 14
    table[1, groups == "untreated"] //= 14
    report = opened(compare(table, groups=groups, comparisons="all-pairs", n_resamples=999))
    report.page.select_option("#shown", label="Findings only")
    for name, expected in [
        ("treated / control", ("f0", "higher in treated")),
        ("untreated / control", ("f1", "lower in untreated")),
    ]:
        report.page.select_option("#comparison", label=f"{name} (1 found)")
        assert [(row["Feature"], row["Finding"]) for row in report.rows("tests")] == [expected]
        assert list(points(report, "forest")) == list(points(report, "volcano")) == [expected[0]]
        assert f"Effects of {name}" in report.save_svg("forest")
    control, _, untreated = (np.median(trace["y"]) for trace in report.traces("by-group"))
    assert 9 < control / untreated < 20
    (pattern,) = report.traces("pattern")
    expected = np.log2(14) * np.array([[-1, 2, -1], [1, 1, -2]]) / 3
    assert np.array(sorted(pattern["z"])) == pytest.approx(expected, abs=0.5)

    report.page.select_option("#shown", label="All features")
    report.search("tests", "f17")
    report.page.select_option("#comparison", label="treated / control (1 found)")
    assert [row["Feature"] for row in report.rows("tests")] == ["f17"]
    assert "f17, by group" in report.save_svg("by-group")
    report.page.reload()
    assert (report.text("#unit"), len(report.rows("tests"))) == ("treated / control", 1)
    assert "Relative abundance of f17" in report.chart_texts("by-group")


def test_a_test_of_any_difference_names_each_findings_group_and_shows_the_pattern(opened):
    table, groups = counts(30), np.resize(["a", "b", "c"], 24)
    table[0, groups == "b"] *= 14
    table[1, groups == "c"] //= 14
    report = opened(compare(table, groups=groups, comparisons="any"))
    assert report.assert_charts_drawn() == ["by-group", "forest", "volcano", "pattern", "ordination"]
    for words in ("f0: higher in b than in the other groups", "f1: lower in c than in the other groups"):
        assert words in report.text("#summary")
    assert {"Higher in one group", "Lower in one group"} < set(report.chart_texts("forest"))
    assert {row["In the others"] for row in report.rows("tests")} == {"16 of 16"}


def test_with_loads_the_plot_and_the_sentences_are_of_absolute_abundance(opened):
    table = counts(30)
    cells = table * np.where(PATIENT, 1e4, 1e5)
    metadata = pd.DataFrame({"group": np.where(PATIENT, "Patient", "Control"), "cells": cells.sum(axis=0)}, SAMPLES)
    ids = [f"f{number}" for number in range(30)]
    report = opened(compare_groups(biom.Table(table, ids, SAMPLES), metadata, "group", load="cells", n_resamples=99))
    assert "lower in Patient than in Control, in absolute abundance" in report.text("#strongest")
    report.search("tests", "f7")
    assert report.traces("by-group")[1]["y"] == pytest.approx(cells[7, PATIENT].tolist())


def test_no_reads_are_claimed_for_a_table_of_proportions():
    table = counts(30) * np.random.default_rng(1).lognormal(0, 0.1, (30, 24))
    methods = methods_paragraph(Findings(compare(table / table.sum(axis=0), n_resamples=0)))
    assert "Proportions were turned into counts" in methods
    assert "had at least" not in methods


def test_paper_has_every_finding_and_the_methods_and_little_else(opened):
    table, groups = np.vstack([counts(300), np.eye(24, dtype=int)]), np.resize(["a", "b", "c"], 24)
    table[:40, groups == "b"] *= 10
    table[40:80, groups == "c"] *= 10
    ids = [f"f{number}" for number in range(300)] + [f"rare{number}" for number in range(24)]
    results = compare(table, ids, groups, comparisons="all-pairs", control="fdr")
    pages = opened(results).printed_text().split("\f")[:-1]
    rows = re.findall(r"(f\d+) +(?:higher|lower) in ([bc]) ", "".join(pages))
    found = results.hypotheses.query("`q-value` <= 0.05")
    assert len(found) > 150
    assert sorted(rows) == sorted(zip(found["feature-id"], found["level"], strict=True))
    assert "Wakefield J" in pages[-1]
    assert len(pages) <= 9
    assert "rare1" not in "".join(pages)


def test_the_design_counts_subjects_and_names_what_was_set_aside(opened):
    groups = ["a"] * 12 + ["b"] * 11 + [None]
    results = compare(counts(30), groups=groups, subject="who", ignore=["age"], n_resamples=0)
    report = opened(results)
    for words in (
        "23 samples from 6 subjects",
        "a (12 samples of 3 subjects) and b (11 samples of 3 subjects)",
        "Ignored",
        "no value for 'group' (1)",
    ):
        assert words in report.text("#design")
    assert "did not account for age" in report.text("#methods")


def test_the_ordination_shows_the_groups_and_a_difference_in_spread_is_said(opened):
    table = counts(30)
    table[:8, PATIENT] *= 8
    table[:, PATIENT] = table[:, PATIENT] * np.random.default_rng(1).lognormal(0, 0.6, (30, 12))
    results = compare(table)
    report = opened(results)
    control, patient = report.traces("ordination")
    assert (control["name"], patient["name"]) == ("Control", "Patient")
    assert patient["x"] == pytest.approx(results.ordination["axis-1"][PATIENT].tolist(), abs=1e-3)
    ratio = number(results.spreads["ratio"].item())
    assert re.search(f"The groups differ in spread .* of Patient lie {ratio} times", report.text("#summary"))


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ("a" * 21 + "bbb", "Spreads were not compared, since that takes two groups of 4 or more subjects."),
        ("a" * 17 + "bbbbccc", "The comparison of spreads leaves out c, with fewer than 4 subjects."),
    ],
)
def test_a_group_too_small_for_its_spread_to_be_compared_is_said_to_be(opened, groups, words):
    results = compare(counts(30), groups=list(groups))
    assert words in results.methods
    assert words in opened(results).text("#spread")


def test_an_interaction_does_not_blame_the_size_of_its_groups_for_the_lack_of_spreads():
    results = compare(counts(30), interaction="age", continuous=["age"])
    assert results.spreads.empty
    assert "spreads" not in " ".join(results.methods).lower()


def test_the_error_rate_of_triplicates_is_not_given_as_a_bound(compared):
    triplicates = compare(counts(30), where="age < 3")
    assert "with about a 5% chance" in answers(Findings(triplicates))[-1]
    assert "with at most a 5% chance" in answers(Findings(compared))[-1]


def test_the_methods_are_filled_in_from_the_run(opened, compared):
    methods = opened(compared).text("#methods-text")
    depth = f"at least {compared.settings['sampling_depth']:,} reads"
    for words in ("Control (12 samples)", "adjusted for age", depth, "199 permutations", "seed was 0", "Westfall PH"):
        assert words in methods


def test_the_methods_name_the_pairing_the_shares_the_limits_and_the_rate(opened):
    table, groups = counts(40), np.resize(["a", "a", "b", "c"], 24)
    table[:30, groups == "c"] = table[30:, groups != "c"] = 0
    report = opened(compare(table, groups=groups, subject="who", control="fdr"))
    assert "partly in shares of all reads" in report.text("#summary")
    assert "than in a, as a share of all reads" in report.text("#strongest")
    assert "q-value" in report.rows("tests")[0]
    for words in ("6 subjects (column who)", "in c / a, as shares", "sign flips", "detection limit", "Storey J"):
        assert words in report.text("#methods-text")


@pytest.mark.parametrize(
    ("options", "changes", "sentence", "n_traces"),
    [
        ({"column": "age"}, AGE, "f0: rises with age", 1),
        ({"interaction": "age"}, AGE * PATIENT, "f0: ratio rises with age", 2),
        ({"column": "age", "interaction": "group"}, AGE * PATIENT, "f0: slope higher in Patient", 2),
    ],
)
def test_slopes_and_interactions_are_drawn_against_the_number(opened, options, changes, sentence, n_traces):
    table = counts(30)
    table[0] = table[0] * 2 ** (0.5 * changes - 3)
    results = compare(table, **options)
    report = opened(results)
    assert report.assert_charts_drawn() == CHARTS
    assert sentence in report.text("#summary")
    slope, size = results.hypotheses["estimate"].iloc[0], report.rows("tests")[0]["Size"]
    assert size == number(2 ** (11 * slope))
    verb = "is multiplied by" if "interaction" in options else "is"
    said = f"[Aa]s age goes from 0.5 to 11.5.* {verb} {size} .* {number(slope)} per unit"
    assert re.search(said, report.text("#summary"))
    traces, lines = report.traces("by-group")[:n_traces], marked(report, "fitted")
    assert sorted(x for trace in traces for x in trace["x"]) == AGE.tolist()
    slopes = [np.log2(line["y"][1] / line["y"][0]) / 11 for line in lines]
    assert slopes[-1] - sum(slopes[:-1]) == pytest.approx(slope, abs=1e-6 if n_traces == 1 else 0.1)


@pytest.mark.parametrize(
    ("years", "said"), [(2015.1 + (AGE - 0.5) / 33, "2015.1 to 2015.433"), (2014.5 + AGE, "2015 to 2026")]
)
def test_a_range_far_from_zero_keeps_the_digits_that_tell_its_ends_apart(years, said):
    table, metadata = biom.Table(counts(30), list(map(str, range(30))), SAMPLES), pd.DataFrame({"year": years}, SAMPLES)
    findings = Findings(compare_groups(table, metadata, "year", continuous=["year"], n_resamples=0))
    assert findings.unit(findings.tests.iloc[0]) == f"as year goes from {said}"


def test_a_rise_in_presence_is_drawn_as_the_chance_of_being_found(opened):
    table = counts(30)
    table[0, [*range(9), 11, 14]] = 0
    results = compare(table, column="age")
    report = opened(results)
    report.search("tests", "f0")
    (curve,) = marked(report, "fitted")
    log_odds = np.log(np.divide(curve["y"], np.subtract(100, curve["y"])))
    assert np.polyfit(curve["x"], log_odds, 1)[0] == pytest.approx(results.hypotheses["presence-estimate"].iloc[0])
    assert np.interp(AGE, curve["x"], curve["y"]).mean() == pytest.approx(100 * 13 / 24, abs=0.5)


@pytest.mark.parametrize(
    ("group", "options"), [("visit", {}), ("arm", {"interaction": "visit"}), ("arm", {"covariates": ["visit"]})]
)
def test_each_subjects_samples_are_joined_in_time_order(opened, group, options):
    who = np.arange(24) // 2
    metadata = pd.DataFrame(
        {"visit": ["post", "pre"] * 12, "arm": np.where(who % 2, "drug", "placebo"), "who": who}, SAMPLES
    )
    table = biom.Table(counts(30), [f"f{number}" for number in range(30)], SAMPLES)
    results = compare_groups(table, metadata, group, subject="who", n_resamples=0, **options)
    report = opened(results)
    report.search("tests", "f7")
    lines = marked(report, "subjects")
    assert [x for line in lines for x in line["x"]] == ["pre", "post", None] * 12
    drawn = np.array([y for line in lines for y in line["y"] if y]).reshape(12, 2)
    shares = (100 * results.data["f7"] / results.data["total-reads"]).to_numpy().reshape(12, 2)[:, ::-1]
    assert drawn[np.argsort(drawn[:, 0])] == pytest.approx(shares[np.argsort(shares[:, 0])])


def test_no_finding_is_not_called_no_difference(opened):
    report = opened(compare(counts(3), n_resamples=0))
    assert report.assert_charts_drawn() == CHARTS
    assert re.match("There is no evidence that the groups differ .*, in shares", report.text("#summary > p >> nth=0"))
    assert "doesn't show them to be unchanged" in report.text("#summary")
    report.page.select_option("#shown", label="Findings only")
    assert "no findings to draw" in report.text("main")


def test_a_study_that_cannot_answer_says_so_first(opened):
    report = opened(compare(counts(30), groups=["a"] * 8 + ["b"] * 16, subject="who"))
    assert report.text("#summary > p >> nth=0").startswith("This study has too few subjects to answer")
    assert "Three subjects in each group, or four" in report.text("#summary")
    assert report.assert_charts_drawn() == ["by-group", "forest", "ordination"]
    assert {row["Adjusted p"] for row in report.rows("tests")} == {"–"}
    assert "Not tested" in report.chart_texts("forest")
    for claim in ("Report this one", "We tested", "permutations"):
        assert claim not in report.text()


def test_comparisons_that_cannot_be_answered_are_not_counted_as_tests(opened):
    results = compare(counts(30), groups=list("aaaabbbbbbbbbbbbbbbbccdd"))
    report = opened(results)
    assert [fact for fact in results.facts if isinstance(fact, TooFewSubjects)] == [
        TooFewSubjects("'c / a', 'd / a'", 6, None)
    ]
    assert "over 30 tests" in report.text("#methods")
    report.page.select_option("#comparison", label="c / a (too few subjects)")
    assert [report.rows("tests")[0][name] for name in ("Found in", "Against")] == ["2 of 2 (c)", "4 of 4 (a)"]


def test_the_methods_give_the_reasons_for_exclusion_that_applied():
    table = counts(30)
    table[:, :2] //= 100
    methods = methods_paragraph(Findings(compare(table, groups=["a", "b"] * 11 + ["a", None], n_resamples=0)))
    assert "3 of 24 samples (no value for 'group': 1; too few reads: 2)" in methods


def test_a_finding_whose_intervals_include_no_change_says_so(compared):
    wide = replace(compared, hypotheses=compared.hypotheses.assign(**{"effect-lower": -9.0, "effect-upper": 9.0}))
    for results, expected in [(compared, []), (wide, ["Dorea (f0)", "f1", "f2"])]:
        assert sorted(label for label, text in strongest_findings(Findings(results)) if "size open" in text) == expected


def test_an_interaction_of_yes_and_no_names_its_columns(opened):
    metadata = pd.DataFrame({"warmed": ["no", "yes"] * 12, "clipped": ["no", "no", "yes", "yes"] * 6}, SAMPLES)
    table = biom.Table(counts(30), [f"f{number}" for number in range(30)], SAMPLES)
    report = opened(compare_groups(table, metadata, "warmed", interaction="clipped", n_resamples=0))
    assert report.text("h1") == "Features by warmed and clipped"
    assert "by warmed between no" in report.text("#methods")
    assert {"warmed", "clipped"} < set(report.chart_texts("by-group"))


def test_users_text_stays_text(opened, awkward_names):
    report = opened(compare(counts(len(awkward_names)), awkward_names, awkward_names[:3], comparisons="all-pairs"))
    assert set(report.assert_charts_drawn()) >= set(CHARTS)
    assert awkward_names[0] in report.text("#summary")
    assert {"<b>bold</b>", "%{x}", "=1+1"} < set(report.chart_texts("forest"))
    assert "\t'=1+1\t" in report.download("tests.tsv")


def test_a_result_of_the_first_format_is_drawn_as_it_was_computed(open_report, tmp_path):
    saved = Path(__file__).parent.parent / "plugin" / "saved" / "compared-groups.qza"
    results = qiime2.Artifact.load(str(saved)).view(LatentModelResults)
    write_latent_report(tmp_path, results)
    report = open_report(tmp_path)
    assert report.assert_charts_drawn() == ["by-group", "forest", "volcano", "pattern"]
    assert "simultaneous" in report.text("#forest-caption")
    assert number(2 ** results.hypotheses["estimate"].max()) in report.text("#summary")


@pytest.mark.parametrize(("few", "is_advised"), [([], True), (["Patient / Control"], False)])
def test_more_resamples_are_advised_only_where_there_are_more_to_draw(compared, few, is_advised):
    borderline = compared.hypotheses.assign(**{"p-resampled": 0.04, "p-resampled-error": 0.02})
    results = replace(compared, hypotheses=borderline, settings={**compared.settings, "few_arrangements": few})
    assert ("More resamples" in answers(Findings(results))[-1]) == is_advised
