"""Whether some counts start abruptly, as after a filter, or rise gradually, as after a denoiser or in nature."""

import numpy as np
from scipy.special import logsumexp, ndtr

_STRAYS = 0.003  # the share of the values that a filter leaves below it, as when samples are dropped afterwards
_MOST_STRAYS = 0.02
_VALUES_WEIGHED = 80  # the lowest ones, or all within the span
_TRUSTED_VALUES = 200  # with more, the laws' own misfit would pass for evidence
_BINS = 80
_POWERS = np.linspace(-0.6, 2, 14)[:, None]
_PRIOR_OF_POWERS = np.exp(-0.5 * ((_POWERS[:, 0] - 0.5) / 0.6) ** 2)
_STEEPNESSES = np.array([1.6, 2.1, 2.8])[:, None, None, None]
_EARLIEST_RISE = 3.5  # denoisers report half the features at about six reads
_SPREADS = np.geomspace(0.05, 2, 24)[:, None, None]
_ODDS_OF_FILTER = 1 / 3


def find_onset(
    values: np.ndarray, span: int = 2, fades_from: int = 1, highest_usual: float = np.inf
) -> tuple[int, float]:
    """Return the likeliest cut-off below these positive whole numbers, and the chance that there is one.

    Up to `span` times their start, filtered values follow a power law that is cut off. Others follow one that fades
    in, from `fades_from`, or a lognormal or a narrow Fréchet law. All may lie anywhere on a logarithmic scale, but a
    cut-off seldom lies above `highest_usual`.
    """
    ordered = np.sort(values)
    start = int(ordered[int(_MOST_STRAYS * ordered.size)])
    if start == 1:
        return 1, 0.0
    end = max(span * start + 1, ordered[:_VALUES_WEIGHED][-1]) + 1
    cuts = np.unique(ordered[ordered <= start].clip(2))
    edges = np.union1d(np.geomspace(1, end, _BINS).round(), cuts)
    found = np.diff(ordered.searchsorted(edges))
    found = found * min(1, _TRUSTED_VALUES / found.sum())
    logs = np.log(edges - 0.5)
    # Laws that lie far below the start explain nothing, so the grid leaves them out.
    places = np.linspace(np.log(max(start / 2, 2)), np.log(10 * end), 80)[:, None]

    def log_evidence(masses: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Average over the last axis but one, which has this prior. The last is that of the bins."""
        masses = masses + 1e-200
        chances = (1 - _STRAYS) * masses / masses.sum(axis=-1, keepdims=True) + _STRAYS * np.diff(logs) / np.ptp(logs)
        return logsumexp(np.log(chances) @ found, axis=-1, b=prior / prior.sum())

    middles = (logs[1:] + logs[:-1]) / 2
    powers = np.exp(-_POWERS * middles) * np.diff(logs)
    midpoints = places[places > np.log(_EARLIEST_RISE)][:, None, None]
    rises = (edges[:-1] >= fades_from) / (1 + np.exp(_STEEPNESSES * (midpoints - middles)))
    scores, anywhere = (logs - places) / _SPREADS, np.ones(places.size)
    gradual = [
        log_evidence(rises * powers, _PRIOR_OF_POWERS),
        log_evidence(np.diff(ndtr(scores)), anywhere),
        # An even community's totals are sums, which start faster than they end.
        log_evidence(np.diff(np.exp(-np.exp(-scores[_SPREADS.ravel() < 0.5].clip(-10)))), anywhere),
    ]
    of_none = logsumexp([logsumexp(each, b=1 / each.size) for each in gradual], b=[0.5, 0.35, 0.15])
    # A cut-off may lie anywhere in the gap below a value, but not far below, or more values would be in the gap.
    gaps = np.log(cuts / (cuts - 1)) + np.log(end / start) / np.sum(ordered < end)
    of_cuts = log_evidence((edges[:-1] >= cuts[:, None, None]) * powers, _PRIOR_OF_POWERS)
    of_cuts += np.log(_ODDS_OF_FILTER * gaps / np.ptp(places) / (1 + (cuts / highest_usual) ** 2))
    return int(cuts[of_cuts.argmax()]), float(np.exp(logsumexp(of_cuts) - np.logaddexp(logsumexp(of_cuts), of_none)))
