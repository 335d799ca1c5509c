"""Time and memory of `qiime dbotu call-otus` on very large studies, beside vsearch."""

import argparse
import tempfile
from pathlib import Path

import biom
import qiime2

from benchmarks.common import QIIME, cpu_seconds, load_table, print_table, run_measured
from benchmarks.otu.measures import load_sequences
from benchmarks.otu.peers import run_vsearch
from q2_dbotu.otu import assign_otus
from q2_dbotu.plugin.otu.fasta import write_sequences
from q2_dbotu.simulation import simulate_study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "studies", type=Path, nargs="*", help="folders with table.biom and seqs.fasta; default: simulate"
    )
    folders = parser.parse_args().studies
    rows = [_measure(load_table(folder), load_sequences(folder / "seqs.fasta")) for folder in folders]
    for size in [] if folders else [(200, 300, 4000), (1000, 1500, 7000)]:
        study = simulate_study(*size, length=250)
        rows.append(_measure(study.table, study.sequences))
    print_table("CPU seconds and peak memory, on one thread", rows)


def _measure(table: biom.Table, sequences: dict[str, str]) -> dict[str, object]:
    function = cpu_seconds(lambda: assign_otus(table, sequences), repeats=2)
    vsearch = run_vsearch(table, sequences)[1]
    row: dict[str, object] = {
        "features × samples": "{:,} × {:,}".format(*table.shape),
        "vsearch": f"{vsearch.cpu_seconds:.1f} s, {vsearch.peak_megabytes:,.0f} MB",
        "`assign_otus`": f"{function:.2f} s",
    }
    with tempfile.TemporaryDirectory() as folder:
        inputs = [
            "--i-table",
            qiime2.Artifact.import_data("FeatureTable[Frequency]", table).save(f"{folder}/table"),
            "--i-sequences",
            qiime2.Artifact.import_data("FeatureData[Sequence]", write_sequences(sequences, sequences)).save(
                f"{folder}/seqs"
            ),
        ]
        for label, action, *options in [
            ("`call-otus`", "call-otus"),
            ("with `--p-test dbotu3`", "call-otus", "--p-test", "dbotu3"),
            ("`analyze-otus`", "analyze-otus"),
        ]:
            usage = run_measured([QIIME, "dbotu", action, *inputs, *options, "--output-dir", f"{folder}/{len(row)}"])
            row[label] = f"{usage.cpu_seconds:.1f} s, {usage.peak_megabytes:,.0f} MB"
    return row


if __name__ == "__main__":
    main()
