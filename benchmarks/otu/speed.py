"""Agreement with dbotu 1.5.3, and CPU time against it and vsearch, on real studies."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import biom
import numpy as np
from biom.util import biom_open

from benchmarks.common import cpu_seconds, load_table, load_tsv, parser_with_data, print_table, run_measured
from benchmarks.otu.measures import load_sequences
from benchmarks.otu.peers import dbotu_seconds, run_vsearch
from q2_dbotu.counts import feature_ids
from q2_dbotu.otu import assign_otus

_STUDIES = ("mock-hmp", "moving-pictures", "cfs", "lulu", "miseq-sop-raw", "mackerel")
_IMPORT = """
import time, qiime2.plugin, qiime2.sdk, q2_types.plugin_setup
start = time.process_time()
import q2_dbotu.plugin_setup
print(time.process_time() - start)
"""
_FIRST_CALL = """
import time, biom, numpy
from q2_dbotu.otu import assign_otus
start = time.process_time()
assign_otus(biom.Table(numpy.ones((1, 1)), ["a"], ["s"]), {"a": "ACGT"})
print(time.process_time() - start)
"""


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--cap", type=float, default=400, help="CPU seconds after which dbotu is stopped")
    arguments = parser.parse_args()
    print_table("Start-up, CPU seconds", [_start_up()])
    with tempfile.TemporaryDirectory() as folder:
        studies = [arguments.data / name for name in _STUDIES]
        studies.insert(-2, _most_abundant(arguments.data / "miseq-sop-raw", 10_000, Path(folder)))
        print_table("CPU seconds on one thread", [_compare(study, arguments.cap) for study in studies])
    print_table("Wall seconds", [_threads(arguments.data / name) for name in _STUDIES[-2:]])


def _compare(study: Path, cap: float) -> dict[str, object]:
    table, sequences = load_table(study), load_sequences(study / "seqs.fasta")
    row: dict[str, object] = {"study": study.name, "features": f"{table.shape[0]:,}"}
    otus = assign_otus(table, sequences, test="dbotu3")["otu-id"]
    if (study / "dbotu3-membership.tsv").exists():
        row["unlike dbotu"] = int((load_tsv(study / "dbotu3-membership.tsv")["otu-id"][otus.index] != otus).sum())
    dbotu, vsearch = dbotu_seconds(study, cap), run_vsearch(table, sequences)[1].cpu_seconds
    at_least = "≥ " * (dbotu >= 0.99 * cap)
    row |= {"dbotu": f"{at_least}{dbotu:.4g}", "vsearch": f"{vsearch:.3g}"}
    for test in ("dbotu3", "calibrated"):
        ours = cpu_seconds(lambda test=test: assign_otus(table, sequences, test=test))
        row[f"`{test}` (× dbotu, × vsearch)"] = f"{ours:.3g} ({at_least}{dbotu / ours:,.0f}×, {vsearch / ours:.1f}×)"
    return row


def _most_abundant(study: Path, features: int, folder: Path) -> Path:
    table, subset = load_table(study), folder / f"{study.name}-top-{features}"
    ids = np.array(feature_ids(table))
    table.filter(ids[np.lexsort((ids, -table.sum("observation")))[:features]], "observation")
    subset.mkdir()
    with biom_open(str(subset / "table.biom"), "w") as file:
        table.to_hdf5(file, "benchmark")
    (subset / "seqs.fasta").symlink_to((study / "seqs.fasta").resolve())
    return subset


def _threads(study: Path) -> dict[str, object]:
    table, sequences = load_table(study), load_sequences(study / "seqs.fasta")
    times = {f"{n} threads": min(_wall_seconds(table, sequences, n) for _ in range(4)) for n in (1, 2)}
    return {"study": study.name} | {threads: f"{seconds:.3g}" for threads, seconds in times.items()}


def _wall_seconds(table: biom.Table, sequences: dict[str, str], n_threads: int) -> float:
    start = time.perf_counter()
    assign_otus(table, sequences, n_threads=n_threads)
    return time.perf_counter() - start


def _start_up() -> dict[str, object]:
    imports = [float(run_measured([sys.executable, "-c", _IMPORT]).output) for _ in range(5)]
    with tempfile.TemporaryDirectory() as cache:
        command = ["env", f"NUMBA_CACHE_DIR={cache}", sys.executable, "-c", _FIRST_CALL]
        first, later = (float(run_measured(command).output) for _ in range(2))
    return {
        "importing the plugin": f"{statistics.median(imports):.2f}",
        "first call ever, compiling": f"{first:.1f}",
        "first call of a later run": f"{later:.2f}",
    }


if __name__ == "__main__":
    main()
