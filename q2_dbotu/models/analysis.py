"""Fit a latent variable model to a table of samples, and test it."""

from collections.abc import Mapping, Sequence
from itertools import chain

import biom
import numpy as np

from q2_dbotu.common.facts import Caution, Choice, worded
from q2_dbotu.common.options import checked_seed, checked_whole, require_choice
from q2_dbotu.models import facts, review, tables
from q2_dbotu.models.constants import MAX_LINKS, MAX_RESAMPLES
from q2_dbotu.models.fit.fitted import Fitted, require_affordable, require_determined, require_identified
from q2_dbotu.models.fit.likelihood import Likelihood
from q2_dbotu.models.fit.measures import measure_fit
from q2_dbotu.models.inference.family import infer
from q2_dbotu.models.inference.score_tests import score_links
from q2_dbotu.models.methods import with_methods
from q2_dbotu.models.results import FittedModel
from q2_dbotu.models.setup.links import default_links, named_links, read_links
from q2_dbotu.models.setup.logs import ask_for_logarithms, have_short_tails
from q2_dbotu.models.setup.prepared import prepare
from q2_dbotu.models.setup.specification import require_no_star_interactions
from q2_dbotu.models.setup.study import MISSING_POLICIES, Reading
from q2_dbotu.models.setup.syntax import parse_model
from q2_dbotu.models.setup.variables import find_roles
from q2_dbotu.stats.max_test import FEWEST_USEFUL_RESAMPLES
from q2_dbotu.study.metadata import Metadata, as_frame
from q2_dbotu.study.question import as_names


def fit_latent_model(
    data: Metadata,
    model: str,
    *,
    hypotheses: Sequence[str] | None = None,
    correction: bool = True,
    score_tests: bool = True,
    links: Sequence[str] | None = None,
    reference_levels: Mapping[str, str] | Sequence[str] | None = None,
    n_resamples: int = 999,
    random_seed: int = 0,
    subject: str | None = None,
    independent: bool = False,
    missing: str = "fiml",
    table: biom.Table | None = None,
    categorical: Sequence[str] = (),
    continuous: Sequence[str] = (),
    ignore: Sequence[str] = (),
    where: str | None = None,
) -> FittedModel:
    """Fit a linear latent variable model by maximum likelihood, and test hypotheses about it as one family.

    Parameters
    ----------
    data
        A frame indexed by sample ID, or a `qiime2.Metadata`. Rows that lack a covariate, or every outcome, are left
        out.
    model
        The model in lavaan's syntax, such as ``eta =~ y1 + y2 + y3; y1 + y2 + y3 ~ group + age``. A column can be
        written as ``log(y)``. A latent predictor is regressed on the covariates beside it, unless the model fixes that.
    hypotheses
        Parameters or contrasts to test against zero, such as ``y1~group[B]`` or ``y1~group - y2~group``. A
        predictor's name stands for all of its effects. By default, every regression coefficient and defined parameter.
    correction
        Whether the standard errors and the analytic p-values have the small-sample correction.
    score_tests
        Whether to test for links missing from the model.
    links
        The links to test, such as ``y1~~y2`` or ``y1~age``. By default, every identified residual covariance,
        covariate effect and cross-loading that is not in the model.
    reference_levels
        The reference level of categorical covariates, as a mapping or as texts such as ``group=Control``. By default,
        the first in time or in the alphabet, passing over a lone sample. Giving one makes a column categorical.
    n_resamples
        The number of bootstrap samples. Zero gives analytic results only.
    random_seed
        Seeds the resampling and the numerical integration.
    subject
        The column that says whose sample a row is. Standard errors are then cluster-robust, and subjects are resampled.
    independent
        Take the rows as independent, although a column with a usual name for subjects repeats.
    missing
        ``fiml`` uses every observed outcome, by full-information likelihood. ``drop`` leaves out incomplete rows.
    table
        Read counts. The model can then name features by ID, as log2 abundances normalised as in `compare_groups`.
    categorical, continuous
        Predictors to take as labels, and as numbers. By default numbers are numbers, unless named as a run or a site.
    ignore
        Columns, such as a cage or a run, that you knowingly leave out.
    where
        A SQLite clause that picks the samples, such as ``"[body-site]='gut'"``.

    Raises
    ------
    ValueError
        If the model can't be read, is not identified, doesn't suit the data, or doesn't converge; or if an outcome is
        so skewed that it leaves a test open.

    Notes
    -----
    The outcomes and latent variables v follow v = A v + G x + e, with covariates x and e ~ N(0, S). The analytic tests
    are those of [1]_ and [2]_. For ``p-resampled`` the model is refitted under each hypothesis, the subjects' efficient
    scores u give t = Σu / √(sandwich variance), and the largest |t| is resampled by flipping their signs [3]_. The
    variance allows for skew, and uneven subjects are weighted. The intervals hold the values that this test
    doesn't reject.

    References
    ----------
    .. [1] Ozenne B, Fisher PM, Budtz-Jørgensen E (2020). Small sample corrections for Wald tests in latent variable
       models. Journal of the Royal Statistical Society C 69:841-861.
    .. [2] Hothorn T, Bretz F, Westfall P (2008). Simultaneous inference in general parametric models. Biometrical
       Journal 50:346-363.
    .. [3] Kline P, Santos A (2012). A score based approach to wild bootstrap inference. Journal of Econometric Methods
       1:23-41.

    Examples
    --------
    >>> import pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame({"fibre": rng.normal(size=60)})
    >>> data["butyrate"] = data["fibre"] + rng.normal(size=60)
    >>> data["crp"] = rng.normal(size=60) - data["butyrate"]
    >>> model = "butyrate ~ a*fibre; crp ~ b*butyrate + fibre; indirect := a*b"
    >>> results = fit_latent_model(data, model, hypotheses=["indirect"])
    >>> print(results.hypotheses.loc["indirect", "p-resampled"])
    0.001
    """
    n_resamples, random_seed = checked_whole("n_resamples", n_resamples, 0, MAX_RESAMPLES), checked_seed(random_seed)
    require_choice("missing", missing, MISSING_POLICIES)
    reference_levels = reference_levels if isinstance(reference_levels, Mapping) else as_names(reference_levels)
    reading, data = Reading.among(locals()), as_frame(data)
    parsed = parse_model(model)
    roles = find_roles(parsed.relations)
    known = {*roles.outcomes, *roles.latents, *chain(*roles.covariates), *map(str, data.columns)}
    require_no_star_interactions(parsed.relations, known)
    wanted_links = read_links(as_names(links), known) if score_tests else []
    named = None if hypotheses is None else as_names(hypotheses)
    prepared = prepare(data, table, parsed, roles, wanted_links, named, reading)
    study, specified, family, found = prepared.study, prepared.specified, prepared.family, prepared.facts
    require_identified(specified)
    absent = default_links(specified) if score_tests and links is None else named_links(wanted_links, specified)
    scored = absent if len(absent) <= MAX_LINKS else []

    likelihood = Likelihood(specified.structure, study.design, study.outcomes)
    require_affordable(likelihood, study.subjects, len(family) + len(scored), n_resamples)
    fitted = Fitted(likelihood, study.subjects, is_linear=not specified.multiplied_outcomes)
    hypothesis_seed, link_seed = np.random.SeedSequence(random_seed).spawn(2)
    inference = None
    if family:
        require_determined(family, specified, fitted)
        has_short_tail = have_short_tails(roles.outcomes, study.outcomes, prepared.features)
        inference = infer(fitted, family, has_short_tail, correction, n_resamples, hypothesis_seed)
        if too_skewed := [roles.outcomes[at] for at in inference.verdict.too_skewed]:
            has_finding = bool(((inference.verdict.lower > 0) | (inference.verdict.upper < 0)).any())
            found += ask_for_logarithms(study.data[too_skewed], has_finding)
    scores = score_links(fitted, [link.cell for link in scored], n_resamples, link_seed) if scored else None

    estimates = fitted.estimates(correction)
    paths, link_table = tables.path_table(specified, estimates.theta, study.design), tables.link_table(scored, scores)
    found += [
        *review.of_model(parsed, specified, prepared.linked),
        *review.of_outcomes(roles.outcomes, study.outcomes),
        *review.of_fit(specified, fitted, correction),
    ]
    if inference:
        found += [facts.DefaultFamily(bool(specified.definitions))] if hypotheses is None else []
        found += review.of_markers(specified, family, fitted, paths)
        found += review.of_inference(inference, fitted, correction, subject)
    else:
        found.append(facts.NoHypotheses(by_default=hypotheses is None))
    found += review.of_links(score_tests, len(absent), scores)
    results = FittedModel(
        design=prepared.summary,
        parameters=tables.parameter_table(specified, estimates),
        hypotheses=tables.hypothesis_table(family, inference),
        global_tests=tables.global_test_table(inference),
        links=link_table,
        verdict_column="p-resampled" if inference and inference.verdict.is_resampled else "p-max",
        link_verdict_column="p-resampled" if len(link_table) and n_resamples >= FEWEST_USEFUL_RESAMPLES else "",
        model=model,
        data=study.data,
        variables=tables.variable_table(study.variables),
        paths=paths,
        settings={
            "hypotheses": [each.name for each in family.members],
            "correction": bool(correction),
            "score_tests": bool(score_tests),
            "links": list(link_table.index),
            "reference_levels": study.variables.reference_levels,
            "n_resamples": n_resamples,
            "random_seed": random_seed,
            "subject": subject,
            "independent": bool(independent),
            "missing": missing,
            "features": prepared.features,
            "by_total_reads": facts.FeaturesAsShares() in found,
            "categorical": list(reading.categorical),
            "continuous": list(reading.continuous),
            "ignore": list(reading.ignore),
            "where": where,
        },
        fit={
            "n-samples": len(study.outcomes),
            "n-subjects": fitted.n_subjects,
            "n-free-parameters": specified.structure.n_parameters,
            "log-likelihood": fitted.best.log_likelihood,
            **measure_fit(fitted),
            **({"critical-value": inference.verdict.critical_value} if inference else {}),
        },
        resampling=tables.resampling_table(inference, scores),
        choices=worded(found, Choice),
        notes=worded(found, Caution),
        left_out=tables.left_out_table(study.left_out, scored, scores),
    )
    return with_methods(results)
