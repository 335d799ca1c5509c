"""The parameters that several actions share, and their help."""

from qiime2.plugin import Bool, Choices, Int, List, Metadata, Range, Str

from q2_dbotu.study.design import MOST_NUMBERED_BATCHES, MOST_NUMBERED_GROUPS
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
}
DESIGN_HELP = {
    "metadata": (
        "Sample metadata, which must hold every sample of the table. A sample with a missing value in a column used "
        "is left out, and listed."
    ),
    "group": "The metadata column to test: one that names groups, or a number such as humidity, which gives a slope.",
    "reference": "The group that the others are compared with. By default, the first in the alphabet.",
    "comparisons": "Compare each group with the reference, or all pairs of groups.",
    "covariates": "Metadata columns to adjust for, such as age or sequencing run. They are not tested.",
    "interaction": "A metadata column, such as time. Test whether the group's effect changes with it.",
    "continuous": (
        "Columns of whole numbers that should give a slope. Otherwise whole numbers, each repeated, are levels: up "
        f"to {MOST_NUMBERED_BATCHES} of them in a covariate, and up to {MOST_NUMBERED_GROUPS} as the group or "
        "interaction."
    ),
    "subject": (
        "The metadata column that says which person, animal, cage, plot or site a sample is from. Give it whenever "
        "one has several samples, or they would count as independent and give false findings."
    ),
    "independent": (
        "Your word that the samples are independent, although a column that seems to name subjects, such as "
        "host_subject_id, repeats."
    ),
}
