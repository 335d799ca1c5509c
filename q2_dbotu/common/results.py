"""The result of an analysis: tables and simple values, so that it can be saved as text."""

from dataclasses import dataclass

import pandas as pd

from q2_dbotu.common.facts import Fact, Sentence

Setting = str | int | float | bool | list[str] | None

PARAMETER_COLUMNS = ["estimate", "se", "df"]
HYPOTHESIS_COLUMNS = [
    *("estimate", "se", "df", "statistic", "p-value", "p-bonferroni", "p-max", "p-resampled", "lower", "upper"),
    *("p-max-error", "p-resampled-error", "outcome", "predictor"),
]
GLOBAL_TEST_COLUMNS = ["method", "statistic", "df1", "df2", "p-value", "p-error"]
LINK_COLUMNS = ["statistic", "p-value", "p-max", "p-resampled", "p-max-error", "p-resampled-error"]
VARIABLE_COLUMNS = ["role", "column", "level", "reference"]
PATH_COLUMNS = ["kind", "source", "target", "estimate", "standardized", "status", "origin", "label"]
RESAMPLING_COLUMNS = ["method", "resamples", "failed"]
FIRST_METHOD = "thinned-t"  # the setting `method` of a group comparison that was saved in format version 1


@dataclass(frozen=True, eq=False)
class LatentModelResults:
    """A comparison of features or a fitted model, its tests, and all that a report of it needs.

    Every table has its columns even when it has no rows. A number that doesn't apply is NaN, and text that doesn't
    apply is empty. Degrees of freedom are NaN where the normal or chi-squared distribution was used. A column whose
    name ends in ``-error`` bounds the numerical error of a p-value: three standard errors of its integration or
    resampling.

    `compare_groups` fits no joint model, so its `model`, `parameters`, `paths` and `links` are empty. Its `hypotheses`
    have pointwise intervals, a ``q-value`` and no ``p-max``, and its `data` are reads by sample. The reference page on
    comparing groups lists their columns.

    Attributes
    ----------
    parameters
        The free and defined parameters, by name (``y1~group``, ``eta=~y2``, ``y1~~y1``, ``y1~1``): ``estimate``,
        ``se``, ``df``. Parameters constrained to be equal appear under each of their names.
    hypotheses
        One row per tested parameter or contrast: ``estimate``, ``se``, ``df``, ``statistic``, the unadjusted
        ``p-value``, ``p-bonferroni``, the analytic max-test's ``p-max``, the bootstrap's ``robust-statistic`` and
        ``p-resampled``, and the simultaneous 95% interval from ``lower`` to ``upper``, which agrees with
        `verdict_column`. That from ``analytic-lower`` to ``analytic-upper`` agrees with ``p-max``.
        Where the row is one regression coefficient, ``outcome`` and ``predictor`` name its rows of `variables`.
    global_tests
        Tests that all hypotheses hold at once, in the rows ``recommended``, ``wald-chi2`` (never corrected) and
        ``wald-f`` (corrected): ``method``, ``statistic``, ``df1``, ``df2``, ``p-value``, ``p-error``.
    links
        Score tests of links missing from the model, by name (``y1~~y2``): the chi-squared ``statistic``, ``p-value``,
        ``p-max``, ``p-resampled``. It has no rows if the tests were skipped, and `choices` then says why.
    verdict_column
        The column of `hypotheses` that holds the adjusted p-value to report.
    link_verdict_column
        The same for `links`. It is empty if none does, as without resampling: the score tests are then only hints.
    model
        The model as written, in lavaan's syntax.
    data
        The samples and columns analysed, by ID. A categorical covariate is one column of text labels, and a missing
        outcome is NaN.
    variables
        The model's variables, by name. ``role`` is ``outcome``, ``latent`` or ``covariate``, and ``column`` is the
        column of `data`. Each coded level of a categorical covariate is a variable, such as ``group[B]``, with its
        ``level`` and the ``reference`` level. ``term`` is its name without levels. An interaction has no ``column``.
    paths
        Every parameter, fixed ones too, by name. ``kind`` is ``loading``, ``regression``, ``variance``, ``covariance``
        or ``intercept``. ``source`` and ``target`` are rows of `variables`: the arrow of a loading or regression runs
        from source to target, and an intercept has no source. ``standardized`` is the ``estimate`` with every variable
        scaled to unit variance. ``status`` is ``free``, ``fixed`` or ``boundary`` (a variance estimated as zero).
        ``origin`` is ``written`` or ``implied``, and ``label`` is the user's label, which equal parameters share.
    settings
        The parameters of the call as resolved, under their Python names, and ``analysis``: the function's name.
    fit
        Figures of the fit: ``n-samples``, ``n-subjects``, ``n-free-parameters``, ``log-likelihood``,
        ``critical-value`` (of the simultaneous intervals), the test of fit (``chi2``, ``df``, ``p-value``, and
        ``p-corrected`` for a small study), ``cfi``, ``tli``, ``rmsea``, ``srmr``, ``aic`` and ``bic``.
    resampling
        One row for each table that was resampled (``hypotheses``, ``global_tests``, ``links``): the ``method``, the
        number of ``resamples`` drawn, and how many refits ``failed``.
    choices
        What was decided for the user, one sentence each: reference levels, methods, skipped tests.
    notes
        Cautions that bear on the conclusions, one sentence each, such as a variance at its boundary.
    left_out
        What was not analysed, with a plain row number as its index: its ``kind`` (``sample``, ``feature`` or
        ``link``), ``id`` and ``reason``.
    """

    parameters: pd.DataFrame
    hypotheses: pd.DataFrame
    global_tests: pd.DataFrame
    links: pd.DataFrame
    verdict_column: str
    link_verdict_column: str
    model: str
    data: pd.DataFrame
    variables: pd.DataFrame
    paths: pd.DataFrame
    settings: dict[str, Setting]
    fit: dict[str, float]
    resampling: pd.DataFrame
    choices: tuple[str, ...]
    notes: tuple[str, ...]
    left_out: pd.DataFrame

    @property
    def facts(self) -> list[Fact]:
        """The `choices` and `notes` as typed values. A saved result keeps only their sentences."""
        return [each.fact for each in (*self.choices, *self.notes) if isinstance(each, Sentence)]
