import math

import numpy as np
import pytest

from q2_dbotu.common.options import checked_whole, require_choice, require_level, require_number


@pytest.mark.parametrize("value", [7, 7.0, np.int32(7), np.float64(7)])
def test_a_whole_number_of_any_type_becomes_an_int(value):
    whole = checked_whole("depth", value, 1, 10)
    assert (whole, type(whole)) == (7, int)


@pytest.mark.parametrize(
    "value", [0, 11, 7.5, "7", None, math.nan, math.inf, 10**400], ids=lambda value: str(value)[:9]
)
def test_anything_else_is_named_with_the_range(value):
    with pytest.raises(ValueError, match=f"depth must be a whole number from 1 to 10, not {value!r}"):
        checked_whole("depth", value, 1, 10)


@pytest.mark.parametrize("value", [-1, math.inf, math.nan, "10"])
def test_a_number_without_a_ceiling_must_still_be_finite(value):
    with pytest.raises(ValueError, match=rf"ratio must be a number from 0 up, not {value!r}\. Try 10"):
        require_number("ratio", value, 0, math.inf, "Try 10.")


@pytest.mark.parametrize("value", [0, 1, 95])
def test_a_level_lies_strictly_between_zero_and_one(value):
    with pytest.raises(ValueError, match=rf"not {value}\. For 95%, write 0\.95"):
        require_level("level", value)


def test_the_choices_are_listed():
    with pytest.raises(ValueError, match=r"test can't be 'c'\. Choose one of 'a', 'b'"):
        require_choice("test", "c", ("a", "b"))
