"""The other programs: dbotu 1.5.3 from PyPI, and Debian's vsearch, swarm and DADA2."""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import biom
import pandas as pd

from benchmarks.common import PEERS, Usage, apt_install, run_measured
from q2_dbotu.study.table import feature_ids

_DBOTU = PEERS / "dbotu"
# Times the clustering alone, as for our own function; the timer counts CPU time too.
_DBOTU_SCRIPT = """
import signal, sys, time
import biom, dbotu
from Bio import SeqIO

study, cap = sys.argv[1], float(sys.argv[2])
counts = biom.load_table(study + "/table.biom").to_dataframe(dense=True).astype(int)
records = SeqIO.to_dict(SeqIO.parse(study + "/seqs.fasta", "fasta"))
signal.signal(signal.SIGPROF, lambda *_: sys.exit())
start = time.process_time()
signal.setitimer(signal.ITIMER_PROF, cap)
try:
    dbotu.DBCaller(counts, records, 0.1, 10.0, 0.0005).run()
finally:
    print(time.process_time() - start)
"""
# Each sample alone, as by default. A table has no quality scores: DADA2 does better on the reads themselves.
_DADA2_SCRIPT = """
suppressMessages(library(dada2))
cells <- read.table(commandArgs(TRUE)[1], col.names = c("row", "sample", "reads", "sequence"))
samples <- split(cells, cells$sample)
dereplicated <- lapply(samples, function(sample) {
  sizes <- nchar(sample$sequence)
  quals <- outer(sizes, seq_len(max(sizes)), function(size, at) ifelse(at <= size, 30, NA))
  as(list(uniques = setNames(sample$reads, sample$sequence), quals = quals, map = NULL), "derep")
})
fits <- dada(dereplicated, NULL, noqualErrfun, selfConsist = TRUE, MAX_CONSIST = 4, verbose = 0)
if (length(samples) == 1) fits <- list(fits)
sound <- colnames(removeBimeraDenovo(makeSequenceTable(fits)))
cells$centre <- unsplit(lapply(fits, function(fit) fit$sequence[fit$map]), cells$sample)
cells$centre <- ifelse(cells$sequence %in% sound, cells$sequence, cells$centre)
cells <- cells[!duplicated(cells$row) & cells$centre %in% sound, ]
write.table(cbind(cells$row, cells$row[match(cells$centre, cells$sequence)]), row.names = FALSE, col.names = FALSE)
"""
_VSEARCH = ["--sizein", "--threads", 1, "--quiet"]


def dbotu_seconds(study: Path, cap: float) -> float:
    """Return the CPU time of dbotu's clustering, or about `cap` if it was stopped there."""
    if not (_DBOTU / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", _DBOTU], check=True)
        packages = ["dbotu==1.5.3", "biom-format", "pandas<3"]
        subprocess.run([_DBOTU / "bin" / "python", "-m", "pip", "install", "--quiet", *packages], check=True)
        (_DBOTU / "ready").touch()
    return float(run_measured([_DBOTU / "bin" / "python", "-W", "ignore", "-c", _DBOTU_SCRIPT, study, cap]).output)


def run_vsearch(table: biom.Table, sequences: Mapping[str, str]) -> tuple[pd.Series, Usage]:
    """Cluster at 97% identity on one thread; return each feature's OTU and the resources used."""
    apt_install("vsearch")
    with _fasta(table, sequences) as fasta:
        usage = run_measured(["vsearch", "--cluster_size", fasta, "--id", 0.97, *_VSEARCH, "--uc", "-"])
    return _by_id(table, _clusters(usage.output)), usage


def run_unoise(table: biom.Table, sequences: Mapping[str, str], minsize: int) -> tuple[pd.Series, float]:
    """Run UNOISE3 and then UCHIME3, as vsearch has them; return each feature's OTU and the CPU seconds."""
    apt_install("vsearch")
    with _fasta(table, sequences) as fasta, tempfile.NamedTemporaryFile() as centroids:
        options = ["--minsize", minsize, "--sizeout", "--centroids", centroids.name, "--uc", "-"]
        denoising = run_measured(["vsearch", "--cluster_unoise", fasta, *_VSEARCH, *options])
        screening = run_measured(["vsearch", "--uchime3_denovo", centroids.name, *_VSEARCH, "--nonchimeras", "-"])
    sound = {_row(line[1:]) for line in screening.output.splitlines() if line.startswith(">")}
    otus = {row: otu for row, otu in _clusters(denoising.output).items() if otu in sound}
    return _by_id(table, otus), denoising.cpu_seconds + screening.cpu_seconds


def run_swarm(table: biom.Table, sequences: Mapping[str, str]) -> pd.Series:
    apt_install("swarm")
    with _fasta(table, sequences) as fasta:
        output = run_measured(["swarm", "--fastidious", "--usearch-abundance", "--log", "/dev/null", fasta]).output
    return _by_id(table, {_row(label): _row(line) for line in output.splitlines() for label in line.split()})


def run_dada2(table: biom.Table, sequences: Mapping[str, str]) -> pd.Series:
    """Return each feature's variant in its main sample. DADA2 takes minutes, so results are kept on disk."""
    ids, counts = feature_ids(table), table.matrix_data.tocoo()
    cells = sorted(zip(counts.row, counts.col, counts.data, strict=True), key=lambda cell: -cell[2])
    listing = "".join(f"{row} {sample} {reads:.0f} {sequences[ids[row]]}\n" for row, sample, reads in cells if reads)
    saved = PEERS / "dada2" / hashlib.sha256((_DADA2_SCRIPT + listing).encode()).hexdigest()
    if not saved.exists():
        apt_install("r-bioc-dada2")
        saved.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w") as script, tempfile.NamedTemporaryFile("w") as cells_file:
            print(_DADA2_SCRIPT, file=script, flush=True)
            print(listing, file=cells_file, flush=True)
            saved.write_text(run_measured(["Rscript", script.name, cells_file.name]).output)
    return _by_id(table, dict(map(int, line.split()) for line in saved.read_text().splitlines()))


@contextmanager
def _fasta(table: biom.Table, sequences: Mapping[str, str]) -> Iterator[str]:
    """Yield a file of the features that have reads, most abundant first, named by their rows."""
    ids, reads = feature_ids(table), table.sum("observation")
    with tempfile.NamedTemporaryFile("w") as fasta:
        rows = sorted(reads.nonzero()[0], key=lambda row: -reads[row])
        fasta.writelines(f">{row};size={reads[row]:.0f}\n{sequences[ids[row]]}\n" for row in rows)
        fasta.flush()
        yield fasta.name


def _row(label: str) -> int:
    return int(label.partition(";")[0])


def _clusters(uc: str) -> dict[int, int]:
    records = (line.split("\t") for line in uc.splitlines() if line[0] in "SH")
    return {_row(fields[8]): _row(fields[9 if fields[0] == "H" else 8]) for fields in records}


def _by_id(table: biom.Table, otu_rows: Mapping[int, int]) -> pd.Series:
    ids = feature_ids(table)
    return pd.Series({ids[row]: ids[otu] for row, otu in otu_rows.items()}, dtype=object).reindex(ids)
