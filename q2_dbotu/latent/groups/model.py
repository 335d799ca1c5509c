"""The latent variable model behind a comparison: one latent variable, and every covariate acting on every feature."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, special

from q2_dbotu.latent.groups.comparison import Comparison, common_form, compared_samples
from q2_dbotu.latent.groups.factor import OneFactor, fit_one_factor
from q2_dbotu.latent.groups.layout import averaging_matrix, estimable_columns, group_indicators
from q2_dbotu.latent.groups.outcomes import Outcomes
from q2_dbotu.latent.groups.samples import Study
from q2_dbotu.latent.model.syntax import parameter_name, quote
from q2_dbotu.latent.results import PATH_COLUMNS, VARIABLE_COLUMNS
from q2_dbotu.stats.coding import Term
from q2_dbotu.stats.least_squares import LeastSquares, fit_least_squares

_MOST_FOR_WALD = 300


@dataclass(frozen=True)
class FactorModel:
    """The model of all groups together. `covariates` has a column per term, and `data` the features first."""

    feature_ids: np.ndarray
    latent: str
    group: str
    data: pd.DataFrame
    terms: list[Term]
    covariates: np.ndarray
    blocked: bool
    regression: LeastSquares
    factor: OneFactor

    @property
    def outcomes(self) -> np.ndarray:
        return self.data.iloc[:, : len(self.feature_ids)].to_numpy()

    @property
    def text(self) -> str:
        features = " + ".join(map(quote, self.feature_ids))
        columns = " + ".join(map(quote, dict.fromkeys(term.column for term in self.terms)))
        blocks = "\n# Each subject has its own intercepts." if self.blocked else ""
        return f"{quote(self.latent)} =~ {features}\n{features} ~ {columns}{blocks}"

    def variables(self) -> pd.DataFrame:
        rows = {feature: ("outcome", feature, "", "") for feature in self.feature_ids}
        rows[self.latent] = ("latent", "", "", "")
        rows |= {term.name: ("covariate", term.column, term.level, term.reference) for term in self.terms}
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="variable"), VARIABLE_COLUMNS)

    def paths(self) -> pd.DataFrame:
        """Return every parameter, with the variances corrected for bias, and `se` and `df` for the coefficients."""
        ids, factor, fit = self.feature_ids, self.factor, self.regression
        deviations = factor.scales * np.sqrt(len(self.data) / fit.df)
        coefficients = fit.estimates[-len(self.terms) :]
        totals = np.sqrt(deviations**2 + (self.covariates @ coefficients).var(axis=0))
        loadings, residual = factor.loadings * deviations, factor.uniquenesses * deviations**2
        # Scaled to the feature that follows the latent variable most closely, as the first may not follow it at all.
        marker = np.abs(factor.loadings).argmax()
        unit = loadings[marker] or 1.0
        is_fixed = np.arange(len(ids)) == marker
        parts = [
            _paths("loading", [parameter_name(self.latent, "=~", each) for each in ids], self.latent, ids).assign(
                estimate=np.where(is_fixed, 1, loadings / unit),
                standardized=loadings / totals,
                status=np.where(is_fixed, "fixed", "free"),
            )
        ]
        for term, values, estimates, errors in zip(
            self.terms, self.covariates.T, coefficients, fit.standard_errors[-len(self.terms) :], strict=True
        ):
            names = [parameter_name(each, "~", term.column, term.level) for each in ids]
            standardized = estimates * values.std() / totals
            parts.append(
                _paths("regression", names, term.name, ids).assign(
                    estimate=estimates, standardized=standardized, se=errors, df=float(fit.df)
                )
            )
        variables = np.append(ids, self.latent)
        parts.append(
            _paths("variance", [parameter_name(each, "~~", each) for each in variables], variables, variables).assign(
                estimate=np.append(residual, loadings[marker] ** 2),
                standardized=np.append(residual / totals**2, 1),
                status=np.where(np.append(factor.at_boundary, False), "boundary", "free"),
                origin="implied",
            )
        )
        if not self.blocked:
            parts.append(
                _paths("intercept", [f"{quote(each)}~1" for each in ids], "", ids).assign(
                    estimate=fit.estimates[0],
                    standardized=fit.estimates[0] / totals,
                    se=fit.standard_errors[0],
                    df=float(fit.df),
                    origin="implied",
                )
            )
        return pd.concat(parts)[[*PATH_COLUMNS, "se", "df"]]

    def wald_tests(self) -> dict[str, tuple[str, float, float, float, float, float]]:
        """Return the rows `wald-chi2` and `wald-f` of the global tests."""
        fit, n_features = self.regression, len(self.feature_ids)
        of_group = [place - len(self.terms) for place, term in enumerate(self.terms) if term.column == self.group]
        n_tests = len(of_group) * n_features
        if not of_group or n_features > min(fit.df, _MOST_FOR_WALD):
            skipped = ("not computed: too many features for the subjects", np.nan, np.nan, np.nan, np.nan, np.nan)
            return {"wald-chi2": skipped, "wald-f": skipped}
        chi_squared = self.factor.squared_length(linalg.orth(fit.directions[of_group].T).T @ fit.effects)
        f = chi_squared * fit.df / len(self.data) / n_tests
        dfs = self.factor.eigenvalue_df(fit.df)
        expected = len(of_group) * (dfs / (dfs - 2)).sum() if dfs.min() > 2 + 1e-6 else np.nan
        df2 = 2 * expected / (expected - n_tests)
        return {
            "wald-chi2": ("Wald chi-squared", chi_squared, n_tests, np.nan, special.chdtrc(n_tests, chi_squared), 0.0),
            "wald-f": ("Corrected Wald F", f, n_tests, df2, special.fdtrc(n_tests, df2, f), 0.0),
        }


def fit_factor_model(
    study: Study, outcomes: Outcomes, comparisons: list[Comparison], group: str, subject: str | None
) -> FactorModel:
    """Fit the samples of all comparisons: as blocks if any comparison has them, and averaged if any averages them."""
    rows, form = compared_samples(comparisons), common_form(comparisons)
    blocked, by_sample = form != "means", form == "blocks"
    subjects, groups = study.subjects[rows], study.groups[rows]
    in_several = pd.Series(groups).groupby(subjects).transform("nunique").to_numpy() > 1
    units = study.sample_ids[rows] if by_sample else np.where(in_several, subjects + " (" + groups + ")", subjects)
    averaging = averaging_matrix(units)

    labelled = {group: study.groups, **study.covariates.columns, **({subject: study.subjects} if subject else {})}
    taken = set(outcomes.ids)
    names = {column: _unused(column, taken) for column in labelled}
    described = {
        names[column]: _label_of_each(values[rows], units) if values.dtype == object else averaging @ values[rows]
        for column, values in labelled.items()
    }
    index = pd.Index(np.unique(units), name="id")
    means = averaging @ outcomes.means()[rows]
    data = pd.concat([pd.DataFrame(means, index, outcomes.ids), pd.DataFrame(described, index)], axis="columns")

    terms = [Term(group, level, study.levels[0]) for level in study.levels[1:]] + list(study.covariates.terms)
    covariates = averaging @ np.column_stack([group_indicators(study), study.covariates.matrix])[rows]
    blocks = np.unique(_label_of_each(subjects, units), return_inverse=True)[1] if blocked else None
    kept = estimable_columns(covariates, blocks)
    design = covariates[:, kept] if blocked else np.column_stack([np.ones(len(data)), covariates[:, kept]])
    regression = fit_least_squares(design, means, np.eye(design.shape[1]), blocks)
    return FactorModel(
        feature_ids=outcomes.ids,
        latent=_unused("eta", {*taken, *names.values()}),
        group=names[group],
        data=data,
        terms=[Term(names[terms[place].column], terms[place].level, terms[place].reference) for place in kept],
        covariates=covariates[:, kept],
        blocked=blocked,
        regression=regression,
        factor=fit_one_factor(regression.residuals),
    )


def _paths(kind: str, names: list[str], source: np.ndarray | str, target: np.ndarray) -> pd.DataFrame:
    columns = {"kind": kind, "source": source, "target": target, "status": "free", "origin": "written", "label": ""}
    return pd.DataFrame(columns, pd.Index(names, name="parameter"))


def _label_of_each(labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    distinct = pd.DataFrame({"unit": units, "label": labels}).drop_duplicates()
    if distinct["unit"].is_unique:
        return distinct.sort_values("unit")["label"].to_numpy()
    return distinct.groupby("unit")["label"].agg(lambda some: " + ".join(sorted(some))).to_numpy()


def _unused(name: str, taken: Collection[str]) -> str:
    return name if name not in taken else _unused(f"{name}_", taken)
