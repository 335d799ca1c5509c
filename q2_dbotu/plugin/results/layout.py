"""What the files of a saved result must hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from q2_dbotu.common.messages import name_some


@dataclass(frozen=True)
class Columns:
    """A file's required columns, spelled out so that no refactoring changes them."""

    numbers: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()


P_VALUES = ("p-value", "p-max", "p-resampled")
_ERRORS = ("p-max-error", "p-resampled-error")
# Version 1 doesn't record which columns are numbers, so these are also how it is read.
FIRST_VERSION = {
    "parameters": Columns(("estimate", "se", "df")),
    "hypotheses": Columns(
        ("estimate", "se", "df", "statistic", *P_VALUES, "p-bonferroni", "lower", "upper", *_ERRORS),
        ("outcome", "predictor"),
    ),
    "global_tests": Columns(("statistic", "df1", "df2", "p-value", "p-error"), ("method",)),
    "links": Columns(("statistic", *P_VALUES, *_ERRORS)),
    "variables": Columns(texts=("role", "column", "level", "reference")),
    "paths": Columns(("estimate", "standardized"), ("kind", "source", "target", "status", "origin", "label")),
    "resampling": Columns(("resamples", "failed"), ("method",)),
    "left_out": Columns(texts=("kind", "id", "reason")),
}


def file_name(table: str) -> str:
    return f"{table.replace('_', '-')}.tsv"


def require(holds: bool, table: str, problem: str) -> None:
    if not holds:
        raise ValueError(
            f"{file_name(table)} {problem}. Restore the file, or run compare-groups or fit-latent-model again."
        )


def require_rows(table: str, present: Mapping[str, object], names: Iterable[str]) -> None:
    missing = [name for name in names if name not in present]
    require(not missing, table, f"lacks the rows {name_some(missing)}")
