"""Whether groups differ in richness or in either Hill number."""

from collections.abc import Sequence
from dataclasses import dataclass

import biom
import numpy as np
import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.common.options import checked_whole
from q2_dbotu.richness.draws import N_DRAWS
from q2_dbotu.richness.effects import judge_effects, name_of
from q2_dbotu.richness.facts import MANY, FewWithoutValues, ManyWithoutValues
from q2_dbotu.richness.fit import ID_HEADER, RichnessFit, with_limits
from q2_dbotu.richness.hill import MEASURES
from q2_dbotu.richness.settings import Settings
from q2_dbotu.stats.flips import FEWEST_SUBJECTS
from q2_dbotu.study.design import SMALLEST_GROUP, Design, build_design
from q2_dbotu.study.facts import GroupsSetAside, TooFewSubjects
from q2_dbotu.study.question import Question, as_names, read_samples
from q2_dbotu.study.table import require_metadata_for, sample_ids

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
        The samples that have every column used: `reads`, `depth`, and the measures with their limits.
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


def compare_richness(
    table: biom.Table,
    metadata: pd.DataFrame,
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
) -> pd.DataFrame:
    """Test whether groups differ in richness, or in the Hill number of order 1 or 2, at a common depth or coverage.

    Parameters
    ----------
    metadata
        Indexed by sample ID, with every sample of the table.
    group
        The column to test: groups, or a number, which gives a slope.
    reference, comparisons
        The group that the others are compared with; or "all-pairs".
    covariates, interaction, continuous
        Columns to adjust for; one that the group's effect may change with; and those to take as numbers.
    subject, independent
        The column that names the unit of replication; or your word that the samples are independent.
    depth, coverage, credible_level, min_reliable_count, random_seed
        As in `fit_richness`.

    Returns
    -------
    DataFrame
        A row for each `measure` and `comparison`. `estimate` is a difference in features, or a slope, and `lower` and
        `upper` are its own interval. `p-adjusted` holds the family-wise error rate over all rows.

    Notes
    -----
    The statistic is b / √(V + B). V is the jackknife variance of the coefficient b, and at least what it would be if
    all subjects had one spread. B is the variance of b over the joint posterior draws of all samples, so an error that
    they share doesn't average out. The statistic t is lowered to t + κt²/3 + κ²t³/27 + κ/6 where that is smaller, with
    κ the skewness of b [1]_. Each resample of the null adds one posterior draw to a wild bootstrap of the subjects'
    scores [2]_, and the p-values are adjusted by the step-down max-test [3]_.

    References
    ----------
    .. [1] Hall P (1992). On the removal of skewness by transformation. Journal of the Royal Statistical Society B
       54:221–228.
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
    >>> bool((compare_richness(table, metadata, "diet")["p-adjusted"] < 0.05).all())
    True
    """
    question = Question(
        group, reference, comparisons, as_names(covariates), interaction, as_names(continuous), subject, independent
    )
    return compare(table, metadata, question, Settings.among(locals()), n_resamples).tests


def compare(
    table: biom.Table, metadata: pd.DataFrame, question: Question, settings: Settings, n_resamples: int
) -> RichnessComparison:
    n_resamples = checked_whole("n_resamples", n_resamples, *RESAMPLE_RANGE)
    fit = RichnessFit(table, settings)
    require_metadata_for(table, metadata.index.map(str))
    samples = read_samples(metadata, sample_ids(table), question)
    build_design(samples.frame, metadata, question)  # a fault in the design should show before the slow part
    estimates, draws = _estimate(fit, samples.frame.index.tolist())
    is_estimated = estimates[MEASURES[0]].notna().to_numpy()
    if is_estimated.sum() < FEWEST_SUBJECTS:
        raise ValueError(
            f"Only {is_estimated.sum()} of {len(estimates)} samples have an estimate, and a test needs "
            f"{FEWEST_SUBJECTS}. Add samples or, if you set a depth or a coverage, lower it."
        )
    design = build_design(samples.frame[is_estimated], metadata, question)
    _require_enough_subjects(design)
    set_aside = list[str]()
    if small := _small_groups(design):
        is_small = np.isin(design.columns[question.group], small)
        set_aside, draws = design.sample_ids[is_small].tolist(), draws[~is_small]
        design = build_design(samples.frame.loc[design.sample_ids[~is_small]], metadata, question)
        _require_enough_subjects(design)
    too_few = [contrast for contrast in design.contrasts if contrast.n_subjects < FEWEST_SUBJECTS]
    outcomes = estimates.loc[design.sample_ids, list(MEASURES)].to_numpy()
    rng = np.random.default_rng(int(settings.random_seed))
    tests = judge_effects(design, outcomes, draws, settings.credible_level, n_resamples, rng)
    facts = [*fit.facts_about(estimates), *samples.facts, *design.facts]
    facts += [GroupsSetAside(small)] if small else []
    facts += [TooFewSubjects(name_of(contrast), contrast.n_subjects, question.subject) for contrast in too_few]
    reasons = dict(zip(samples.left_out["id"], samples.left_out["reason"], strict=True))
    if reasons:
        kind = ManyWithoutValues if len(reasons) > MANY * len(fit.sample_ids) else FewWithoutValues
        facts.append(kind(tuple(reasons), len(fit.sample_ids)))
    reasons |= dict.fromkeys(estimates.index[~is_estimated], "too few reads for an estimate")
    reasons |= dict.fromkeys(set_aside, "its group has too few subjects")
    left_out = pd.Series(reasons, dtype=object).rename_axis(ID_HEADER).to_frame("reason")
    return RichnessComparison(fit, design, n_resamples, tests, estimates, left_out, facts)


def _require_enough_subjects(design: Design) -> None:
    largest, subject = max(design.contrasts, key=lambda contrast: contrast.n_subjects), design.question.subject
    if largest.n_subjects >= FEWEST_SUBJECTS:
        return
    remedy = "Describe the samples with visualize-richness instead."
    # A subject can be adjusted for only where the tested column varies within it.
    if pd.Series(largest.tested).groupby(largest.subjects).nunique().max() > 1:
        remedy = f"For conclusions about these subjects alone, give {subject!r} as a covariate instead of as `subject`."
    raise ValueError(
        f"The comparison {name_of(largest)!r} has {largest.n_subjects} {'subjects' if subject else 'samples'}, and no "
        f"test of under {FEWEST_SUBJECTS} can reach 0.05. {remedy}"
    )


def _small_groups(design: Design) -> tuple[str, ...]:
    """Return the groups to set aside, or raise ValueError if the question needs them."""
    group = design.question.group
    levels, sizes = design.levels.get(group, []), design.group_sizes()
    small = tuple(level for level in levels if sizes[level] < SMALLEST_GROUP)
    is_one_left = len(levels) - len(small) < 2
    if small and (is_one_left or (design.question.reference is not None and levels[0] in small)):
        remedy = "Describe the samples with visualize-richness instead" if is_one_left else "Choose another `reference`"
        raise ValueError(
            f"In {group!r}, only one subject has {name_some(small)}, so nothing shows how much that group varies, and "
            f"it can't be compared. {remedy}."
        )
    return small


def _estimate(fit: RichnessFit, ids: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the samples' estimates, and the draws about those that exist, with shape (samples, measures, draws)."""
    rows, draws = list[dict[str, object]](), np.empty((len(ids), len(MEASURES), N_DRAWS), dtype=np.float32)
    n_estimated = 0
    for sample in fit.each(ids):
        common = fit.standardized(sample)
        summary = common.diversity.summary(fit.settings.credible_level)[..., 0]
        if np.isnan(summary).any() or fit.has_failed(sample.sample, common.depth):
            summary[:] = np.nan
        else:
            draws[n_estimated] = common.diversity.draws[:, 0] - summary[:, :1]
            n_estimated += 1
        rows.append({"reads": sample.sample.reads, "depth": common.depth})
        for measure, values in zip(MEASURES, summary, strict=True):
            rows[-1] |= with_limits(measure, values)
    return pd.DataFrame(rows, pd.Index(ids, name=ID_HEADER, dtype=object)), draws[:n_estimated]
