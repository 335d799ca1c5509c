"""Choose the constants that widen the intervals with each study left out, and score them on that study."""

from unittest.mock import patch

import pandas as pd

from benchmarks.common import parser_with_data, print_table
from benchmarks.richness.pipelines import DADA2, FAMILIES, POOLED, Run, load_runs, score
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.measures import MEASURES
from q2_dbotu.richness.models import denoised

_OF_STUDY = ("A total of 10", "0.1% of the study", "1% of the study")
_CUTS = ("Nothing", "5 in the sample", "10 in the sample")
# Each constant's candidates, from the narrowest, and the tables, chains and measures that it bears on.
_WIDTHS = {
    "RUN_REASSIGNED_SD": ((0, 0.12, 0.25, 0.4), (DADA2,), _CUTS, MEASURES[1:]),
    "PASSING_SD": ((0, 0.14, 0.28, 0.42), FAMILIES[1:], _OF_STUDY, MEASURES[1:]),
    "MARGINAL_SD": ((0, 1, 2, 4), FAMILIES[1:], _OF_STUDY, MEASURES[1:]),
    "PASSING_RICHNESS_SD": ((0, 0.07, 0.15, 0.25), FAMILIES, _OF_STUDY[1:], MEASURES[:1]),
    "CUT_DENOISING_SD": ((0, 0.09, 0.18, 0.3), (DADA2, POOLED), _CUTS[1:], MEASURES[:1]),
    "INFLATION_SD": ((0, 0.1, 0.2, 0.3), (DADA2,), ("1% of the sample",), MEASURES[:1]),
    "CHANCE_OF_CUT": ((0, 0.1, 0.3), (DADA2,), ("0.1% of the sample",), MEASURES[:1]),
}
_ENOUGH = SCORED_LEVEL


def main() -> None:
    runs = load_runs(parser_with_data(__doc__).parse_args().data)
    rows = [_choose(name, runs) for name in _WIDTHS]
    print_table(f"The narrowest value at which {_ENOUGH:.0%} of 90% intervals held in every other study", rows)


def _choose(name: str, runs: list[Run]) -> dict[str, object]:
    candidates, families, chains, measures = _WIDTHS[name]
    shares = {}
    for value in candidates:
        with patch.object(denoised, name, value):
            scores = score([run for run in runs if run.family in families], chains, ("÷4", "×2", "×4")).dropna()
        scores = scores[scores["measure"].isin(measures)]
        is_held = scores["truth"].between(scores["lower"], scores["upper"])
        shares[value] = is_held.groupby([scores["study"], scores["chain"]]).mean().groupby("study").min()
    held = pd.DataFrame(shares)  # studies × candidates, each under the study's worst chain
    chosen = {study: _narrowest(held.drop(study)) for study in held.index}
    left_out = pd.Series({study: held.loc[study, value] for study, value in chosen.items()})
    return {
        "Constant": name,
        "In use": getattr(denoised, name),
        "Chosen on all": _narrowest(held),
        "With a study left out": f"{min(chosen.values())} to {max(chosen.values())}",
        "Held there: median; least": f"{left_out.median():.0%}; {left_out.min():.0%} ({left_out.idxmin()})",
        "Least, by candidate": ", ".join(f"{value}: {share:.0%}" for value, share in held.min().items()),
    }


def _narrowest(held: pd.DataFrame) -> float:
    """Where no value is enough for every study, take the one that falls least short."""
    return float(held.clip(upper=_ENOUGH).mean().idxmax())


if __name__ == "__main__":
    main()
