"""What the results of `compare_groups` and `fit_latent_model` share: tables and simple values, to be saved as text."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from q2_dbotu import __version__
from q2_dbotu.common.facts import Fact, Sentence

GLOBAL_TEST_COLUMNS = ["method", "statistic", "df1", "df2", "p-value", "p-error"]
VARIABLE_COLUMNS = ["role", "column", "level", "reference"]
RESAMPLING_COLUMNS = ["method", "resamples", "failed"]


@dataclass(frozen=True, eq=False, kw_only=True)
class LatentModelResults:
    """A family of tests, and all that a report of them needs. Each is a `GroupComparison` or a `FittedModel`.

    A number that doesn't apply is NaN, and text that doesn't apply is empty. A column whose name ends in ``-error``
    bounds the numerical error of a p-value: three standard errors of its integration or resampling.

    Attributes
    ----------
    hypotheses
        A row for each test.
    verdict_column
        The column of `hypotheses` that holds the adjusted p-value to report.
    global_tests
        Tests that all hypotheses hold at once. The row ``recommended`` is the one to report.
    data, variables
        The samples and columns analysed, by ID, and the ``role`` of each ``column``.
    settings
        The parameters of the call as resolved, under their Python names.
    fit
        Figures of the analysis, such as ``n-samples`` and ``n-subjects``.
    resampling
        One row for each table that was resampled: the ``method``, the number of ``resamples`` drawn, and how many
        refits ``failed``.
    choices
        What was decided for the user, one sentence each: reference levels, methods, skipped tests.
    notes
        Cautions that bear on the conclusions, one sentence each.
    left_out
        What was not analysed: its ``kind`` (``sample``, ``feature`` or ``link``), ``id`` and ``reason``.
    methods
        How the tests were made, in sentences for a paper. ``[@key]`` cites a work of the package's citations.bib. They
        are kept with the numbers, so that they stay true when a later release tests in another way.
    version
        The release of q2-dbotu that computed the result. It is empty if that wasn't recorded.
    """

    hypotheses: pd.DataFrame
    verdict_column: str
    global_tests: pd.DataFrame
    data: pd.DataFrame
    variables: pd.DataFrame
    settings: dict[str, Any]
    fit: dict[str, float]
    resampling: pd.DataFrame
    choices: tuple[str, ...]
    notes: tuple[str, ...]
    left_out: pd.DataFrame
    methods: tuple[str, ...] = ()
    version: str = __version__

    @property
    def facts(self) -> list[Fact]:
        """The `choices` and `notes` as typed values. A saved result keeps only their sentences."""
        return [each.fact for each in (*self.choices, *self.notes) if isinstance(each, Sentence)]
