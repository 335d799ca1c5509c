"""What the benchmarks share: arguments, real studies, timing and printed tables."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import biom
import pandas as pd

ROOT = Path(__file__).parent.parent
PEERS = ROOT / ".peers"  # other programs, installed on first use
FIGURES = ROOT / "docs" / "figures"
QIIME = ROOT / ".venv" / "bin" / "qiime"


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    peak_megabytes: float
    output: str


def parser_with_data(description: str | None) -> argparse.ArgumentParser:
    """Return a parser that takes the folder of real studies described in docs/methods/benchmarks.md."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="folder of real studies")
    return parser


def load_table(study: Path, name: str = "table") -> biom.Table:
    return biom.load_table(str(study / f"{name}.biom"))


def load_tsv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", dtype=str, index_col=0, na_filter=False)


def apt_install(*packages: str) -> None:
    subprocess.run([ROOT / "tools" / "apt-install", *packages], check=True)


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the least CPU time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def run_measured(command: Sequence[object]) -> Usage:
    """Run a program under GNU time, which, unlike a fork of this process, adds no memory of its own."""
    apt_install("time")
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = ["/usr/bin/time", "--format=%U %S %M", f"--output={usage.name}", *map(str, command)]
        finished = subprocess.run(timed, check=True, stdout=subprocess.PIPE, text=True)
        user, system, kilobytes = map(float, usage.read().split())
    return Usage(user + system, kilobytes / 1024, finished.stdout)


def print_table(title: str, rows: Sequence[dict[str, object]]) -> None:
    """Print rows as a Markdown table, ready for the docs."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(column, "") for column in columns] for row in rows)]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)
