"""The constants of the test of measures, each with its origin."""

# Derived.
FEWEST_SUBJECTS = 6  # with fewer, the signs have under 20 patterns, and no p-value reaches 0.05
CLEARLY_SUBTRACTED = 0.5  # midway between a subject whose weights cancel, which has 0, and a single sample, which has 1
OVERLAP = 6  # if a normal statistic is significant, another is too with about their correlation to this power
NORMAL_SHAPE_VARIANCE = 0.2  # of a normal sample's L-skewness, times its size less three; by simulation

# Chosen, as guards.
LEAST_LEFT = 0.05  # of a residual: a subject that alone decides an estimate has none to scale up
TIE = 1e-6  # a resample that repeats the data must count as reaching them, also in single precision
NEGLIGIBLE = 1e-12  # a subject's share that is only rounding

# The allowance for skew. A shape is an L-skewness: 0 for a normal law, 0.33 for an exponential one, and 0.46 for a
# lognormal one with σ = 1. Fitted together, for the most power at a bounded rate of false findings in groups of 3 to
# 60: on normal, exponential, lognormal and mostly zero outcomes, and on the studies `cfs` and `qin-cirrhosis`.
MILD = 0.15  # a shape that needs no allowance
STRENGTH = 27.0  # the log of a group's variance grows by this times the excess shape, over the root of the group's size
WARINESS = 7.0  # times a shape's variance is added to it, since a few values understate their skew
AT_CHANCE = 0.25  # the share of the allowance made if a family's shapes are just what chance would give
MOST_INFLATION, LEAST_INFLATION = 100.0, 0.7  # of a variance
LESSER_STRENGTH = 5.0  # the most for the strength times the excess, in sparse outcomes and within subjects
# Pairs get no allowance in a direction that needs this many times less than the other. Fitted on lognormal pairs.
CLEARLY_SAFER = 10.0
IMBALANCE = 3.0  # about the ratio of a sparse outcome's skewness to its shape, in an Edgeworth term
EXTREME = 1 / 3  # derived: an exponential law's shape. A longer tail calls for a logarithm

# The variances of subjects' intercepts and slopes that are tried, over that within subjects. Chosen to span what
# studies show. None is zero, since a few subjects can easily seem alike by chance.
INTERCEPT_VARIANCES = (0.3, 1.0, 3.0, 10.0, 30.0)
SLOPE_VARIANCES = (0.03, 0.3, 3.0, 30.0)  # for a step of one standard deviation
# Subjects' lines may fan out from any point, such as the first visit, so their slopes spread their means too. Chosen
# in simulations, where two long series among ten short ones gave 13% false findings without it, and 4% with it.
FANNING = 8.0
