"""Test each feature of a table of counts against a group, a number or an interaction."""

from collections.abc import Sequence

import biom
import numpy as np
import pandas as pd

from q2_dbotu.abundance.normalisation import Normalisation
from q2_dbotu.common.facts import Caution, Choice, Fact, worded
from q2_dbotu.common.messages import name_some
from q2_dbotu.common.options import checked_seed, require_choice, require_number
from q2_dbotu.common.progress import progress_bar
from q2_dbotu.common.results import RESAMPLING_COLUMNS
from q2_dbotu.groups import facts as said
from q2_dbotu.groups.amounts import read_amounts
from q2_dbotu.groups.effects import estimate_effects
from q2_dbotu.groups.family import CELLS_PER_BATCH, Family, adjust
from q2_dbotu.groups.features import select_features
from q2_dbotu.groups.limits import check_size, checked_resamples
from q2_dbotu.groups.members import Member, score_members
from q2_dbotu.groups.methods import with_methods
from q2_dbotu.groups.results import GroupComparison
from q2_dbotu.groups.tables import data_tables, global_test_table, hypothesis_table, left_out_table
from q2_dbotu.groups.terms import contrasts_by_test
from q2_dbotu.groups.variation import describe_community
from q2_dbotu.stats.resampling import chunk_sizes
from q2_dbotu.study.facts import NotInTaxonomy
from q2_dbotu.study.metadata import Metadata
from q2_dbotu.study.question import Question, as_names
from q2_dbotu.study.reading import Study
from q2_dbotu.study.taxonomy import Taxonomy, checked_level

CONTROLS = ("fwer", "fdr")


def compare_groups(
    table: biom.Table,
    metadata: Metadata,
    group: str,
    *,
    reference: str | None = None,
    comparisons: str = "reference",
    covariates: Sequence[str] = (),
    interaction: str | None = None,
    continuous: Sequence[str] = (),
    subject: str | None = None,
    independent: bool = False,
    features: Sequence[str] | None = None,
    min_prevalence: float | None = None,
    sampling_depth: int | None = None,
    taxonomy: Taxonomy | None = None,
    level: str | int | None = None,
    control: str = "fwer",
    n_resamples: int = 999,
    random_seed: int = 0,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    baseline: str | None = None,
    where: str | None = None,
    load: str | None = None,
    spike_ins: Sequence[str] = (),
    total_reads: str | None = None,
) -> GroupComparison:
    """Test whether the community changes with a group or a number, and which features do.

    Parameters
    ----------
    table, metadata
        Read counts or proportions, and a frame indexed by sample ID or a `qiime2.Metadata`. Samples that it lacks are
        left out.
    group, reference, comparisons
        The column to test. Each group is compared with `reference` (by default the first in time or in the alphabet),
        or with every other if `comparisons` is ``"all-pairs"``. With ``"any"``, each feature has one test of all
        groups. A number gives a slope.
    covariates
        Columns to adjust for. They are not tested.
    interaction
        A column, such as time. What is tested is then whether the group's effect changes with it.
    continuous
        Columns to take as numbers, although they look like labels.
    subject, independent
        The column that says whose sample it is; or your word that no subject gave several.
    features, min_prevalence
        The IDs or taxa to test. By default, all that are found in `min_prevalence` of the samples, allowing for depth.
        That is 10%, or half the smallest group's share of the samples if this is less, and at least 1%.
    sampling_depth
        Samples with fewer reads are left out. By default, only near-empty ones are.
    taxonomy, level
        Taxon strings by feature ID, as a Series, frame or dict; and a rank, such as ``"genus"``, or a number of names,
        whose taxa are tested in place of the features.
    control
        The error rate that ``verdict_column`` follows: the family-wise one (``"fwer"``), or the false discovery rate
        (``"fdr"``). Both are always computed.
    n_resamples, random_seed
        The permutations behind the adjusted p-values. With none, they come from formulas.
    categorical, ignore
        Columns of numbers to take as labels; and columns, such as a cage or a run, that you knowingly leave out.
    baseline
        The level of `interaction` that the others are compared with.
    where
        A SQLite clause that picks the samples, such as ``"[body-site]='gut'"``.
    load, spike_ins
        A column of total loads, such as cells per gram; or features that were added to every sample in one amount.
        With either, the changes are in absolute abundance.
    total_reads
        The column of each sample's reads, for a table of proportions.

    Returns
    -------
    GroupComparison
        Its ``hypotheses`` has a row per comparison and feature. ``estimate`` is the log2 fold change where the feature
        is present, and ``presence-estimate`` the log odds ratio of presence. Their 95% intervals are pointwise.

    Raises
    ------
    ValueError
        If the input can't be analysed or is past the limits of size. The message says what to change.

    Notes
    -----
    For a tested column x and covariates Z, each feature has two models, with a random intercept for each subject::

        logit P(detected)                = Z a + x b
        E[log(count / size) | detected]  = Z c + x d

    Features are ranked by a weighted mean of B(b), B(d) and B(both), where B = exp(z² v / (2 + 2v)) / sqrt(1 + v) is a
    Bayes factor [1]_, z a normal score, and v the prior's variance over the estimate's. The weights start at a quarter,
    a quarter and a half, and move towards the kinds of change that the other features show. Except in an
    interaction, that mean is averaged with the factor of a t test of all samples, which includes the zeros.
    Permutations of x give step-down p-values [2]_ and adaptive q-values [3]_.

    References
    ----------
    .. [1] Wakefield (2009). Genetic Epidemiology 33:79-86.
    .. [2] Westfall and Young (1993). Resampling-Based Multiple Testing. Wiley.
    .. [3] Storey, Taylor and Siegmund (2004). Journal of the Royal Statistical Society B 66:187-205.

    Examples
    --------
    >>> counts = np.random.default_rng(0).negative_binomial(5, 0.02, (30, 20))
    >>> counts[0, 10:] *= 8
    >>> table = biom.Table(counts, [f"f{number}" for number in range(30)], list("abcdefghijklmnopqrst"))
    >>> metadata = pd.DataFrame({"diet": ["chow"] * 10 + ["fat"] * 10}, table.ids())
    >>> results = compare_groups(table, metadata, "diet")
    >>> results.hypotheses.query("`p-resampled` <= 0.05")["estimate"].round().to_dict()
    {'f0~diet[fat]': 3.0}
    """
    question = Question.among(locals())
    named = None if features is None else list(map(str, as_names(features)))
    require_choice("control", control, CONTROLS)
    if min_prevalence is not None:
        require_number("min_prevalence", min_prevalence, 0, 1, "For 10%, write 0.1.")
    level = None if level is None else checked_level(level, taxonomy)
    n_resamples, random_seed = checked_resamples(n_resamples), checked_seed(random_seed)

    spike_ins = list(map(str, as_names(spike_ins)))
    if both := [name for name in spike_ins if name in (named or ())]:
        raise ValueError(
            f"{name_some(both)} is among the `spike_ins`, which are not tested. Take it out of `features`."
        )
    study = read_amounts(table, metadata, question, spike_ins, taxonomy, level, sampling_depth)
    selection = select_features(study, named, min_prevalence)
    taxa = study.taxa[selection.columns].tolist()
    members, family, hypotheses = _test(study, selection.columns, taxa, n_resamples, random_seed)

    facts: list[Fact] = [
        *said.of_resampling(study, members, n_resamples),
        *said.of_normalisation(study, members),
        *said.of_loads(study),
        *study.facts,
        *said.of_groups(study),
        *selection.facts,
        *([NotInTaxonomy(taxa.count(""), len(taxa), False)] if taxonomy is not None and "" in taxa else []),
    ]
    community = describe_community(study, selection.columns, _shared(members))
    data, variables = data_tables(study, selection.columns)
    levels = study.design.levels.get(group, [])
    resampled = dict.fromkeys(("hypotheses", "global_tests") if n_resamples else (), ("permutation", n_resamples, 0))
    results = GroupComparison(
        hypotheses=hypotheses,
        global_tests=global_test_table(family, community.variation_explained),
        ordination=community.ordination,
        spreads=community.spreads,
        verdict_column="q-value" if control == "fdr" else "p-resampled" if n_resamples else "p-bonferroni",
        data=data,
        variables=variables,
        settings={
            "method": "two-part",
            "group": group,
            "reference": levels[0] if levels else None,
            "levels": levels,
            "comparisons": comparisons,
            "covariates": list(question.covariates),
            "interaction": interaction,
            "continuous": list(question.continuous),
            "subject": subject,
            "independent": bool(independent),
            "features": named,
            "min_prevalence": selection.tested.min_prevalence,
            "sampling_depth": int(sampling_depth or study.reads.min()),
            "level": level,
            "control": control,
            "by_total_reads": list(said.names_of(members, lambda each: each.normalisation.by_shares)),
            "within_subjects": list(said.names_of(members, lambda each: each.arrangements.is_within)),
            "unanswered": [each.name for each in members if not each.has_enough_subjects],
            "few_arrangements": [each.name for each in members if each.are_few(len(members))],
            "with_overall_score": list(said.names_of(members, lambda each: each.has_overall_score)),
            "n_resamples": n_resamples,
            "categorical": list(question.categorical),
            "ignore": list(question.ignore),
            "baseline": study.design.levels[interaction][0] if interaction in study.design.levels else None,
            "where": where,
            "load": load,
            "spike_ins": spike_ins,
            "total_reads": total_reads,
            "scale": "absolute" if "load" in study.amounts else "relative",
            "table_kind": study.kind.values,
            "random_seed": random_seed,
        },
        fit={
            "n-subjects": int(study.design.subjects.max()) + 1,
            "n-samples": len(data),
            "n-samples-in-table": table.shape[1],
            "n-features-in-table": len(study.feature_ids),
            "share-of-reads-tested": selection.tested.share_of_reads,
            **community.figures,
        },
        resampling=pd.DataFrame(list(resampled.values()), pd.Index(resampled, name="table"), RESAMPLING_COLUMNS),
        choices=worded(facts, Choice),
        notes=worded(facts, Caution),
        left_out=left_out_table(study, selection.left_out),
        design=study.summary,
    )
    return with_methods(results, any(isinstance(each, said.Thinned) for each in facts))


def _test(
    study: Study, features: np.ndarray, taxa: list[str], n_resamples: int, seed: int
) -> tuple[list[Member], Family, pd.DataFrame]:
    tests = contrasts_by_test(study.design)
    check_size(len(features), contrasts := [each for test in tests for each in test])
    batches = chunk_sizes(n_resamples, max(len(features) * len(tests), study.counts.shape[0]), CELLS_PER_BATCH)
    with progress_bar("Testing features", (2 + len(batches)) * len(features) * len(contrasts), "steps") as bar:
        members = score_members(study, features, tests, bar.update)
        compared = [each for member in members for each in member.comparisons]
        observed = [each for member in members for each in member.observed]
        effects = [
            estimate_effects(comparison, study.design, each.typical_variance, bar.update)
            for comparison, each in zip(compared, observed, strict=True)
        ]
        family = adjust(members, batches, seed, bar.update)
    sizes = np.array(list(map(len, tests)))
    hypotheses = hypothesis_table(study, compared, observed, effects, family.repeated(sizes), taxa)
    if len(contrasts) > len(tests):
        # A test of any difference is shown by the group that stands out most.
        places = (np.cumsum(sizes) - sizes)[:, None] + [each.strongest for each in members]
        hypotheses = hypotheses.iloc[(places * len(features) + np.arange(len(features))).ravel()]
        hypotheses = hypotheses.assign(
            comparison=np.repeat([each.name for each in members], len(features)).astype(object)
        )
    return members, family, hypotheses


def _shared(members: list[Member]) -> Normalisation | None:
    """Return the normalisation of a single test, which is that of the whole study if it has all samples."""
    return members[0].comparisons[0].normalisation if len(members) == 1 else None
