"""The decorator for functions that only compiled code calls. Importing this imports numba."""

from __future__ import annotations

from numba.extending import register_jitable

from skqbc._utils.compiled import _OPTIONS, Kernel


def inner(function: Kernel) -> Kernel:
    """Compile a function that allocates nothing, without counting references to its arrays.

    The counts are atomic, so threads that share an array would wait for each other.
    """
    return register_jitable(_nrt=False, **_OPTIONS)(function)
