"""Time and memory of `denoise` on a large, rich study: against reading it, on two threads, and on a first run."""

import contextlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import dnaio
import numpy as np
from xopen import xopen

from benchmarks.common import QIIME, parser_with_data, print_table, run_measured
from benchmarks.reads.sets import ReadSet, fasta, load_set, simulate_run
from q2_dbotu.reads import denoise

_ORGANISMS, _PRESENT = 20_000, 0.2  # in all, and the share in each sample
# A process of its own, so that the memory is that of denoising alone. A small run first loads the compiled code.
_SCRIPT = """
import json, sys, time
from q2_dbotu.reads import denoise
files = json.load(open(sys.argv[1]))
denoise(dict([next(iter(files.items()))]))
cpu, wall = time.process_time(), time.perf_counter()
result = denoise(files, n_threads=int(sys.argv[2]))
print(time.process_time() - cpu, time.perf_counter() - wall, result.table.shape[0], result.table.sum())
"""


def simulate_rich(data: Path, folder: Path, samples: int, pairs: int) -> ReadSet:
    """Real sequences of 150 bases, each completed to a V4 region with the end of one of a lake's."""
    rng, starts = np.random.default_rng(0), sorted(fasta(data / "mackerel" / "seqs.fasta"))
    lake = denoise(load_set(data / "reads" / "16s-v4-lake").files).sequences.values()
    ends = sorted({sequence[150:] for sequence in lake if len(sequence) == 253})
    genes = [start + rng.choice(ends) for start in rng.choice(starts, _ORGANISMS, replace=False)]
    shape = samples, _ORGANISMS
    weights = rng.lognormal(0, 2, _ORGANISMS) * rng.lognormal(0, 1, shape) * (rng.random(shape) < _PRESENT)
    counts = rng.multinomial(pairs // samples, weights / weights.sum(axis=1, keepdims=True))
    return simulate_run(data, folder, f"rich-{pairs}", genes, counts)


def seconds_to_read(reads: ReadSet) -> float:
    start = time.process_time()
    for forward, reverse in reads.files.values():
        with dnaio.open(forward, file2=reverse, opener=lambda path, mode: xopen(path, mode, threads=0)) as pairs:
            for _ in pairs:
                pass
    return time.process_time() - start


def first_run(data: Path, folder: Path) -> dict[str, object]:
    """Run the action on a small set with nothing compiled, and again."""
    manifest, artifact = folder / "manifest.tsv", folder / "reads.qza"
    lines = ["sample-id\tforward-absolute-filepath\treverse-absolute-filepath"]
    files = load_set(data.resolve() / "reads" / "its2-schlegel").files
    manifest.write_text("\n".join(lines + [f"{sample}\t{one}\t{two}" for sample, (one, two) in files.items()]))
    kind = ["--type", "SampleData[PairedEndSequencesWithQuality]", "--input-format", "PairedEndFastqManifestPhred33V2"]
    run_measured([QIIME, "tools", "import", *kind, "--input-path", manifest, "--output-path", artifact])
    start_up = run_measured([QIIME, "tools", "validate", "--level", "min", artifact]).cpu_seconds
    row: dict[str, object] = {"QIIME 2's start-up": f"{start_up:.1f} s"}
    with tempfile.TemporaryDirectory() as work:
        for name in ("First run", "Second run"):
            command = [QIIME, "dbotu", "denoise", "--i-demultiplexed-seqs", artifact, "--output-dir", f"{work}/{name}"]
            seconds = run_measured(["env", f"NUMBA_CACHE_DIR={work}/numba", *command]).cpu_seconds
            row[name] = f"{seconds:.1f} s ({seconds / start_up:.1f}×)"
    return row


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--pairs", type=int, default=10_000_000)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="wall time needs an idle machine")
    parser.add_argument("--folder", type=Path, help="keep the simulated reads here, for the next run")
    arguments = parser.parse_args()
    with contextlib.nullcontext(arguments.folder) if arguments.folder else tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        reads = simulate_rich(arguments.data, folder, arguments.samples, arguments.pairs)
        listing, reading, rows = folder / "files.json", seconds_to_read(reads), []
        listing.write_text(json.dumps(reads.files, default=os.fspath))
        for threads in arguments.threads:
            usage = run_measured([sys.executable, "-c", _SCRIPT, listing, threads])
            cpu, wall, otus, kept = map(float, usage.output.split())
            rows.append(
                {
                    "Threads": threads,
                    "CPU time": f"{cpu:.1f} s ({cpu / reading:.1f}× reading)",
                    "Wall time": f"{wall:.1f} s",
                    "Memory": f"{usage.peak_megabytes:,.0f} MB",
                    "OTUs": f"{otus:,.0f}",
                    "Reads kept": f"{kept / arguments.pairs:.1%}",
                }
            )
        print_table(f"{arguments.pairs:,} pairs, which dnaio reads in {reading:.1f} s", rows)
        print_table("CPU time of `qiime dbotu denoise` on 15,000 pairs", [first_run(arguments.data, folder)])


if __name__ == "__main__":
    main()
