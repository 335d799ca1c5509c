"""The constants of normalisation and thinning, each with its origin.

"Chosen" means set by hand on the null settings and implants of benchmarks/groups, with the studies listed there as
having shaped the method. Logarithms are natural.
"""

import numpy as np

# The sizes of samples
PREVALENT = 0.5  # chosen: a reference feature is in this share of the samples
WANTED_REFERENCES = 30  # chosen: in a sparse table, rarer features make up this number
MOST_REFERENCES = 200  # for speed
HUBER = 1.35  # published: 95% efficiency for normal errors (Huber 1964)
WEIGHT_OF_TOTAL = 0.25  # chosen: the total of reads counts as one reference with a spread of 2
OFFSET_STEPS = 4  # for speed
UNDETECTED = 0.5  # customary: a zero counts as this share of the least count that would have been reported

# Each feature's quick estimate of change
TRIAL_CHANGE = 0.5  # chosen: the thinning that shows how a feature responds to a change
ROUGHNESS = 0.5  # chosen: the relative error of a rare feature's estimate, whose parts are not linear in the change
LEAST_BALANCE = 0.7  # chosen: of the information that a feature would give if its samples were spread like all samples

# The change that most features share. Chosen: each kind of study has a prior, a share of changed features, and the
# mean and spread of their changes. Half of the prior is on changes both ways, and half on changes all one way.
_BOTH_WAYS = [(1 / 12, share, 0, spread) for spread in (0.5, 1.5) for share in (0.03, 0.15, 0.4)]
_ONE_WAY = [
    (1 / 48, share, sign * mean, spread)
    for mean, spread in ((0.7, 0.2), (1.1, 0.25), (1.6, 0.35), (2.5, 0.8))
    for sign in (1, -1)
    for share in (0.12, 0.25, 0.4)
]
STUDIES = np.array(_BOTH_WAYS + _ONE_WAY, dtype=np.float32)
# Studies in which every feature changes. Chosen: together they have a third of the prior of those above.
UPHEAVALS = np.array([(1 / 9, 1, 0, spread) for spread in (0.5, 1, 2)], dtype=np.float32)
FEWEST_FOR_UPHEAVAL = 24  # chosen: with fewer subjects, chance errors in the variances pass for changes
QUARTILES = (0.25, 0.75)  # derived: a camp of most features has its centre between them
STRAY_SHARE, STRAY_SPREAD = 0.1, 3.0  # chosen: of the changed features, in any study
SCATTER = 0.05  # chosen: a very large study shows that no two features change quite alike
MIDDLE = (0.4, 0.6)  # derived: the unchanged features span these quantiles if at most 40% change
REACH = 2.0  # customary: standard errors within which a feature agrees with a centre
CENTRES_TRIED = 49  # for speed
CENTRING_ROUNDS, SETTLED = 4, 0.1  # for speed: the search ends at a smaller step
SHORTEST_LEAP, LONGEST_LEAP = 0.3, 4.0  # chosen: the first step, to the median change
FEWEST_SHARED, AMPLY_SHARED = 4, 20  # chosen: both groups must show a quarter of the references, within these bounds
LOSS = 0.3  # chosen: how far a loss of features may pull the centre that presence points to
USUAL_GAP = np.log(1.4)  # measured: changes all one way put the median feature this far from the unchanged ones
VAGUEST = np.log(2)  # chosen: a reference that may well be off twofold says less than shares do
LARGEST_SHIFT = np.log(1_000)  # chosen: references that the offsets miss by more are none

# Thinning
CHANCE_F = 3.0  # chosen: a difference in depth with a lower F statistic is left to the permutations
LEAST_SPREAD = 0.25  # chosen: no group's depths are taken to vary less than this share of the mean spread
NEGLIGIBLE = 0.01  # for speed: a sample that would lose a smaller share of its reads keeps all
HIGHEST_LIMIT = 50  # measured: DADA2 needs about this many reads to tell a variant from an abundant neighbour's errors
LIMIT_QUANTILE = 0.1  # chosen on DADA2's tables of miseq-sop at a quarter and a half of the reads
