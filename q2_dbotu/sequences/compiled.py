"""How inner loops are compiled."""

import contextlib
import functools
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from q2_dbotu.sequences.numba_import import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code allocates no arrays, so it can do without reference counts, which makes passing arrays free.
# numba has no public switch for that. It takes a fifth off the distribution tests' time on 22,000 raw features, and
# inlining takes off a sixth. Leaving out the wrapper for C saves about a tenth of the compiling.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Mark a function for compiling into the entry points that call it."""
    # A call would copy every field of every array in the tuples that it passes.
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


def compiled_with_python(function: Function) -> Function:
    """Mark a function that steps back into Python, for which it needs reference counts."""
    return cast(Function, numba.extending.register_jitable(_nrt=True)(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    # numba's cache notices changes to a function's own file only, not to the files of those that it calls.
    function.__qualname__ += f"_{_checksum(__name__):x}_{_checksum(function.__module__):x}"
    dispatcher: Any = numba.njit(function, nogil=True, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # nowhere to write, as on a read-only install with no home
        dispatcher._cache = _MendingCache(function)
    return cast(Function, dispatcher)


@functools.cache
def _checksum(module: str) -> int:
    """Return a checksum of the source of the step, such as otu/, that a module belongs to."""
    step = Path(__file__).parents[2].joinpath(*module.split(".")[:2])
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(step.rglob("*.py"))))


class _MendingCache(numba.core.caching.FunctionCache):
    """numba's cache, which only saves time here: one that is damaged, or can't be read or written, stops nothing.

    numba has no public way to say so. Without a cache, every run would compile for several seconds.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (pickle.UnpicklingError, EOFError, OSError):  # cut short by a full disk, or another user's
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(pickle.UnpicklingError, EOFError, OSError):
            super().save_overload(sig, data)
