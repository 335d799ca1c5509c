"""Faith's PD on held-out reads, beside the extrapolation of Chao et al. (2015), and after DADA2 and filters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import average
from scipy.spatial.distance import pdist
from skbio import TreeNode

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.richness.pipelines import CHAINS, STEPS, Run
from benchmarks.richness.scoring import LIMITS, as_table, held, load_counts, median_error, thinned
from q2_dbotu.richness import fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.phylogeny import Branches, FeatureTree
from q2_dbotu.richness.tree import Tree

STUDIES = ("stool-storage", "hmp-454")
_FILTERS = ("A total of 10", "0.1% of the study", "As Deblur", "10 in the sample", "0.1% of the sample")
_SPLITS = 5


def main() -> None:
    data, rows = parser_with_data(__doc__).parse_args().data, []
    for name in STUDIES:
        counts, ids = load_counts(data / name), load_table(data / name).ids("observation")
        tree, rng = Tree.from_newick((data / name / "tree.nwk").read_text()), np.random.default_rng(0)
        for label, share in (("Tenfold up", 0.1), ("Twofold up", 0.5), ("Fourfold down", 0.25)):
            splits = [thinned(counts, (share * counts.sum(axis=1)).astype(int), rng) for _ in range(_SPLITS)]
            pairs = [(counts, fewer) if "down" in label else (fewer, counts) for fewer in splits]
            rows.append({"Table": name, "Step": label} | _summary(pairs, ids, tree))
        for label in _FILTERS:  # from the last splits, which have a quarter of the reads
            chain, steps = CHAINS[label], ((counts, splits[0]), (splits[0], counts))
            pairs = [(chain(given), chain.one_at_a_time(given, other)) for given, other in steps]
            rows.append({"Table": name, "Step": f"{label}; fourfold down and up"} | _summary(pairs, ids, tree))
    run = Run.load(data / "miseq-sop-dada2")
    tree = average_linkage(run.feature_ids)
    for label in ("÷4", "×2", "×4"):
        pair = tuple(run.counts[part] for part in STEPS[label])
        rows.append({"Table": run.name, "Step": label} | _summary([pair], run.feature_ids, tree))
    print_table("90% intervals for Faith's PD", rows)


def average_linkage(sequences: Sequence[str]) -> Tree:
    """Join sequences that start at one primer by their share of differing bases."""
    length = min(map(len, sequences))
    distances = pdist([list(sequence[:length].encode()) for sequence in sequences], "hamming")
    return Tree.of(TreeNode.from_linkage_matrix(average(distances), list(sequences)))


def _summary(pairs: Sequence[Sequence[np.ndarray]], ids: Sequence[str], tree: Tree) -> dict[str, object]:
    """Predict each pair's second table from its first."""
    rows = []
    for given, target in pairs:
        features = FeatureTree(tree, ids, given.any(axis=0) | target.any(axis=0))
        table = as_table(given).update_ids(dict(zip(map(str, range(len(ids))), ids, strict=True)), "observation")
        fit = fit_richness(table, credible_level=SCORED_LEVEL, phylogeny=tree)
        for at, (own, other) in enumerate(zip(given, target, strict=True)):
            seen, truth = (features.branches(row.nonzero()[0], row[row > 0]) for row in (own, other))
            limits = fit[str(at)].diversity_at(other.sum())[-1, :, 0]
            rows.append([*limits, truth.lengths.sum(), chao(seen, other.sum())])
    scores = pd.DataFrame(rows, columns=[*LIMITS, "truth", "chao"]).dropna().round(8)
    ours, theirs = ((scores[each] - scores["truth"]).abs().mean() for each in ("estimate", "chao"))
    is_upward = all(given.sum() < target.sum() for given, target in pairs)
    return {
        "Cases": len(scores),
        "Held": f"{held(scores):.0%}",
        "Error": f"{median_error(scores):.1%}",
        "Mean error ÷ Chao's": f"{ours / theirs:.2f}" if is_upward else "",
    }


def chao(branches: Branches, depth: int) -> float:
    """Extrapolate from the length of the branches with one read, and with two."""
    reads = branches.sample.reads
    once, twice = (branches.lengths[branches.counts == count].sum() for count in (1, 2))
    unseen = (reads - 1) / reads * once**2 / (2 * twice) if once and twice else 0
    found = 1 - (1 - once / (reads * unseen + once)) ** max(depth - reads, 0) if unseen else 0
    return float(branches.lengths.sum() + unseen * found)


if __name__ == "__main__":
    main()
