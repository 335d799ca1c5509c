"""What the comparison of groups calls its resampling."""

PERMUTATION = "Freedman-Lane permutation"
