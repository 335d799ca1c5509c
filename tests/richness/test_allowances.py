"""The size of each error that a pipeline adds. Any one of them can hide behind the others in a test of coverage."""

import numpy as np
import pytest

from q2_dbotu.richness.models.denoised import Allowance, denoised_power
from q2_dbotu.richness.models.model import RichnessModel
from q2_dbotu.richness.pipeline import Cutoff, Kind, Pipeline
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.sample_fit import SampleFit

# The features above a count fall as its inverse, and none is rare enough to come or go by luck.
COUNTS = (1000 / np.linspace(0.01, 1, 2000)).round()
RICHNESS, SIMPSON = 0, 2


def spread_for_each_log_depth(pipeline, measure, marginal=0.0):
    """Of the log of a measure, in a sample that holds all of the study's features."""
    sample = Sample.of(COUNTS, 1.0, 0.0, marginal)
    draws = SampleFit(sample, RichnessModel(pipeline=pipeline), 0.9).at_depths(4 * sample.reads).draws
    return np.log(draws[measure, 0]).std() / np.log(4)


@pytest.mark.parametrize(("measure", "at_all_reads"), [(RICHNESS, 0.25), (SIMPSON, 0.28)])
@pytest.mark.parametrize("root", [2, 4])
def test_a_filter_on_the_study_adds_doubt_as_the_cube_root_of_its_threshold(measure, at_all_reads, root):
    pipeline = Pipeline(Kind.POOLED, least_total=int(COUNTS.sum() / root**3))
    assert spread_for_each_log_depth(pipeline, measure) == pytest.approx(at_all_reads / root, rel=0.05)


def test_reads_in_features_that_barely_passed_a_filter_add_doubt_to_the_hill_numbers():
    pipeline = Pipeline(Kind.POOLED, least_total=10)
    assert spread_for_each_log_depth(pipeline, SIMPSON, marginal=0.03) == pytest.approx(0.12, rel=0.05)


def test_a_cut_at_a_share_allows_for_a_denoiser_that_drops_fewer_reads_at_depth():
    pipeline = Pipeline(Kind.SHARE, share=COUNTS.min() / COUNTS.sum())
    assert spread_for_each_log_depth(pipeline, RICHNESS) == pytest.approx(0.3, rel=0.1)


def test_a_cut_at_a_count_may_hide_a_denoiser():
    sample = Sample.of(np.arange(10, 60))
    powers = Allowance.of(sample, Pipeline(Kind.CUT, Cutoff(10)), 0).power / denoised_power(sample, 1)
    assert np.quantile(powers, [0.4, 0.95]) == pytest.approx([0, 1.645 * 0.09], abs=0.002)
