"""Draw each distribution test's false splits and power against the candidate's reads."""

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.common import FIGURES, print_table
from benchmarks.otu.pairs import Scenario, error_scenarios, split_rate
from q2_dbotu.otu.settings import Settings

_READS = (2, 5, 10, 30, 100, 1000, 10_000, 100_000)
_SAMPLES = 50
_PANELS = {
    "Errors split, Poisson counts": {},
    "Errors split, rate varying by 50%": {"error_cv": 0.5},
    "Relatives told apart, each in 30% of samples": {"is_error": False},
    "Relatives told apart, both in all samples": {"is_error": False, "occupancy": 1.0},
}
_STYLES = {
    "calibrated": ("#0072B2", "o"),
    "dbotu3": ("#D55E00", "s"),
    "chi-squared": ("#009E73", "^"),
    "jsd": ("#CC79A7", "D"),
}
_FLOOR = 2e-5


def main() -> None:
    rng = np.random.default_rng(0)
    figure, axes = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
    for panel, (title, options) in zip(axes.flat, _PANELS.items(), strict=True):
        is_error = "is_error" not in options
        rows = []
        for test, (colour, marker) in _STYLES.items():
            trials = (4000 if test == "chi-squared" else 40_000) if is_error else 200
            rates = [split_rate(Scenario(_SAMPLES, reads, **options), test, trials, rng, 200) for reads in _READS]
            panel.plot(_READS, np.maximum(rates, _FLOOR), color=colour, marker=marker, markersize=4, label=test)
            rows.append(
                {"test": test} | {f"{reads:,}": f"{rate:.2%}" for reads, rate in zip(_READS, rates, strict=True)}
            )
        print_table(title, rows)
        panel.set(title=title, xscale="log", xlabel="Reads of the candidate", ylabel="Share kept apart")
        if is_error:
            panel.axhline(Settings.pval_crit, color="grey", linestyle=":", label="pval_crit")
            panel.set(yscale="log", ylim=(_FLOOR / 1.5, 1.5), ylabel="Share kept apart (bottom: none)")
    figure.legend(*axes.flat[0].get_legend_handles_labels(), ncols=5, loc="lower center", frameon=False)
    figure.get_layout_engine().set(rect=(0, 0.05, 1, 0.95))
    figure.savefig(FIGURES / "otu-power.png", dpi=90)
    print_table("Errors rejected at worst, ÷ `pval_crit`", [_worst_rates(test) for test in _STYLES])


def _worst_rates(test: str) -> dict[str, object]:
    rng = np.random.default_rng(0)
    max_samples, trials = (30, 1000) if test == "chi-squared" else (1000, 10_000)
    row: dict[str, object] = {"test": test}
    for label, is_varying in (("Poisson", False), ("documented variation", True)):
        scenarios = error_scenarios(is_varying, max_samples)
        # The worst of many noisy rates is too high, so the worst few are measured afresh, with many more trials.
        suspects = sorted(scenarios, key=lambda scenario: -split_rate(scenario, test, trials, rng, enough=15))[:6]
        worst = max(split_rate(scenario, test, 20 * trials, rng, enough=100) for scenario in suspects)
        row[label] = f"{worst / Settings.pval_crit:,.1f}"
    return row


if __name__ == "__main__":
    main()
