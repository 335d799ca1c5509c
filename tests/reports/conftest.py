"""Open reports in headless Chromium, from a file. A script error or a request to the network fails the test."""

import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

LAPTOP_WIDTH = 1280
FAULTS_OF_CHARTS = """charts => charts.map(chart => [chart.id, [
    chart.querySelector(".cartesianlayer :is(.point, .js-line, .js-fill, .box, .violin, .hm image)") ? [] : "no marks",
    [..."xy"]
        .filter(axis => chart.layout[`${axis}axis`].visible !== false)
        .filter(axis => !chart.querySelector(`.g-${axis}title`)?.textContent)
        .map(axis => `no ${axis} title`),
].flat()])"""


class OpenReport:
    """What a reader sees and does. `page` is Playwright's page, for all else."""

    def __init__(self, page):
        self.page = page

    def wait_for_charts(self):
        self.page.wait_for_function(
            """() => [...document.querySelectorAll('.chart')].every(
                   chart => !chart.checkVisibility() || chart.layout?.width === chart.clientWidth)"""
        )

    def assert_charts_drawn(self):
        """Check that each visible chart has marks and a title on each visible axis, and return their names."""
        self.wait_for_charts()
        faults = self.page.locator(".chart:visible").evaluate_all(FAULTS_OF_CHARTS)
        assert faults, "the page shows no chart"
        assert not any(found for _, found in faults), f"{faults}"
        return [name for name, _ in faults]

    def assert_fits_width(self):
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"]
        if self.page.viewport_size["width"] >= LAPTOP_WIDTH:
            is_wide = "all => all.filter(box => box.scrollWidth > box.clientWidth).map(box => box.parentNode.id)"
            assert not self.page.locator(".scroller:visible").evaluate_all(is_wide)

    def text(self, selector="body"):
        return self.page.locator(selector).inner_text()

    def chart_texts(self, name):
        return self.page.locator(f"#{name} svg text").all_text_contents()

    def traces(self, name):
        return self.page.evaluate("name => Report.charts[name].traces", name)

    def hover(self, name, trace=0, point=0):
        """Return the text shown on pointing at a point of a chart."""
        self.page.evaluate(
            """([name, curveNumber, pointNumber]) => {
                   Plotly.Fx.unhover(name);
                   Plotly.Fx.hover(name, [{curveNumber, pointNumber}]);
               }""",
            [name, trace, point],
        )
        return self.page.locator(f"#{name} .hovertext").text_content()

    def rows(self, name):
        """Return the table's current page, each row as a dict by heading."""
        headings = self.page.locator(f"#{name} th").all_text_contents()
        rows = self.page.locator(f"#{name} tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        )
        return [dict(zip(headings, row, strict=True)) for row in rows]

    def search(self, name, words):
        self.page.locator(f"#{name} input").fill(words)

    def sort(self, name, heading):
        """Click a heading: once for ascending order, twice for descending."""
        self.page.locator(f"#{name} thead").get_by_role("button").get_by_text(heading, exact=True).click()

    def select_row(self, name, place):
        self.page.locator(f"#{name} tbody tr").nth(place).click()

    def download(self, file_name):
        return self.saved_by(self.page.get_by_role("link", name=file_name, exact=True))

    def save_svg(self, name):
        return self.saved_by(self.page.locator(f"[data-save='{name}']"))

    def printed_text(self, paper="A4"):
        """Return the text that lands on the pages of a PDF."""
        command = ["pdftotext", "-layout", "-", "-"]
        return subprocess.run(
            command, input=self.page.pdf(format=paper), capture_output=True, check=True
        ).stdout.decode()

    def screenshot(self, path):
        self.page.screenshot(path=path, full_page=True)

    def saved_by(self, control):
        with self.page.expect_download() as download:
            control.click()
        return Path(download.value.path()).read_text(encoding="utf-8")


@pytest.fixture(scope="session")
def browser():
    shell = shutil.which("chromium-headless-shell")
    assert shell, "The report tests need `chromium-headless-shell` on the PATH; `make browser` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shell, args=["--disable-gpu"])


@pytest.fixture(scope="session")
def tab(browser, tmp_path_factory):
    """One page and one address serve all reports: Chromium then compiles plotly.js once, which halves the time."""
    page, problems = browser.new_page(offline=True), []

    def check(request):
        if not request.url.startswith(("file:", "blob:", "data:")):
            problems.append(f"network request: {request.url}")

    page.on("request", check)
    page.on("pageerror", lambda error: problems.append(f"script error: {error.stack}"))
    page.on("console", lambda line: line.type == "error" and problems.append(f"console error: {line.text}"))
    page.on("dialog", lambda dialog: (problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    return page, tmp_path_factory.mktemp("tab") / "report", problems


@pytest.fixture
def open_report(tab):
    """Give a function that opens the report in a folder, in a window of a given width, in place of the one before."""
    page, link, problems = tab
    problems.clear()

    def close():
        if link.is_symlink():
            page.goto("about:blank")
            page.mouse.move(0, 0)
            link.unlink()

    def open_(directory, width=LAPTOP_WIDTH):
        close()
        link.symlink_to(directory)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((link / "index.html").as_uri())
        report = OpenReport(page)
        assert not problems
        report.wait_for_charts()
        return report

    yield open_
    close()
    assert not problems


@pytest.fixture(params=[LAPTOP_WIDTH, 375], ids=["laptop", "phone"])
def width(request):
    return request.param


@pytest.fixture(scope="session")
def awkward_names():
    """Text that a page, a chart or a spreadsheet might take for something else."""
    return ["</script><script>alert(1)</script>", "<b>bold</b>", "%{x}", "=1+1", "a&amp;b", "001", "$x$ {{7*7}}"]
