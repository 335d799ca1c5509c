from math import comb

import numpy as np
import pytest

from q2_dbotu.richness.interpolation import interpolate_richness, share_lost
from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.sample import Sample

COUNTS = np.array([1] * 30 + [2] * 12 + [3] * 7 + [5, 8, 8, 13, 40, 41, 200])


@pytest.mark.parametrize("depth", [1, 2, 50, 389, 390])
def test_expectation_is_hurlberts_formula(depth):
    exact = sum(1 - comb(390 - count, depth) / comb(390, depth) for count in COUNTS.tolist())
    assert interpolate_richness(Sample.of(COUNTS), Detection(), np.array([depth]), 0.9)[0, 0] == pytest.approx(exact)


@pytest.mark.parametrize("depth", [40, 200, 350])
def test_limits_are_those_of_random_subsets(depth):
    subsets = np.random.default_rng(0).multivariate_hypergeometric(COUNTS, depth, size=4000)
    limits = interpolate_richness(Sample.of(COUNTS), Detection(), np.array([depth]), 0.9)[1:, 0]
    assert limits == pytest.approx(np.quantile((subsets > 0).sum(axis=1), [0.05, 0.95]), abs=1)


def test_the_upper_limit_does_not_count_features_out_of_reach():
    phyla = Sample.of([2, 3, 47, 2941, 5169])
    # Under 500 of the 8,162 reads, the two rarest keep two reads in less than 1.5% of subsets.
    _, _, upper = interpolate_richness(phyla, Detection((0.0,)), np.arange(200, 500), 0.95)
    assert set(upper) == {3}


def test_share_lost_is_the_slope_of_the_curve():
    sample = Sample.of(COUNTS)
    slope = np.diff(interpolate_richness(sample, Detection(), np.array([100, 101]), 0.9)[0])[0]
    assert 30 / 390 + share_lost(sample, Detection(), np.array([100]))[0] == pytest.approx(slope, abs=1e-5)


def test_with_a_cut_off_it_matches_thinning_and_filtering_again(lognormal_study):
    raw = lognormal_study(1, 8000)["s0"]
    thinned = np.random.default_rng(0).binomial(raw, 0.05, size=(500, raw.size))
    depth = round((thinned * (thinned >= 4)).sum(axis=1).mean())
    estimate = interpolate_richness(Sample.of(raw[raw >= 4]), Detection((0, 0, 0)), np.array([depth]), 0.9)[0, 0]
    assert estimate == pytest.approx((thinned >= 4).sum(axis=1).mean(), rel=0.02)
