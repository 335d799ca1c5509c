import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study():
    """Forty subjects: six outcomes that share one factor, a two-level and a three-level group, and age."""
    rng = np.random.default_rng(1)
    n = 40
    data = pd.DataFrame(
        {"group": np.repeat(["case", "control"], [16, 24]), "site": np.resize(["A", "B", "C"], n)},
        index=[f"s{number:02}" for number in range(n)],
    )
    data["age"] = rng.normal(40, 10, n).round()
    factor = rng.standard_normal(n)
    for number in range(1, 7):
        data[f"y{number}"] = (0.7 + 0.1 * number) * factor + 0.6 * rng.standard_normal(n)
    data["y1"] += 2.0 * (data["group"] == "case")
    return data
