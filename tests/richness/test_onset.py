import numpy as np
import pytest

from q2_dbotu.richness.models.detection import Detection
from q2_dbotu.richness.models.floor import Margin
from q2_dbotu.richness.models.misfit import Misfit
from q2_dbotu.richness.models.onset import find_onset


@pytest.mark.parametrize("cut", [10, 100])
def test_a_filter_shows_in_a_hundred_features(cut):
    values = np.random.default_rng(0).lognormal(4, 2.5, (10, 1000)).astype(int)
    cuts, chances = np.transpose([find_onset(row[row >= cut][:100]) for row in values])
    assert cuts == pytest.approx(cut, rel=0.35)
    assert np.median(chances) > 0.9


@pytest.mark.parametrize("spread", [0.3, 1, 2])
def test_a_community_that_thins_out_gradually_is_not_filtered(spread):
    values = np.random.default_rng(0).lognormal(7, spread, (10, 100)).astype(int) + 1
    assert np.mean([find_onset(row)[1] for row in values]) < 0.15


def test_a_doubtful_floor_is_in_its_share_of_the_draws_of_all_samples():
    margin = Margin(None, None, None, chance=0.3, spread=0.25)
    first, second = (Misfit(Detection(), margin, np.random.default_rng(seed)).floor > 0 for seed in (0, 1))
    assert first.mean() == pytest.approx(0.3)
    assert np.array_equal(first, second)
