"""CPU time and memory of remove-contaminants and its report, beside call-otus on the same table."""

import tempfile
from pathlib import Path

import qiime2

from benchmarks.common import QIIME, cpu_seconds, load_table, load_tsv, parser_with_data, print_table, run_measured
from q2_dbotu.contaminants import remove_contaminants
from q2_dbotu.otu import assign_otus


def main() -> None:
    study = parser_with_data(__doc__).parse_args().data / "mackerel"
    table, metadata = load_table(study), load_tsv(study / "metadata.tsv")
    is_blank = metadata.loc[table.ids(), "sample_type"].str.contains("blank|negative")
    metadata = is_blank.map({True: "blank", False: "sample"}).to_frame("kind").rename_axis("sample-id")
    seconds = cpu_seconds(lambda: remove_contaminants(table, metadata, blank_column="kind", blank_values=["blank"]))
    rows: list[dict[str, object]] = [{"Call": "remove_contaminants", "CPU, s": f"{seconds:.2f}"}]
    seconds = cpu_seconds(lambda: assign_otus(table, {each: each for each in table.ids("observation")}), repeats=2)
    rows.append({"Call": "assign_otus", "CPU, s": f"{seconds:.2f}"})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        metadata.to_csv(folder / "metadata.tsv", sep="\t")
        qiime2.Artifact.import_data("FeatureTable[Frequency]", table).save(str(folder / "table"))
        (folder / "seqs.fasta").write_text("".join(f">{each}\n{each}\n" for each in table.ids("observation")))
        qiime2.Artifact.import_data("FeatureData[Sequence]", folder / "seqs.fasta").save(str(folder / "seqs"))
        blanks = ["--m-metadata-file", folder / "metadata.tsv", "--p-blank-column", "kind", "--p-blank-values", "blank"]
        sequences = ["--i-sequences", folder / "seqs.qza"]
        for action, options in (
            ("remove-contaminants", blanks),
            ("analyze-contaminants", blanks),
            ("call-otus", sequences),
        ):
            usage = run_measured(
                [QIIME, "dbotu", action, "--i-table", folder / "table.qza", *options, "--output-dir", folder / action]
            )
            rows.append({"Call": action, "CPU, s": f"{usage.cpu_seconds:.1f}", "MB": f"{usage.peak_megabytes:.0f}"})
    print_table(f"{table.shape[0]:,} features × {table.shape[1]:,} samples, {is_blank.sum()} of them blanks", rows)


if __name__ == "__main__":
    main()
