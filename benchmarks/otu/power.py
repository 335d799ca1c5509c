"""Draw each distribution test's false splits and power against the candidate's reads."""

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.common import FIGURES, print_table
from benchmarks.otu.pairs import Scenario, split_rate
from q2_dbotu.otu.settings import TESTS, Settings

_READS = (2, 5, 10, 30, 100, 1000, 10_000, 100_000)
_SAMPLES = 50
_PANELS = {
    "Errors split, Poisson counts": {},
    "Errors split, rate varying by 50%": {"error_cv": 0.5},
    "Relatives told apart, each in 30% of samples": {"is_error": False},
    "Relatives told apart, both in all samples": {"is_error": False, "occupancy": 1.0},
}
_STYLES = dict(zip(TESTS, [("#0072B2", "o"), ("#D55E00", "s"), ("#009E73", "^"), ("#CC79A7", "D")], strict=True))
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


if __name__ == "__main__":
    main()
