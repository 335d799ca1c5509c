"""Show features under the short labels of compare-groups' report."""

import re
from dataclasses import replace
from typing import cast

import pandas as pd

from q2_dbotu.models import FittedModel
from q2_dbotu.study.taxonomy import feature_labels


def _short_labels(results: FittedModel) -> dict[str, str]:
    """Return the label of each feature that has a shorter one, which no other variable has for its name."""
    features = cast(list[str], results.settings["features"])
    taken = {*results.variables.index, *results.data.columns}
    return {name: label for name, label in zip(features, feature_labels(features), strict=True) if label not in taken}


def with_short_labels(results: FittedModel) -> FittedModel:
    """Return the results to show. The model as written and the settings keep the IDs."""
    labels = _short_labels(results)
    if not labels:
        return results
    ids = re.compile("|".join(map(re.escape, sorted(labels, key=len, reverse=True))))

    def shortened(text: str) -> str:
        return ids.sub(lambda match: labels[match[0]], text)

    def relabelled(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
        return frame.rename(index=shortened).assign(**{name: frame[name].map(shortened).array for name in columns})

    return replace(
        results,
        parameters=relabelled(results.parameters),
        hypotheses=relabelled(results.hypotheses, "outcome", "predictor"),
        links=relabelled(results.links),
        variables=relabelled(results.variables, "column", "term"),
        paths=relabelled(results.paths, "source", "target"),
        data=results.data.rename(columns=labels),
        left_out=results.left_out.assign(reason=results.left_out["reason"].map(shortened)),
        choices=tuple(map(shortened, results.choices)),
        notes=tuple(map(shortened, results.notes)),
    )
