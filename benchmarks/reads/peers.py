"""DADA2 and vsearch's chain, from Debian. Each is given the primers, which cutadapt removes off the clock."""

import itertools
import pickle
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import PEERS, apt_install, run_measured
from benchmarks.reads.sets import ReadSet, records
from q2_dbotu.sequences.packed import reverse_complement

Files = dict[str, tuple[Path, ...]]
Result = tuple[pd.DataFrame, float]  # a table by sequence and sample, and CPU seconds

_MOST_ERRORS, _LEAST_OVERLAP = 2, 20  # q2-dada2's limit, and its overlap of 12 with room for longer amplicons
# As q2-dada2 runs it, with R's start-up left out of the time.
_DADA2_SCRIPT = """
suppressMessages(library(dada2))
arguments <- commandArgs(TRUE)
files <- read.delim(arguments[1], header = FALSE, colClasses = "character")
lengths <- as.integer(arguments[-(1:3)])
is_paired <- ncol(files) == 3
is_long <- arguments[3] == "long"
start <- proc.time()
filtered <- lapply(files[-1], paste0, ".filtered.gz")
invisible(filterAndTrim(
  files[[2]], filtered[[1]], if (is_paired) files[[3]], if (is_paired) filtered[[2]],
  truncLen = lengths, maxEE = 2, truncQ = 2, rm.phix = !is_long
))
passed <- file.exists(filtered[[1]])
filtered <- lapply(filtered, function(paths) setNames(paths, files[[1]])[passed])
if (is_long) setDadaOpt(BAND_SIZE = 32)
rates <- if (is_long) PacBioErrfun else loessErrfun
fits <- lapply(filtered, function(paths) {
  errors <- learnErrors(paths, errorEstimationFunction = rates, verbose = 0)
  lapply(paths, function(path) dada(path, errors, verbose = 0))
})
merged <- if (is_paired) Map(mergePairs, fits[[1]], filtered[[1]], fits[[2]], filtered[[2]]) else fits[[1]]
table <- removeBimeraDenovo(makeSequenceTable(merged), minFoldParentOverAbundance = if (is_long) 3.5 else 1)
seconds <- sum((proc.time() - start)[1:2])
write.table(t(table), arguments[2], sep = "\\t", quote = FALSE, col.names = NA)
cat("\\n", seconds)
"""


def dada2(reads: ReadSet) -> Result:
    apt_install("r-bioc-dada2")
    return _once(reads, _dada2)


def vsearch(reads: ReadSet) -> Result:
    apt_install("vsearch")
    return _once(reads, _vsearch)


def _once(reads: ReadSet, peer: Callable[[Files, Path], Result]) -> Result:
    """The peers take minutes, so results are kept on disk."""
    saved = PEERS / "reads" / f"{reads.name}{peer.__name__}"
    if not saved.exists():
        with tempfile.TemporaryDirectory() as folder:
            result = peer(_without_primers(reads, Path(folder)), Path(folder))
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(pickle.dumps(result))
    return pickle.loads(saved.read_bytes())


def _without_primers(reads: ReadSet, folder: Path) -> Files:
    apt_install("cutadapt")
    files = {}
    for sample, paths in reads.files.items():
        outputs = files[sample] = tuple(folder / path.name for path in paths)
        options = ["--discard-untrimmed"] if reads.primers else []
        options += ["--revcomp"] if reads.primers and len(paths) == 1 else []
        for flag, output, step in zip(("-a", "-A"), outputs, (1, -1), strict=False):
            options += ["-o" if flag == "-a" else "-p", output]
            for first, second in (pair[::step] for pair in reads.primers):
                options += [flag, f"{first};required;o=12...{reverse_complement(second)};optional"]
        subprocess.run(["cutadapt", "--quiet", "-Z", "-e", "0.15", "-m", "50", *options, *paths], check=True)
    return files


def _best_truncation(files: Files, folder: Path) -> list[int]:
    """Return the lengths that pass most pairs through DADA2's filter and still overlap. Single reads are left whole."""
    if len(next(iter(files.values()))) == 1:
        return [0]
    paths = max(files.values(), key=lambda paths: paths[0].stat().st_size)
    subprocess.run(
        ["vsearch", *map(str, _merging(paths, folder / "sizes")), "--quiet"], capture_output=True, check=True
    )
    sizes = {record.name: len(record) for record in itertools.islice(records(folder / "sizes"), 5000)}
    pairs = [pair for pair in itertools.islice(zip(*map(records, paths), strict=True), 5000) if pair[0].name in sizes]
    amplicons = np.array([sizes[pair[0].name] for pair in pairs])
    choices = [0, *range(100, max(len(read) for pair in pairs for read in pair) + 1, 10)]  # 0 is no truncation
    passes, lengths = np.zeros((2, 2, len(choices), len(pairs)), int)
    for row, pair in enumerate(pairs):
        for mate, read in enumerate(pair):
            errors = np.cumsum(10 ** ((33 - np.frombuffer(read.qualities.encode(), np.uint8).astype(int)) / 10))
            kept = np.array([len(read), *choices[1:]])
            lengths[mate, :, row] = kept
            passes[mate, :, row] = (kept <= len(read)) & (errors.take(kept - 1, mode="clip") <= _MOST_ERRORS)
    overlaps = lengths[0][:, None] + lengths[1] - amplicons >= _LEAST_OVERLAP
    totals = (passes[0][:, None] * passes[1] * overlaps).sum(axis=2)
    return [choices[place] for place in np.unravel_index(totals.argmax(), totals.shape)]


def _dada2(files: Files, folder: Path) -> Result:
    listing, script, table = folder / "files.tsv", folder / "dada2.R", folder / "table.tsv"
    listing.write_text("".join("\t".join(map(str, [sample, *paths])) + "\n" for sample, paths in files.items()))
    script.write_text(_DADA2_SCRIPT)
    is_long = max(len(read) for paths in files.values() for read in itertools.islice(records(paths[0]), 10)) > 1000
    command = ["Rscript", script, listing, table, "long" if is_long else "short", *_best_truncation(files, folder)]
    seconds = float(run_measured(command).output.split()[-1])
    return pd.read_csv(table, sep="\t", index_col=0), seconds


def _merging(paths: tuple[Path, ...], output: Path) -> list[object]:
    options = ["--fastq_allowmergestagger", "--fastq_maxdiffs", 40, "--threads", 1, "--fastqout", output]
    return ["--fastq_mergepairs", paths[0], "--reverse", paths[1], *options]


def _vsearch(files: Files, folder: Path) -> Result:
    """Merge, filter, run UNOISE3 at minsize 2 and UCHIME3, and map all merged reads, dereplicated, at 97%."""
    seconds = 0.0

    def run(*options: object) -> str:
        nonlocal seconds
        usage = run_measured(["sh", "-c", 'exec "$@" 2> /dev/null', "-", "vsearch", *options, "--quiet"])
        seconds += usage.cpu_seconds
        return usage.output

    good, every, merged, scratch, distinct, variants, otus, table = (folder / str(number) for number in range(8))
    with good.open("w") as good_file, every.open("w") as every_file:
        for sample, paths in files.items():
            if len(paths) == 2:
                run(*_merging(paths, merged))
            filtering = ["--fastq_filter", merged if len(paths) == 2 else paths[0], "--fastq_qmax", 93]
            run(*filtering, "--fastq_maxee", 1, "--fastaout", scratch)
            good_file.write(scratch.read_text())
            labels = ["--sizeout", "--relabel", "read", "--sample", sample.replace("-", "_"), "--fastq_qmax", 93]
            every_file.write(run("--fastx_uniques", filtering[1], *labels, "--fastaout", "-"))
    run("--derep_fulllength", good, "--sizeout", "--output", distinct)
    run("--cluster_unoise", distinct, "--minsize", 2, "--sizein", "--sizeout", "--threads", 1, "--centroids", variants)
    run("--uchime3_denovo", variants, "--sizein", "--relabel", "otu", "--nonchimeras", otus)
    run("--usearch_global", every, "--db", otus, "--id", 0.97, "--sizein", "--threads", 1, "--otutabout", table)
    sequences = {record.name: record.sequence.upper() for record in records(otus)} if otus.stat().st_size else {}
    names = {sample.replace("-", "_"): sample for sample in files}
    return pd.read_csv(table, sep="\t", index_col=0).rename(index=sequences, columns=names), seconds
