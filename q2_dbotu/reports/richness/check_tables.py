"""The tables of the report of check-richness."""

import pandas as pd

from q2_dbotu.reports import Column, Table
from q2_dbotu.reports.richness.methods import standard_of
from q2_dbotu.richness import RichnessChecks
from q2_dbotu.richness.checks.validation import interval_score, share_held


def scores_table(validation: pd.DataFrame) -> Table:
    scored = validation.assign(
        error=(validation["estimate"] - validation["truth"]).abs(), score=interval_score(validation)
    ).groupby(["split", "model"], sort=False)
    means = scored.mean()
    return Table(
        [
            Column("Kept", means.index.get_level_values("split")),
            Column("Model", means.index.get_level_values("model")),
            Column("Samples", scored.size(), "integer"),
            Column("90% intervals held", [share_held(rows) for _, rows in scored], "percent"),
            Column("Found", means["truth"], "number", "Mean new features in the held-out reads"),
            Column("Predicted", means["estimate"], "number", "Mean of the predictions"),
            Column("Error", means["error"], "number", "Mean absolute error"),
            Column("Width and misses", means["score"], "number", "Mean width, plus 20 times any miss. Lower is better"),
        ]
    )


def folds_table(cross_validation: pd.DataFrame) -> Table:
    folds = cross_validation.groupby("fold")
    return Table(
        [
            Column("Fold", folds.size().index, "integer"),
            Column("Samples scored", folds.size(), "integer"),
            Column("Concentration", folds["concentration"].first(), "number"),
            Column("Cleaning", folds["cleaning"].first(), "number", "0 is none; otherwise, lower deletes more"),
            Column(
                "Better than untuned by",
                folds["log-likelihood-gain"].mean(),
                "number",
                "Mean log likelihood of the scored samples, less that at concentration 0.1",
            ),
        ]
    )


def models_table(checks: RichnessChecks) -> Table:
    rows = pd.concat({sample: checks.estimates.xs(sample, level=1) for sample in checks.closely_studied})
    return Table(
        [
            Column("Sample", rows.index.get_level_values(0)),
            Column("Model", rows.index.get_level_values(1)),
            Column("Reads", rows["reads"], "integer"),
            Column("Observed", rows["observed"], "integer"),
            Column("Richness", rows["richness"], "number", f"Features at {standard_of(checks.fit)}"),
            Column("Unseen", rows["unseen-share"], "percent"),
            Column("Total, from", rows["total-lower"], "integer", "Lower limit of the total"),
            Column("Total, to", rows["total-upper"], "integer", "Upper limit of the total, if the model bounds it"),
        ],
        page_size=12,
    )
