"""Faith's PD on held-out reads, beside the extrapolation of Chao et al. (2015)."""

import numpy as np
import pandas as pd

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.richness.scoring import LIMITS, as_table, held, load_counts, median_error, thinned
from q2_dbotu.richness import fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.phylogeny import Branches, FeatureTree
from q2_dbotu.richness.tree import Tree

STUDIES = ("stool-storage", "hmp-454")
_SPLITS = 5


def main() -> None:
    data, rows = parser_with_data(__doc__).parse_args().data, []
    for name in STUDIES:
        counts, ids = load_counts(data / name), load_table(data / name).ids("observation")
        tree = Tree.from_newick((data / name / "tree.nwk").read_text())
        features, rng = FeatureTree(tree, ids, counts.any(axis=0)), np.random.default_rng(0)
        for label, share in (("Tenfold up", 0.1), ("Twofold up", 0.5), ("Fourfold down", 0.25)):
            parts = []
            for _ in range(_SPLITS):
                fewer = thinned(counts, (share * counts.sum(axis=1)).astype(int), rng)
                given, target = (counts, fewer) if "down" in label else (fewer, counts)
                table = as_table(given).update_ids(
                    dict(zip(map(str, range(len(ids))), ids, strict=True)), "observation"
                )
                fit = fit_richness(table, credible_level=SCORED_LEVEL, phylogeny=tree)
                for at, (own, other) in enumerate(zip(given, target, strict=True)):
                    seen, truth = (features.branches(row.nonzero()[0], row[row > 0]) for row in (own, other))
                    limits = fit[str(at)].diversity_at(other.sum())[-1, :, 0]
                    parts.append([*limits, truth.lengths.sum(), chao(seen, other.sum())])
            scores = pd.DataFrame(parts, columns=[*LIMITS, "truth", "chao"])
            ours, theirs = ((scores[each] - scores["truth"]).abs().mean() for each in ("estimate", "chao"))
            rows.append(
                {
                    "Table": name,
                    "Step": label,
                    "Cases": len(scores),
                    "Held": f"{held(scores):.0%}",
                    "Error": f"{median_error(scores):.1%}",
                    "Mean error ÷ Chao's": f"{ours / theirs:.2f}" if "up" in label else "",
                }
            )
    print_table("90% intervals for Faith's PD", rows)


def chao(branches: Branches, depth: int) -> float:
    """Extrapolate from the length of the branches with one read, and with two."""
    reads = branches.sample.reads
    once, twice = (branches.lengths[branches.counts == count].sum() for count in (1, 2))
    unseen = (reads - 1) / reads * once**2 / (2 * twice) if once and twice else 0
    found = 1 - (1 - once / (reads * unseen + once)) ** max(depth - reads, 0) if unseen else 0
    return float(branches.lengths.sum() + unseen * found)


if __name__ == "__main__":
    main()
