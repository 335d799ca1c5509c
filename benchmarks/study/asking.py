"""What the design check asks of real and simulated studies, and what it costs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import biom
import numpy as np
import pandas as pd

from benchmarks.common import cpu_seconds, load_table, load_tsv, parser_with_data, print_table
from q2_dbotu.latent import compare_groups, fit_latent_model
from q2_dbotu.richness import compare_richness
from q2_dbotu.study.check import check_design
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study
from q2_dbotu.study.refusal import DesignError
from q2_dbotu.study.table import log_ratios

# Each question, the columns that must be asked for, and those that may be.
QUESTIONS = [
    ("cfs", {"group": "group"}, [], []),
    ("he-infants", {"group": "month", "subject": "infant"}, [], []),
    ("soilrep", {"group": "warmed", "subject": "Sample"}, [], []),
    ("udca-trial", {"group": "treatmentgroup", "subject": "host_subject_id", "covariates": ["MiSeqRun"]}, [], []),
    ("mackerel", {"group": "sample_type", "subject": "host_subject_id"}, [], []),
    ("moving-pictures", {"group": "body-site", "covariates": ["subject"]}, [], []),
    ("atacama", {"group": "Vegetation"}, ["SiteName"], ["ExtractGroupNo"]),
    ("salish-edna", {"group": "Temperature"}, ["event"], ["run"]),
    ("barlow", {"group": "group", "subject": "mouse"}, ["cage"], []),
    ("udca-trial", {"group": "visit", "subject": "host_subject_id"}, ["MiSeqRun"], []),
]
N_SAMPLES, N_FEATURES = 48, 100
GROUPS = np.repeat(["a", "b"], N_SAMPLES // 2)
CAGES = np.arange(N_SAMPLES) // 4
Columns = Callable[[np.random.Generator], dict[str, np.ndarray]]


def load_metadata(study: Path) -> pd.DataFrame:
    """Read the metadata as QIIME 2 does: a column is numeric if all its cells are."""
    frame = load_tsv(study / "metadata.tsv").replace("", np.nan)
    frame = frame[~frame.index.str.startswith("#")]
    numbers = frame.apply(pd.to_numeric, errors="coerce")
    return frame.assign(**{name: numbers[name] for name in frame if numbers[name].count() == frame[name].count()})


def real_studies(data: Path) -> list[dict[str, object]]:
    rows = []
    for name, options, needed, allowed in QUESTIONS:
        table, metadata, added = load_table(data / name), load_metadata(data / name), {}
        try:
            read_study(table, metadata, Question.among(options))
        except DesignError as refusal:
            added = refusal.options
            read_study(table, metadata, Question.among(options | added))  # following it must work
        asked = [each for value in added.values() for each in ([value] if isinstance(value, str) else value)]
        is_expected = set(needed) <= set(asked) <= {*needed, *allowed}
        rows.append({"Study": name, "Question": options, "Asks for": added or "nothing", "As expected": is_expected})
    return rows


def simulated(rng: np.random.Generator, columns: dict, spread: float = 0) -> tuple[biom.Table, pd.DataFrame]:
    """Return a study in which the groups don't differ, and cages of four differ by `spread`."""
    logs = rng.normal(3, 1.5, N_FEATURES) + rng.normal(0, 0.7, (N_SAMPLES, N_FEATURES))
    logs += rng.normal(0, spread, (N_SAMPLES // 4, N_FEATURES))[CAGES]
    ids = [f"s{number}" for number in range(N_SAMPLES)]
    table = biom.Table(rng.poisson(np.exp(logs)).T, [f"f{number}" for number in range(N_FEATURES)], ids)
    return table, pd.DataFrame({"group": GROUPS, **columns}, ids)


def unrelated(*names: str) -> Columns:
    sizes = [2, 3, 4, 6, 8, 12, 16, 24, 5, 40]
    return lambda rng: {name: rng.integers(size, size=N_SAMPLES) for name, size in zip(names, sizes, strict=False)}


NEEDLESS: dict[str, Columns] = {
    "Ten unrelated columns, x0 to x9": unrelated(*(f"x{number}" for number in range(10))),
    "Ten unrelated columns, named as runs, units and amounts": unrelated(
        "kit", "run", "site", "plate", "extraction_batch", "cage", "litter", "household", "dose", "age"
    ),
    "Four runs, filled at random": lambda rng: {"run": rng.permutation(N_SAMPLES) % 4},
    "Four balanced runs": lambda rng: {"run": np.arange(N_SAMPLES) % 4},
    "Sets of four within groups, named x7, that don't differ": lambda rng: {"x7": CAGES},
    "The same, but two sets hold both groups": lambda rng: {"x7": np.roll(CAGES, 2)},
}


def needless_refusals(trials: int) -> list[dict[str, object]]:
    rows = []
    for seed, (name, columns) in enumerate(NEEDLESS.items()):
        rng, n_refused = np.random.default_rng(seed), 0
        for _ in range(trials):
            try:
                read_study(*simulated(rng, columns(rng)), Question("group"))
            except DesignError:
                n_refused += 1
        rows.append({"Metadata": name, "Refused": f"{n_refused / trials:.1%}"})
    return rows


def unnamed_cages(trials: int) -> list[dict[str, object]]:
    """Count the null studies that are refused, and those that get a finding once any refusal is followed."""
    rows = []
    for spread in (0, 0.1, 0.2, 0.3, 0.6, 1):
        rng, outcomes = np.random.default_rng(int(100 * spread)), []
        for _ in range(trials):
            table, metadata = simulated(rng, {"x7": CAGES}, spread)
            measured = metadata.assign(y=rng.normal(0, 0.7, N_SAMPLES) + rng.normal(0, spread, N_SAMPLES)[CAGES])
            features = _followed(partial(compare_groups, table, metadata, "group", n_resamples=199))
            model = _followed(partial(fit_latent_model, measured, "y ~ group", n_resamples=199, score_tests=False))
            outcomes.append([*features, *model])
        names = [f"{action}: {what}" for action in ("Features", "One measure") for what in ("refused", "finding")]
        rows.append(
            {"Spread": spread, **dict(zip(names, map("{:.1%}".format, np.mean(outcomes, axis=0)), strict=True))}
        )
    return rows


def _followed(analyse: Callable) -> tuple[bool, bool]:
    try:
        results, is_refused = analyse(), False
    except DesignError as refusal:
        results, is_refused = analyse(**refusal.options), True
    return is_refused, bool((results.hypotheses[results.verdict_column] <= 0.05).any())


def costs(data: Path) -> list[dict[str, object]]:
    rng = np.random.default_rng(0)
    wide = {f"x{number}": rng.integers(2 + number % 20, size=N_SAMPLES).astype(str) for number in range(100)}
    studies = {
        "Simulated, 10 columns": (*simulated(rng, unrelated("kit", "run", "site", "plate", *"abcdef")(rng)), {}),
        "Simulated, 100 columns": (*simulated(rng, wide), {}),
    }
    for name, options in [
        ("moving-pictures", {"group": "body-site", "covariates": ["subject"]}),
        ("atacama", {"group": "Vegetation", "subject": "SiteName", "ignore": ["ExtractGroupNo"]}),
    ]:
        studies[name] = load_table(data / name), load_metadata(data / name), options
    return [{"Study": name, **_cost(*study)} for name, study in studies.items()]


def _cost(table: biom.Table, metadata: pd.DataFrame, options: dict) -> dict[str, str]:
    options = {"group": "group", **options}
    question = Question.among(options)
    study = read_study(table, metadata, question)
    design, rows = study.design, metadata.loc[study.design.sample_ids]
    arguments = rows, question, question.columns, [design.tested], design.subjects, lambda: log_ratios(study.counts)
    check = cpu_seconds(lambda: check_design(*arguments))
    measured = rows.assign(**{f"y{at}": values for at, values in enumerate(log_ratios(study.counts).T[:3])})
    model = "y0 + y1 + y2 ~ " + " + ".join([question.group, *question.covariates])
    actions = {
        "compare_groups": lambda: compare_groups(table, metadata, **options),
        "compare_richness": lambda: compare_richness(table, metadata, **options),
        "fit_latent_model": lambda: fit_latent_model(measured, model, subject=question.subject, ignore=question.ignore),
    }
    added = {name: f"{check / (cpu_seconds(action, 2) - check):.0%}" for name, action in actions.items()}
    return {"Check": f"{1000 * check:.1f} ms", **added}


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", choices=["real", "needless", "cages", "cost"])
    arguments = parser.parse_args()
    parts = {
        "real": ("Real studies", lambda: real_studies(arguments.data)),
        "needless": ("Needless refusals", lambda: needless_refusals(5 * arguments.trials)),
        "cages": ("Cages under the name x7", lambda: unnamed_cages(arguments.trials)),
        "cost": ("CPU time that the check adds", lambda: costs(arguments.data)),
    }
    for name, (title, rows) in parts.items():
        if arguments.only in (None, name):
            print_table(title, rows())


if __name__ == "__main__":
    main()
