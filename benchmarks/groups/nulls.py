"""Designs in which a test of features is likely to find what isn't there. Each function draws one trial."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import load_table
from benchmarks.groups.implants import SHAPED_THE_METHOD, SPARSER, lowered, pool
from benchmarks.groups.studies import Trial, log_normal_abundances, real_study, sequence, with_loads

Draw = Callable[[np.random.Generator], Trial]


def split(counts: np.ndarray, n_thinned: int, n_other: int, keep: float, rng: np.random.Generator) -> Trial:
    """Two groups of real samples at random, of which the first is thinned."""
    chosen = counts[rng.permutation(len(counts))[: n_thinned + n_other]]
    thinned = np.arange(len(chosen)) < n_thinned
    chosen[thinned] = rng.binomial(chosen[thinned], keep)
    return Trial(chosen, thinned)


def denoised_apart(shallow: np.ndarray, deep: np.ndarray, rng: np.random.Generator) -> Trial:
    from_shallow = rng.permutation(len(deep)) < len(deep) // 2
    return Trial(np.where(from_shallow[:, None], shallow, deep), from_shallow)


def with_dropout(draw: Draw, rng: np.random.Generator) -> Trial:
    """Drop counts below a limit of 2 to 30 reads for each feature, which varies by a fifth between samples."""
    trial = draw(rng)
    limits = np.exp(rng.uniform(np.log(2), np.log(30), trial.counts.shape[1]))
    return replace(trial, counts=trial.counts * (trial.counts >= limits * rng.lognormal(0, 0.2, trial.counts.shape)))


def simulated(sizes: list[int], spread: float, present: float, rng: np.random.Generator) -> Trial:
    groups = np.repeat(np.arange(len(sizes)), sizes)
    abundances = log_normal_abundances(rng, len(groups), 200, spread, present)
    return Trial(sequence(rng, abundances, np.where(groups == 0, 2_000, 20_000)), groups)


def repeated(subjects: np.ndarray, groups: np.ndarray, present: float, rng: np.random.Generator) -> Trial:
    """Subjects with any number of samples in either group, of which the first is shallow."""
    abundances = log_normal_abundances(rng, subjects.max() + 1, 200, 0.7)[subjects]
    abundances *= rng.lognormal(size=abundances.shape) * (rng.random(abundances.shape) < present)
    return Trial(sequence(rng, abundances, np.where(groups == 0, 2_000, 20_000)), groups, {"subject": subjects})


def replicated(n_subjects: int, before: int, after: int, rng: np.random.Generator) -> Trial:
    """Subjects whose state differs by chance between two visits, each of which gave some samples."""
    visits = np.repeat(np.arange(2 * n_subjects), [before, after] * n_subjects)
    states = log_normal_abundances(rng, n_subjects, 200, 0.7, 0.7).repeat(2, axis=0)
    abundances = (states * rng.lognormal(0, 0.5, states.shape))[visits] * rng.lognormal(0, 0.5, (len(visits), 200))
    return Trial(sequence(rng, abundances, 10_000), visits % 2, {"subject": visits // 2})


def time_course(rng: np.random.Generator) -> Trial:
    """Six and fourteen subjects, each with its own trend. The group and the time both act, but don't interact."""
    subjects, times = np.repeat(np.arange(20), 4), np.tile(np.linspace(-0.5, 0.5, 4), 20)
    logs = rng.normal(size=(20, 200))[subjects] * times[:, None] + rng.normal(0, 0.6, (80, 200))
    logs += _effects(subjects < 6, 1.5, rng) + _effects(times, 1.5, rng)
    counts = sequence(rng, log_normal_abundances(rng, 20, 200, 1.0, 0.7)[subjects] * np.exp(logs), 10_000)
    return Trial(counts, subjects < 6, {"subject": subjects, "interaction": times})


def main_effects(n_each: int, are_of_presence: bool, rng: np.random.Generator) -> Trial:
    """Two factors, of which each changes three features in ten about twentyfold, in abundance or in odds."""
    first, second = np.indices((2, 2, n_each)).reshape(3, -1)[:2]
    changes, abundances = _effects(first - 0.5, 3, rng) + _effects(second - 0.5, 3, rng), rng.lognormal(0, 2, 200)
    if are_of_presence:
        factors = rng.logistic(size=changes.shape) < rng.normal(0.5, 1.5, 200) + changes
    else:
        factors = np.exp(changes)
    counts = sequence(rng, abundances * factors * rng.lognormal(size=changes.shape), 10_000)
    return Trial(counts, first, {"interaction": np.array(["early", "late"])[second]})


def real_main_effects(pools: list[np.ndarray], rng: np.random.Generator) -> Trial:
    """Real samples in four groups of 20. Each of two factors lowers a fifth of the features 3- to 30-fold."""
    counts = rng.permutation(pools[rng.integers(len(pools))])[:80]
    first, second = np.arange(80) % 2, np.arange(80) // 40
    signs = rng.choice([-1, 0, 1], (2, counts.shape[1]), p=[0.1, 0.8, 0.1])
    changes = np.column_stack([first, second]) @ (signs * rng.uniform(np.log(3), np.log(30), signs.shape))
    return Trial(lowered(counts, changes, rng), first, {"interaction": np.array(["early", "late"])[second]})


def own_slopes(n_once: int, rng: np.random.Generator) -> Trial:
    """Twenty subjects with 2 to 12 visits, and some with one. Each has its own trend in each feature, of mean zero."""
    visits = [2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 6, 6, 8, 12, 12] + [1] * n_once
    subjects, months = np.repeat(np.arange(len(visits)), visits), np.concatenate(list(map(np.arange, visits))) + 0.5
    months[subjects >= 20] += rng.integers(4, size=n_once)
    levels, slopes = rng.normal(0, [[[0.7]], [[0.2]]], (2, len(visits), 100))[:, subjects]
    logs = rng.normal(7, 0.5, 100) + levels + slopes * months[:, None] + rng.normal(0, 0.5, levels.shape)
    return Trial(rng.poisson(np.exp(logs)), months, {"subject": subjects})


def sites_on_a_gradient(rng: np.random.Generator) -> Trial:
    """A skewed number differs between 16 sites, and a little within them."""
    sites = np.repeat(np.arange(16), rng.integers(1, 6, 16))
    abundances = log_normal_abundances(rng, 16, 200, 1.0, 0.7)[sites] * rng.lognormal(0, 0.5, (len(sites), 200))
    humidity = rng.exponential(size=16)[sites] + rng.normal(0, 0.1, len(sites))
    return Trial(sequence(rng, abundances, 10_000), humidity, {"subject": sites})


def few(pools: list[np.ndarray], size: int, are_paired: bool, rng: np.random.Generator) -> Trial:
    """Real samples of one of several studies. Pairs are made up, so their two samples differ as much as any."""
    counts = rng.permutation(pools[rng.integers(len(pools))])[: 2 * size]
    return Trial(counts, np.arange(2 * size) % 2, {"subject": np.arange(2 * size) // 2} if are_paired else {})


def few_in_three_groups(pools: list[np.ndarray], size: int, rng: np.random.Generator) -> Trial:
    counts = rng.permutation(pools[rng.integers(len(pools))])[: 3 * size]
    return Trial(counts, np.tile(list("abc"), size))


def any_group(depth: int, are_crossed: bool, rng: np.random.Generator) -> Trial:
    """Six groups of eight, of which the first has `depth` reads to the others' 10,000."""
    groups, subjects = np.arange(48) % 6, np.arange(48) // 6
    abundances = log_normal_abundances(rng, 48, 100, 1.0, 0.7) * rng.lognormal(0, 1.0 * are_crossed, (8, 100))[subjects]
    depths = (np.where(groups, 10_000, depth) * rng.lognormal(0, 0.5, 48)).astype(int)
    columns = {"subject": subjects} if are_crossed else {}
    return Trial(sequence(rng, abundances, depths), np.array(list("abcdef"))[groups], columns, comparisons="any")


def sites_of_subjects(pools: list[np.ndarray], rng: np.random.Generator) -> Trial:
    """Real samples, with 100 of their features, as five sites in each of twelve subjects."""
    counts = rng.permutation(pools[rng.integers(len(pools))])[:60, :100]
    return Trial(counts, np.tile(list("abcde"), 12), {"subject": np.arange(60) // 5}, comparisons="any")


def shuffled_with_loads(counts: np.ndarray, loads: np.ndarray, error: float, rng: np.random.Generator) -> Trial:
    groups = rng.permutation(len(counts)) < 29
    return Trial(counts, groups, {"load": loads * error ** rng.standard_normal(len(loads))})


def most_taxa_fall(rng: np.random.Generator) -> Trial:
    """Seventy of eighty taxa fall tenfold, and the loads are measured with an error of a half."""
    groups, changed = np.arange(24) >= 12, np.arange(80) >= 10
    cells = log_normal_abundances(rng, 24, 80, 0.7) / 10.0 ** np.outer(groups, changed)
    loads = 1e9 * cells.sum(axis=1) * rng.lognormal(0, 0.4, 24)
    return Trial(sequence(rng, cells, 10_000), groups, {"load": loads}, changed)


def as_proportions(draw: Draw, are_profiled: bool, rng: np.random.Generator) -> Trial:
    """A profiler's shares are no multiples of a step, and it uses a small part of the reads that it is given."""
    trial = draw(rng)
    values = trial.counts * rng.uniform(0.8, 1.2, trial.counts.shape) ** are_profiled
    columns = {"total_reads": 1_000 * trial.counts.sum(axis=1)} if are_profiled else {}
    return replace(trial, counts=values / values.sum(axis=1, keepdims=True), columns=columns)


def depth_gradient(rng: np.random.Generator) -> Trial:
    doses = rng.exponential(size=50)
    depths = (30_000 * np.exp(-np.minimum(doses, 3))).astype(int)
    return Trial(sequence(rng, log_normal_abundances(rng, 50, 200, 1.0, 0.7), depths), doses)


def uneven_sites(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Trial:
    """Real samples of two body sites. One group has 30 + 10, and the other 0 + 10."""
    counts = np.vstack([rng.permutation(first)[:30], rng.permutation(second)[:20]])
    return Trial(counts, np.arange(50) >= 40, {"covariate": np.repeat(["first", "second"], [30, 20])})


def two_runs(rng: np.random.Generator) -> Trial:
    """A shallow run has 90 + 50 samples, and one ten times as deep has 0 + 90. Counts under 10 are dropped."""
    is_deep = np.arange(230) >= 140
    counts = sequence(rng, log_normal_abundances(rng, 230, 200, 1.0), np.where(is_deep, 30_000, 3_000))
    return Trial(counts * (counts >= 10), np.arange(230) >= 90, {"covariate": is_deep})


def numbered_runs(rng: np.random.Generator) -> Trial:
    """Runs 1, 2 and 3, of which the second is odd and holds most of one group."""
    runs = np.repeat([1, 2, 3], 16)
    abundances = log_normal_abundances(rng, 48, 200, 0.7) * np.exp(_effects(runs == 2, 1.5, rng))
    return Trial(sequence(rng, abundances, 10_000), (np.arange(48) % 16 < 4) != (runs == 2), {"covariate": runs})


def confounded(sizes: list[int], slope: float, rng: np.random.Generator) -> Trial:
    """A covariate is 1.5 standard deviations higher in the second group."""
    groups = np.repeat([0, 1], sizes)
    covariate = rng.standard_normal(len(groups)) + 1.5 * groups
    abundances = log_normal_abundances(rng, len(groups), 200, 1.0) * np.exp(_effects(covariate, slope, rng))
    return Trial(sequence(rng, abundances, 10_000), groups, {"covariate": covariate})


def wider_spread(sizes: list[int], ratio: float, rng: np.random.Generator) -> Trial:
    """The second group varies more. That truly changes presence, so only the features of every sample are judged."""
    groups = np.repeat([0, 1], sizes)
    logs = rng.normal(0, 1.5, 100) + rng.normal(0, 0.7, (len(groups), 100)) * ratio ** groups[:, None]
    counts = sequence(rng, np.exp(logs), 10_000)
    return Trial(counts, groups, changed=(counts == 0).any(axis=0))


def wider_partly(subjects: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Trial:
    """Some subjects are in both groups. The first group's samples vary twice as much within subjects."""
    logs = rng.normal(0, 0.5, (subjects.max() + 1, 100))[subjects] + rng.normal(0, 1, 100)
    logs += rng.normal(size=logs.shape) * np.where(groups, 0.5, 1)[:, None]
    return Trial(sequence(rng, np.exp(logs), 10**7), groups, {"subject": subjects})


def patchy_spread(sizes: list[int], ratio: float, share: float, least: float, rng: np.random.Generator) -> Trial:
    """A `share` of the features vary more in the second group. Each is in at `least` some share of the subjects.

    The samples are so deep that a feature is missed only where it is absent.
    """
    groups, is_wider = np.repeat([0, 1], sizes), rng.random(100) < share
    noise = rng.normal(0, rng.uniform(0.4, 1, 100), (len(groups), 100)) * ratio ** np.outer(groups, is_wider)
    is_present = rng.random(noise.shape) < rng.uniform(least, 1, 100)
    counts = sequence(rng, np.exp(rng.normal(0, 1.2, 100) + noise) * is_present, 10**8)
    return Trial(counts, groups, changed=(is_present & (counts == 0)).any(axis=0))


def phyla(rng: np.random.Generator) -> Trial:
    groups, changed = np.arange(40) >= 20, np.arange(6) == rng.integers(6)
    abundances = [0.5, 0.35, 0.06, 0.05, 0.03, 0.01] * rng.lognormal(0, 0.5, (40, 6)) * 8.0 ** np.outer(groups, changed)
    return Trial(sequence(rng, abundances, 10_000), groups, changed=changed)


def bloom(n_features: int, n_changed: int, fold: float, present: float, rng: np.random.Generator) -> Trial:
    """The most abundant features rise together, in a group with a quarter of the reads."""
    groups, abundances = np.arange(60) >= 30, log_normal_abundances(rng, 60, n_features, 1.0, present)
    changed = np.argsort(np.argsort(-abundances.sum(axis=0))) < n_changed
    counts = sequence(rng, abundances * fold ** np.outer(groups, changed), np.where(groups, 5_000, 20_000))
    return Trial(counts, groups, changed=changed)


def both_ways(share: float, n_each: int, rng: np.random.Generator) -> Trial:
    """A `share` of the features change, up or down, by a typical factor of e."""
    groups, changed = np.arange(2 * n_each) >= n_each, rng.permutation(100) < 100 * share
    abundances = log_normal_abundances(rng, 2 * n_each, 100, 1.0) * rng.lognormal(0, 1, 100) ** np.outer(
        groups, changed
    )
    return Trial(sequence(rng, abundances, 10_000), groups, changed=changed)


def dominant_taxa(counts: np.ndarray, rng: np.random.Generator) -> Trial:
    """Real samples, in half of which three of the ten most abundant features fall 2- to 10-fold."""
    groups, chosen = np.arange(70) >= 35, counts[rng.permutation(len(counts))[:70]]
    changed = np.isin(np.arange(counts.shape[1]), rng.choice(np.argsort(-chosen.sum(axis=0))[:10], 3, replace=False))
    keep = np.exp(-np.outer(groups, changed * rng.uniform(np.log(2), np.log(10), len(changed))))
    # Sequencing gives each sample its reads, whatever it has lost, so depth mustn't betray the change.
    left = (chosen * keep).sum(axis=1) / chosen.sum(axis=1)
    return Trial(
        rng.binomial(chosen, keep * np.minimum(1, np.quantile(left, 0.1) / left)[:, None]), groups, {}, changed
    )


def lost_features(counts: np.ndarray, rng: np.random.Generator) -> Trial:
    """Real samples. In one group, four features in ten are each lost from half of the samples."""
    groups, chosen = np.arange(70) >= 35, counts[rng.permutation(len(counts))[:70]]
    changed = rng.random(counts.shape[1]) < 0.4
    return Trial(chosen * ~(np.outer(groups, changed) & (rng.random(chosen.shape) < 0.5)), groups, {}, changed)


def _effects(values: np.ndarray, slope: float, rng: np.random.Generator) -> np.ndarray:
    """Return the log changes that a variable makes in three features in ten."""
    return np.outer(values, rng.normal(0, slope, 200) * (rng.random(200) < 0.3))


def settings(data: Path) -> dict[str, dict[str, Draw]]:
    """Return each setting's generator of trials, by kind."""
    controls = real_study(data / "cfs", "group", ("Control",))[0]
    names = ("fish gill", "fish digesta", "fish pyloric caeca")
    fish, sites = real_study(data / "mackerel", "sample_type", names)
    gills, digesta = (fish[(sites == name) & (fish.sum(axis=1) >= 5_000)] for name in names[:2])
    caeca = fish[(sites == names[2]) & (fish.sum(axis=1) >= 1_000)]
    runs = {
        share: load_table(data / "miseq-sop-dada2", f"reads-{share}").to_dataframe(dense=True).filter(regex="^F3D").T
        for share in (25, 50, 100)
    }
    quarter, half, whole = np.split(pd.concat(runs).fillna(0).to_numpy(int), len(runs))
    pools = [pool(data, source)[0] for source in SHAPED_THE_METHOD + SPARSER]
    crohn, loads = with_loads(data)[::2]
    pairs, clusters = np.repeat(np.arange(12), 2), np.repeat(np.arange(32), [1] * 8 + [4] * 24)
    partly = np.r_[pairs[:16], 8:39], np.r_[np.tile([0, 1], 8), np.arange(31) >= 6]
    return {
        "Unequal depth, real samples": {
            "cfs controls, 19 thinned to a tenth + 20": partial(split, controls, 19, 20, 0.1),
            "cfs controls, 19 + 20, not thinned": partial(split, controls, 19, 20, 1.0),
            "cfs controls, 8 thinned + 31": partial(split, controls, 8, 31, 0.1),
            "cfs controls, 4 thinned + 35": partial(split, controls, 4, 35, 0.1),
            "cfs controls, 31 thinned + 8": partial(split, controls, 31, 8, 0.1),
            "mackerel gills, 10 thinned + 40": partial(split, gills, 10, 40, 0.1),
            "lulu soils, 20 thinned + 60": partial(split, real_study(data / "lulu")[0], 20, 60, 0.1),
        },
        "Unequal depth, simulated": {
            "little variation, 8 shallow + 40": partial(simulated, [8, 40], 0.3, 1.0),
            "little variation, 20 shallow + 20": partial(simulated, [20, 20], 0.3, 1.0),
            "20 shallow + 100": partial(simulated, [20, 100], 1.0, 1.0),
            "70% absent, 8 shallow + 40": partial(simulated, [8, 40], 1.0, 0.3),
            "three groups, 6 shallow + 12 + 24": partial(simulated, [6, 12, 24], 1.0, 0.7),
            "eight groups of 8, the reference shallow": partial(simulated, [8] * 8, 1.0, 0.7),
            "4 shallow + 4": partial(simulated, [4, 4], 1.0, 1.0),
            "30% absent, 5 shallow + 5": partial(simulated, [5, 5], 1.0, 0.7),
            "depth falls along a gradient": depth_gradient,
        },
        "Dropout": {
            "miseq-sop, 9 denoised from a quarter of the reads + 10": partial(denoised_apart, quarter, whole),
            "miseq-sop, 9 denoised from half of the reads + 10": partial(denoised_apart, half, whole),
            "cfs controls, 19 thinned to a quarter + 20": partial(with_dropout, partial(split, controls, 19, 20, 0.25)),
            "8 shallow + 40": partial(with_dropout, partial(simulated, [8, 40], 1.0, 1.0)),
            "100 shallow + 100": partial(with_dropout, partial(simulated, [100, 100], 1.0, 1.0)),
            "adjusted for a deep run that one group lacks": two_runs,
        },
        "Subjects": {
            "12 pairs, one side shallow": partial(repeated, pairs, np.arange(24) % 2, 1.0),
            "8 shallow subjects once + 24 four times": partial(repeated, clusters, clusters >= 8, 1.0),
            "8 pairs beside 6 + 25 subjects seen once": partial(repeated, *partly, 0.5),
            "12 pairs of visits, three samples each": partial(replicated, 12, 3, 3),
            "6 pairs of visits, three samples each": partial(replicated, 6, 3, 3),
            "12 pairs of visits, one sample against four": partial(replicated, 12, 1, 4),
            "an interaction with time": time_course,
            "slopes of their own, 2 to 12 visits": partial(own_slopes, 0),
            "slopes of their own, beside five subjects seen once": partial(own_slopes, 5),
            "8 pairs beside 6 + 25 subjects seen once, with twice the spread on one side": partial(
                wider_partly, *partly
            ),
            "a gradient over sites": sites_on_a_gradient,
        },
        "An interaction, beside large main effects": {
            "in abundance, four groups of 10": partial(main_effects, 10, False),
            "in abundance, four groups of 40": partial(main_effects, 40, False),
            "in presence, four groups of 10": partial(main_effects, 10, True),
            "in presence, four groups of 40": partial(main_effects, 40, True),
            "in real samples": partial(real_main_effects, [each for each in pools if len(each) >= 80]),
        },
        "Few subjects, real samples": {
            "3 + 3": partial(few, pools, 3, False),
            "3 + 3 + 3": partial(few_in_three_groups, pools, 3),
            "4 pairs": partial(few, pools, 4, True),
            "5 pairs": partial(few, pools, 5, True),
        },
        "Any difference among six groups": {
            "one a little shallow": partial(any_group, 5_000, False),
            "one at a tenth of the depth": partial(any_group, 1_000, False),
            "all in each subject": partial(any_group, 10_000, True),
        },
        "Any difference among five sites of each subject": {
            "real samples": partial(
                sites_of_subjects, [each for each in pools[: len(SHAPED_THE_METHOD)] if len(each) >= 60]
            ),
        },
        "Loads": {
            "vandeputte, shuffled": partial(shuffled_with_loads, crohn, loads, 1),
            "vandeputte, shuffled, with twofold error": partial(shuffled_with_loads, crohn, loads, 2),
            "70 of 80 taxa fall tenfold": most_taxa_fall,
        },
        "Proportions, at a tenth of the depth": {
            "of counts": partial(as_proportions, partial(simulated, [20, 20], 1.0, 0.7), False),
            "of a profiler, with total_reads": partial(
                as_proportions, partial(with_dropout, partial(simulated, [20, 20], 1.0, 0.7)), True
            ),
        },
        "Covariates": {
            "mackerel, a body site that one group lacks": partial(uneven_sites, digesta, gills),
            "numbered runs": numbered_runs,
            "a confounder, 25 + 25": partial(confounded, [25, 25], 1.5),
            "a confounder, 50 + 6": partial(confounded, [50, 6], 0.5),
            "a very strong confounder, 50 + 6": partial(confounded, [50, 6], 1.5),
        },
        "Twice the spread": {
            "40 + 10": partial(wider_spread, [40, 10], 2),
            "30 + 6": partial(wider_spread, [30, 6], 2),
        },
        "Three times the spread": {
            "40 + 8": partial(wider_spread, [40, 8], 3),
            "30 + 8, in a fifth of the features": partial(patchy_spread, [30, 8], 3, 0.2, 1),
            "20 + 20, patchy": partial(patchy_spread, [20, 20], 3, 1, 0.15),
            "20 + 20, patchy, in a fifth of the features": partial(patchy_spread, [20, 20], 3, 0.2, 0.15),
        },
        "Blooms": {
            "one of six phyla 8-fold": phyla,
            "the top taxon 30-fold": partial(bloom, 60, 1, 30, 1.0),
            "the top fifth 4-fold": partial(bloom, 60, 12, 4, 1.0),
            "the top third 4-fold": partial(bloom, 60, 20, 4, 1.0),
            "the top fifth of 200 30-fold": partial(bloom, 200, 40, 30, 1.0),
            "the top 30 of 100 patchy taxa 4-fold": partial(bloom, 100, 30, 4, 0.7),
            "the top 20 of 100 patchy taxa 2-fold": partial(bloom, 100, 20, 2, 0.7),
        },
        "Many changes, both ways": {
            "three in ten, 15 + 15": partial(both_ways, 0.3, 15),
            "four in ten, 30 + 30": partial(both_ways, 0.4, 30),
            "half, 30 + 30": partial(both_ways, 0.5, 30),
        },
        "Dominant taxa fall, real samples": {
            "vaginal samples": partial(dominant_taxa, real_study(data / "case-control/ravel-vaginal")[0]),
            "mackerel digesta": partial(dominant_taxa, digesta),
            "mackerel caeca": partial(dominant_taxa, caeca),
        },
        "A loss of diversity, real samples": {"cfs": partial(lost_features, real_study(data / "cfs")[0])},
    }
