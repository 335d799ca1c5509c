"""How often the report says that groups differ in spread, when they don't and when they do."""

from pathlib import Path

import numpy as np

from benchmarks.common import parser_with_data, print_table
from benchmarks.groups.studies import Trial, log_normal_abundances, rate, real_study, sequence
from q2_dbotu.groups.features import select_features
from q2_dbotu.groups.variation import describe_community
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study

STUDIES = ("cfs", "case-control/gevers-ileum", "case-control/throat-smoking", "case-control/kim-adenomas")
SIZES = {"5 + 5": (5, 5), "20 + 20": (20, 20), "6 + 40": (6, 40), "four groups of 10": (10,) * 4}


def is_said(trial: Trial) -> bool:
    study = read_study(*trial.inputs, Question.among({"group": "group", **trial.design}))
    spreads = describe_community(study, select_features(study, None, None).columns, None).spreads
    return bool(len(spreads)) and spreads["p-bonferroni"].min() <= 0.05


def real_trial(data: Path, seed: int, sizes: tuple[int, ...], depth: float = 1.0) -> Trial:
    """Draw real samples at random. The first group keeps a share `depth` of its reads."""
    rng, groups = np.random.default_rng(seed), np.repeat(list("abcd")[: len(sizes)], sizes)
    counts = rng.permutation(real_study(data / STUDIES[seed % len(STUDIES)])[0])[: len(groups)]
    return Trial(rng.binomial(counts, np.where(groups == "a", depth, 1)[:, None]), groups)


def simulated_trial(seed: int, n_visits: int, ratio: float) -> Trial:
    """Draw 6 + 12 subjects, of which the first vary `ratio` times as much."""
    rng, subjects = np.random.default_rng(seed), np.repeat(np.arange(18), n_visits)
    logs = np.log(log_normal_abundances(rng, 18, 100, 1.0))[subjects] + rng.normal(0, 0.5, (len(subjects), 100))
    logs += np.where(subjects < 6, np.sqrt(1.25 * (ratio**2 - 1)), 0)[:, None] * rng.normal(size=logs.shape)
    return Trial(sequence(rng, np.exp(logs), 20_000), subjects < 6, {"subject": subjects})


def run(data: Path, n_trials: int = 100) -> None:
    settings = {
        **{
            f"Real samples, {name}": lambda seed, sizes=sizes: real_trial(data, seed, sizes)
            for name, sizes in SIZES.items()
        },
        "Real samples, 20 + 20, fivefold depth": lambda seed: real_trial(data, seed, (20, 20), 0.2),
        "Simulated, 6 + 12 subjects of four samples": lambda seed: simulated_trial(seed, 4, 1),
        "Simulated, 6 + 12, 1.3 times the spread": lambda seed: simulated_trial(seed, 1, 1.3),
    }
    rows = [
        {"Study": name, "Said to differ": rate([is_said(trial(seed)) for seed in range(n_trials)])}
        for name, trial in settings.items()
    ]
    print_table(f"Differences in spread, % of {n_trials} trials", rows)


if __name__ == "__main__":
    run(parser_with_data(__doc__).parse_args().data)
