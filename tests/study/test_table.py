import biom
import numpy as np
import pytest

from q2_dbotu.study.table import checked_counts


def table_with(value):
    return biom.Table(np.array([[1, 0], [2, value]], dtype=float), ["f1", "f2"], ["s1", "s2"])


def test_whole_floats_become_exact_integers():
    assert checked_counts(table_with(2**40 + 1)).toarray().tolist() == [[1, 0], [2, 2**40 + 1]]


@pytest.mark.parametrize(
    ("value", "kind"), [(-1, "negative"), (0.25, "fractional"), (np.nan, "missing"), (np.inf, "infinite")]
)
def test_a_value_that_is_no_count_is_located(value, kind):
    with pytest.raises(ValueError, match=f"{kind}.*{float(value)}.*features 'f2' in samples 's2'"):
        checked_counts(table_with(value))


def test_empty_and_impossibly_deep_tables_are_refused():
    with pytest.raises(ValueError, match="empty"):
        checked_counts(biom.Table(np.zeros((0, 0)), [], []))
    with pytest.raises(ValueError, match="limit"):
        checked_counts(table_with(1e17))


def test_a_frame_is_told_how_to_become_a_table():
    with pytest.raises(TypeError, match=r"DataFrame, not a biom\.Table"):
        checked_counts(table_with(1).to_dataframe())
