"""What each part of the error model earns, and how its constants fare on studies that had no say in them."""

import itertools
from collections.abc import Mapping
from unittest.mock import patch

import numpy as np

from benchmarks.common import parser_with_data, print_table
from benchmarks.otu.accuracy import on_real_studies, on_simulations, ours, print_columns
from benchmarks.otu.studies import Study, diet_simulation, raw_simulations, real_studies
from q2_dbotu.otu import assign_otus
from q2_dbotu.otu.errors import constants

# Each part is switched off through a constant.
_PARTS = {
    "Whole": {"ROUNDS": constants.ROUNDS},
    "No rates of substitutions": {"RAW_SHARE": 2},
    "No learning": {"ROUNDS": 0},
    "No sites": {"SITE_PRIOR": 1e12, "SITE_CHANGES_PRIOR": 1e12},
    "No chimeras": {"CHIMERAS": 1e-99, "SINGLE_CHIMERAS": 1e-99},
    "No limit on hot spots": {"HOT_EDITS": 1000},
    "No costs": {"SPURIOUS_OTU_COST": 1e-9},
    "No level": {"ARTEFACTS_PRIOR": 1e12},
    "No rare parents": {"ROOT_MARGIN": 0},
    "No doubt of far artefacts": {"EDITS_PER_NEARER": 1e9},
    "No firm organisms": {"FIRM_READS": 0, "FIRM_RATIO": 1e12},
}
_GRID = {
    "SPURIOUS_OTU_COST": (100, 300, 1000),
    "ERROR_RATIO": (0.005, 0.01, 0.02),
    "SITE_PRIOR": (3, 10),
}
_LOST_MEMBER_COST = 5  # in artefacts left
_SAME_COMMUNITY = {"mock-10": "mock-9", "mock-14": "mock-13", "mock-15": "mock-13", "mock-25": "mock-24"}


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    real = real_studies(data)
    simulated = {"Raw simulations": raw_simulations(), "Simulated diets": [diet_simulation()]}

    def without_samples(study: Study) -> object:
        return assign_otus(study.table, study.sequences, pval_crit=0)

    columns = {}
    for part, changes in _PARTS.items():
        with patch.multiple(constants, **changes):
            columns[part] = on_real_studies(ours, data, real) | on_simulations(ours, simulated)
    columns["No samples"] = on_real_studies(without_samples, data, real) | on_simulations(without_samples, simulated)
    print_columns("Without each part", columns)
    print_table("Each community under the constants that are best for the others", [_left_out(real)])


def _left_out(real: Mapping[str, Study]) -> dict[str, object]:
    mocks = {name: study for name, study in real.items() if study.mock}
    by_constants = []
    for values in itertools.product(*_GRID.values()):
        with patch.multiple(constants, **dict(zip(_GRID, values, strict=True))):
            by_constants.append([study.mock.outcome(ours(study)["otu-id"]) for study in mocks.values()])
    outcomes, communities = np.array(by_constants), np.array([_SAME_COMMUNITY.get(name, name) for name in mocks])
    losses = outcomes @ [-_LOST_MEMBER_COST, 0, 1]
    total = sum(
        outcomes[losses[:, communities != each].sum(axis=1).argmin(), communities == each].sum(axis=0)
        for each in set(communities)
    )
    return dict(zip(["True features kept", "Copies left", "Artefacts left"], total, strict=True))


if __name__ == "__main__":
    main()
