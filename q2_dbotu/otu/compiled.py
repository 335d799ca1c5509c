"""How the caller's inner loops are compiled."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from q2_dbotu.otu.numba_import import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


# Compiled code allocates no arrays, so it can do without reference counts, which makes passing arrays free.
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
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:x}"
    dispatcher: Any = numba.njit(function, nogil=True, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # nowhere to write, as on a read-only install with no home
        dispatcher._cache = _MendingCache(function)
    return cast(Function, dispatcher)


class _MendingCache(numba.core.caching.FunctionCache):
    """numba's cache, except that a file cut short, as by a full disk or a killed job, is compiled anew."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (pickle.UnpicklingError, EOFError):
            self.flush()
            return None
