"""The public functions that fit a table and estimate each sample's richness."""

import biom
import pandas as pd

from q2_dbotu.richness.fit import RichnessFit
from q2_dbotu.richness.settings import Phylogeny, Settings


def fit_richness(
    table: biom.Table,
    *,
    depth: int | None = None,
    coverage: float | None = None,
    model: str = Settings.model,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    concentration: float | str = Settings.concentration,
    cleaning: float | str = Settings.cleaning,
    unbias: bool = Settings.unbias,
    random_seed: int = Settings.random_seed,
    phylogeny: "Phylogeny | None" = None,
) -> RichnessFit:
    """Fit a model of the unseen features to each sample of a table of read counts.

    Parameters
    ----------
    depth
        The reads at which samples are compared. By default the median depth, blanks and failed samples aside, lowered
        until nine samples in ten need at most a tenfold extrapolation, or a twofold one after denoising or filtering.
    coverage
        Compare samples at this coverage instead, such as 0.95: each at the depth at which it reaches that.
    model
        `rare-counts`, `dirichlet` or `dirichlet-mixture`.
    credible_level
        The probability that an interval holds.
    min_reliable_count
        The count at which the pipeline cut each sample's features off; 1 if it removed none. By default, the table's
        counts tell.
    concentration
        α of the model `dirichlet`, or "auto".
    cleaning
        Downey's cleaning, for the two Dirichlet models: it deletes features rarer than about one read in this many.
        0 is none, and "auto" chooses.
    unbias
        Whether to apply Downey's unbiasing step to the model `dirichlet`.
    phylogeny
        A rooted `skbio.TreeNode` with a tip for each feature. It adds Faith's PD to the measures.

    Raises
    ------
    ValueError
        If a setting is out of range, the table holds anything but counts or only zeros and ones, no sample has two
        reads, or the phylogeny lacks a feature.

    Notes
    -----
    An estimate is of what the sample would show at that depth, with the other samples as they are. Under
    `rare-counts`, the features with k reads are Poisson with mean ∫ Poisson(k; λ) ν(λ) dλ. The law ν is the sample's
    own, an extended negative binomial [1]_, a lognormal or a Pareto law, under a prior learnt from all samples. So a
    result depends on the others, though not on their order. After a denoiser, richness is a power of depth instead.

    References
    ----------
    .. [1] Engen S (1974). On species frequency models. Biometrika 61:263–270.

    Examples
    --------
    >>> import numpy as np
    >>> table = biom.Table(np.array([[60], [25], [8], [3], [2], [1], [1]]), list("abcdefg"), ["gut"])
    >>> fit_richness(table, min_reliable_count=1)["gut"].richness_at([1, 50, 100])[0].round(1).tolist()
    [1.0, 5.6, 7.0]
    """
    return RichnessFit(table, Settings.among(locals()))


def estimate_richness(
    table: biom.Table,
    *,
    depth: int | None = None,
    coverage: float | None = None,
    model: str = Settings.model,
    credible_level: float = Settings.credible_level,
    min_reliable_count: int | None = None,
    concentration: float | str = Settings.concentration,
    cleaning: float | str = Settings.cleaning,
    unbias: bool = Settings.unbias,
    random_seed: int = Settings.random_seed,
    phylogeny: "Phylogeny | None" = None,
) -> pd.DataFrame:
    """Estimate each sample's richness and Hill numbers at a common depth or coverage, its unseen share and its total.

    The parameters are those of `fit_richness`. A value that the data don't give is NaN, with the reason in `note`.

    Notes
    -----
    For a library whose features have shares p of its reads, `hill-shannon` is exp(−Σ p ln p) and `hill-simpson` is
    1 / Σ p². Below a sample's depth, and with nothing dropped, the three measures are those of Chao et al. [1]_.

    References
    ----------
    .. [1] Chao A, Gotelli NJ, Hsieh TC, Sander EL, Ma KH, Colwell RK, Ellison AM (2014). Rarefaction and extrapolation
       with Hill numbers. Ecological Monographs 84:45–67.

    Examples
    --------
    >>> import numpy as np
    >>> table = biom.Table(np.array([[50], [25], [25]]), list("abc"), ["gut"])
    >>> estimate_richness(table)[["richness", "hill-shannon", "hill-simpson"]].round(2).loc["gut"].tolist()
    [3.0, 2.83, 2.67]
    """
    return RichnessFit(table, Settings.among(locals())).estimates()
