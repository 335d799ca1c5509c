"""The random draws of resampled tests, in chunks that bound memory."""

from collections.abc import Iterator

import numpy as np

_CELLS_PER_CHUNK = 2**20


def sign_flips(n_subjects: int, n_resamples: int, cells_each: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield a random sign for each subject, one resample a row. The signs don't depend on the size of the chunks."""
    for size in chunk_sizes(n_resamples, cells_each):
        yield np.where(rng.random((size, n_subjects)) < 0.5, -1.0, 1.0)


def chunk_sizes(total: int, cells_each: int, cells_in_all: int = _CELLS_PER_CHUNK) -> list[int]:
    """Split `total` items into chunks whose arrays, at `cells_each` numbers an item, hold at most `cells_in_all`."""
    size = max(1, cells_in_all // cells_each)
    return [min(size, total - start) for start in range(0, total, size)]
