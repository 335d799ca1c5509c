"""The section on a study's design, which every report of a comparison or a model has."""

from dataclasses import dataclass

from q2_dbotu.common.wording import counted, listed
from q2_dbotu.study.summary import ColumnUse, DesignSummary, GroupSize
from q2_dbotu.study.table import TableKind

_MOST_NAMED = 8
_ROLES = {
    "group": "Tested",
    "interaction": "Tested, as what may change the effect",
    "covariate": "Adjusted for",
    "subject": "Says whose sample it is",
    "total_reads": "Gives each sample's reads",
    "load": "Gives each sample's total load",
}


@dataclass(frozen=True)
class DesignSection:
    """An opening sentence, what became of each column, and remarks."""

    units: str
    columns: list[tuple[str, str]]
    remarks: list[str]


def design_section(design: DesignSummary) -> DesignSection:
    units = f"The analysis has {counted(design.n_samples, 'sample')}"
    if design.subject is not None:
        units += f" from {counted(design.n_subjects, 'subject')}"
    columns = [(use.column, _use(use, design)) for use in design.columns]
    columns += [(name, "Ignored, as asked. The results don't allow for it.") for name in design.ignored]
    remarks = [] if design.where is None else [f"Samples were chosen by the condition {design.where}."]
    if design.left_out:
        remarks.append(f"Samples left out: {'; '.join(f'{reason} ({count:,})' for reason, count in design.left_out)}.")
    for tested in dict.fromkeys(each.tested for each in design.associated):
        others = [f"{each.column} ({each.share:.0%})" for each in design.associated if each.tested == tested]
        remarks.append(
            f"These columns go with {tested}, and were not adjusted for: {_some(others)}. Each figure is the share of "
            "variation that the two have in common. If one could itself cause a difference, consider adjusting for it."
        )
    return DesignSection(f"{units}.{_table(design.table)}", columns, remarks)


def design_methods(design: DesignSummary | None) -> list[str]:
    """Return the sentences that a methods paragraph owes its reader on what the user set aside."""
    if design is None:
        return []
    chosen = [] if design.where is None else [f"Samples were selected by the condition {design.where}."]
    return chosen + ([f"The analysis did not account for {listed(design.ignored)}."] if design.ignored else [])


def group_size(group: GroupSize) -> str:
    """Return "12 samples", or "157 samples of 9 subjects"."""
    subjects = f" of {counted(group.n_subjects, 'subject')}" if group.n_subjects < group.n_samples else ""
    return counted(group.n_samples, "sample") + subjects


def _use(use: ColumnUse, design: DesignSummary) -> str:
    role = _ROLES.get(use.role, use.role.capitalize())
    if use.role in ("subject", "load", "total_reads"):
        return f"{role}."
    if sizes := [f"{each.level} ({group_size(each)})" for each in design.groups if each.column == use.column]:
        return f"{role}. Taken as groups: {listed(sizes)}."
    ways = {"labels": f"labels: {_some(list(use.levels))}", "number": "a number", "date": "dates, counted in days"}
    return f"{role}. Taken as {ways[use.taken_as]}."


def _table(table: TableKind | None) -> str:
    if table is None:
        return ""
    if table.values != "counts":
        return f" The table holds {'proportions' if table.values == 'proportions' else 'presence and absence'}."
    rarefied = f", rarefied to {table.rarefied_to:,} reads" if table.rarefied_to else ""
    least = f", with none under {table.least_count:,.0f}" if table.least_count > 1 else ""
    return f" The table holds counts{rarefied}{least}."


def _some(names: list[str]) -> str:
    return listed(
        names if len(names) <= _MOST_NAMED + 1 else [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"]
    )
