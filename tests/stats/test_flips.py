import numpy as np
from scipy import stats

from q2_dbotu.stats.flips import FlippedScores
from q2_dbotu.stats.resampling import sign_flips
from q2_dbotu.stats.scores import Scores


def test_flipped_means_are_t_statistics_of_the_values_and_of_their_residuals():
    values = np.random.default_rng(0).normal(1, 1, (12, 1))
    flipped = FlippedScores(Scores(values / 12, *np.full((2, 12, 1), 1 / 12), np.zeros((12, 1))), 0)
    (signs,) = sign_flips(12, 5, 1, np.random.default_rng(0))
    jackknife = np.sqrt(12 / 11)
    plain = [stats.ttest_1samp(signs * each.T, 0, axis=1).statistic for each in (values, values - values.mean())]
    np.testing.assert_allclose(flipped.standard_errors, stats.sem(values) * jackknife)
    np.testing.assert_allclose(flipped.null_statistics(signs)[..., 0] * jackknife, plain)


def test_signs_do_not_depend_on_the_chunks():
    whole, chunked = (np.vstack(list(sign_flips(7, 9, cells, np.random.default_rng(0)))) for cells in (1, 2**19))
    np.testing.assert_array_equal(whole, chunked)
