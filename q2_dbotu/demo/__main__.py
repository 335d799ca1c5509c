"""`python -m q2_dbotu.demo` writes the tutorial's simulated study into the current folder, as plain files."""

import gzip
from pathlib import Path

from biom.util import biom_open

from q2_dbotu.demo.tutorial import tutorial_metadata, tutorial_reads, tutorial_study, tutorial_taxonomy

_FILES = ("table.biom", "sequences.fasta", "taxonomy.tsv", "metadata.tsv", "fastq")


def main() -> None:
    if existing := [name for name in _FILES if Path(name).exists()]:
        raise SystemExit(f"This folder already holds {', '.join(existing)}. Run the command in an empty one.")
    study = tutorial_study()
    table, sequences, taxonomy, metadata, reads = map(Path, _FILES)
    with biom_open(str(table), "w") as file:
        study.table.to_hdf5(file, "q2-dbotu")
    sequences.write_text("".join(f">{id_}\n{sequence}\n" for id_, sequence in study.sequences.items()))
    tutorial_taxonomy(study).to_csv(taxonomy, sep="\t")
    tutorial_metadata(study).to_csv(metadata, sep="\t")
    reads.mkdir()
    for sample, mates in tutorial_reads(study):
        for number, fastq in enumerate(mates, 1):
            (reads / f"{sample}_0_L001_R{number}_001.fastq.gz").write_bytes(gzip.compress(fastq, 1, mtime=0))
    print(f"Simulated {study.table.shape[0]:,} sequences of {len(set(study.strain_of.values()))} strains.")


if __name__ == "__main__":
    main()
