from math import comb

import numpy as np
import pytest
from scipy import stats
from scipy.special import xlogy

from q2_dbotu.richness import SampleFit
from q2_dbotu.richness.interpolation import Interpolation
from q2_dbotu.richness.models.model import RichnessModel
from q2_dbotu.richness.pipeline import Cutoff, Kind, Pipeline
from q2_dbotu.richness.sample import Sample

COUNTS = np.array([1] * 30 + [2] * 12 + [3] * 7 + [5, 8, 8, 13, 40, 41, 200])


def fitted(counts, cutoff=1):
    pipeline = Pipeline(Kind.CUT, Cutoff(cutoff)) if cutoff > 1 else Pipeline()
    return SampleFit(Sample.of(counts), RichnessModel(pipeline=pipeline), 0.9)


@pytest.mark.parametrize("depth", [1, 2, 50, 389, 390])
def test_expectation_is_hurlberts_formula(depth):
    exact = sum(1 - comb(390 - count, depth) / comb(390, depth) for count in COUNTS.tolist())
    assert fitted(COUNTS).richness_at(depth)[0, 0] == pytest.approx(exact)


@pytest.mark.parametrize("depth", [1, 2, 10, 50, 300, 390])
def test_hill_numbers_are_those_of_the_expected_frequency_counts(depth):
    """Chao et al. (2014), as iNEXT computes them."""
    shares = np.arange(1, depth + 1) / depth
    frequencies = stats.hypergeom.pmf(np.arange(1, depth + 1)[:, None], 390, COUNTS, depth).sum(axis=1)
    exact = [np.exp(-xlogy(shares, shares) @ frequencies), 1 / (shares**2 @ frequencies)]
    assert fitted(COUNTS).diversity_at(depth)[1:, 0, 0] == pytest.approx(exact, rel=2e-4)


@pytest.mark.parametrize("depth", [40, 200, 350])
def test_limits_are_those_of_random_subsets(measures_of, depth):
    subsets = np.random.default_rng(0).multivariate_hypergeometric(COUNTS, depth, size=4000)
    expected = np.quantile(measures_of(subsets), [0.05, 0.95], axis=0).T
    limits = fitted(COUNTS).diversity_at(depth)[:, 1:, 0]
    assert limits[0] == pytest.approx(expected[0], abs=1)
    assert limits[1:] == pytest.approx(expected[1:], rel=0.05)


def test_with_a_handful_of_features_the_limits_are_within_one():
    # Under 500 of the 8,162 reads, the two rarest keep two reads in less than 1.5% of subsets.
    _, _, upper = fitted([2, 3, 47, 2941, 5169], 2).richness_at(np.arange(200, 500, 10))
    assert set(upper) <= {3, 4}


def test_share_lost_is_the_slope_of_the_curve():
    slope = np.diff(fitted(COUNTS).richness_at([100, 101])[0])[0]
    lost = Interpolation(Sample.of(COUNTS), Cutoff()).share_lost(np.array([100]))[0]
    assert 30 / 390 + lost == pytest.approx(slope, abs=1e-5)


@pytest.mark.parametrize("cutoff", [2, 4, 150])
def test_with_a_cut_off_it_matches_thinning_and_filtering_again(lognormal_study, measures_of, cutoff):
    raw = lognormal_study(1, 2000 * cutoff)["s0"]
    thinned = np.random.default_rng(0).binomial(raw, 0.05, size=(500, raw.size))
    thinned *= thinned >= cutoff
    estimates = fitted(raw[raw >= cutoff], cutoff).diversity_at(round(thinned.sum(axis=1).mean()))[:, 0, 0]
    assert estimates == pytest.approx(measures_of(thinned).mean(axis=0), rel=0.03)
