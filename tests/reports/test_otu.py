import io

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu import __version__
from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.otu import assign_otus, merge_table
from q2_dbotu.reports.otu import explorer, overview, write_otu_report
from tests.otu.reference import make_table
from tests.otu.test_error_model import FAMILY, A, call, changed

COUNTS = {
    "parent": [600, 300, 100, 0],
    "other": [0, 50, 50, 400],
    "sister": [0, 0, 10, 30],
    "error": [12, 6, 2, 0],
    "stray": [0, 0, 0, 6],
    "empty": [0, 0, 0, 0],
}
MEMBERSHIP = pd.DataFrame(
    [
        ("parent", "parent", "abundance", None, np.nan, np.nan),
        ("other", "other", "abundance", None, np.nan, np.nan),
        ("sister", "sister", "distribution", "parent", 0.008, 1e-9),
        ("error", "parent", "merged", "parent", 0.004, 0.9),
        ("stray", "parent", "merged", "parent", 0.05, 0.01),
        ("empty", "empty", "no-reads", None, np.nan, np.nan),
    ],
    columns=["feature-id", "otu-id", "reason", "compared-with", "distance", "p-value"],
).set_index("feature-id")
TAXONOMY = pd.Series({"parent": "g__Blautia", "error": "g__uncultured", "stray": "g__Dorea", "absent": "g__Vibrio"})
CHARTS = ["merges", "pair", "profiles", "sample-features", "sample-reads"]


def small_table(features=tuple(COUNTS), samples=("a", "b", "c", "d")):
    return biom.Table(np.array(list(COUNTS.values())), features, samples)


def read_download(text):
    return pd.read_csv(io.StringIO(text), sep="\t", index_col=0)


def column(report, table, heading):
    return [row[heading] for row in report.rows(table)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("otus")
    write_otu_report(folder, small_table(), MEMBERSHIP, TAXONOMY)
    return folder


@pytest.fixture(scope="module")
def study():
    return simulate_study(samples=8, strains=10, reads=300)


def test_the_report_counts_what_was_merged(open_report, folder, width):
    report = open_report(folder, width)
    assert report.assert_charts_drawn() == CHARTS
    report.assert_fits_width()
    summary = report.text("#summary")
    assert "The 6 features in 4 samples became 4 OTUs. Merging moved 2 features, with 26 of the 1,566 reads" in summary
    assert "kept 1 feature apart" in summary
    assert "1 merged feature of 5 or more reads shared no sample" in summary
    assert "1 merge joined features" in summary
    assert "The taxonomy lacks 3 features" in summary
    assert list(report.rows("samples")[0].values()) == ["a", "2", "1", "612", "612", "1.96%"]
    assert list(report.rows("otus")[0].values()) == [
        "Blautia (parent)",
        "1,026",
        "4",
        "3",
        "1",
        "Too common to be an error",
    ]
    assert [list(row.values()) for row in report.rows("members")] == [
        ["Blautia (parent)", "Representative", "1,000", "3", "–", "–", "–"],
        ["error", "Merged", "20", "3", "3", "0.4%", "0.9"],
        ["Dorea (stray)", "Merged, another genus, no shared sample", "6", "1", "0", "5%", "0.01"],
        ["sister", "Kept apart: distributed differently", "40", "2", "1", "0.8%", "1.0e-9"],
    ]


def test_a_click_on_a_merge_shows_its_counts(open_report, folder):
    report = open_report(folder)
    points = [(trace["name"], trace["x"], trace["y"]) for trace in report.traces("merges")]
    assert points == [("Other merges", [1000 / 20], [0.4]), ("Across two lineages", [1020 / 6], [5])]
    report.page.locator("#merges .scatterlayer .point").first.click(force=True)
    report.page.get_by_text("error was merged into Blautia (parent)").wait_for()
    samples = report.traces("pair")[0]
    np.testing.assert_allclose(np.sinh([samples["x"], samples["y"]]), [[600, 300, 100], [12, 6, 2]])


def test_otus_are_searched_sorted_and_filtered(open_report, folder):
    report = open_report(folder)
    report.sort("otus", "Reads")
    assert column(report, "otus", "OTU") == ["empty", "sister", "other", "Blautia (parent)"]
    report.select_row("otus", 0)
    assert "pair" not in report.assert_charts_drawn()
    report.search("otus", "stray")
    report.select_row("otus", 0)
    assert report.text("#pair-heading") == "Dorea (stray) was merged into Blautia (parent)"
    report.search("otus", "")
    report.page.select_option("#show", label="Kept apart by distribution (1)")
    assert report.text("#pair-heading") == "sister was kept apart from Blautia (parent)"
    assert report.assert_charts_drawn() == CHARTS


def test_a_search_for_an_id_shows_that_feature_and_not_one_whose_id_holds_it(open_report, tmp_path):
    names = {"parent": "seq3", "error": "seq351", "stray": "seq35"}
    membership = MEMBERSHIP.rename(index=names).replace({"otu-id": names, "compared-with": names})
    write_otu_report(tmp_path, small_table(membership.index), membership)
    report = open_report(tmp_path)
    report.search("otus", "seq35")
    assert report.text("#pair-heading") == "seq35 was merged into seq3"
    report.search("otus", "seq3")
    assert report.text("#pair-heading") == "seq3"


def test_one_list_has_the_merges_across_lineages_and_opens_them(open_report, folder):
    report = open_report(folder)
    assert [list(row.values()) for row in report.rows("across")] == [
        ["Dorea (stray)", "Blautia (parent)", "genus", "Merged", "6", "5%"]
    ]
    report.select_row("across", 0)
    assert report.text("#pair-heading") == "Dorea (stray) was merged into Blautia (parent)"


def test_paper_has_only_the_first_members_of_a_large_otu(open_report, tmp_path):
    ids = [f"seq{number:03}" for number in range(80)]
    table = biom.Table(np.arange(80, 0, -1)[:, None], ids, ["a"])
    write_otu_report(tmp_path, table, pd.DataFrame({"otu-id": ids[0]}, ids))
    assert "Rows 1–50 of 80" in open_report(tmp_path).printed_text()


def test_downloads_give_reasons_in_the_pages_words(open_report, folder):
    otus = read_download((folder / "otus.tsv").read_text())
    assert otus["reason"].tolist() == column(open_report(folder), "otus", "Why it is an OTU")
    features = read_download((folder / "features.tsv").read_text())
    assert features["reason-code"].to_dict() == MEMBERSHIP["reason"].to_dict()


def test_the_methods_give_this_runs_exceptions_and_claim_no_others(tmp_path):
    def methods(features):
        write_otu_report(tmp_path, make_table({id_: reads for id_, (_, reads) in features.items()}), call(features))
        return (tmp_path / "index.html").read_text(encoding="utf-8")

    plain, whole = methods({"a": (A, [900]), "b": (changed(A, 9), [1])}), methods(FAMILY)
    rare = methods({"a": (A, [4]), "b": (changed(A, 9), [1])})
    assert "1 error joined a parent, at a median distance from it of 0.4% and at most 0.4%" in plain
    assert not any(words in plain for words in ("allowance", "chimera joined", "We merged", "primers were ignored"))
    assert "applied to 1 feature of at most 1 read, whose parents had at least 4 times as many" in rare
    assert "most of the sequence, at a median distance from it of 2.8% and at most 2.8%" in whole


def test_downloads_agree_with_a_plain_count(open_report, tmp_path, study):
    membership = assign_otus(study.table, study.sequences, test="calibrated")
    write_otu_report(tmp_path, study.table, membership.sample(frac=1, random_state=0))
    report = open_report(tmp_path)
    features, otus, samples = (
        read_download(report.download(f"{name}.tsv")) for name in ("features", "otus", "samples")
    )
    before = study.table.to_dataframe(dense=True)
    after = before.groupby(membership["otu-id"]).sum()
    members = membership[membership["reason"] == "merged"]
    held, shared = before.copy(), {}
    for one in sorted(membership["compared-with"].dropna().index, key=lambda one: (-before.loc[one].sum(), one)):
        otu = membership.loc[one, "compared-with"]
        shared[one] = (before.loc[one] * held.loc[otu] > 0).sum()
        held.loc[otu] += before.loc[one] * (one in members.index)
    assert features["otu-id"].to_dict() == membership["otu-id"].to_dict()
    assert features["shared-samples"].dropna().to_dict() == shared
    assert features.loc[members.index, "abundance-ratio"].min() > 10
    assert otus["reads"].to_dict() == after.sum(axis="columns").to_dict()
    assert otus["samples"].to_dict() == after.gt(0).sum(axis="columns").to_dict()
    assert samples["otus-after"].to_dict() == after.gt(0).sum().to_dict()
    assert samples["reads-merged"].to_dict() == before.loc[members.index].sum().to_dict()


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"gen_crit": 0.035}, "less than 3.5% apart"),
        ({"test": "chi-squared", "gen_crit": 0.035}, "less than 3.5% apart"),
        ({"test": "dbotu3"}, "(p > 0.0005) by the likelihood ratio test of dbOTU3"),
        ({"test": "chi-squared", "random_seed": 1234567}, "The random seed was 1234567."),
        ({"test": "jsd", "jsd_crit": 0.25}, "below 0.25 bits"),
        ({"pval_crit": 0}, "switched off"),
        ({"test": "jsd", "pval_crit": 0}, "switched off"),
    ],
)
def test_the_methods_say_what_was_run(tmp_path, study, settings, phrase):
    write_otu_report(tmp_path, study.table, assign_otus(study.table, study.sequences, **settings))
    page = (tmp_path / "index.html").read_text(encoding="utf-8").replace("&gt;", ">")
    is_own = "test" not in settings and "pval_crit" not in settings
    assert phrase in page
    assert f"plugin q2-dbotu {__version__}" in page
    assert "Preheim SP" in page
    assert "reassigned" not in page
    assert ("Don't cite it as dbOTU3" in page) == is_own
    assert ("did not differ" in page or "divergence of their" in page) == ("pval_crit" not in settings)


def test_the_error_models_report_shows_what_it_learnt_and_a_chimeras_parents(open_report, tmp_path, width):
    table, membership = make_table({id_: counts for id_, (_, counts) in FAMILY.items()}), call(FAMILY)
    taxonomy = pd.Series({"a": "f__Aeromonadaceae; g__Aeromonas", "error": "f__Vibrionaceae", "chimera": "g__Dorea"})
    write_otu_report(tmp_path, table, membership, taxonomy)
    report = open_report(tmp_path, width)
    assert [(row["Features"], row["Reads"]) for row in report.rows("kinds")[1:]] == [
        ("1", "27"),
        ("1", "37"),
        ("1", "5,000"),
    ]
    errors, chimeras = report.traces("rates")
    assert (errors["x"], chimeras["x"]) == ([1], [0])
    assert errors["y"] == pytest.approx([100 * 27 / table.sum()])
    assert "by hand" not in report.text()
    assert column(report, "otus", "Of another lineage")[:2] == ["0", "1"]
    report.page.select_option("#show", label="With a chimera (1)")
    assert column(report, "members", "Decision")[:3] == ["Representative", "Chimera", "Error, another family"]
    assert "splice" in report.assert_charts_drawn()
    assert report.traces("splice")[2]["x"] == [0, membership.loc["chimera", "breakpoint"]]
    drawn = {trace["name"]: np.sinh(trace["y"]).round().tolist() for trace in report.traces("profiles")}
    assert drawn == {"Parent": FAMILY["a"][1], "Second parent": FAMILY["b"][1], "Feature": FAMILY["chimera"][1]}
    assert report.page.evaluate("Report.charts.splice.layout.yaxis.ticktext") == [
        "b",
        "Dorea (chimera)",
        "Aeromonas (a)",
    ]
    report.assert_fits_width()


def test_the_summary_counts_merges_that_the_score_did_not_favour(tmp_path):
    table, membership = make_table({id_: counts for id_, (_, counts) in FAMILY.items()}), call(FAMILY)
    membership.loc["error", "artefact-score"] = 0.2
    write_otu_report(tmp_path, table, membership)
    assert "Of those, 1, with 27 reads" in (tmp_path / "index.html").read_text()


def test_edits_to_the_error_models_decisions_are_marked(tmp_path):
    table, membership = make_table({id_: counts for id_, (_, counts) in FAMILY.items()}), call(FAMILY, chimeras="keep")
    membership.loc["error", ["otu-id", "reason"]] = "error", "organism"
    membership.loc["sister", ["otu-id", "reason"]] = "a", "merged"
    write_otu_report(tmp_path, table, membership)
    reasons = read_download((tmp_path / "features.tsv").read_text())["reason"]
    assert set(reasons.index[reasons == "Edited by hand"]) == {"error", "sister"}


def test_divergences_replace_p_values(open_report, tmp_path, study):
    write_otu_report(tmp_path, study.table, assign_otus(study.table, study.sequences, test="jsd"))
    assert 0 <= float(column(open_report(tmp_path), "members", "Divergence")[1]) <= 1


def test_awkward_names_stay_text(open_report, tmp_path, awkward_names):
    names = dict(zip(COUNTS, awkward_names[1:], strict=True))
    membership = MEMBERSHIP.rename(index=names).replace({"otu-id": names, "compared-with": names})
    table = small_table(awkward_names[1:], awkward_names[:4])
    write_otu_report(tmp_path, table, membership, pd.Series({"001": "g__<img src=x>"}))
    report = open_report(tmp_path)
    assert column(report, "samples", "Sample") == awkward_names[:4]
    assert column(report, "members", "Feature") == ["<b>bold</b>", "a&amp;b", "<img src=x> (001)", "=1+1"]
    assert "Reads of <b>bold</b>" in report.chart_texts("pair")
    assert report.hover("pair").startswith(awkward_names[0])
    assert report.hover("merges").startswith("a&amp;binto <b>bold</b>")
    assert "\n'=1+1\t'=1+1\t" in report.download("features.tsv")


def test_a_sample_shared_with_an_earlier_member_counts_and_is_explained(open_report, tmp_path):
    table = biom.Table(np.array([[900, 0], [19, 1], [0, 6]]), ["parent", "error", "stray"], ["a", "b"])
    write_otu_report(tmp_path, table, MEMBERSHIP.loc[["parent", "error", "stray"]])
    report = open_report(tmp_path)
    assert "all shared a sample" in report.text("#summary")
    assert column(report, "members", "Shared samples") == ["–", "1", "1"]
    assert "parent alone" not in report.text("#pair-story")
    report.select_row("members", 2)
    assert "parent alone, which lacks 1 of the shared samples" in report.text("#pair-story")


def test_edits_are_not_credited_to_the_test(open_report, tmp_path):
    membership = MEMBERSHIP.assign(**{"pval-crit": 0.0005})
    membership.loc["sister", ["otu-id", "reason"]] = "parent", "merged"
    membership.loc["error", ["otu-id", "reason"]] = "error", "distribution"
    membership.loc["stray", "otu-id"] = "other"
    write_otu_report(tmp_path, small_table(), membership)
    report = open_report(tmp_path)
    assert "overrules the test for 3 features" in report.text("#summary")
    assert "distribution test kept" not in report.text("#summary")
    assert "reassigned 3 features by hand" in report.text("#methods")
    assert column(report, "otus", "Why it is an OTU")[2] == "Edited by hand"
    report.select_row("otus", 1)
    assert list(report.rows("members")[1].values()) == ["stray", "Merged by hand", "6", "1", "1", "–", "–"]


@pytest.mark.parametrize(("distance", "is_remarked"), [(0.03, False), (0.08, True)])
def test_the_summary_says_when_most_merges_are_distant(tmp_path, distance, is_remarked):
    write_otu_report(tmp_path, small_table(), MEMBERSHIP.replace({"distance": {0.004: distance}}))
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert ("Most merges" in page) == ("Most merges (2 of 2)" in page) == is_remarked


def test_a_membership_of_two_columns_is_enough(open_report, tmp_path):
    write_otu_report(tmp_path, small_table(), MEMBERSHIP[["otu-id"]], TAXONOMY)
    report = open_report(tmp_path)
    assert column(report, "across", "Decision") == ["Merged"]
    assert report.assert_charts_drawn() == CHARTS[1:]
    assert "imported membership" in report.text("#methods")


@pytest.mark.parametrize("reads", [0, 7])
def test_one_feature_in_one_sample(open_report, tmp_path, reads):
    table = biom.Table(np.array([[reads]]), ["only"], ["sample"])
    write_otu_report(tmp_path, table, assign_otus(table, {"only": "ACGT"}))
    report = open_report(tmp_path)
    assert "Nothing was merged" in report.text("#summary")
    assert column(report, "otus", "Reads") == [str(reads)]


def test_a_large_study_leaves_rare_features_to_the_download(open_report, tmp_path, study, monkeypatch):
    monkeypatch.setattr(explorer, "MAX_FEATURES", 5)
    monkeypatch.setattr(explorer, "MAX_COUNTS", 30)
    monkeypatch.setattr(overview, "MAX_POINTS", 5)
    membership = assign_otus(study.table, study.sequences)
    write_otu_report(tmp_path, study.table, membership)
    report = open_report(tmp_path)
    listed = report.page.evaluate("Report.data.features")
    assert 5 < len(listed["id"]) < len(membership)
    assert [listed["id"][otu] for otu in listed["otu"]] == list(membership["otu-id"][listed["id"]])
    assert set(report.traces("merges")[0]["customdata"]) <= set(listed["row"])
    assert f"With {membership['reason'].isin(['merged', 'chimera']).sum()} merges" in report.text("#merges-caption")
    assert f"lists {len(listed['id'])} of the {len(membership)} features" in report.text("#limits")
    assert "Counts across samples are charted for" in report.text("#limits")
    assert len(read_download(report.download("features.tsv"))) == len(membership)


def test_a_merged_table_is_refused(tmp_path):
    with pytest.raises(ValueError, match="original"):
        write_otu_report(tmp_path, merge_table(small_table(), MEMBERSHIP), MEMBERSHIP)


def test_a_rarefied_table_is_pointed_out(open_report, tmp_path, folder):
    rarefied = biom.Table(np.array([[90, 95, 99], [10, 5, 1]]), ["parent", "error"], list("abc"))
    write_otu_report(tmp_path, rarefied, MEMBERSHIP.loc[["parent", "error"]])
    assert "looks rarefied" in open_report(tmp_path).text("#summary")
    assert "rarefied" not in open_report(folder).text("#summary")


def test_a_membership_that_cannot_show_its_edits_is_pointed_out(open_report, tmp_path):
    write_otu_report(tmp_path, small_table(), MEMBERSHIP.drop(columns="compared-with"))
    assert "edits by hand can't be told" in open_report(tmp_path).text("#summary")
