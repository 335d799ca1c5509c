"""The error model's constants, each with its origin.

"Derived" follows from the reason given. "Fitted" was chosen on the mock communities, cfs, lulu and the simulations of
benchmarks/otu; `benchmarks.otu.parts` shows what each earns, and how they fare on communities that are left out.
"Weak" is a prior that any table of some size outweighs. "Effort" bounds the search, and was set by timing.
"""

import numpy as np

# The search for origins.
BLOCK = 12  # derived: letters in a block; 4¹² is too many for unrelated sequences to share one by chance
MAX_BLOCKS = 62  # derived: a bit of one word for each; those of a long read are spread over it
FEW_BLOCKS = 4  # derived: a few edits can spoil them all
LOG_READS_PER_BLOCK = 3.0  # effort: a parent that lacks one more block must have about 20 times the reads
LOG_READS_PER_EDIT = 5.0  # effort: the same for a splice with one more edit
SPARE_EDITS = 2  # effort: a parent with more edits than this beyond the nearest can't compete with it
MAX_EDITS_SHARE = 0.3  # effort: of the length; beyond it, an origin says little
RARE_READS = 4  # effort: with fewer, a feature one edit from a parent merges without a search for a splice
MIN_POOL = 1000  # effort: features too rare to be parents still show how organisms differ
SURE = 0.98  # effort: with this score under the priors, a feature is no one's parent
END_LETTERS = 8  # derived: one word, the least by which the alignment tells that two ends agree
MAX_OVERHANG_SHARE = 1 / 3  # by judgement: a parent that lacks more of a feature's length is only a fragment

# Twins.
MIN_OVERLAP = 70  # fitted: two organisms often share fewer letters of a conserved gene
SAME_WINDOW = 0.8  # fitted: with this share of a sequence in common, two are the same window on the gene
FRAGMENT_SHARE = 0.5  # by judgement: a sequence under this share of another's length may be part of many genes
MATCHES = 8  # effort: the most abundant of the longer matches, and of the shorter; untrimmed reads have hundreds

# How many artefacts a source leaves. The priors are each worth 1 / edits features in their cell. They fall with the
# square of the edits, and fade above a ratio, which for errors is the lower the more edits must recur together.
EDIT_EDGES = np.append([0, 1, 2, 3], np.round(4 * 1.5 ** np.arange(22)))  # derived: bins up to the longest sequence
RATIOS = 0.5 ** np.arange(20)  # derived: of an artefact's reads to its source's, down to one in a million
SHAPE = 10.0  # derived: of a gamma distribution about each ratio, wide enough to fill the gaps between them
STEPS = 4  # effort: reads are rounded to this many steps an octave, so that many origins share one calculation
SINGLE_ERRORS, SINGLE_CHIMERAS = 0.01, 0.001  # weak: those seen once, for each read of the source
ERRORS, ERROR_RATIO = 4.0, 0.01  # fitted
CHIMERAS, CHIMERA_RATIO = 0.07, 0.1  # fitted
CHIMERA_DECAY = 0.2  # fitted: a chimera that recurs falls by this for each further edit, or any organism would be one
# Fitted. What leaves far artefacts leaves nearer ones too, or a few distant relatives would vouch for each other. Rates
# fall steeply beyond this many edits, and as many more for each artefact in the bin before.
EDITS_PER_NEARER, STEEPNESS = 8, 10
ROOT_MARGIN = 0.82  # derived: the root of a Poisson count exceeds that of its mean by this with a chance of 5%
# Fitted. That margin and the rates' priors suit raw reads, and would take a denoised table's rare relatives for errors.
# So both are scaled by a level: the square of artefacts' share of the features, after adding this many artefacts.
ARTEFACTS_PRIOR = 100

# The rate of each substitution, in raw reads.
# By judgement. Reads are raw if artefacts are this share of the features, with this many substitutions among them, and
# as many of one or two reads. A denoiser, or a filter on counts, leaves too few to learn from.
RAW_SHARE, RAW_FEATURES = 0.25, 50
# Fitted. And a substitution has, on average, this share of its parent's reads. Eight sets of raw reads show 5e-5 to
# 1e-3, and what Deblur left of mackerel 6e-6.
RAW_RATE = 2e-5
TEACHING_LETTERS = 12_000  # effort: the most abundant parents teach the rates, until they have this many letters
WINDOW = 8  # fitted on six sets of reads: neighbouring cycles of a sequencer err alike
FACTOR_PRIOR = 8.0  # fitted on the same: the errors that it takes to outweigh the prior of a factor, which is 1
OUTLIER = 8.0  # by judgement: a count teaches as at most this many times its expectation, and as many reads more
SPREADS = np.arange(0.4, 2.01, 0.1)  # weak: the standard deviations tried for the log of a rate over its expectation
SISTER_CHANCES = (1e-4, 1e-3, 1e-2, 3e-2)  # weak: tried with those, the chance that a substitution spells an organism
SISTER_SPAN = 6  # weak: such organisms' reads are spread evenly over this range of their log
# Fitted. Some errors no factor foretells, such as those of the first cycles of PCR, but few of them have many reads. So
# the general rates count as well, by a half at this many reads, and ever less above.
UNFORESEEN_READS = 2

# Which edits are usual.
FOLDS = 5  # derived: a feature is judged by the edits of the other folds, or its own would vouch for it
MAX_SITES = 512  # by judgement: further on, indels have shifted a gene's sites too far to compare
USUAL_CHANGES = np.array([0.03, 0.2, 0.2, 0.54, 0.03])  # weak: homopolymer, transversions, transition, other indel
# Fitted. The edits that it takes to outweigh the prior: of the table's changes, of a site, and of a site's changes.
CHANGES_PRIOR, SITE_PRIOR, SITE_CHANGES_PRIOR = 300.0, 10.0, 20.0
HOT_EDITS = 3  # fitted: errors recur at a few sites; were more believed, a gene's variable sites would pass for those

# Samples.
PRECISIONS = np.array(
    [0.5, 4.0, 32.0, 256.0, 4096.0]
)  # derived: from reads in one sample to a profile followed closely
PRECISIONS_PRIOR = 10  # weak: features, spread evenly over them
UNSHARED_READS = 3  # fitted: a feature with this many reads must share a sample with its source
PROFILE_READS = 5  # fitted: fewer say little of how closely a profile is followed

# Organisms. They are learnt only from features that are hardly artefacts, or they would become a second kind of error.
FIRM_READS, FIRM_RATIO = 16, 16  # fitted
ORGANISMS_PER_OCTAVE = 20.0  # weak
# Weak. The share of organisms whose nearest relative lies in each bin of edits, and the features that this is worth.
RELATIVES, RELATIVES_PRIOR = np.array([0.01, 0.06, 0.03, 0.02, 0.04, 0.06, 0.1, 0.14, 0.17, 0.17] + [0.05] * 15), 20
MOSAICS, CLOSE_RELATIVES = 0.1, 10  # fitted: organisms may look spliced, of a relative and one of the few close to that

# Learning and deciding.
ROUNDS = 6  # effort: of EM
# Fitted. Merging an organism costs its reads × its edits, up to the cost of keeping an artefact as an OTU. Its first
# read counts for little: any accident can leave one, and no analysis rests on it.
SPURIOUS_OTU_COST, FIRST_READ = 300, 0.03
SISTER_COST = 10  # fitted: a substitution in raw reads is judged well enough to count as this many edits
