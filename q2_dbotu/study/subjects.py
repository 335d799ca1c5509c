"""The unit of replication: whose sample is it?"""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from q2_dbotu.common.facts import Fact
from q2_dbotu.common.messages import name_some
from q2_dbotu.study.columns import is_numeric, labels_and_levels, looks_missing
from q2_dbotu.study.facts import PossibleReplicates, TheseSubjectsAlone
from q2_dbotu.study.question import Question

_SUBJECTS = "subject|subj|patient|participant|individual|volunteer|donor|person|mouse|rat|animal"
# On their own these usually name a kind, as in host = human, so they count only with a word for an ID.
_KINDS = "host|child|infant|baby|mother|pig|piglet|cow|calf|sheep|horse|dog|cat|bird|chicken|fish|plant|p|pt"
_ID_WORDS = "ids?|identifier|code|no|nr|num|number"
_SUBJECT_NAME = re.compile(
    rf"(host|study|unique|anonymi[sz]ed)?(({_SUBJECTS})(s|name|{_ID_WORDS})?|({_KINDS})({_ID_WORDS})"
    rf"|id({_SUBJECTS}))"
)
_FEWEST_SETS = 6  # fewer are usually the treatments of a factorial design
_LEAST_SET_SIZE = 1.5  # on average; a few repeated labels can agree with the groups by chance


def names_subjects(column_name: object) -> bool:
    """Tell whether a column has a usual name for subjects, in any spelling."""
    return bool(_SUBJECT_NAME.fullmatch(re.sub(r"[\W_]", "", str(column_name).casefold())))


def require_unit(
    metadata: pd.DataFrame, analysed: Sequence[str], used: Collection[str], subject: str | None, independent: bool
) -> None:
    """Raise ValueError if the `analysed` samples seem to repeat subjects, and the call takes no notice of them."""
    if subject is not None and independent:
        raise ValueError(
            f"`subject` ({subject!r}) and `independent` contradict each other. Give `subject` if some samples are "
            "from one subject, and `independent` if none are."
        )
    if subject is not None or independent:
        return
    rows = metadata[metadata.index.map(str).isin(analysed)]
    repeating = {
        name: codes
        for name, column in rows.items()
        if names_subjects(name) and (codes := _stated(column)).duplicated().any()
    }
    accounted = [codes for name, codes in repeating.items() if name in used]
    for name, codes in repeating.items():
        # A study may name its subjects twice, by a code and by a number.
        if not any(codes.groupby(other).nunique().max() == 1 for other in accounted):
            raise ValueError(
                f"Column {name!r} says that the {len(codes):,} samples come from {codes.nunique():,} subjects: "
                f"{name_some(codes[codes.duplicated()].unique())} gave several. Taking them as independent would give "
                f"false findings. Give {name!r} as `subject`, for conclusions about the population; or as a "
                "covariate, for conclusions about these subjects alone; or set `independent` if the samples really are."
            )


def unit_cautions(metadata: pd.DataFrame, groups: pd.Series, question: Question) -> list[Fact]:
    """Point out the samples that count as independent and may not be. `groups` is the tested column, by sample."""
    if question.subject is not None:
        return []
    cautions: list[Fact] = [TheseSubjectsAlone(name) for name in question.covariates if names_subjects(name)]
    if question.independent:
        return cautions
    rows = metadata.set_axis(metadata.index.map(str)).loc[groups.index]
    nested = [
        PossibleReplicates(str(name), column.nunique(), question.group)
        for name, column in rows.items()
        if name not in question.columns and _is_nested(column, groups)
    ]
    return cautions + nested[:1]


def subject_labels(column: pd.Series) -> pd.Series:
    """Return each sample's subject as text, or raise ValueError if two subjects could be taken for one."""
    repeated = column[column.duplicated()].unique()
    if decimals := [cell for cell in repeated if isinstance(cell, float) and not cell.is_integer()]:
        raise ValueError(
            f"The subjects in column {column.name!r} were read as numbers, such as {name_some(decimals)}, so that 1.1 "
            "and 1.10 would be one subject. Declare the column categorical in the metadata's #q2:types row, or start "
            "each code with a letter."
        )
    if placeholders := [cell for cell in repeated if looks_missing(str(cell))]:
        raise ValueError(
            f"In column {column.name!r}, {name_some(placeholders)} is ambiguous: its samples would count as one "
            "subject. If it means missing, empty those cells; if not, give that subject another name."
        )
    if column.nunique() == 1:
        return column.astype(str)
    return pd.Series(labels_and_levels(column)[0], column.index)


def _is_nested(column: pd.Series, groups: pd.Series) -> bool:
    """Tell whether a column's labels each belong to one group. Numbers don't count: groups are often cut from them."""
    return (
        _FEWEST_SETS <= column.nunique() <= len(column) / _LEAST_SET_SIZE
        and groups.groupby(column, observed=True).nunique().max() == 1
        and (is_numeric(groups) or column.nunique() > groups.nunique())  # or it only renames the groups
        and len(_stated(column)) == len(column)
        and not is_numeric(column)
    )


def _stated(column: pd.Series) -> pd.Series:
    texts = column.dropna().astype(str).str.strip()
    return texts[[bool(text) and not looks_missing(text) for text in texts]]
