"""Power of the corrected max-test and of Bonferroni's adjustment, as the outcomes' correlation grows."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from benchmarks.common import FIGURES, print_table
from benchmarks.latent import data as studies
from q2_dbotu.latent import fit_latent_model

CORRELATIONS = (0.3, 0.6, 0.9)
EFFECTS = np.linspace(0, 1.6, 9)
REPLICATES = 300
SUBJECTS = 36


def power(correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Return how often an affected outcome is found, in %: the two adjustments × the effects.

    A shift of the second group adds to the estimates and changes nothing else, so one fit serves every effect.
    """
    found = np.zeros((2, len(EFFECTS)))
    for _ in range(REPLICATES):
        study = studies.normal_study(studies.equal_correlations(correlation), SUBJECTS, rng)
        model = f"{studies.ONE_FACTOR}; {studies.EFFECTS}"
        result = fit_latent_model(study, model, hypotheses=studies.GROUP_HYPOTHESES, score_tests=False, n_resamples=0)
        estimates, errors, df = result.hypotheses[["estimate", "se", "df"]].to_numpy().T
        sizes = np.abs(estimates + EFFECTS[:, None]) / errors
        found[0] += (sizes > result.fit["critical-value"]).mean(axis=1)
        found[1] += (sizes > stats.t.isf(0.025 / len(df), df)).mean(axis=1)
    return 100 * found / REPLICATES


def main() -> None:
    rng = np.random.default_rng(0)
    curves = {correlation: power(correlation, rng) for correlation in CORRELATIONS}
    figure, panels = plt.subplots(1, len(curves), figsize=(9, 3), sharey=True, layout="constrained")
    for panel, (correlation, (max_test, bonferroni)) in zip(panels, curves.items(), strict=True):
        panel.plot(EFFECTS, max_test, "o-", color="#0072B2", markersize=4, label="Max-test")
        panel.plot(EFFECTS, bonferroni, "s--", color="#D55E00", markersize=4, label="Bonferroni")
        panel.set(title=f"Correlation {correlation}", xlabel="Group effect (standard deviations)", ylim=(0, 100))
    panels[0].set_ylabel("Affected outcomes found (%)")
    panels[0].legend(frameon=False)
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / "latent-power.png", dpi=100)
    rows = [
        {"Correlation": correlation}
        | {f"Effect {EFFECTS[at]:.1f}": f"{curve[0, at]:.1f} / {curve[1, at]:.1f}" for at in (3, 5, 7)}
        for correlation, curve in curves.items()
    ]
    print_table("Affected outcomes found, in %: max-test / Bonferroni", rows)


if __name__ == "__main__":
    main()
