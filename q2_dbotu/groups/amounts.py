"""A study as reads and, if they are known, loads: from proportions, a column of loads, or spike-ins."""

import re
from collections.abc import Sequence
from dataclasses import replace

import biom
import numpy as np
import pandas as pd
from scipy import sparse, special

from q2_dbotu.groups import constants, facts
from q2_dbotu.groups.terms import whole_model
from q2_dbotu.stats.regression import TINY, Regression
from q2_dbotu.study.metadata import Metadata
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import Study, read_study
from q2_dbotu.study.table import feature_ids, implied_reads, read_table, sample_ids
from q2_dbotu.study.taxonomy import Taxonomy, as_taxonomy, find_features, taxa_of

_LOGARITHM = re.compile(r"(?<![a-z])(log|ln|ct|cq)(?![a-z])", re.IGNORECASE)


def read_amounts(
    table: biom.Table,
    metadata: Metadata,
    question: Question,
    spike_ins: Sequence[str],
    taxonomy: Taxonomy | None,
    level: str | int | None,
    sampling_depth: int | None,
) -> Study:
    """Read a study whose counts are whole numbers. With spike-ins, ``amounts`` has the loads that they imply."""
    if spike_ins and "load" in question.amounts:
        raise ValueError("`load` and `spike_ins` each say how much is in a sample. Give one of them.")
    if (load := question.amounts.get("load")) in question.predictors:
        raise ValueError(
            f"Column {load!r} is given as `load`, and also as the group, the interaction or a covariate. Absolute "
            "abundance is a share times the load, so it can't be tested against the load or adjusted for it. Give the "
            "column one role."
        )
    matrix, kind = read_table(table, accept_proportions=True)
    totals = pd.Series(np.ravel(matrix.sum(axis=0)), sample_ids(table))
    has_reads, are_exact = "total_reads" in question.amounts, True
    if kind.values == "proportions" and not has_reads:
        reads, are_exact = _hidden_reads(matrix)
        if sampling_depth is not None and not are_exact:
            raise ValueError(
                "The table holds proportions, so `sampling_depth` can't be applied. Give the column of each sample's "
                "reads as `total_reads`, or leave `sampling_depth` out."
            )
        matrix = _rounded(matrix.multiply(reads / np.maximum(totals.to_numpy(), TINY)))
    ids = np.array(feature_ids(table), dtype=object)
    is_spike = np.zeros(len(ids), dtype=bool)
    if spike_ins:
        is_spike = find_features(spike_ins, ids, np.array(taxa_of(ids, as_taxonomy(taxonomy)), dtype=object))
        if is_spike.all():
            raise ValueError("`spike_ins` names every feature of the table. Name only those that were added.")
    if spike_ins or (kind.values == "proportions" and not has_reads):
        table = biom.Table(matrix[~is_spike], ids[~is_spike], sample_ids(table), validate=False)
    options = {"taxonomy": taxonomy, "level": level, "sampling_depth": sampling_depth, "accept_proportions": True}
    study = read_study(table, metadata, question, **options)  # type: ignore[arg-type]

    if spike_ins:
        study = _with_spike_ins(study, pd.Series(np.ravel(matrix[is_spike].sum(axis=0)), sample_ids(table)))
    elif "load" in question.amounts:
        _check_loads(question.amounts["load"], study.amounts["load"])
    counts = _with_total_reads(study, totals.to_numpy()) if has_reads else study.counts.astype(np.int64)
    study = replace(study, counts=counts, reads=np.ravel(counts.sum(axis=1)), kind=kind)
    if kind.values != "proportions":
        return study
    if not (has_reads or "load" in study.amounts):
        _refuse_unnamed_loads(study, totals[study.design.sample_ids].to_numpy())
    if not are_exact:
        _refuse_uneven_depths(study)
    return replace(study, facts=[*study.facts, facts.FromProportions(question.amounts.get("total_reads"), are_exact)])


def _hidden_reads(proportions: sparse.csr_matrix) -> tuple[np.ndarray, bool]:
    """Return the depth of each sample (column), and whether the values gave it away by being multiples of one step.

    If they don't, the smallest share stands for a few reads.
    """
    reads, inverses = implied_reads(proportions), proportions.astype(float).power(-1)
    multiples = np.ravel(proportions.sum(axis=0)) * np.ravel(inverses.max(axis=0).toarray())
    is_known = np.isfinite(reads)
    if is_known.sum() < constants.MOSTLY_KNOWN * np.count_nonzero(multiples):
        return constants.READS_IN_SMALLEST * multiples, False
    return np.where(is_known, reads, multiples * np.median(reads[is_known] / multiples[is_known])), True


def _with_total_reads(study: Study, whole_totals: np.ndarray) -> sparse.csr_matrix:
    """Multiply the shares by the reads. Totals that fall short of 1, 100 or a million have lost some features."""
    if (reads := np.median(study.reads)) < (n_features := np.median(study.counts.getnnz(axis=1))):
        raise ValueError(
            f"Column {study.design.question.amounts['total_reads']!r} is given as `total_reads`, but a typical sample "
            f"has {reads:g} there, which is too few for its {n_features:,.0f} features. Give the number of reads "
            "itself, and not in millions or as a logarithm."
        )
    whole = 10 ** np.round(np.log10(np.median(whole_totals[whole_totals > 0])))
    is_scale = study.kind.values == "proportions" and whole_totals.max() < constants.ROUNDED_TOTAL * whole
    factors = study.reads / (whole if is_scale else np.ravel(study.counts.sum(axis=1)))
    if not (study.counts.data % 1).any():
        factors = np.minimum(factors, 1)  # whole numbers show no more than their own total could
    counts = sparse.csr_matrix(study.counts.multiply(factors[:, None]))
    if np.median(np.abs(counts.data - counts.data.round())) > constants.NEARLY_WHOLE:
        # A profiler such as MetaPhlAn uses few of the reads, so they tell only which samples are the deeper.
        smallest = np.median(np.minimum.reduceat(counts.data, counts.indptr[:-1]))
        counts = counts * min(1, constants.READS_IN_SMALLEST / smallest)
    return _rounded(counts)


def _rounded(values: sparse.spmatrix) -> sparse.csr_matrix:
    counts = sparse.csr_matrix(values)
    counts.data = np.maximum(counts.data.round(), 1)
    return counts.astype(np.int64)


def _refuse_unnamed_loads(study: Study, totals: np.ndarray) -> None:
    """Totals above those of any proportions may be loads or a by-product of depth, which give opposite findings."""
    if totals.max() > constants.ROUNDED_TOTAL * constants.LARGEST_SCALE and (fold := _clear_change(study, totals)):
        raise ValueError(
            f"The table's values are not plain read counts, and the samples' totals change {fold:.1f}-fold with "
            f"{study.design.question.group!r}. If the totals are measured amounts, such as cells per gram, give their "
            "metadata column as `load`. If not, give the table of read counts, or the column of each sample's reads "
            "as `total_reads`."
        )


def _refuse_uneven_depths(study: Study) -> None:
    """A denoiser makes the smallest share too rough a guide to remove a difference in depth."""
    if fold := _clear_change(study, study.reads):
        raise ValueError(
            f"The table holds proportions, and its smallest shares change {fold:.1f}-fold with "
            f"{study.design.question.group!r}. Some samples may have been sequenced more deeply, which would give "
            "false findings. Give the table of read counts, or the metadata column of each sample's reads as "
            "`total_reads`."
        )


def _clear_change(study: Study, amounts: np.ndarray) -> float | None:
    """Return the factor by which an amount changes with the tested term, if that is notable and beyond chance."""
    model = whole_model(study.design)
    fit, n_tested = Regression(np.ones((1, len(amounts))), np.log(amounts)[None], model), model.n_tested
    slopes, df = fit.coefficients[0, -n_tested:], max(len(amounts) - model.design.shape[1], 1)
    df_of_subjects = min(df, len(np.unique(study.design.subjects)) - 1)
    noise = (1 - fit.correlations[0]) * (fit.residuals**2).sum() / df + TINY
    squares = slopes @ np.linalg.solve(fit.covariances[0, -n_tested:, -n_tested:], slopes)
    p_value = special.fdtrc(n_tested, df_of_subjects, squares / n_tested / noise)
    change = np.ptp(model.design[:, -n_tested:] @ slopes)
    return float(np.exp(change)) if p_value < constants.UNEVEN_P and change > constants.NOTABLE_FACTOR else None


def _with_spike_ins(study: Study, spikes: pd.Series) -> Study:
    """A load is the sample's own reads for each read of the spike-ins."""
    lacking = [each for each in study.design.sample_ids if not spikes[each]]
    if len(lacking) > constants.MOST_WITHOUT_SPIKES * len(study.design.sample_ids):
        raise ValueError(
            f"{len(lacking):,} of the {len(study.design.sample_ids):,} samples have no reads of the spike-ins, such as "
            f"{lacking[0]!r}. Leaving out so many would bias the comparison. Name all the features of the spike-ins, "
            "or choose the samples that received them with `where`."
        )
    study = study.without(lacking, "no reads of the spike-ins")
    loads = np.ravel(study.counts.sum(axis=1)) / spikes[study.design.sample_ids].to_numpy()
    return replace(study, amounts={**study.amounts, "load": loads})


def _check_loads(name: str, loads: np.ndarray) -> None:
    if loads.min() == loads.max():
        raise ValueError(
            f"Column {name!r} is given as `load`, but is {loads[0]:g} for every sample, so shares of reads would pass "
            "for absolute abundances. Give each sample's measured total. If one amount of something was added to "
            "every sample, name its features as `spike_ins`."
        )
    low, high = constants.LOGGED_LOADS
    is_narrow = low < loads.min() < loads.max() < min(high, constants.NARROW_LOADS * loads.min())
    if loads.max() < high and (is_narrow or _LOGARITHM.search(str(name))):
        raise ValueError(
            f"Column {name!r} is given as `load`, but runs from {loads.min():g} to {loads.max():g}, like logarithms or "
            "qPCR cycles. Give the amounts themselves, such as cells or copies per gram. If these are the amounts, "
            "multiply them by 1,000: the unit doesn't matter."
        )
