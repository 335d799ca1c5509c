"""Time and memory of `qiime dbotu call-otus` on a very large study, beside vsearch."""

import argparse
import tempfile
from pathlib import Path

import qiime2

from benchmarks.common import QIIME, print_table, run_measured
from benchmarks.otu.peers import run_vsearch
from benchmarks.otu.studies import Study, load_study
from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.plugin.otu.fasta import write_sequences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, nargs="?", help="folder with table.biom and seqs.fasta; default: simulate")
    parser.add_argument("--no-peer", action="store_true", help="leave out vsearch, which takes minutes")
    arguments = parser.parse_args()
    if arguments.study:
        study = load_study(arguments.study)
    else:
        simulated = simulate_study(1000, 1700, 10_500, length=250)
        study = Study(simulated.table, simulated.sequences)
    usages = {} if arguments.no_peer else {"vsearch": run_vsearch(study.table, study.sequences)[1]}
    with tempfile.TemporaryDirectory() as folder:
        inputs = saved_inputs(study, folder)
        for action in ("call-otus", "analyze-otus"):
            usages[action] = run_measured([QIIME, "dbotu", action, *inputs, "--output-dir", f"{folder}/{action}"])
    row = {name: f"{usage.cpu_seconds:.1f} s, {usage.peak_megabytes:,.0f} MB" for name, usage in usages.items()}
    print_table("CPU time and peak memory", [{"Features × samples": "{:,} × {:,}".format(*study.table.shape), **row}])


def saved_inputs(study: Study, folder: str) -> list[str]:
    """Save a study's artifacts, and return the options that name them."""
    table = qiime2.Artifact.import_data("FeatureTable[Frequency]", study.table)
    sequences = qiime2.Artifact.import_data("FeatureData[Sequence]", write_sequences(study.sequences, study.sequences))
    return ["--i-table", table.save(f"{folder}/table"), "--i-sequences", sequences.save(f"{folder}/sequences")]


if __name__ == "__main__":
    main()
