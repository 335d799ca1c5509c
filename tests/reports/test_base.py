import io
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urljoin
from xml.etree import ElementTree

import jinja2
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.reports import Chart, Column, Download, Table, cite, counted, listed, translucent, write_page

TEMPLATE = """
{% extends "templates/page.html" %}
{% block content %}
{% call ui.section("Results") %}
  {{ ui.chart("bars", "Reads of each name.") }}
  <div id="folded" hidden>{{ ui.chart("late", "Hidden at first.") }}</div>
  {{ ui.select("menu", "Show", ["first", "second"]) }}
  {{ ui.chart("long", "Long names.", heading="Taxa by reads") }}
  <details><summary>More</summary>{{ ui.table("wide") }}</details>
  {{ ui.table("names") }}
  {{ ui.table("many") }}
{% endcall %}
{% endblock %}
"""
N_ROWS = 30_000
LONG_NAMES = [f"{'Bacteria; Firmicutes; ' * 6}{genus}{'; unclassified' * 9}" for genus in ("Dorea", "Blautia", "Dorei")]
# As q2view does: the server answers every address with the viewer's page, and only the worker has the report.
VIEWER = """<script>
navigator.serviceWorker.oncontrollerchange = () => document.write('<iframe src="session/index.html"></iframe>');
navigator.serviceWorker.register("worker.js");
</script>"""
WORKER = """
onactivate = (event) => event.waitUntil(clients.claim());
onfetch = (event) => event.respondWith(fetch(event.request.url.replace("/session/", "/archive/"), {cache: "no-store"}));
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, awkward_names):
    folder = tmp_path_factory.mktemp("report")
    reads = np.array([10, 9, np.nan, 1234567, np.inf, 0.012345, 2])
    bars = {"type": "bar", "orientation": "h", "y": awkward_names, "x": np.arange(1, 8), "name": "<i>all</i>"}
    bars |= {"customdata": awkward_names, "hovertemplate": "<b>%{customdata}</b><extra></extra>"}
    many = [Column("ID", [f"f{row}" for row in range(N_ROWS)]), Column("Row", np.arange(N_ROWS), "integer")]
    many.append(Column("Alias", [f"alias-{row}-" for row in range(N_ROWS)], "hidden"))
    loader = jinja2.ChoiceLoader([jinja2.DictLoader({"test": TEMPLATE}), jinja2.PackageLoader("q2_dbotu", "reports")])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jinja2, "PackageLoader", lambda *_: loader)
        write_page(
            folder,
            "test",
            title=awkward_names[0],
            summary=awkward_names,
            methods=f"We followed others {cite('preheim2013', 'freedman1983')}.",
            charts={
                "bars": Chart([bars], "<b>Reads</b>", "Name", {"showlegend": True}),
                "long": Chart([{"type": "bar", "orientation": "h", "y": LONG_NAMES, "x": [1, 2, 3]}], "Reads", "Taxon"),
                "late": Chart([{"x": [1, 2], "y": [3, 4]}], "Depth", "Features"),
            },
            tables={
                "names": Table([Column("<b>Name</b>", awkward_names), Column("Reads", reads, "number")]),
                "wide": Table([Column(f"Column{at}", [f"cell{at}x{row}" for row in range(25)]) for at in range(16)]),
                "many": Table(many, selectable=True),
            },
            downloads=[Download("names.tsv", "The names.", pd.DataFrame({"name": awkward_names}))],
        )
    return folder


def test_users_text_stays_text_at_any_width(open_report, folder, awkward_names, width):
    report = open_report(folder, width)
    assert report.assert_charts_drawn() == ["bars", "long"]
    report.assert_fits_width()
    assert report.page.locator("#summary p").all_text_contents() == awkward_names
    assert [row["<b>Name</b>"] for row in report.rows("names")] == awkward_names
    assert {*awkward_names[1:], "<i>all</i>", "<b>Reads</b>"} <= set(report.chart_texts("bars"))
    assert [report.hover("bars", point=point) for point in range(len(awkward_names))] == awkward_names


def test_a_name_on_an_axis_stays_text_even_if_it_reads_like_a_setting(open_report, folder):
    report, names = open_report(folder), ["<b>no</b> template", "<i>x</i>"]
    chart = {"traces": [{"type": "bar", "x": names, "y": [1, 2]}], "x": "Blank", "y": "Reads"}
    report.page.evaluate("chart => Report.draw('bars', chart)", chart)
    assert report.page.locator("#bars .xtick text").all_text_contents() == names


def test_a_chart_without_marks_or_a_title_is_noticed(open_report, folder):
    report = open_report(folder)
    report.page.evaluate("Report.draw('bars', {traces: [{x: [], y: []}], x: '', y: 'Name'})")
    with pytest.raises(AssertionError, match="'no marks', 'no x title'"):
        report.assert_charts_drawn()


def test_a_chart_follows_its_container(open_report, folder):
    report = open_report(folder)
    report.page.evaluate("document.getElementById('folded').hidden = false")
    assert report.assert_charts_drawn() == ["bars", "late", "long"]
    report.page.set_viewport_size({"width": 400, "height": 800})
    report.wait_for_charts()
    assert 300 < report.page.locator("#late svg").first.bounding_box()["width"] < 400


def test_numbers_sort_by_value_with_missing_ones_last(open_report, folder):
    report = open_report(folder)
    ascending = ["0.0123", "2", "9", "10", "1,234,567", "∞"]
    for expected in (ascending, ascending[::-1]):
        report.sort("names", "Reads")
        assert [row["Reads"] for row in report.rows("names")] == [*expected, "–"]


def test_a_long_table_is_paged_searched_and_selected_from(open_report, folder):
    report = open_report(folder)
    report.page.evaluate("Report.table('many').onSelect(row => { window.chosen = row; })")
    report.page.locator("#many").get_by_text("Next").click()
    assert report.text("#many [role=status]") == "Rows 11–20 of 30,000"
    report.search("many", "ALIAS-29123- f29")
    assert report.rows("many") == [{"ID": "f29123", "Row": "29,123"}]
    assert report.page.evaluate("window.chosen") == 29123
    report.search("many", "f2912")
    report.select_row("many", 1)
    assert report.page.evaluate("window.chosen") == 29120
    report.search("many", "absent")
    assert report.text("#many [role=status]") == "No rows to show"


def test_figures_and_tables_can_be_saved(open_report, folder, awkward_names):
    report = open_report(folder)
    assert set(awkward_names) <= set(ElementTree.fromstring(report.save_svg("bars")).itertext())
    assert "'=1+1" in report.download("names.tsv").splitlines()
    assert report.page.locator("a[download]").count() == 0


def test_a_saved_figure_names_what_it_shows(open_report, folder):
    report = open_report(folder)
    assert "Taxa by reads" in report.save_svg("long")
    report.page.evaluate("Report.draw('long', {...Report.charts.long, title: '<b>gut</b> / skin'})")
    assert "<b>gut</b> / skin" in ElementTree.fromstring(report.save_svg("long")).itertext()


def test_long_names_keep_the_part_in_which_they_differ(open_report, folder, width):
    labels = open_report(folder, width).page.locator("#long .ytick text").all_text_contents()
    assert len(set(labels)) == 3
    assert all(part in label for part, label in zip(("Dorea", "Blautia", "Dorei"), labels, strict=True))


def test_back_and_a_reload_keep_the_menus_the_search_and_the_row(open_report, folder):
    report = open_report(folder)
    page = report.page
    page.select_option("#menu", label="second")
    report.search("many", "f2912")
    report.select_row("many", 3)
    page.goto(urljoin(page.url, "style.css"))
    for step in (page.go_back, page.reload):
        step()
        assert (page.input_value("#menu"), page.input_value("#many input")) == ("1", "f2912")
        assert report.text("#many [aria-selected=true] td >> nth=0") == "f29122"


def test_an_address_from_another_report_is_passed_over(open_report, folder):
    report = open_report(folder)
    report.page.goto(f"{report.page.url}#menu=7&many-row=1e9&names-row=2&other=1")
    report.page.reload()
    assert report.page.input_value("#menu") == "0"
    assert report.page.locator("[aria-selected=true]").count() == 0


def test_a_search_puts_an_exact_id_first_and_the_selected_row_is_never_hidden(open_report, folder):
    report = open_report(folder)
    report.page.evaluate("Report.table('many').showOnly([...Array(300).keys()].reverse())")
    report.search("many", "F29")
    assert [row["ID"] for row in report.rows("many")[:2]] == ["f29", "f299"]
    report.page.evaluate("Report.table('many').selectShown(5)")
    assert report.text("#many [aria-selected=true] td >> nth=0") == "f29"
    report.page.evaluate("Report.table('many').select(5)")
    assert report.text("#many [aria-selected=true] td >> nth=0") == "f5"


def test_a_wide_table_needs_no_sideways_scrolling_on_a_laptop(open_report, folder):
    report = open_report(folder)
    report.page.click("summary")
    report.page.wait_for_selector("#wide .tight")
    report.assert_fits_width()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_nothing_is_lost_on_paper(open_report, folder, paper):
    report = open_report(folder)
    words = report.printed_text(paper).split()
    assert {f"cell{at}x{row}" for at in range(16) for row in range(25)} <= set(words)
    assert "0 0.5 1 1.5 2 2.5 3" in " ".join(words)  # the whole axis of a chart
    assert words.count("Row") > 10  # a long table's headings are on each page
    assert "Rows 1–1,000 of 30,000" in " ".join(words)
    report.assert_charts_drawn()
    assert len(report.rows("many")) == 10


def test_a_long_legend_stays_above_the_data_on_paper(open_report, folder):
    report = open_report(folder)
    traces = [{"x": [1, 2], "y": [at, at], "name": f"A group with a long name, number {at}"} for at in range(12)]
    report.page.evaluate("traces => Report.draw('bars', {traces, x: 'Depth', y: 'Features'})", traces)
    overlap, height = report.page.evaluate(
        """() => {
            dispatchEvent(new Event("beforeprint"));
            const [legend, plot] = [".legend", ".nsewdrag"].map(
                part => document.querySelector(`#bars ${part}`).getBoundingClientRect());
            return [legend.bottom - plot.top, plot.height];
        }"""
    )
    assert overlap <= 0
    assert height > 250
    assert "number 11" in report.printed_text()


def test_methods_are_copied_with_their_references(open_report, folder):
    report = open_report(folder)
    report.page.click("#copy-methods")
    copied = report.page.evaluate("getSelection().toString()")
    assert report.text("#copy-methods") == "Copied"
    assert "(Preheim et al. 2013; Freedman and Lane 1983)" in copied
    assert "Preheim SP, Perrotta AR" in copied
    assert "Olesen" not in copied


def test_the_report_works_in_an_iframe(open_report, folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "index.html").rename(tmp_path / "framed.html")
    (tmp_path / "index.html").write_text('<iframe src="framed.html" width=900></iframe>')
    report = open_report(tmp_path)
    frame = report.page.frame_locator("iframe")
    frame.locator("#bars .point").first.wait_for(state="attached")
    assert frame.locator("#bars .point").count() == 7
    assert "'=1+1" in report.saved_by(frame.get_by_role("link", name="names.tsv")).splitlines()


def test_downloads_work_through_a_service_worker_and_a_failed_one_says_so(browser, folder, tmp_path):
    (tmp_path / "archive").symlink_to(folder)
    (tmp_path / "index.html").write_text(VIEWER)
    (tmp_path / "worker.js").write_text(WORKER)

    class Viewer(SimpleHTTPRequestHandler):
        instead = None

        def translate_path(self, path):
            return super().translate_path("/index.html" if path.startswith("/session/") else self.instead or path)

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Viewer, directory=tmp_path)) as server,
        browser.new_page() as page,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        frame, saved = page.frame_locator("iframe"), []
        frame.locator("nav a").first.wait_for()
        page.on("download", lambda download: saved.append(download))
        for Viewer.instead in ("/missing", "/index.html"):
            frame.get_by_role("link", name="names.tsv").click()
            frame.get_by_text("The download failed").wait_for()
        Viewer.instead = None
        with page.expect_download() as download:
            frame.get_by_role("link", name="names.tsv").click()
        assert [each.suggested_filename for each in saved] == ["names.tsv"]
        assert Path(download.value.path()).read_bytes() == (folder / "names.tsv").read_bytes()
        assert frame.get_by_text("The download failed").is_hidden()
        server.shutdown()


def test_a_download_disarms_formulas_and_keeps_numbers(tmp_path):
    frame = pd.DataFrame({"@x": [-1.5, np.nan], "text": [" +1", "a\r=1"]}, index=pd.Index(["=1+1", "001"], name="id"))
    Download("out.tsv", "", frame).write(tmp_path)
    read = pd.read_csv(io.BytesIO((tmp_path / "out.tsv").read_bytes()), sep="\t", dtype=str, na_filter=False)
    assert read.to_dict("list") == {"id": ["'=1+1", "001"], "'@x": ["-1.5", ""], "text": ["' +1", "a\r=1"]}


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="one length"):
        Table([Column("a", [1]), Column("b", [1, 2])])


def test_small_helpers():
    assert [counted(1, "read"), counted(1200, "read")] == ["1 read", "1,200 reads"]
    assert [listed("a"), listed("ab"), listed("abc")] == ["a", "a and b", "a, b and c"]
    assert translucent("#0072b2", 0.5) == "rgba(0,114,178,0.5)"
