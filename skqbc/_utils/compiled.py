"""The one decorator for numba kernels. Importing this module imports numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
# A helper that is not inlined rounds differently when fresh and when loaded from the cache.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "forceinline": True,
    "fastmath": {"reassoc", "contract"},
}


def compiled(function: Kernel) -> Kernel:
    """Compile on the first call, and keep the result on disk where a folder is writable."""
    try:
        return cast(Kernel, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
        return cast(Kernel, numba.njit(**_OPTIONS)(function))
