from dataclasses import dataclass, field
from io import StringIO

import numpy as np
import pytest

from q2_dbotu.richness import estimate_richness, fit_richness
from q2_dbotu.richness.tree import Tree

LIMITS = ["faith-pd", "faith-pd-lower", "faith-pd-upper"]


@dataclass
class Node:
    name: str | None = None
    length: float | None = None
    children: list = field(default_factory=list)

    def newick(self):
        below = f"({','.join(child.newick() for child in self.children)})" if self.children else ""
        return f"{below}{self.name or ''}:{self.length!r}"


def random_tree(n_tips, seed=0):
    """Return a tree with some polytomies and lone children, its branches' lengths, and which tips each is above."""
    rng = np.random.default_rng(seed)
    pending = [(Node(f"f{tip}", float(rng.exponential())), row) for tip, row in enumerate(np.eye(n_tips, dtype=bool))]
    branches = list(pending)
    while len(pending) > 1:
        size = min(rng.choice([1, 2, 2, 2, 3]), len(pending))
        nodes, rows = zip(*(pending.pop(rng.integers(len(pending))) for _ in range(size)), strict=True)
        pending.append((Node(None, float(rng.exponential()), list(nodes)), np.any(rows, axis=0)))
        branches.append(pending[-1])
    return (
        Node(None, 0.0, [pending[0][0]]),
        np.array([node.length for node, _ in branches]),
        np.array([row for _, row in branches]),
    )


def faith_pd(counts, lengths, is_above):
    return ((counts > 0).astype(np.float32) @ is_above.T.astype(np.float32) > 0) @ lengths


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("least", [1, 3])
def test_at_a_samples_own_depth_it_is_the_length_of_its_branches(table_of, seed, least):
    root, *branches = random_tree(60, seed)
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.lognormal(0, 2, (5, 60)))
    counts = np.vstack([counts * (counts >= least), 9 * np.eye(1, 60, dtype=int)])
    for tree in (root, Tree.from_newick(root.newick() + ";")):
        fit = fit_richness(table_of(counts), phylogeny=tree)
        found = [fit[f"s{at}"].diversity_at(row.sum())[3, :, 0] for at, row in enumerate(counts)]
        assert np.transpose(found) == pytest.approx(np.tile(faith_pd(counts, *branches), (3, 1)))


def test_it_equals_scikit_bios(table_of):
    skbio = pytest.importorskip("skbio")
    text = "[&R] ((f0:0.5,'f1':1e-1)0.98:2,\n((f2:1, f3:0)'it''s (a) clade':1[&x=1,2],(f4:2,unused:7):0.25):1)root;"
    tree, counts = skbio.TreeNode.read(StringIO(text)), [5, 0, 2, 1, 9]
    expected = skbio.diversity.alpha.faith_pd(counts, [f"f{at}" for at in range(5)], tree)
    for phylogeny in (tree, Tree.from_newick(text)):
        assert estimate_richness(table_of({"a": counts}), phylogeny=phylogeny).loc["a", "faith-pd"] == expected


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_below_its_depth_it_is_that_of_random_subsets(table_of, lognormal_study, share):
    root, *branches = random_tree(1000)
    counts = lognormal_study(1)["s0"]
    depth = int(share * counts.sum())
    subsets = faith_pd(np.random.default_rng(0).multivariate_hypergeometric(counts, depth, size=1000), *branches)
    row = estimate_richness(table_of({"a": counts}), depth=depth, credible_level=0.9, phylogeny=root).loc["a"]
    assert row["faith-pd"] == pytest.approx(subsets.mean(), rel=0.01)
    assert row["faith-pd-upper"] - row["faith-pd-lower"] == pytest.approx(3.29 * subsets.std(), rel=0.2)


def test_it_holds_on_held_out_reads(table_of, lognormal_study):
    root, *branches = random_tree(1000)
    deep = np.array(list(lognormal_study(40).values()))
    fit = fit_richness(table_of(np.random.default_rng(0).binomial(deep, 0.1)), credible_level=0.9, phylogeny=root)
    estimate, lower, upper = np.hstack([fit[f"s{at}"].diversity_at(row.sum())[3] for at, row in enumerate(deep)])
    truth = faith_pd(deep, *branches)
    assert np.mean((lower <= truth) & (truth <= upper)) >= 0.8
    richness = np.hstack([fit[f"s{at}"].richness_at(row.sum())[0] for at, row in enumerate(deep)])
    of_richness = richness / np.count_nonzero(deep, axis=1)
    assert np.median(estimate / truth / of_richness) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("settings", [{}, {"coverage": 0.9}, {"model": "dirichlet", "cleaning": 300}], ids=str)
def test_on_a_star_it_is_richness_on_the_scale_of_the_branches(table_of, lognormal_study, settings):
    star = Node(children=[Node(f"f{tip}", 0.001) for tip in range(1000)])
    table = table_of(lognormal_study(4) | {"empty": []})
    estimates = estimate_richness(table, phylogeny=star, **settings)
    assert estimates["faith-pd"].tolist() == pytest.approx((estimates["richness"] / 1000).tolist(), nan_ok=True)
    assert estimates.drop(columns=LIMITS).equals(estimate_richness(table, **settings))


def test_a_sample_whose_richness_has_stopped_rising_takes_the_tables_slope(table_of):
    """On a star, PD rises as richness does. The last sample's only rare feature has a short branch."""
    star = Node(children=[Node(f"f{tip}", 1.0 if tip else 0.001) for tip in range(200)])
    rich = np.random.default_rng(0).zipf(1.7, (6, 200)).clip(max=500)
    table = table_of(np.vstack([rich, [1, *[300] * 9, *[0] * 190]]))
    sample = fit_richness(table, min_reliable_count=1, phylogeny=star)["s6"]
    richness, *_, length = sample.diversity_at(100 * sample.sample.reads)[:, 0, 0]
    assert richness > 11
    assert np.log(length / 9) / np.log(richness / 10) == pytest.approx(1, abs=0.15)


def test_a_ladder_of_many_tips_is_read(table_of):
    text = "(" * 4999 + "f0:1" + "".join(f",f{tip}:1):1" for tip in range(1, 5000)) + ";"
    row = estimate_richness(table_of({"a": [2, 3]}), phylogeny=Tree.from_newick(text)).loc["a"]
    assert row["faith-pd"] == 5001


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(f0:1,other:1);", "lacks 1 of the table's 2 features: 'f1'.*filter-table"),
        ("((f0:1,other:1)f1:1);", "lacks 1 of the table's 2 features"),
        ("(f0:1,f1:1,f1:2);", "more than one tip for 'f1'"),
        ("(f0,f1);", "a branch that leads to 'f0'.* has no length"),
        ("((f0:1),f1:1);", "a branch that leads to 'f0' has no length"),
        ("(f0:1,f'1':1);", "brackets or quotes don't match"),
        ("(f0:1,f1:1)", "lacks its last ';'"),
        ("f0:1,f1:1;", "brackets or quotes don't match"),
        ("((f0:1,f1:1);", "brackets or quotes don't match"),
        ("(f0:1,f1:1));", "brackets or quotes don't match"),
    ],
)
def test_a_faulty_tree_is_named(table_of, text, message):
    with pytest.raises(ValueError, match=message):
        estimate_richness(table_of({"a": [2, 3, 0]}), phylogeny=Tree.from_newick(text))


def test_branches_that_lead_to_no_feature_need_no_length(table_of):
    tree = Tree.from_newick("((x,y),((f0:1,z):2,f1:4):8);")
    assert estimate_richness(table_of({"a": [2, 3]}), phylogeny=tree).loc["a", "faith-pd"] == 15


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("(a_1:1,'é, (2);':2);", ["a_1", "é, (2);"]),
        ("('a 1':1,b_2:2);", ["a_1", "b 2"]),
        ("(a_1:1,a 1:2);", ["a_1", "a 1"]),
    ],
)
def test_names_are_matched_as_newick_writes_them(table_of, text, names):
    table = table_of({"a": [2, 0], "b": [0, 2]}).update_ids(dict(zip(["f0", "f1"], names, strict=True)), "observation")
    assert estimate_richness(table, phylogeny=Tree.from_newick(text))["faith-pd"].tolist() == [1, 2]


def test_an_unrooted_tree_is_refused_with_remedies_that_work(table_of):
    skbio = pytest.importorskip("skbio")
    table, tree = table_of({"a": [2, 3]}), skbio.TreeNode.read(StringIO("(f0:1,f1:2,f2:10);"))
    with pytest.raises(ValueError, match="as an unrooted tree does"):
        estimate_richness(table, phylogeny=tree)
    assert estimate_richness(table, phylogeny=tree.root_at_midpoint()).loc["a", "faith-pd"] == 7
    tree.length = 0
    assert estimate_richness(table, phylogeny=skbio.TreeNode(children=[tree])).loc["a", "faith-pd"] == 3


def test_fewer_reads_span_no_more_and_more_reads_no_less(table_of):
    tree = Tree.from_newick("(f0:1,(f1:2,(f2:1,f3:1):3):0);")
    fewer, more = fit_richness(table_of({"a": [2, 2, 1, 9]}), phylogeny=tree)["a"].diversity_at([9, 20])[3].T
    assert fewer[1] < fewer[2] == 8 == more[1] < more[2]


def test_a_path_is_not_a_tree(table_of):
    with pytest.raises(TypeError, match="is a str, not a tree"):
        estimate_richness(table_of({"a": [2, 3]}), phylogeny="tree.nwk")


def test_after_a_denoiser_one_rare_feature_on_a_long_branch_does_not_set_the_slope(table_of):
    """Subsampled to a quarter, the sample loses little else, and PD falls four times as fast as richness."""
    counts = np.append(4, np.geomspace(12, 300, 59).round())
    root = Tree.from_newick("((f0:6," + ",".join(f"f{at}:1" for at in range(1, 59)) + "):0,f59:1);")
    fit = fit_richness(table_of({"a": counts}), min_reliable_count=2, phylogeny=root)
    own, deeper = fit["a"].diversity_at([counts.sum(), 4 * counts.sum()])[:, 0].T
    assert np.log(deeper[3] / own[3]) / np.log(deeper[0] / own[0]) < 1.4


def test_after_a_denoiser_the_slope_of_pd_on_richness_is_in_doubt(table_of):
    """On a star with equal branches PD is the richness, so only that doubt parts their draws."""
    counts = np.geomspace(4, 60, 300).round()
    star = Tree.from_newick("((" + ",".join(f"f{at}:1" for at in range(299)) + "):0,f299:1);")
    sample = fit_richness(table_of({"a": counts}), min_reliable_count=2, phylogeny=star)["a"]
    richness, *_, length = sample.at_depths(9 * counts.sum()).draws[:, 0]
    spread = np.log(length / richness).std() / np.log(richness.mean() / counts.size)
    assert spread == pytest.approx(np.hypot(0.2, 0.065), rel=0.1)
