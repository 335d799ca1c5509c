"""Compare groups of samples, feature by feature, from a table of counts."""

from collections.abc import Sequence

import biom
import numpy as np
import pandas as pd

from q2_dbotu.counts import MAX_READS
from q2_dbotu.latent.groups.comparison import common_form, compared_samples
from q2_dbotu.latent.groups.denominator import Denominator, find_denominator, scaled_outcomes
from q2_dbotu.latent.groups.family import max_test_family
from q2_dbotu.latent.groups.features import least_prevalence, select_features, share_of_reads
from q2_dbotu.latent.groups.layout import plan_comparisons
from q2_dbotu.latent.groups.limits import check_size, checked_resamples
from q2_dbotu.latent.groups.links import check_links
from q2_dbotu.latent.groups.model import fit_factor_model
from q2_dbotu.latent.groups.record import Record
from q2_dbotu.latent.groups.remarks import describe_denominators, describe_design, describe_dropouts, describe_verdict
from q2_dbotu.latent.groups.samples import select_samples
from q2_dbotu.latent.groups.tables import global_test_table, hypothesis_table, taxa_of
from q2_dbotu.latent.inference.resampling import PERMUTATION
from q2_dbotu.latent.results import (
    CENTRE_PREFIX,
    LEFT_OUT_COLUMNS,
    PARAMETER_COLUMNS,
    RESAMPLING_COLUMNS,
    LatentModelResults,
)
from q2_dbotu.options import checked_seed, checked_whole, require_choice, require_number
from q2_dbotu.stats.question import COMPARISONS
from q2_dbotu.stats.subjects import require_unit


def compare_groups(
    table: biom.Table,
    metadata: pd.DataFrame,
    group: str,
    *,
    reference: str | None = None,
    comparisons: str = "reference",
    covariates: Sequence[str] = (),
    subject: str | None = None,
    independent: bool = False,
    features: Sequence[str] | None = None,
    min_prevalence: float | None = None,
    sampling_depth: int | None = None,
    taxonomy: pd.Series | None = None,
    score_tests: bool = True,
    n_resamples: int = 999,
    random_seed: int = 0,
) -> LatentModelResults:
    """Test whether groups differ, and in which features, with at most a 5% chance of any false finding.

    Parameters
    ----------
    table, metadata
        Read counts, and a row for each of their samples, indexed by sample ID.
    group, reference, comparisons
        The column that names the groups. Each is compared with `reference` (by default the first in the alphabet), or
        with every other if `comparisons` is ``"all-pairs"``.
    covariates
        Columns to adjust for. They are not tested.
    subject
        The column that says whose sample it is, if subjects gave several.
    independent
        Your word that no subject gave several samples, although a column with a usual name for subjects repeats.
    features, min_prevalence
        The IDs to test. By default, all that are found in `min_prevalence` of the samples at the sampling depth.
        That is 10%, or half the smallest group's share of the samples if this is less, and at least 1%.
    sampling_depth
        Samples with fewer reads are left out. By default, the depth of the shallowest sample that isn't near-empty.
    taxonomy
        Taxon strings by feature ID, for the column ``taxon``.
    score_tests
        Whether to look for pairs of features that vary together more than one latent variable explains.
    n_resamples, random_seed
        The permutations behind the verdict and the intervals. With none, both are analytic.

    Returns
    -------
    LatentModelResults
        Its ``hypotheses`` has a row per feature and comparison, in order of feature ID. ``estimate``, ``lower`` and
        ``upper`` are log2 fold changes of ``level`` over ``reference``: NaN unless ``detected-in`` is both groups.
        The interval agrees with the verdict, and a bound is infinite where the data set none.

    Raises
    ------
    ValueError
        If the input can't be analysed or is past the limits of size. The message says what to change.
    """
    covariates = [covariates] if isinstance(covariates, str) else list(covariates or ())
    named = None if features is None else [features] if isinstance(features, str) else list(map(str, features))
    require_choice("comparisons", comparisons, COMPARISONS)
    if min_prevalence is not None:
        require_number("min_prevalence", min_prevalence, 0, 1, "For 10%, write 0.1.")
    if sampling_depth is not None:
        sampling_depth = checked_whole("sampling_depth", sampling_depth, 1, MAX_READS)
    n_resamples, random_seed = checked_resamples(n_resamples), checked_seed(random_seed)

    record = Record()
    study = select_samples(table, metadata, group, reference, covariates, subject, sampling_depth, record)
    require_unit(metadata, list(study.sample_ids), [group, *covariates], subject, independent)
    planned = plan_comparisons(study, group, comparisons == "all-pairs", record)
    columns = select_features(study, named, min_prevalence, record)
    check_size(len(columns), planned)
    denominators = {each.name: find_denominator(study, each) for each in planned}
    describe_denominators(planned, denominators, record)
    outcomes = scaled_outcomes(study, columns, planned, denominators)
    describe_dropouts(outcomes.dropouts, record)
    model = fit_factor_model(study, outcomes, planned, group, subject)
    rng = np.random.default_rng(random_seed)
    family = max_test_family(outcomes, planned, study.reads, model.factor.loadings, n_resamples, rng)
    describe_design(study, planned, subject, record)
    describe_verdict(planned, n_resamples, record)
    hypotheses = hypothesis_table(family, model, study.levels[0], taxa_of(outcomes.ids, taxonomy, record))
    links = check_links(model, score_tests, n_resamples, random_seed, record)
    paths = model.paths()
    parameters = paths.loc[paths["status"] != "fixed", PARAMETER_COLUMNS]
    resampled = dict.fromkeys(("hypotheses", "global_tests") if n_resamples else (), (PERMUTATION, n_resamples, 0))
    resampled |= links.resampling
    return LatentModelResults(
        parameters=parameters,
        hypotheses=hypotheses,
        global_tests=global_test_table(family, model, n_resamples),
        links=links.tests,
        verdict_column="p-resampled" if n_resamples else "p-max",
        link_verdict_column=links.verdict_column,
        model=model.text,
        data=model.data,
        variables=model.variables(),
        paths=paths.drop(columns=["se", "df"]),
        settings={
            "analysis": "compare_groups",
            "group": model.group,
            "reference": study.levels[0],
            "levels": study.levels,
            "comparisons": comparisons,
            "covariates": covariates,
            "subject": subject,
            "subjects_as": None if subject is None else common_form(planned),
            "subject_forms": [] if subject is None else [f"{each.form}: {each.name}" for each in planned],
            "stratified": [each.name for each in planned if each.is_stratified],
            "features": named,
            "min_prevalence": least_prevalence(study, min_prevalence) if named is None else None,
            "sampling_depth": int(study.sampling_depth),
            "denominator": _kind_of(denominators),
            "by_total_reads": [name for name, each in denominators.items() if each.obstacle],
            "score_tests": bool(score_tests),
            "n_resamples": n_resamples,
            "random_seed": random_seed,
        },
        fit={
            "n-subjects": len(model.data),
            "n-free-parameters": len(parameters),
            "log-likelihood": float(model.factor.log_likelihood(model.regression.residuals)),
            "critical-value": float(family.verdict.critical_values.max()),
            "n-samples": len(compared_samples(planned)),
            "n-samples-in-table": table.shape[1],
            "n-features-in-table": table.shape[0],
            "share-of-reads-tested": share_of_reads(study, columns),
            **_denominator_figures(denominators),
        },
        resampling=pd.DataFrame(list(resampled.values()), pd.Index(resampled, name="table"), RESAMPLING_COLUMNS),
        choices=tuple(record.choices),
        notes=tuple(record.notes),
        left_out=pd.DataFrame(record.left_out, columns=LEFT_OUT_COLUMNS),
    )


def _kind_of(denominators: dict[str, Denominator]) -> str:
    kinds = {"total-reads" if each.obstacle else "shared-features" for each in denominators.values()}
    return kinds.pop() if len(kinds) == 1 else "mixed"


def _denominator_figures(denominators: dict[str, Denominator]) -> dict[str, float]:
    return {
        "n-anchors": min((each.n_anchors for each in denominators.values() if each.n_anchors), default=0),
        "effective-depth": min(each.depth for each in denominators.values()),
        **{CENTRE_PREFIX + name: each.centre for name, each in denominators.items() if each.centre},
    }
