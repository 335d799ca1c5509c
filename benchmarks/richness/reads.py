"""Richness after `denoise`, run afresh with half of the samples at fewer reads."""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import parser_with_data, print_table
from benchmarks.otu.measures import load_sequences
from benchmarks.richness.scoring import (
    as_table,
    by_name,
    has_finding,
    held_by_measure,
    median_error,
    of_richness,
    predictions,
    random_half,
)
from q2_dbotu.demo.sequencing import sequence_reads, typical_qualities, with_primers
from q2_dbotu.reads import denoise
from q2_dbotu.richness import fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL

Reads = dict[str, list[list[bytes]]]  # the lines of each sample's files
SETS = ("16s-v4-lake", "coi-eif3l-flies", "16s-mock-forward", "16s-v3v4")
_FEWEST_COMPARED = 8
_SIMULATED = (16, 4000)  # samples, and the reads of each


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--splits", type=int, default=20, help="random halves of each set")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    sets = {name: _load(arguments.data / "reads" / name / "reads") for name in SETS}
    sets |= {f"simulated, σ = {each}": _simulate(arguments.data / "moving-pictures", each, rng) for each in (1.2, 2.5)}
    rows = [{"Reads": name, **_score(reads, arguments.splits, rng)} for name, reads in sets.items()]
    print_table("90% intervals that held at two- and fourfold down and twofold up; findings at fourfold", rows)


def _score(reads: Reads, n_splits: int, rng: np.random.Generator) -> dict[str, object]:
    full, scores, findings = _denoised(reads, np.ones(len(reads))), [], []
    for split in range(n_splits if len(reads) >= _FEWEST_COMPARED else 2):
        is_shallow = np.arange(len(reads)) % 2 == split if split < 2 else random_half(len(reads), rng)
        quarter = _denoised(reads, np.where(is_shallow, 0.25, 1))
        if len(reads) >= _FEWEST_COMPARED and split >= 2:
            findings.append(has_finding(quarter, is_shallow))
        if split < 2:
            half = _denoised(reads, np.where(is_shallow, 0.5, 1))
            for given, target in ((quarter, half), (half, full), (full, half), (full, quarter)):
                fit, targets = fit_richness(as_table(given), credible_level=SCORED_LEVEL), by_name(target)
                scores.append(predictions(fit, {str(row): targets[str(row)] for row in is_shallow.nonzero()[0]}))
    together = pd.concat(scores)
    return {
        "Taken as": fit.model.pipeline.kind.value,
        "Cases": len(of_richness(together).dropna()),
        "Held": held_by_measure(together),
        "Error": f"{median_error(of_richness(together)):.1%}",
        "With a finding": f"{sum(findings)} of {len(findings)}",
    }


def _denoised(reads: Reads, shares: np.ndarray) -> np.ndarray:
    """Return the counts, samples × features, from the first part of each sample's reads."""
    with tempfile.TemporaryDirectory() as folder:
        files = {name: [Path(folder, f"{name}-{mate}.fastq") for mate in range(len(reads[name]))] for name in reads}
        for (name, mates), share in zip(reads.items(), shares, strict=True):
            for path, lines in zip(files[name], mates, strict=True):
                path.write_bytes(b"".join(lines[: 4 * int(share * len(lines) / 4)]))
        table = denoise({name: tuple(paths) if len(paths) > 1 else paths[0] for name, paths in files.items()}).table
    return table.to_dataframe(dense=True).reindex(columns=list(reads), fill_value=0).T.to_numpy(np.int64)


def _load(folder: Path) -> Reads:
    reads: Reads = {}
    for path in sorted(folder.glob("*.fastq.gz")):
        reads.setdefault(path.name.rsplit("_", 1)[0], []).append(gzip.decompress(path.read_bytes()).splitlines(True))
    return reads


def _simulate(study: Path, spread: float, rng: np.random.Generator) -> Reads:
    """Sequence samples that vary around one lognormal community of a real study's sequences."""
    genes = [with_primers(str(gene)) for gene in load_sequences(study / "seqs.fasta").values()]
    abundances = rng.lognormal(0, spread, len(genes))
    qualities, (n_samples, depth), reads = typical_qualities(rng, 150)[:1], _SIMULATED, {}
    for sample in range(n_samples):
        shares = abundances * rng.lognormal(0, 1, len(genes))
        sources = rng.choice(len(genes), depth, p=shares / shares.sum())
        files = sequence_reads(rng, genes, sources, qualities, pcr_errors=2e-4, chimera_share=0.03)
        reads[f"s{sample}"] = [file.splitlines(True) for file in files]
    return reads


if __name__ == "__main__":
    main()
