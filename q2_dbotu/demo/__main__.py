"""`python -m q2_dbotu.demo` writes the tutorial's simulated study into the current folder, as plain files."""

from pathlib import Path

from biom.util import biom_open

from q2_dbotu.demo.tutorial import tutorial_study

_FILES = ("table.biom", "sequences.fasta", "taxonomy.tsv", "metadata.tsv")


def main() -> None:
    if existing := [name for name in _FILES if Path(name).exists()]:
        raise SystemExit(f"This folder already holds {', '.join(existing)}. Run the command in an empty one.")
    study = tutorial_study()
    table, sequences, taxonomy, metadata = _FILES
    with biom_open(table, "w") as file:
        study.table.to_hdf5(file, "q2-dbotu")
    Path(sequences).write_text("".join(f">{id_}\n{sequence}\n" for id_, sequence in study.sequences.items()))
    study.taxonomy.to_csv(taxonomy, sep="\t")
    study.metadata.to_csv(metadata, sep="\t")
    print(f"Simulated {study.table.shape[0]:,} sequences of {len(set(study.strain_of.values()))} strains.")


if __name__ == "__main__":
    main()
