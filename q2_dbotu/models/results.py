"""The result of fitting a model."""

from dataclasses import dataclass

import pandas as pd

from q2_dbotu.common.results import LatentModelResults
from q2_dbotu.study.summary import DesignSummary


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel(LatentModelResults):
    """A fitted model and its tests. `LatentModelResults` describes the other attributes.

    Every table has its columns even when it has no rows. Degrees of freedom are NaN where the normal or chi-squared
    distribution was used.

    Attributes
    ----------
    parameters
        The free and defined parameters, by name (``y1~group``, ``eta=~y2``, ``y1~~y1``, ``y1~1``): ``estimate``,
        ``se``, ``df``. Parameters constrained to be equal appear under each of their names.
    hypotheses
        One row per tested parameter or contrast: ``estimate``, ``se``, ``df``, ``statistic``, the unadjusted
        ``p-value``, ``p-bonferroni``, the analytic max-test's ``p-max``, the bootstrap's ``robust-statistic`` and
        ``p-resampled``, and the simultaneous 95% interval from ``lower`` to ``upper``, which agrees with
        `verdict_column`. That from ``analytic-lower`` to ``analytic-upper`` agrees with ``p-max``. Those tests are of
        the ``analytic-estimate``, which differs from ``estimate`` only where resampling weighs uneven subjects.
        Where the row is one regression coefficient, ``outcome`` and ``predictor`` name its rows of `variables`.
    global_tests
        Tests that all hypotheses hold at once, in the rows ``recommended``, ``wald-chi2`` (never corrected) and
        ``wald-f`` (corrected): ``method``, ``statistic``, ``df1``, ``df2``, ``p-value``, ``p-error``.
    links
        Score tests of links missing from the model, by name (``y1~~y2``): the chi-squared ``statistic``, ``p-value``,
        ``p-max``, ``p-resampled``. It has no rows if the tests were skipped, and `choices` then says why.
    link_verdict_column
        The column of `links` to report. It is empty without resampling: the score tests are then only hints.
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
    fit
        Figures of the fit: ``n-samples``, ``n-subjects``, ``n-free-parameters``, ``log-likelihood``,
        ``critical-value`` (of the simultaneous intervals), the test of fit (``chi2``, ``df``, ``p-value``, and
        ``p-corrected`` for a small study), ``cfi``, ``tli``, ``rmsea``, ``srmr``, ``aic`` and ``bic``.
    design
        The subjects and samples of each group, and how each column was taken. It is None if that wasn't recorded.
    """

    model: str
    parameters: pd.DataFrame
    paths: pd.DataFrame
    links: pd.DataFrame
    link_verdict_column: str
    design: DesignSummary | None = None
