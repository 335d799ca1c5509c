"""CPU time of the richness estimates beside iNEXT, and time and memory through the command line."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import biom
import numpy as np
import scipy.sparse
from biom.util import biom_open

from benchmarks.common import QIIME, cpu_seconds, load_table, parser_with_data, print_table, run_measured
from benchmarks.richness.peers import run_peer
from q2_dbotu.richness import estimate_richness
from q2_dbotu.richness.table import SampleTable

DEEP_READS = 100_000
_DEEP_SAMPLES = 3
_COPIES = 10
_TIPS = 50_000


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--only", choices=["peers", "scale", "tree"], help="run one of the parts")
    arguments = parser.parse_args()
    if arguments.only in (None, "peers"):
        compare_with_peers(load_table(arguments.data / "global-patterns"))
    if arguments.only in (None, "scale"):
        measure_scale(arguments.data / "mackerel")
    if arguments.only in (None, "tree"):
        measure_tree([arguments.data / name for name in ("stool-storage", "mackerel")])


def compare_with_peers(study: biom.Table) -> None:
    """Time samples thinned to 100,000 reads: at their full million, iNEXT takes minutes on each."""
    rng = np.random.default_rng(0)
    deep = [counts.astype(int) for counts in study.iter_data() if counts.sum() >= DEEP_READS]
    counts = np.transpose([rng.multivariate_hypergeometric(sample, DEEP_READS) for sample in deep])
    table = biom.Table(counts, study.ids("observation"), [f"s{at}" for at in range(len(deep))])
    ours = cpu_seconds(lambda: estimate_richness(table, depth=2 * DEEP_READS)) / len(deep)
    by_richness = sorted(SampleTable(table).samples.values(), key=lambda sample: sample.observed)
    cases = [(sample.feature_counts(), 2 * DEEP_READS) for sample in by_richness[4 :: len(deep) // _DEEP_SAMPLES]]
    seconds = {
        "estimate_richness, with the Hill numbers": ours,
        "iNEXT's estimateD(), richness alone": run_peer("inext-seconds", cases).mean(),
        "iNEXT's estimateD(), with the Hill numbers": run_peer("inext-hill-seconds", cases[1:2]).mean(),
    }
    rows = [
        {"Program": name, "CPU ms a sample": f"{1000 * time:,.1f}", "Ratio": f"{time / ours:,.0f}×"}
        for name, time in seconds.items()
    ]
    print_table(f"Samples of {DEEP_READS:,} reads", rows)


def measure_scale(study: Path) -> None:
    table = load_table(study)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        outputs = {
            "estimate-richness": ["--o-richness", folder / "richness", "--o-estimates", folder / "estimates"],
            "visualize-richness": ["--o-visualization", folder / "report"],
            "check-richness": ["--o-visualization", folder / "checks"],
        }
        # The report does all that the estimates do, and the checks use a fixed number of samples.
        for copies, actions in ((1, list(outputs)), (_COPIES, ["visualize-richness"])):
            artifact = _import_copies(table, copies, folder)
            for action in actions:
                usage = run_measured([QIIME, "dbotu", action, "--i-table", artifact, *outputs[action]])
                rows.append(
                    {
                        "Action": action,
                        "Samples": f"{copies * table.shape[1]:,}",
                        "CPU s": f"{usage.cpu_seconds:.1f}",
                        "Peak MB": f"{usage.peak_megabytes:.0f}",
                    }
                )
    print_table("Through the command line, start-up included", sorted(rows, key=lambda row: row["Action"]))


def measure_tree(studies: list[Path]) -> None:
    import qiime2
    from qiime2.plugins.dbotu.actions import estimate_richness as action

    rng, rows = np.random.default_rng(0), []
    for study in studies:
        table = load_table(study)
        names = list(table.ids("observation"))
        clades = [f"{name}:0.02" for name in names + [f"tip{at}" for at in range(_TIPS - len(names))]]
        while len(clades) > 1:
            at = int(rng.integers(len(clades) - 1))
            clades[at] = f"({clades[at]},{clades.pop()}):{rng.exponential(0.02):.5f}"
        with tempfile.NamedTemporaryFile("w") as file:
            print(clades[0] + ";", file=file, flush=True)
            tree = qiime2.Artifact.import_data("Phylogeny[Rooted]", file.name)
        counts = qiime2.Artifact.import_data("FeatureTable[Frequency]", table)
        seconds = [cpu_seconds(partial(action, counts, phylogeny=each), 2) for each in (None, tree)]
        rows.append({"Table": study.name, "Without": f"{seconds[0]:.2f}", "With the tree": f"{seconds[1]:.2f}"})
    print_table(f"CPU seconds of estimate-richness through the Artifact API, with {_TIPS:,} tips", rows)


def _import_copies(table: biom.Table, copies: int, folder: Path) -> Path:
    ids = [f"{sample}.{copy}" for copy in range(copies) for sample in table.ids()]
    with biom_open(str(folder / "table.biom"), "w") as file:
        biom.Table(scipy.sparse.hstack([table.matrix_data] * copies), table.ids("observation"), ids).to_hdf5(file, "")
    paths = ["--input-path", folder / "table.biom", "--output-path", folder / "table.qza"]
    subprocess.run(
        [QIIME, "tools", "import", "--type", "FeatureTable[Frequency]", *paths], check=True, capture_output=True
    )
    return folder / "table.qza"


if __name__ == "__main__":
    main()
