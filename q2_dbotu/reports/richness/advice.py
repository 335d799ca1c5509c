"""Whether to sequence a sample deeper."""

import numpy as np

from q2_dbotu.reports.richness.bands import interval
from q2_dbotu.reports.richness.methods import percent
from q2_dbotu.richness import SampleFit
from q2_dbotu.richness.fit import with_limits
from q2_dbotu.richness.sample_fit import FURTHEST_FORECAST

YES, NO, UNCLEAR = "yes", "no", "unclear"


def forecast(fit: SampleFit, target_coverage: float, *, has_failed: bool) -> dict[str, object]:
    """Return a sample's row of sequencing-deeper.tsv."""
    reads, target = fit.sample.reads, percent(target_coverage)
    gain = needed = np.full(3, np.nan)
    verdict = advice = ""
    if has_failed and fit.posterior:
        advice = f"With {reads:,} reads, this sample says little. Unless it is a blank, sequence it again."
    elif fit.posterior:
        gain, needed = fit.gain_at(2), fit.depth_for(target_coverage)
        _, least_unseen, most_unseen = fit.unseen_share
        verdict = NO if most_unseen <= 1 - target_coverage else YES if least_unseen > 1 - target_coverage else UNCLEAR
        opening = {
            NO: f"No need to sequence deeper for {target} coverage",
            YES: f"Sequence deeper if you want {target} coverage",
            UNCLEAR: f"This sample may or may not have {target} coverage",
        }[verdict]
        takes = (
            f"about {needed[0]:,.0f} reads" if np.isfinite(needed[0]) else f"over {FURTHEST_FORECAST} times its reads"
        )
        limits = f" ({interval(needed[1], needed[2], ' to ')})" if np.isfinite(needed[1]) else ""
        advice = (
            f"{opening}: that takes {takes}{limits}, and it has {reads:,}. Twice its reads would add {gain[0]:,.0f} "
            f"({interval(gain[1], gain[2], ' to ')}) to the {fit.sample.observed:,} features seen."
        )
    return {
        **with_limits("gain-from-doubling", gain),
        "target-coverage": target_coverage,
        **with_limits("reads-needed", needed),
        "sequence-deeper": verdict,
        "advice": advice,
    }
