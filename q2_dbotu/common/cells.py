"""A frame's columns as lists for `csv.writer`, which writes a large frame in under half the time that pandas takes."""

import numpy as np
import pandas as pd


def cells_of(column: pd.Series | pd.Index) -> list[object]:
    """Return the values, with None for a missing one. Each distinct fraction is spelt only once, with every digit."""
    if column.dtype == float:
        codes, numbers = pd.factorize(column.to_numpy())
        return np.array([*map(repr, numbers.tolist()), None], dtype=object)[codes].tolist()
    return column.to_numpy(dtype=object, na_value=None).tolist()
