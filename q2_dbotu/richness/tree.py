"""A rooted tree as arrays, from scikit-bio's nodes or from Newick text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from q2_dbotu.common.messages import name_some
from q2_dbotu.richness.settings import Phylogeny

_QUOTED_OR_COMMENT = re.compile(r"'((?:[^']|'')*)'|\[[^\]]*\]")
_MARKS = "(),:"
_UNROOTED_CHILDREN = 3  # how FastTree, RAxML and IQ-TREE write a tree that has no root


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
        if len(root.children) == _UNROOTED_CHILDREN:
            raise ValueError(
                "The phylogeny starts with three branches, as an unrooted tree does, and Faith's PD depends on the "
                "root. Give tree.root_at_midpoint() or, if the root is right, skbio.TreeNode(children=[tree]) with "
                "tree.length = 0."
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
        # A quoted name may hold any punctuation, so a lone quote stands in for it.
        parts = _QUOTED_OR_COMMENT.split(text) if "'" in text or "[" in text else [text]
        quoted = [name.replace("''", "'") for name in parts[1::2] if name is not None]
        parts[1::2] = ["" if name is None else "'" for name in parts[1::2]]
        text, end, _ = ("," + "".join(parts)).partition(";")
        codes = np.frombuffer(text.encode(), "S1")
        marks = codes[np.isin(np.arange(256), list(_MARKS.encode()))[codes.view(np.uint8)]]
        for mark in _MARKS:
            text = text.replace(mark, ",")
        words = np.array(text.split(",")[1:], object)  # one after each mark
        levels = np.cumsum((marks == b"(").astype(int) - (marks == b")"))
        (starts,) = ((marks == b"(") | (marks == b",")).nonzero()
        with_quotes = [at for at, word in enumerate(words) if word.strip() == "'"] if quoted else []
        if not end or levels[-1] or levels.min() < 0 or 0 in levels[starts[1:]] or len(with_quotes) != len(quoted):
            raise ValueError("The phylogeny's brackets or quotes don't match, or it lacks its last ';'. Make it again.")
        words[with_quotes] = quoted

        # A word belongs to the node that was last opened at its level, and a parent is that of the level above.
        keys = levels * marks.size + np.arange(marks.size)
        order = keys[starts].argsort()
        opened, parents, lengths = keys[starts][order], np.empty_like(order), np.full(starts.size, np.nan)
        parents[order] = order[opened.searchsorted(opened - marks.size) - 1]
        parents[0] = -1
        is_length = (marks == b":") & words.astype(bool)
        lengths[order[opened.searchsorted(keys[is_length]) - 1]] = words[is_length].astype(float)
        return cls(parents, lengths, list(map(str.strip, words[starts])))

    def heights(self) -> np.ndarray:
        """Return the length from above the root down to each node, which is NaN below a branch without one."""
        heights = np.concatenate([np.nan_to_num(self.lengths[:1]), self.lengths[1:], [0]])
        above = np.append(self.parents, -1)
        while above.max() >= 0:  # each round doubles the branches that are summed
            heights, above = heights + heights[above], above[above]
        return heights[:-1]

    def last_descendants(self) -> np.ndarray:
        last = np.arange(self.parents.size)
        np.maximum.at(last, self.parents[1:], last[1:].copy())
        while (last[last] != last).any():
            last = last[last]
        return last

    def find_tips(self, feature_ids: list[str]) -> list[int]:
        # A node that is not the parent of the next is a tip.
        nodes = np.flatnonzero(np.append(self.parents[1:], -1) != np.arange(self.parents.size)).tolist()
        names = [self.names[node] for node in nodes]
        tips, wanted = dict(zip(names, nodes, strict=True)), feature_ids
        if not all(feature in tips for feature in feature_ids):  # Newick readers may turn underscores into spaces
            names = [str(name).replace("_", " ") for name in names]
            tips, wanted = dict(zip(names, nodes, strict=True)), [name.replace("_", " ") for name in feature_ids]
        if missing := [feature for feature, name in zip(feature_ids, wanted, strict=True) if name not in tips]:
            raise ValueError(
                f"The phylogeny lacks {len(missing):,} of the table's {len(wanted):,} features: {name_some(missing)}. "
                "Build it from this table's sequences, or remove those features with `qiime phylogeny filter-table`."
            )
        if len(tips) < len(names):
            repeated = {name for name, node in zip(names, nodes, strict=True) if tips[name] != node}
            if twice := [feature for feature, name in zip(feature_ids, wanted, strict=True) if name in repeated]:
                raise ValueError(f"The phylogeny has more than one tip for {name_some(twice)}. Keep one for each.")
        return [tips[name] for name in wanted]
