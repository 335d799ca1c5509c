"""The parameters that several actions share, and their help."""

from qiime2.plugin import Bool, Choices, Int, List, Metadata, Range, Str

from q2_dbotu.study.question import COMPARISONS

RESAMPLING = {"n_resamples": Int % Range(0, None), "random_seed": Int % Range(0, None)}
SEED_HELP = "Seed of the random draws. The same input, settings and seed give the same result."

DESIGN = {
    "metadata": Metadata,
    "group": Str,
    "reference": Str,
    "comparisons": Str % Choices(*COMPARISONS),
    "covariates": List[Str],
    "interaction": Str,
    "continuous": List[Str],
    "subject": Str,
    "independent": Bool,
    "categorical": List[Str],
    "ignore": List[Str],
    "baseline": Str,
    "where": Str,
}
DESIGN_HELP = {
    "metadata": (
        "Sample metadata, with all its columns: those that you don't name are checked for cages, runs and blanks. A "
        "sample that it lacks, or that has no value in a column used, is left out and listed."
    ),
    "group": "The metadata column to test: one that names groups, or a number such as humidity, which gives a slope.",
    "reference": "The group that the others are compared with. By default, the first in time or in the alphabet.",
    "comparisons": "Compare each group with the reference, or all pairs; or test for any difference among the groups.",
    "covariates": "Metadata columns to adjust for, such as age or sequencing run. They are not tested.",
    "interaction": "A metadata column, such as time. Test whether the group's effect changes with it.",
    "continuous": "Columns of numbers or dates that should give a slope, although they look like labels.",
    "categorical": "Columns of numbers or dates that are labels, such as batches or sites.",
    "ignore": (
        "Columns that you knowingly leave out of the design, such as a cage or a run that would otherwise be asked "
        "for. The report and its methods name them."
    ),
    "baseline": (
        "The level of the interaction that the others are compared with. By default, the first in time or in the "
        "alphabet."
    ),
    "where": "A SQLite clause that picks the samples, as in filter-samples. For example: [body-site]='gut'",
    "subject": (
        "The metadata column that says which person, animal, cage, plot or site a sample is from. Give it whenever "
        "one has several samples, or they would count as independent and give false findings."
    ),
    "independent": (
        "Your word that the samples are independent, although a column seems to name subjects, cages or sites that "
        "repeat."
    ),
}


def signature(inputs: dict[str, tuple], parameters: dict[str, tuple], outputs: dict[str, tuple]) -> dict[str, object]:
    """Return the arguments that register an action, from each name's type and help."""
    arguments: dict[str, object] = {}
    for kind, slots in (("input", inputs), ("parameter", parameters), ("output", outputs)):
        if slots or kind == "parameter":
            types = {name: type_ for name, (type_, _) in slots.items()}
            arguments[f"{kind}s"] = list(types.items()) if kind == "output" else types
            arguments[f"{kind}_descriptions"] = {name: text for name, (_, text) in slots.items()}
    return arguments
