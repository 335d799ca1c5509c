"""The limits of a model's size, and the constants that its results depend on, each with its origin.

Tolerances that only decide when a computation stops stand beside it.
"""

# Limits, set well above what studies bring, and below what would take more than minutes or a few gigabytes.
MAX_SAMPLES = 100_000
MAX_OUTCOMES = 100
MAX_LATENTS = 20
MAX_COVARIATES = 100
MAX_RELATIONS = 10_000
MAX_PARAMETERS = 1_000
MAX_DEFINITIONS = 1_000
MAX_HYPOTHESES = 1_000
MAX_LINKS = 1_000
MAX_RESAMPLES = 1_000_000
MOST_NUMBERS = 1e8  # in one array: under a gigabyte
MOST_RESAMPLING_WORK = 5e11  # measured: a few minutes
WORK_OF_A_SIGN = 20  # measured: drawing one costs as much as using it in this many tests

# Derived: the least that shows a spread around a line.
FEWEST_VALUES = 3
FEWEST_CLUSTERS = 3

# Chosen in simulations of the designs in benchmarks/models.
MOST_STARTS = 21  # one for each of up to 20 indicators, and one for all
RIDGE = 0.5  # of the joint test, times the hypotheses per sample
MOST_OUTCOMES_PER_DF = 2 / 3  # Wilks' test is valid up to 1, but by then has almost no power
PILED_UP = 0.25  # an outcome with this share of its values at its lowest, or highest, is like a sparse feature

# Conventions, which only decide what is said.
WEAK_MARKER = 3  # a loading's t statistic, below which the sign and size of effects in its unit are in doubt
STRONG_SKEWNESS = 1.0
MANY_LEFT_OUT = 0.2
