"""Measure the OTU report of two real studies and a very large simulated one: its writing, size, opening and use."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import biom
import pandas as pd
from playwright.sync_api import Page

from benchmarks.browser import offline_page, show_report
from benchmarks.common import cpu_seconds, load_table, load_tsv, parser_with_data, print_table
from benchmarks.otu.measures import load_sequences
from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.otu import assign_otus
from q2_dbotu.reports.otu import write_otu_report

Study = tuple[str, biom.Table, dict[str, str], pd.Series | None]


def studies(data: Path) -> Iterator[Study]:
    for name in ("cfs", "mackerel"):
        taxonomy = data / name / "taxonomy.tsv"
        taxa = load_tsv(taxonomy)["Taxon"] if taxonomy.exists() else None
        yield name, load_table(data / name), load_sequences(data / name / "seqs.fasta"), taxa
    large = simulate_study(samples=1000, strains=1500, reads=14_000)
    yield "simulated", large.table, large.sequences, None


def browser_seconds(page: Page, steps: list[Callable[[], object]]) -> list[float]:
    """Return the CPU time, over all its threads, that the page's process spends on each step."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    times = [0.0]  # the process starts with the first step
    for step in steps:
        step()
        metrics = session.send("Performance.getMetrics")["metrics"]
        times += [metric["value"] for metric in metrics if metric["name"] == "ProcessTime"]
    return [end - start for start, end in pairwise(times)]


def megabytes(*paths: Path) -> str:
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.1f}"


def measure(study: Study, scratch: Path) -> dict[str, object]:
    name, table, sequences, taxonomy = study
    folder = scratch / name
    membership = assign_otus(table, sequences)
    writing = cpu_seconds(lambda: write_otu_report(folder, table, membership, taxonomy), repeats=1)
    with offline_page() as page:
        steps = [
            lambda: show_report(page, folder),
            lambda: page.locator("#otus th").first.click(),
            lambda: page.locator("#otus input").fill("a"),
            lambda: page.locator("#show").select_option(index=1),
        ]
        opening, *uses = browser_seconds(page, steps)
        n_listed = page.evaluate("Report.data.features.id.length")
    return {
        "Study": name,
        "Features × samples": "{:,} × {:,}".format(*table.shape),
        "Features listed": f"{n_listed:,}",
        "Writing (CPU s)": f"{writing:.1f}",
        "Page (MB)": megabytes(*(path for path in folder.iterdir() if path.suffix != ".tsv")),
        "Downloads (MB)": megabytes(*folder.glob("*.tsv")),
        "Zipped (MB)": megabytes(Path(shutil.make_archive(str(folder), "zip", folder))),
        "Opening (CPU s)": f"{opening:.1f}",
        "Slowest of sort, search and filter (CPU s)": f"{max(uses):.1f}",
    }


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        print_table("The OTU report", [measure(study, Path(scratch)) for study in studies(data)])


if __name__ == "__main__":
    main()
