import gzip
import itertools

import numpy as np
import pytest

from q2_dbotu.demo.sequencing import sequence_reads, typical_qualities


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def gene(rng):
    """Give a function that makes a random sequence."""
    return lambda length=200: "".join(rng.choice(list("ACGT"), length))


@pytest.fixture
def save(tmp_path):
    """Give a function that writes some bytes to a new compressed file."""
    numbers = itertools.count()

    def save_(content):
        path = tmp_path / f"{next(numbers)}.fastq.gz"
        path.write_bytes(gzip.compress(content, 1))
        return path

    return save_


@pytest.fixture
def run(rng, save):
    """Give a function that sequences a sample, from the number of reads of each molecule, and returns its files."""

    def run_(counts, length=150, mates=2, **errors):
        sources = rng.permutation(np.repeat(np.arange(len(counts)), list(counts.values())))
        files = sequence_reads(rng, list(counts), sources, typical_qualities(rng, length)[:mates], **errors)
        return tuple(map(save, files))

    return run_
