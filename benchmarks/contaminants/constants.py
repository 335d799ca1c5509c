"""What each part of the method earns, and its loss when the fitted constants are chosen without the study scored."""

from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from benchmarks.common import parser_with_data, print_table
from benchmarks.contaminants.implants import DESIGNS, implanted
from benchmarks.contaminants.studies import (
    CLEAN,
    FAMILIES,
    SCORED,
    Scored,
    filled,
    kept_reads,
    lost,
    misleading,
    own_lost,
    poor_habitats,
    residents,
)
from q2_dbotu.contaminants.constants import Constants

CHOICES = {
    "half_weight": (30.0, 300.0),
    "enrichment": (1.25, 2.0),
    "exempt": (0.05, 0.15),
    "dilute": (2.0, 8.0),
    "covered": (0.5, 0.85),
    "deep": (1.5, 6.0),
    "least_fall": (2.0, 4.0),
    "feature_slack": (0.1, 0.2),
    "count_slack": (0.4, 1.0),
    "undercount": (2.0, 8.0),
    "least_explained": (0.3, 0.5),
    "bandwidth": (1.0, 3.0),
    "reagent_spread": (1.2, 1.8),
    "most_background": (0.12, 0.5),
    "own_spread": (2.0, 3.0),
    "foreign": (0.15, 0.5),
    "least_clear": (0.2, 0.5),
}
WITHOUT = {
    "nothing": {},
    "exempting a tenth of the samples": {"exempt": 0.0},
    "believing any blanks": {"least_repeated": 2.0},
    "concentrations that bear the blanks out": {"level": 0.0},
    "markers that the blanks undercount": {"undercount": 0.0},
    "features that rise with the load": {"least_in_blanks": 2.0},
    "features that the blanks missed": {"least_explained": 2.0},
    "background": {"most_background": 0.0},
    "cross-talk": {"most_rate": 0.0, "first_rate": 0.0},
    "samples of another kind": {"foreign": 1e-9},
    "asking a tenth of the blanks' reads to confirm them": {"least_repeated": 0.0},
    "sparing a possible source": {"covered": 1e9},
    "the limit on a feature's reads": {"feature_slack": 1e9},
    "the limit on background": {"most_background": 1e9},
}
MOST_LOST, MOST_MISLED = 1.0, 5.0  # per cent of real reads: in a scored study or an implant, and in a misleading case


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    studies = {name: Scored.load(data, name) for name in SCORED}
    traps = [study for *_, study in misleading(data, CLEAN, 0)] + [study for study, _ in filled(data, CLEAN, 0)]
    shared = [*residents(data, CLEAN, 0), *poor_habitats(data, CLEAN, 0)]
    rng = np.random.default_rng(1)
    implants = [f"{name} {design}" for name in ("cfs", *CLEAN) for design in DESIGNS]
    studies |= {
        f"{name} {key}": implanted(data, name, rng, *DESIGNS[key])[0] for name in ("cfs", *CLEAN) for key in DESIGNS
    }
    libraries = {name: study.libraries() for name, study in studies.items()}

    @cache
    def scores(constants: Constants, name: str) -> dict[str, float]:
        study, table = libraries[name], studies[name].table
        return studies[name].score(study.matrix(kept_reads(study, constants)), table.ids("observation"), table.ids())

    @cache
    def misled(constants: Constants) -> float:
        return max([lost(study, constants) for study in traps] + [own_lost(*case, constants) for case in shared])

    def row(constants: Constants) -> dict[str, object]:
        return {
            "Mean loss": f"{np.mean([scores(constants, name)['loss'] for name in SCORED]):.1f}",
            "Most own reads lost, %": f"{max(scores(constants, name)['lost'] for name in SCORED):.2f}",
            "Most lost in implants, %": f"{max(scores(constants, name)['lost'] for name in implants):.2f}",
            "Most lost to misleading blanks, %": f"{misled(constants):.1f}",
        }

    def loss(constants: Constants, names: list[str]) -> float:
        return float(np.mean([scores(constants, name)["loss"] for name in names]))

    def is_safe(constants: Constants, names: list[str]) -> bool:
        most_lost = max(scores(constants, name)["lost"] for name in names + implants)
        return most_lost <= MOST_LOST and misled(constants) <= MOST_MISLED

    print_table("Parts", [{"Without": part} | row(Constants(**change)) for part, change in WITHOUT.items()])

    rows = []
    for family in FAMILIES:
        others = [name for name in SCORED if name not in family]
        # Each constant is chosen with the rest as they are; the changes are then taken, best first, while they help.
        changes = [{key: value} for key, values in CHOICES.items() for value in values]
        chosen = Constants()
        changes.sort(key=lambda change: loss(Constants(**change), others))
        for change in islice((each for each in changes if is_safe(Constants(**each), others)), 4):
            tried = replace(chosen, **change)
            if loss(tried, others) < loss(chosen, others) and is_safe(tried, others):
                chosen = tried
        changed = ", ".join(
            f"{key} = {value:g}" for key, value in vars(chosen).items() if value != getattr(Constants, key)
        )
        for name in family:
            figures = {key: round(scores(chosen, name)[key], 2) for key in ("lost", "loss")}
            rows.append({"Left out": name, **figures, "Chosen without it": changed})
    print_table(f"With each study left out; mean loss {np.mean([row['loss'] for row in rows]):.1f}", rows)


if __name__ == "__main__":
    main()
