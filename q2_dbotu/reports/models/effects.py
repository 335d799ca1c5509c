"""Charts of the strongest tests: the forest plot, and the p-values side by side."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_dbotu.reports import GREY, PALETTE, Chart
from q2_dbotu.reports.forest import HOVER, by_row, forest_plot
from q2_dbotu.reports.models.findings import Findings
from q2_dbotu.stats.max_test import ALPHA

_FEWEST_ROWS, _MOST_ROWS = 15, 40
_SMALLEST_P = 1e-16
_UNITS = "Estimate, in the units of each outcome"


def charted_tests(findings: Findings) -> pd.DataFrame:
    """Return every finding, up to a limit, and the nearest misses."""
    return findings.tests.head(int(np.clip(len(findings.found) + 5, _FEWEST_ROWS, _MOST_ROWS)))


def forest_plots(findings: Findings) -> dict[str, Chart]:
    """Return the plot of the strongest tests and, if that isn't the same, one of all tests of each predictor."""
    strongest, order = charted_tests(findings), findings.results.hypotheses.index
    whole = len(strongest) == len(findings.tests)
    choices = {"All effects" if whole else f"The {len(strongest)} strongest of {len(order):,} effects": strongest}
    if len(findings.by_term) > 1 or not whole:
        for term, tests in findings.by_term.items():
            name = f"Effects of {term}" if term else "Contrasts and defined parameters"
            choices[name] = tests.loc[order[order.isin(tests.index)]]
    return {name: replace(forest_plot(tests, _UNITS), title=name) for name, tests in choices.items()}


def p_value_plot(findings: Findings) -> Chart:
    tests = charted_tests(findings).reset_index()
    kinds = [
        ("p-value", "Unadjusted", "circle-open", GREY),
        ("p-bonferroni", "Bonferroni", "square-open", PALETTE[2]),
        ("p-max", "Max-test by formula", "x-thin-open", PALETTE[0]),
        ("p-resampled", "Resampled", "circle", PALETTE[1]),
    ]
    traces = [
        {
            "name": name,
            "mode": "markers",
            "x": tests[column].clip(lower=_SMALLEST_P),
            "y": np.arange(len(tests)),
            "text": [f"{label}\n{name}: p = {p:.2g}" for label, p in zip(tests["label"], tests[column], strict=True)],
            "hovertemplate": HOVER,
            "marker": {"symbol": symbol, "color": colour, "size": 9, "line": {"width": 1.5, "color": colour}},
        }
        for column, name, symbol, colour in kinds
        if tests[column].notna().any()
    ]
    lowest = np.log10(np.clip(tests[["p-value", "p-max", "p-resampled"]].min().min(), _SMALLEST_P, 0.01))
    axis = {
        "type": "log",
        "range": [1.05 * lowest, -0.05 * lowest],
        "exponentformat": "power",
        "tickangle": 0,
        "dtick": int(-lowest // 3) + 1,
    }
    return by_row(traces, tests["label"].tolist(), "p-value", axis, ALPHA)
