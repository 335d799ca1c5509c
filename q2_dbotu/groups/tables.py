"""A comparison's tests and data, laid out as the tables of the result."""

import re

import numpy as np
import pandas as pd

from q2_dbotu.common.results import GLOBAL_TEST_COLUMNS, VARIABLE_COLUMNS
from q2_dbotu.groups.comparison import Comparison, Observed
from q2_dbotu.groups.effects import with_shown_effects
from q2_dbotu.groups.family import Family
from q2_dbotu.study.coding import Term
from q2_dbotu.study.columns import LEFT_OUT_COLUMNS
from q2_dbotu.study.design import Contrast
from q2_dbotu.study.reading import Study

_PLAIN_NAME = re.compile(r"(?![\d.]+$)[\w.]+(-[\w.]+)*")
_ERRORS = 3  # standard errors of resampling


def hypothesis_table(
    study: Study,
    comparisons: list[Comparison],
    observed: list[Observed],
    effects: list[dict[str, np.ndarray]],
    family: Family,
    taxa: list[str],
) -> pd.DataFrame:
    """Return a row for each feature of each comparison in turn."""
    ids, contrasts = study.feature_ids[comparisons[0].features], [each.contrast for each in comparisons]

    def stacked(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def repeated(texts: list[str]) -> np.ndarray:
        return np.repeat(np.array(texts, dtype=object), len(ids))

    changes = [each.interaction or Term("") for each in contrasts]
    columns = {
        "feature-id": np.tile(ids, len(contrasts)),
        "taxon": taxa * len(contrasts),
        "comparison": repeated([each.name for each in contrasts]),
        "evidence": np.hstack([each.scores.kinds()[0] for each in observed]).astype(object),
        **stacked(effects),
        "statistic": np.hstack(
            [each.scores.signed(row) for each, row in zip(observed, family.unadjusted, strict=True)]
        )[0],
        "p-value": family.unadjusted.ravel(),
        "p-bonferroni": family.bonferroni.ravel(),
        "p-resampled": family.resampled.ravel(),
        "p-resampled-error": _error(family.resampled.ravel(), family.n_resamples),
        "q-value": family.q_values.ravel(),
        "level": repeated([each.group.level for each in contrasts]),
        "reference": repeated([each.group.reference for each in contrasts]),
        "interaction-level": repeated([each.level for each in changes]),
        "interaction-reference": repeated([each.reference for each in changes]),
        **stacked([_sightings(study, each) for each in comparisons]),
    }
    outcomes = [_quoted(name) for name in ids]
    names = [name for each in contrasts for name in _hypotheses(outcomes, each, contrasts[0].group.reference)]
    return with_shown_effects(_without_absent_tests(pd.DataFrame(columns, pd.Index(names, name="hypothesis"))))


def _without_absent_tests(tests: pd.DataFrame) -> pd.DataFrame:
    """Empty the tests of features that none of a comparison's samples has."""
    is_absent = tests["n-detected"] == 0
    if not is_absent.any():
        return tests
    numbers = tests.filter(regex="^(statistic|[pq]-value|p-bonferroni|p-resampled.*)$")
    return tests.assign(**numbers.mask(is_absent, axis=0), evidence=tests["evidence"].mask(is_absent, ""))


def global_test_table(family: Family, variation_explained: float) -> pd.DataFrame:
    tests = family.global_tests
    rows = {"recommended": ("Largest change, by Bonferroni's rule", tests.largest_statistic, tests.recommended)}
    if family.n_resamples:
        rows = {
            "recommended": ("Largest change and sum of changes together, resampled", np.nan, tests.recommended),
            "largest-change": ("Largest change, resampled", tests.largest_statistic, tests.largest),
            "sum-of-changes": ("Sum of changes, resampled", tests.summed_statistic, tests.summed),
        }
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="test"), ["method", "statistic", "p-value"])
    table["p-error"] = _error(table["p-value"].to_numpy(), family.n_resamples)
    return table.reindex(columns=GLOBAL_TEST_COLUMNS).assign(**{"variation-explained": variation_explained})


def data_tables(study: Study, features: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the reads and the metadata analysed, and each column's role. A name that a feature has gains a `_`."""
    design, question, ids = study.design, study.design.question, study.feature_ids[features]
    roles = {question.group: "group", question.interaction: "interaction"}
    others = [(name, roles.get(name, "covariate"), values) for name, values in design.columns.items()]
    if study.subjects is not None:
        others.append((str(question.subject), "subject", study.subjects.astype(str).to_numpy()))
    if "load" in study.amounts:
        others.append((question.amounts.get("load", "load"), "load", study.amounts["load"]))
    others.append(("total-reads", "reads", study.reads))

    index = pd.Index(design.sample_ids, name="id")
    variables, columns = {name: ("outcome", name, "", "") for name in ids}, {}
    for name, role, values in others:
        column = name
        while column in variables:
            column += "_"
        variables[column], columns[column] = (role, column, "", design.levels.get(name, [""])[0]), values
    data = pd.DataFrame(study.counts[:, features].toarray(), index, ids)
    for column, values in columns.items():
        data[column] = values
    return data, pd.DataFrame(list(variables.values()), pd.Index(variables, name="variable"), VARIABLE_COLUMNS)


def left_out_table(study: Study, features: pd.Series) -> pd.DataFrame:
    """List the samples and the `features` that were left out, each with its reason."""
    taxa = dict(zip(study.feature_ids, study.taxa, strict=True))
    rows = [("sample", name, reason, "") for name, reason in study.left_out.items()]
    rows += [("feature", name, reason, taxa[name] if taxa[name] != name else "") for name, reason in features.items()]
    return pd.DataFrame(rows, columns=[*LEFT_OUT_COLUMNS, "taxon"])


def _sightings(study: Study, comparison: Comparison) -> dict[str, np.ndarray]:
    """Count the samples that show each feature, as they were sequenced. A slope has no sides."""
    counts, group = comparison.counts[comparison.features], comparison.contrast.group
    shown, reads = counts.sign(), comparison.reads
    columns = {"n-detected": counts.getnnz(axis=1), "n-samples": np.full(counts.shape[0], counts.shape[1])}
    is_level = study.design.columns[group.column][comparison.contrast.rows].astype(object) == group.level
    for side, level in (("level", group.level), ("reference", group.reference)):
        members = (is_level if side == "level" else ~is_level) * 1.0 if level else np.full(len(is_level), np.nan)
        size = np.full(counts.shape[0], members.sum())
        columns[f"n-detected-{side}"], columns[f"n-samples-{side}"] = shown @ members if level else size, size
        columns[f"prevalence-{side}"] = columns[f"n-detected-{side}"] / size
        columns[f"share-{side}"] = counts @ (members / reads) / size
    places = ["neither group", f"{group.reference} only", f"{group.level} only", "both groups"] if group.level else [""]
    code = 2 * (columns["n-detected-level"] > 0) + (columns["n-detected-reference"] > 0)
    return {"detected-in": np.array(places, dtype=object)[code], **columns}


def _hypotheses(outcomes: list[str], contrast: Contrast, reference: str) -> list[str]:
    """Name the tests as a model would name its coefficients: ``f1~group[b]``, or ``f1~group[c] - f1~group[b]``."""
    group, change = contrast.group, contrast.interaction
    suffix = "" if change is None else f":{_term(change.column, change.level)}"
    levels = [group.level] if group.reference == reference else [group.level, group.reference]
    terms = [_term(group.column, level) + suffix for level in levels]
    return [" - ".join(f"{outcome}~{term}" for term in terms) for outcome in outcomes]


def _term(column: str, level: str) -> str:
    return _quoted(column) + (f"[`{level}`]" if "]" in level else f"[{level}]" if level else "")


def _quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f"`{name}`"


def _error(p_values: np.ndarray, n_resamples: int) -> np.ndarray:
    return _ERRORS * np.sqrt(p_values * (1 - p_values) / (n_resamples or np.nan))
