import numpy as np
import pytest

from q2_dbotu.stats.multiplicity import NullTally, benjamini_hochberg


@pytest.mark.parametrize("seed", range(4))
def test_the_tally_equals_the_definitions(seed):
    rng = np.random.default_rng(seed)
    draws = rng.integers(-20, 20, size=(50, 12)).astype(float)  # with ties
    draws[0, :4] += 15
    observed = draws[0]
    tally = NullTally(observed)
    for chunk in np.array_split(draws[1:], 3):
        tally.add(chunk)
    steps = np.array([(draws[:, observed <= cut].max(axis=1) >= cut).mean() for cut in observed])
    rates = np.array([min(1, (draws >= cut).sum() / len(draws) / (observed >= cut).sum()) for cut in observed])
    np.testing.assert_allclose(tally.step_down(), [steps[observed >= cut].max() for cut in observed])
    np.testing.assert_allclose(tally.q_values(), [rates[observed <= cut].min() for cut in observed])


def test_benjamini_hochberg_by_hand():
    q_values = benjamini_hochberg(np.array([0.04, 0.01, 0.9, 0.03]))
    np.testing.assert_allclose(q_values, [0.16 / 3, 0.04, 0.9, 0.16 / 3])


def test_whole_numbers_of_16_bits_are_tallied_like_floats():
    draws = np.random.default_rng(0).integers(0, 300, (200, 40))
    short, long = (NullTally(draws[0].astype(kind)) for kind in (np.uint16, float))
    short.add(draws[1:].astype(np.uint16))
    long.add(draws[1:].astype(float))
    assert np.array_equal([short.step_down(), short.q_values()], [long.step_down(), long.q_values()])
