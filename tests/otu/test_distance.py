import numpy as np
import pytest

from q2_dbotu.otu.search.distance import distance, new_reach
from q2_dbotu.sequences.compiled import entry_point
from q2_dbotu.sequences.packed import pack_sequences
from tests.otu import reference
from tests.otu.test_caller import mutate


@entry_point
def distance_within(packed, limit, reach):
    return distance(packed, 0, 1, limit, reach)


@pytest.mark.parametrize("alphabet", ["A", "AC", "ACGT"])
@pytest.mark.parametrize(("length", "pairs"), [(6, 600), (70, 600), (300, 100), (2100, 4)])
def test_counts_the_same_deletions_as_rapidfuzz(alphabet, length, pairs):
    rng, reach = np.random.default_rng(length), new_reach()
    for _ in range(pairs):
        first = "".join(rng.choice(list(alphabet), length))
        second = mutate(rng, first, rng.integers(length // 3 + 3), alphabet + "T")
        packed = pack_sequences([first, second])
        expected = reference.distance(first, second)
        if expected <= 1:
            assert distance_within(packed, expected, reach) == distance_within(packed, 1.0, reach) == expected
