"""Faith's phylogenetic diversity (PD): the branch length between a tree's root and the features that a sample holds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.richness.interpolation import chance_missed
from q2_dbotu.richness.models.denoised import run_scores
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.settings import Phylogeny

# Fitted to held-out reads of stool-storage and hmp-454; benchmarks/richness/phylogeny.py scores them.
_SLOPE_FRACTION = 0.25  # the slope of log PD on log richness is taken from this fraction of the reads up
_SLOPE_SD = 0.065  # of that slope, as it goes on beyond the sample's depth
_SHARED_SLOPE_SD = 0.08  # more, where a pipeline drops features: those with near relatives go first
_USUAL_SLOPE = 0.75  # for a table that shows none
_USUAL_VARIATION = 1.5  # the variance, over the squared mean, of the length that a feature alone adds
_FEATURES_FOR_VARIATION = 10  # the weight of that value beside a sample's own features
_CURVE_POWERS = np.sqrt(np.linspace(0, 1, 16))  # of the reads, at which PD is tabulated against richness
# Punctuation, and the quoted or plain name and the length that follow it, with any blanks and comments between.
_GAP = r"\s*(?:\[[^\]]*\]\s*)*"
_NEWICK_TOKEN = re.compile(rf"([(),;]|^){_GAP}(?:'((?:[^']|'')*)'|([^\s(),;:\[]*)){_GAP}(?::\s*([^\s(),;\[]+){_GAP})?")


@dataclass(frozen=True)
class Tree:
    """A rooted tree's nodes, each before its descendants. The root has the parent −1, and a missing length is NaN."""

    parents: np.ndarray
    lengths: np.ndarray
    names: Sequence[str | None]

    @classmethod
    def of(cls, root: Phylogeny) -> "Tree":
        if isinstance(root, Tree):
            return root
        if not hasattr(root, "children"):
            raise TypeError(
                f"The phylogeny is a {type(root).__name__}, not a tree. "
                "Give skbio.TreeNode.read(path, convert_underscores=False)."
            )
        nodes, parents, pending = list[Any](), list[int](), [(root, -1)]
        while pending:
            node, parent = pending.pop()
            pending += [(child, len(nodes)) for child in node.children]
            nodes.append(node)
            parents.append(parent)
        return cls(np.array(parents), np.array([node.length for node in nodes], float), [node.name for node in nodes])

    @classmethod
    def from_newick(cls, text: str) -> "Tree":
        """Read a tree. scikit-bio's reader would take longer over a large one than all the estimates do."""
        parents, lengths, names, node = [-1], [np.nan], list[str | None]([None]), 0
        for mark, quoted, plain, length in _NEWICK_TOKEN.findall(text):
            if mark == ";" or (mark in (",", ")") and node == 0):
                if mark == ";" and node == 0:
                    return cls(np.array(parents), np.array(lengths), names)
                break
            if mark == ")":
                node = parents[node]
            elif mark:
                parents.append(node if mark == "(" else parents[node])
                lengths.append(np.nan)
                names.append(None)
                node = len(parents) - 1
            if length:
                lengths[node] = float(length)
            if plain or quoted:
                names[node] = plain or quoted.replace("''", "'")
        raise ValueError("The phylogeny's brackets don't match, or it lacks its last ';'. Make the tree again.")


class FeatureTree:
    """A tree whose tips are a table's features."""

    def __init__(self, tree: Tree, feature_ids: Sequence[str], has_reads: np.ndarray) -> None:
        self._parents = np.append(tree.parents, -1).astype(np.int32)  # reduceat needs a place past the last node
        self._tips = np.zeros(len(feature_ids), dtype=int)
        self._tips[has_reads] = _find_tips(tree, [feature_ids[row] for row in has_reads.nonzero()[0]])
        if n_missing := np.count_nonzero(~np.isfinite(tree.lengths[1:])):
            raise ValueError(
                f"{n_missing:,} branches of the phylogeny have no length, and Faith's PD is a sum of lengths. "
                "Give a tree with branch lengths, such as `qiime phylogeny align-to-tree-mafft-fasttree` makes."
            )
        parents, heights = tree.parents.tolist(), np.nan_to_num(tree.lengths).tolist()
        last = list(range(len(parents)))
        for node in range(1, len(parents)):
            heights[node] += heights[parents[node]]
        for node in range(len(parents) - 1, 0, -1):
            last[parents[node]] = max(last[parents[node]], last[node])
        self._heights, self._last_descendants = np.array(heights), np.array(last)

    def branches(self, rows: np.ndarray, counts: np.ndarray) -> "Branches":
        """Return the part of the tree that leads to these rows of the table, with unbranched paths joined."""
        order = self._tips[rows].argsort()
        tips, reads_before = self._tips[rows][order], np.append(0, counts[order].cumsum())
        nodes = np.union1d(tips, self._common_ancestors(tips))
        lengths = self._heights[nodes] - np.append(0, self._heights[self._common_ancestors(nodes)])
        first, end = tips.searchsorted(nodes), tips.searchsorted(self._last_descendants[nodes], side="right")
        distinct, places = np.unique(reads_before[end] - reads_before[first], return_inverse=True)
        return Branches(Sample.of(counts), distinct, np.bincount(places, lengths), lengths[end - first == 1])

    def _common_ancestors(self, nodes: np.ndarray) -> np.ndarray:
        """Return that of each node and the next: the first among the parents of the nodes from one to the other."""
        return np.minimum.reduceat(self._parents, nodes + 1)[:-1]


@dataclass(frozen=True)
class Branches:
    """A sample's branches: those with `counts[i]` reads below them add up to `lengths[i]`."""

    sample: Sample
    counts: np.ndarray
    lengths: np.ndarray
    tip_lengths: np.ndarray

    def subsampled(self, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean richness and the mean PD of random subsets of the reads (Nipperess and Matsen 2013)."""
        sample, drawn = self.sample, depths[:, None]
        richness = (1 - chance_missed(sample.counts, sample.reads, drawn)) @ sample.features
        return richness, np.maximum((1 - chance_missed(self.counts, sample.reads, drawn)) @ self.lengths, 1e-300)

    @cached_property
    def log_rises(self) -> np.ndarray:
        """How much log richness and log PD rise over the last of the sample's reads."""
        reads = self.sample.reads
        return np.diff(np.log(self.subsampled(np.array([max(_SLOPE_FRACTION * reads, 1), reads]))))[:, 0]


class PhylogeneticDiversity:
    """A sample's PD as a function of its richness, so that it follows what the model and the pipeline do to that."""

    def __init__(self, branches: Branches, usual_rises: np.ndarray, *, is_complete: bool) -> None:
        self.branches, self._usual_rises = branches, usual_rises
        self._shared_error = 0.0 if is_complete else _SHARED_SLOPE_SD * run_scores()[2]

    def at_richness(self, richness: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(richness, 1))
        beyond = np.maximum(logs - self._log_curve[0, -1], 0)
        # A usual sample's slope is thus drawn halfway to the table's, and one that hardly rises takes the table's.
        of_richness, of_length = self.branches.log_rises + self._usual_rises
        return np.exp(np.interp(logs, *self._log_curve) + of_length / of_richness * beyond)

    def draws(self, richness: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return draws of PD, given those of richness at each depth, and normal scores."""
        observed, own = self.branches.sample.observed, np.exp(self._log_curve[1, -1])
        mean = richness.mean(axis=-1, keepdims=True)
        ratio, length = mean / observed, self.at_richness(mean)
        # The features that come or go differ in the length that each adds.
        changed = np.maximum(np.abs(mean - observed), 1e-9)
        of_features = self._variation * (1 - own / length) ** 2 / changed * np.minimum(ratio, 1)
        spread = np.sqrt(of_features + (_SLOPE_SD * np.log(np.maximum(ratio, 1))) ** 2)
        return self.at_richness(richness) * np.exp(spread * scores + self._shared_error * np.log(ratio))

    @cached_property
    def _log_curve(self) -> np.ndarray:
        return np.log(self.branches.subsampled(float(self.branches.sample.reads) ** _CURVE_POWERS))

    @cached_property
    def _variation(self) -> float:
        lengths = self.branches.tip_lengths
        weight = lengths.size / (lengths.size + _FEATURES_FOR_VARIATION)
        return weight * lengths.var() / max(lengths.mean() ** 2, 1e-300) + (1 - weight) * _USUAL_VARIATION


def usual_rises(branches: Iterable[Branches]) -> np.ndarray:
    """Return the mean of the samples' `log_rises`."""
    return np.mean([each.log_rises for each in branches], axis=0) + 1e-6 * np.array([1, _USUAL_SLOPE])


def _find_tips(tree: Tree, feature_ids: list[str]) -> list[int]:
    # A node that is not the parent of the next is a tip. Newick readers may turn underscores into spaces.
    tips, repeated = dict[str, int](), set[str]()
    for node in np.flatnonzero(np.append(tree.parents[1:], -1) != np.arange(tree.parents.size)).tolist():
        name = str(tree.names[node]).replace("_", " ")
        if tips.setdefault(name, node) != node:
            repeated.add(name)
    names = [name.replace("_", " ") for name in feature_ids]
    if missing := [feature for feature, name in zip(feature_ids, names, strict=True) if name not in tips]:
        raise ValueError(
            f"The phylogeny lacks {len(missing):,} of the table's {len(names):,} features: {name_some(missing)}. Build "
            "it from this table's sequences, or remove those features with `qiime phylogeny filter-table`."
        )
    if twice := [feature for feature, name in zip(feature_ids, names, strict=True) if name in repeated]:
        raise ValueError(f"The phylogeny has more than one tip for {name_some(twice)}. Keep one tip for each feature.")
    return [tips[name] for name in names]
