"""numba, imported so that it works beside any version of coverage. Import it from here alone."""

import sys

# numba 0.61 and later fail to import beside an old coverage, such as Debian 12's, but do without a missing one.
# Debian's packages bring that coverage in, so without these lines no step that compiles could run there.
_coverage = sys.modules.pop("coverage", None)
sys.modules["coverage"] = None  # type: ignore[assignment]
try:
    import numba
finally:
    del sys.modules["coverage"]
    if _coverage:
        sys.modules["coverage"] = _coverage

__all__ = ["numba"]
