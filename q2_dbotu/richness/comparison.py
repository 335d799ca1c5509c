"""Whether groups differ in richness or in either Hill number."""

from collections.abc import Sequence
from dataclasses import dataclass

import biom
import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.common.options import checked_whole
from q2_dbotu.richness.effects import judge_effects, name_of
from q2_dbotu.richness.fit import ID_HEADER, RichnessFit
from q2_dbotu.richness.settings import Phylogeny, Settings
from q2_dbotu.stats.measures.constants import FEWEST_SUBJECTS
from q2_dbotu.study.design import Design
from q2_dbotu.study.facts import TooFewSubjects
from q2_dbotu.study.metadata import Metadata
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study
from q2_dbotu.study.samples import SMALLEST_GROUP
from q2_dbotu.study.summary import DesignSummary
from q2_dbotu.study.table import log_ratios_and_diversity

DEFAULT_RESAMPLES = 9999
RESAMPLE_RANGE = (99, 100_000)


@dataclass(frozen=True)
class RichnessComparison:
    """What `compare_richness` found, and what from.

    Attributes
    ----------
    tests
        The result of `compare_richness`.
    estimates
        The samples that have every column used, and didn't fail: `reads`, `depth`, and the measures with their limits.
    left_out
        Each sample that was not compared, and why.
    """

    fit: RichnessFit
    design: Design
    n_resamples: int
    tests: pd.DataFrame
    estimates: pd.DataFrame
    left_out: pd.DataFrame
    facts: list[Fact]
    summary: DesignSummary
    ratios: bool


def compare_richness(
    table: biom.Table,
    metadata: Metadata,
    group: str,
    *,
    reference: str | None = None,
    comparisons: str = Question.comparisons,
    covariates: Sequence[str] | None = (),
    interaction: str | None = None,
    continuous: Sequence[str] | None = (),
    subject: str | None = None,
    independent: bool = False,
    depth: int | None = None,
    coverage: float | None = None,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    random_seed: int = Settings.random_seed,
    categorical: Sequence[str] | None = (),
    ignore: Sequence[str] | None = (),
    baseline: str | None = None,
    where: str | None = None,
    ratios: bool = False,
    phylogeny: "Phylogeny | None" = None,
) -> pd.DataFrame:
    """Test whether groups differ in richness, or in the Hill number of order 1 or 2, at a common depth or coverage.

    Parameters
    ----------
    metadata
        A frame indexed by sample ID, or a `qiime2.Metadata`. Samples that it lacks are left out.
    group
        The column to test: groups, or a number, which gives a slope.
    reference, comparisons
        The group that the others are compared with; or "all-pairs"; or "any", for one test of each measure: do the
        groups differ at all?
    covariates, interaction, continuous
        Columns to adjust for; one that the group's effect may change with; and those to take as numbers.
    subject, independent
        The column that names the unit of replication; or your word that the samples are independent.
    depth, coverage, credible_level, min_reliable_count, random_seed, phylogeny
        As in `fit_richness`.
    categorical, ignore
        Columns of numbers to take as labels; and columns, such as a cage or a run, that you knowingly leave out.
    baseline
        The level of `interaction` that the others are compared with.
    where
        A SQLite clause that picks the samples, such as ``"[body-site]='gut'"``.
    ratios
        Compare the groups on a log scale, which suits skewed measures. Estimates are then ratios of geometric means.

    Returns
    -------
    DataFrame
        A row for each `measure` and `comparison`. `estimate` is a difference in features, or a slope, and `lower` and
        `upper` are its own interval. `p-adjusted` holds the family-wise error rate over all rows. Each group has a
        column such as ``mean[control]``, in which each subject counts once. A test of "any" difference has no estimate.

    Raises
    ------
    ValueError
        If the design can't be analysed as asked, or a measure is so skewed that it needs `ratios`.

    Notes
    -----
    The statistic is b / √(V + B). V is the jackknife variance of the coefficient b, and at least what it would be if
    all subjects had one spread. B is the variance of b over the joint posterior draws of all samples, so an error that
    they share doesn't average out. V is larger towards the long tail of a skewed group [1]_, and subjects are
    weighted as in a mixed model. Each resample of the null adds one posterior draw to a wild bootstrap of the subjects'
    scores [2]_, and the p-values are adjusted by the step-down max-test [3]_.

    References
    ----------
    .. [1] Zou GY, Donner A (2008). Construction of confidence limits about effect measures: a general approach.
       Statistics in Medicine 27:1693–1702.
    .. [2] Kline P, Santos A (2012). A score based approach to wild bootstrap inference. Journal of Econometric Methods
       1:23–41.
    .. [3] Westfall PH, Young SS (1993). Resampling-Based Multiple Testing. Wiley.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> counts = rng.poisson(rng.lognormal(1, 1, (80, 12)))
    >>> counts[40:, :6] = 0
    >>> ids = [f"s{number}" for number in range(12)]
    >>> table = biom.Table(counts, [f"f{number}" for number in range(80)], ids)
    >>> metadata = pd.DataFrame({"diet": ["plain"] * 6 + ["varied"] * 6}, ids)
    >>> tests = compare_richness(table, metadata, "diet").set_index("measure")
    >>> round(tests.loc["richness", "estimate"]), bool(tests.loc["richness", "p-adjusted"] < 0.05)
    (27, True)
    """
    return compare(table, metadata, Question.among(locals()), Settings.among(locals()), n_resamples, ratios).tests


def compare(
    table: biom.Table,
    metadata: Metadata,
    question: Question,
    settings: Settings,
    n_resamples: int,
    ratios: bool = False,
) -> RichnessComparison:
    n_resamples = checked_whole("n_resamples", n_resamples, *RESAMPLE_RANGE)
    study = read_study(table, metadata, question, enough_reads=settings.depth, profiles=log_ratios_and_diversity)
    _require_enough_subjects(study.design)  # before the slow part
    fit = RichnessFit(study.table, settings)
    measured = fit.measured(study.design.sample_ids.tolist())
    estimates = measured.estimates
    is_estimated = ~estimates.index.isin(measured.reasons)
    if is_estimated.sum() < FEWEST_SUBJECTS:
        raise ValueError(
            f"Only {is_estimated.sum()} of {len(estimates)} samples have an estimate, and a test needs "
            f"{FEWEST_SUBJECTS}. Add samples or, if you set a depth or a coverage, lower it."
        )
    for reason in dict.fromkeys(measured.reasons.values()):
        study = study.without([sample for sample, why in measured.reasons.items() if why == reason], reason)
    design, is_kept = study.design, estimates.index[is_estimated].isin(study.design.sample_ids)
    errors = measured.errors if is_kept.all() else measured.errors[is_kept]
    _require_enough_subjects(design)
    too_few = [contrast for contrast in design.contrasts if contrast.n_subjects < FEWEST_SUBJECTS]
    outcomes = estimates.loc[design.sample_ids, list(fit.measures)]
    rng = np.random.default_rng(int(settings.random_seed))
    tests, of_skew = judge_effects(design, outcomes, errors, settings.credible_level, n_resamples, rng, ratios)
    facts = [*fit.facts_about(estimates), *study.facts, *of_skew]
    facts += [TooFewSubjects(name_of(contrast, ratios), contrast.n_subjects, question.subject) for contrast in too_few]
    left_out = study.left_out.rename_axis(ID_HEADER).to_frame("reason")
    return RichnessComparison(fit, design, n_resamples, tests, estimates, left_out, facts, study.summary, bool(ratios))


def _require_enough_subjects(design: Design) -> None:
    largest, subject = max(design.contrasts, key=lambda contrast: contrast.n_subjects), design.question.subject
    if largest.n_subjects >= FEWEST_SUBJECTS:
        _require_no_lone_group(design)
        return
    remedy = "Describe the samples with visualize-richness instead."
    # A subject can be adjusted for only where the tested column varies within it.
    if pd.Series(largest.tested).groupby(largest.subjects).nunique().max() > 1:
        remedy = f"For conclusions about these subjects alone, give {subject!r} as a covariate instead of as `subject`."
    raise ValueError(
        f"The comparison {name_of(largest)!r} has {largest.n_subjects} {'subjects' if subject else 'samples'}, and no "
        f"test of under {FEWEST_SUBJECTS} can reach 0.05. {remedy}"
    )


def _require_no_lone_group(design: Design) -> None:
    """Raise ValueError if a group of one subject was not set aside, because the question needs it."""
    group, sizes = design.question.group, design.group_sizes()
    if small := [level for level, size in sizes.items() if size < SMALLEST_GROUP]:
        is_one_left = len(sizes) - len(small) < 2
        remedy = "Describe the samples with visualize-richness instead" if is_one_left else "Choose another `reference`"
        raise ValueError(
            f"In {group!r}, only one subject has {name_some(small)}, so nothing shows how much that group varies, and "
            f"it can't be compared. {remedy}."
        )
