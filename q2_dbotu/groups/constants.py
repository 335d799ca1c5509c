"""The constants of the tests of features, each with its origin. Those of normalisation are in `abundance`.

"Chosen" means set by hand on the null settings and implants of benchmarks/groups, with the studies listed there as
having shaped the method. Logarithms are natural.
"""

import numpy as np

# The features tested
FEWEST_DETECTIONS = 2  # derived: a feature in a single sample can show nothing
DEFAULT_PREVALENCES = (0.01, 0.1)  # customary: the bounds of the share of samples that must show a feature

# Proportions and loads
READS_IN_SMALLEST = 5  # chosen: what the smallest share stands for, so that features' detection limits can differ
MOSTLY_KNOWN = 0.8  # chosen: the share of samples whose values must give their depth away
NEARLY_WHOLE = 0.1  # derived: numbers at random are typically 0.25 from a whole one
ROUNDED_TOTAL = 1.02  # customary: how far rounding may lift the total of a sample's proportions
LARGEST_SCALE = 1e6  # customary: proportions are given in one, in a hundred or in a million
UNEVEN_P = 0.01  # chosen: the chance of refusing proportions whose depths or totals differ only by chance
MOST_WITHOUT_SPIKES = 0.2  # chosen: those left out are the samples with the highest loads
LOGGED_LOADS, NARROW_LOADS = (3, 45), 3  # derived: logarithms of loads, and qPCR cycles, lie within these and threefold

# The scores
PADDING = 0.25  # chosen: samples added for each column of the design, to keep the log odds finite
MOST_PADDED = 4  # columns, as in a plain interaction: more padding would bend the scale on which main effects add up
DEPTH_PENALTY = 4.0  # chosen: the prior precision of a feature's slope on the log depth that thinning leaves
LEAST_DISPERSION = 0.5  # chosen: of the binomial's variance
INESTIMABLE = 1e-3  # for single precision: the share of a column's information that the covariates must leave
PANEL = 128  # for speed: the features from which the usual variance is learnt
LOPSIDED = 0.2  # derived: half the skewness of one sample against two
MOST_WEIGHT = 2.0  # chosen on subjects with slopes of their own: no subject counts for more typical ones than this

# The Bayes factor. Chosen: the prior variances of the log odds and of the log abundance, for one standard deviation
# of the tested column, and the prior chances of a change in presence, in abundance, and in both.
PRESENCE_PRIOR, ABUNDANCE_PRIOR = 0.3, 0.3
KIND_PRIORS = (0.25, 0.25, 0.5)
KIND_PRIOR_FINDINGS = 2  # chosen among 1, 2 and 4, which differ little: those chances weigh as much as so many findings
FEW_SUBJECTS = 16  # derived: a clean split in presence then scores under 4, which hardly survives an adjustment
OVERALL_PRIOR = 0.01  # chosen: the weight of the score of all samples. It finds clean splits, and costs no other change
OVERALL_PRIOR_IN_FEW_SUBJECTS = 0.5  # chosen on three against three
OVERALL_PRIOR_IN_FEW_PAIRS = 0.999  # chosen on four pairs, where broken pairs make the score where present erratic
ONE_GROUP_PRIOR = 0.5  # even odds, in a test of any difference, that a single group stands out
CLEAR = 1.96  # customary: a score that shows a change alone

# The adjustments
FEWEST_ARRANGEMENTS = 16  # derived: four pairs have this many, and three subjects against three have 20
AMPLE_ARRANGEMENTS = 40  # derived: with fewer for each comparison, no two-sided permutation p-value reaches 0.05
# Chosen on few real samples: the share of the other arrangements that may beat a finding, between and within subjects.
BEATEN_BETWEEN, BEATEN_WITHIN = 0.1, 0.2
WEAK_P = 0.5  # published: a larger p-value is taken as an unchanged feature's (Storey, Taylor and Siegmund 2004)
LEAST_UNCHANGED = 0.5  # chosen: the normalisation takes most features as unchanged, so the q-values do too

# What is pointed out. All are conventions.
FEW_FEATURES = 20
MUCH_LESS = 0.25  # of the share of reads tested in the best group
SMALL_REFERENCE = 0.25  # of the median size of a group
UNEVEN_DEPTHS = 2.0
OUTLYING_LOAD = np.log(1_000)  # from the median of its group
NOTABLE_FACTOR = np.log(1.4)
