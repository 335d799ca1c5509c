"""Arrays put aside on disk between passes, so that memory doesn't follow the reads."""

import tempfile
import threading
from collections.abc import Iterable
from typing import IO, NamedTuple

import numpy as np


class Ticket(NamedTuple):
    offset: int
    shapes: tuple[tuple[np.dtype, int], ...]


class Spool:
    """Threads may share it. Its file should have no name, so that not even a killed job leaves it behind."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock, self._size = file, threading.Lock(), 0

    def put(self, arrays: Iterable[np.ndarray]) -> Ticket:
        arrays = list(arrays)
        with self._lock:
            ticket = Ticket(self._file.seek(self._size), tuple((array.dtype, len(array)) for array in arrays))
            try:
                self._size += sum(self._file.write(array.data) for array in arrays)
                self._file.flush()
            except OSError as error:
                raise OSError(
                    f"The temporary folder {tempfile.gettempdir()!r} can take no more ({error.strerror}) after "
                    f"{self._size / 1e9:.1f} GB. It needs room for every base. Set TMPDIR to a folder with more."
                ) from error
        return ticket

    def get(self, ticket: Ticket) -> list[np.ndarray]:
        arrays = [np.empty(size, dtype) for dtype, size in ticket.shapes]
        with self._lock:
            self._file.seek(ticket.offset)
            for array in arrays:
                self._file.readinto(array.data)  # type: ignore[attr-defined]
        return arrays
