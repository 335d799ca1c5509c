"""Faith's phylogenetic diversity (PD): the branch length between a tree's root and the features that a sample holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.richness.interpolation import chance_missed
from q2_dbotu.richness.models.denoised import run_scores
from q2_dbotu.richness.pipeline import Kind, Pipeline
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.tree import Tree

# Fitted to held-out reads of stool-storage and hmp-454; benchmarks/richness/phylogeny.py scores them.
_SLOPE_FRACTION = 0.25  # the slope of log PD on log richness is taken from this fraction of the reads up
_SLOPE_SD = 0.065  # of that slope, as it goes on beyond the sample's depth
_SHARED_SLOPE_SD = 0.08  # more, where a pipeline drops features: those with near relatives go first
# A sample that was denoised alone loses too few features by a quarter of its reads to show the slope. Set on seven runs
# of DADA2, from four studies, with trees by average linkage.
_DENOISED_SLOPE_FRACTION = 1 / 30
_DENOISED_SLOPE_SD = 0.2
_USUAL_SLOPE = 0.75  # for a table that shows none
_USUAL_VARIATION = 1.5  # the variance, over the squared mean, of the length that a feature alone adds
_FEATURES_FOR_VARIATION = 10  # the weight of that value beside a sample's own features
_CURVE_POWERS = np.sqrt(np.linspace(0, 1, 16))  # of the reads, at which PD is tabulated against richness


class FeatureTree:
    """A tree whose tips are a table's features."""

    def __init__(self, tree: Tree, feature_ids: Sequence[str], has_reads: np.ndarray) -> None:
        self._parents = np.append(tree.parents, -1).astype(np.int32)  # reduceat needs a place past the last node
        self._tips = np.zeros(len(feature_ids), dtype=int)
        present = [feature_ids[row] for row in has_reads.nonzero()[0]]
        self._tips[has_reads] = tree.find_tips(present)
        self._heights, self._last_descendants = tree.heights(), tree.last_descendants()
        if unmeasured := [present[at] for at in np.flatnonzero(~np.isfinite(self._heights[self._tips[has_reads]]))]:
            raise ValueError(
                f"In the phylogeny, a branch that leads to {name_some(unmeasured)} has no length, and Faith's PD is a "
                "sum of lengths. Give a tree that has them, as from `qiime phylogeny align-to-tree-mafft-fasttree`."
            )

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

    def log_rises(self, *, is_denoised: bool) -> np.ndarray:
        """How much log richness and log PD rise over the last of the sample's reads."""
        reads, fraction = self.sample.reads, _DENOISED_SLOPE_FRACTION if is_denoised else _SLOPE_FRACTION
        return np.diff(np.log(self.subsampled(np.array([max(fraction * reads, 1), reads]))))[:, 0]


class PhylogeneticDiversity:
    """A sample's PD as a function of its richness, so that it follows what the model and the pipeline do to that."""

    def __init__(self, branches: Branches, usual_rises: np.ndarray, pipeline: Pipeline) -> None:
        self.branches, self._usual_rises = branches, usual_rises
        self._is_denoised = pipeline.kind is Kind.DENOISED
        shared_sd = _DENOISED_SLOPE_SD if self._is_denoised else _SHARED_SLOPE_SD
        self._shared_error = shared_sd * run_scores()[2] if pipeline.drops_features else 0.0

    def at_richness(self, richness: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(richness, 1))
        beyond = np.maximum(logs - self._log_curve[0, -1], 0)
        return np.exp(np.interp(logs, *self._log_curve) + self._slope * beyond)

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
    def _slope(self) -> float:
        """A usual sample's is drawn halfway to the table's, and one that hardly rises takes the table's."""
        of_richness, of_length = self.branches.log_rises(is_denoised=self._is_denoised) + self._usual_rises
        return float(of_length / of_richness)

    @cached_property
    def _log_curve(self) -> np.ndarray:
        return np.log(self.branches.subsampled(float(self.branches.sample.reads) ** _CURVE_POWERS))

    @cached_property
    def _variation(self) -> float:
        lengths = self.branches.tip_lengths
        weight = lengths.size / (lengths.size + _FEATURES_FOR_VARIATION)
        return weight * lengths.var() / max(lengths.mean() ** 2, 1e-300) + (1 - weight) * _USUAL_VARIATION


def usual_rises(branches: Iterable[Branches], pipeline: Pipeline) -> np.ndarray:
    """Return the mean of the samples' `log_rises`."""
    rises = [each.log_rises(is_denoised=pipeline.kind is Kind.DENOISED) for each in branches]
    return np.mean(rises, axis=0) + 1e-6 * np.array([1, _USUAL_SLOPE])
