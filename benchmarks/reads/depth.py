"""Do artefacts grow with depth? One simulated mock with real qualities, from 10,000 to 1,000,000 pairs."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import cpu_seconds, parser_with_data, print_table
from benchmarks.reads import peers
from benchmarks.reads.sets import ReadSet, as_frame, fasta, score, simulate_run, v4_regions
from q2_dbotu.reads import denoise

_DEPTHS = (10_000, 100_000, 1_000_000)
_SAMPLES = 4


def simulate_mock(data: Path, folder: Path, pairs: int) -> ReadSet:
    """The V4 regions of a real mock's members, whose shares span three orders of magnitude."""
    rng, genes = np.random.default_rng(1), v4_regions(fasta(data / "reads" / "16s-mock-forward" / "truth.fasta"))
    shares = rng.permutation(np.geomspace(1, 1000, len(genes)))
    counts = rng.multinomial(pairs // _SAMPLES, shares / shares.sum(), _SAMPLES)
    return simulate_run(data, folder, f"mock-{pairs}", genes, counts)


def main() -> None:
    data, rows = parser_with_data(__doc__).parse_args().data, []
    for pairs in _DEPTHS:
        with tempfile.TemporaryDirectory() as folder:
            reads = simulate_mock(data, Path(folder), pairs)
            own = as_frame(denoise(reads.files)), cpu_seconds(lambda files=reads.files: denoise(files), repeats=1)
            results = {"denoise": own, "DADA2": peers.dada2(reads)}
        rows.append({"Pairs": f"{pairs:,}"})
        for name, (table, seconds) in results.items():
            kept, share = score(reads, table)["kept"], table.to_numpy().sum() / pairs
            rows[-1][name] = f"{kept} / {len(table) - kept}; {share:.0%}; {seconds:.2f} s"
    print_table(f"True sequences kept, of {len(reads.findable)} / other OTUs; reads kept; CPU time", rows)


if __name__ == "__main__":
    main()
