"""How often compare-groups reports a change that isn't there, at nominal 5%."""

import zlib
from pathlib import Path

import numpy as np

from benchmarks.common import parser_with_data, print_table
from benchmarks.groups.nulls import settings
from benchmarks.groups.studies import rate, verdicts


def run(data: Path, n_trials: int = 400, only: str = "") -> None:
    for kind, draws in settings(data).items():
        rows = []
        for name, draw in draws.items():
            if only not in f"{kind}: {name}":
                continue
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            outcomes = []
            for seed in range(n_trials):
                trial = draw(rng)
                found = verdicts(trial, seed)
                has_changes = np.any(trial.changed)
                outcomes.append([*found.errors(trial.changed), found.global_p <= 0.05, found.by_shares])
            fwer, fdr, overall, shares = map(rate, np.transpose(outcomes))
            rows.append(
                {
                    "Setting": name,
                    "FWER": fwer,
                    "FDR": fdr,
                    "Global": "" if has_changes else overall,
                    "In shares": shares,
                }
            )
        if rows:
            print_table(f"{kind}: % ± standard error, in {n_trials} trials", rows)


if __name__ == "__main__":
    parser = parser_with_data(__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--only", default="", help="run only the settings whose name holds this text")
    arguments = parser.parse_args()
    run(arguments.data, arguments.trials, arguments.only)
