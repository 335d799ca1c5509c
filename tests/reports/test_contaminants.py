import biom
import numpy as np
import pandas as pd

from q2_dbotu.contaminants import remove_contaminants
from q2_dbotu.reports.contaminants import report, write_contaminants_report

COUNTS = np.array([[900, 700, 800, 600, 500, 0, 0], [9, 30, 3, 5, 4, 60, 50], [6, 20, 2, 4, 3, 40, 50]])


def cleaned(names):
    metadata = pd.DataFrame({"kind": ["stool"] * 5 + ["blank"] * 2, "dna": [5, 1, 9, 7, 8, 0.1, 0]}, names)
    table = biom.Table(COUNTS, names[:3], names)
    return remove_contaminants(table, metadata, blank_column="kind", blank_values=["blank"], concentration="dna")


def test_the_report_shows_blanks_samples_and_each_features_evidence(tmp_path, open_report, awkward_names, width):
    names = awkward_names
    write_contaminants_report(tmp_path, cleaned(names), pd.Series({names[2]: "d__Bacteria; g__Ralstonia"}))
    page = open_report(tmp_path, width)
    assert page.assert_charts_drawn() == ["sources", "evidence", "dilution"]
    page.assert_fits_width()
    assert "Of the 3,586 reads in 5 samples, 86 were removed: 2.4% as reagent." in page.text("#summary")
    assert "2 negative controls" in page.text("#methods")
    assert [(row["Blank"], row["Looks like"]) for row in page.rows("blanks")] == [(n, "reagent") for n in names[5:]]
    assert page.rows("samples")[0]["Sample"] == names[1]
    page.search("features", "Ralstonia")
    assert page.text("#chosen") == f"Ralstonia ({names[2]})"
    removed, blanks = page.traces("evidence")
    assert np.allclose(removed["y"], 100 * COUNTS[2, :5] / COUNTS[:, :5].sum(axis=0))
    assert blanks["y"] == [40, 50]
    assert "'=1+1" in page.download("samples.tsv")


def test_a_sample_that_was_kept_for_looking_like_the_blanks_is_listed_first(tmp_path, open_report):
    cleaning = cleaned(list("abcdefg"))
    cleaning.samples.loc["c", "resembles"] = "the blanks"
    write_contaminants_report(tmp_path, cleaning)
    rows = open_report(tmp_path).rows("samples")
    assert [(row["Sample"], row["Reagent"]) for row in rows[:2]] == [("c", "0.621%"), ("b", "6.67%")]


def test_a_report_of_nothing_removed_says_what_was_not_looked_for(tmp_path, open_report):
    write_contaminants_report(tmp_path, remove_contaminants(biom.Table(COUNTS[:, :5], list("abc"), list("vwxyz"))))
    page = open_report(tmp_path)
    assert "No reads were removed from the 5 samples." in page.text("#summary")
    assert "Reagent contaminants, if any, remain." in page.text("#summary")
    assert "control" not in page.text("#methods")


def test_a_large_report_says_what_it_leaves_unplotted(tmp_path, open_report, monkeypatch):
    monkeypatch.setattr(report, "_MOST_PLOTTED", 10)
    write_contaminants_report(tmp_path, cleaned(list("abcdefg")))
    page = open_report(tmp_path)
    assert "plots the first 1." in page.text("#limits")
    page.select_row("features", 1)
    assert page.text("#chosen") == "c is not plotted on this page"
