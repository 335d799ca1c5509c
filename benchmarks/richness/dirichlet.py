"""Downey's validation on real reads, and what cleaning, unbiasing, tuning and the mixture each change."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks.common import FIGURES, load_table, parser_with_data, print_table
from benchmarks.richness.validation import STUDIES
from q2_dbotu.richness.checks.validation import HUNDRED, LEVELS, TENTH, bound_reached, coverage, validate
from q2_dbotu.richness.models.model import RichnessModel
from q2_dbotu.richness.settings import AUTO, DIRICHLET, MIXTURE
from q2_dbotu.richness.table import SampleTable
from q2_dbotu.richness.tuning import Tuner

VARIANTS = {
    "dirichlet": RichnessModel(DIRICHLET),
    "with unbiasing": RichnessModel(DIRICHLET, unbias=True),
    "with cleaning at 50": RichnessModel(DIRICHLET, cleaning=50),
    "with both": RichnessModel(DIRICHLET, cleaning=50, unbias=True),
    "dirichlet-mixture": RichnessModel(MIXTURE),
    "rare-counts": RichnessModel(),
}


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    studies = {name: SampleTable(load_table(data / name)).samples for name in STUDIES}
    observed = sum(sample.observed for samples in studies.values() for sample in samples.values())
    figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
    rows = {name: {"Model": name} for name in VARIANTS}
    for split, panel in zip((HUNDRED, TENTH), axes, strict=True):
        panel.plot([0, 100], [0, 100], color="grey", linewidth=1)
        panel.set(title=f"From {split.name}", xlabel="Level of the interval (%)")
        for (name, model), marker in zip(VARIANTS.items(), "ov^sDP", strict=True):
            scores = pd.concat(validate(samples, model, split) for samples in studies.values())
            held = coverage(scores["new-features"])
            kept = sum(model.clean(sample).observed for samples in studies.values() for sample in samples.values())
            rows[name]["Features kept"] = f"{kept / observed:.0%}"
            rows[name][f"l, from {split.name}"] = f"{held[-1]:.0%} of {len(scores)}"
            rows[name][f"q's bound, from {split.name}"] = f"{bound_reached(scores['unseen-share-bound'])[-1]:.0%}"
            panel.plot(100 * LEVELS, 100 * held, marker=marker, markersize=4, label=name)
    print_table("90% intervals that held for new features (l), and that reached the bound on q", list(rows.values()))
    axes[0].set(ylabel="Intervals for new features that held (%)")
    axes[0].legend(frameon=False, fontsize=8)
    FIGURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURES / "richness-validation.png", dpi=90)

    tuned = []
    for name, samples in studies.items():
        folds = Tuner(samples, RichnessModel(DIRICHLET), AUTO, AUTO).cross_validate()
        chosen = {
            key: ", ".join(f"{value:g}" for value in np.unique(folds[key])) for key in ("concentration", "cleaning")
        }
        held = {key: f"{coverage(folds[key].dropna())[-1]:.0%}" for key in ("untuned", "tuned")}
        tuned.append({"Table": name, **chosen, **held})
    print_table("Five-fold cross-validation: settings chosen, and 90% intervals for l that held", tuned)


if __name__ == "__main__":
    plt.style.use("tableau-colorblind10")
    main()
