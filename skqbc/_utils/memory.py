"""Refuse work that cannot fit in memory, and keep small work from paying for fresh pages."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import numpy as np

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 2**26
_SCRATCH_BYTES = 2**23
# Used only where the system does not tell.
_ASSUMED_MEMORY = 2**34


def require_memory(n_bytes: float, work: str, alternative: str) -> None:
    """Raise ``ValueError`` if ``work`` needs more than half of what this process may use."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := _available_memory() / 2):
        raise ValueError(
            f"{work} needs about {n_bytes / 1e9:.1f} GB of memory, and the limit is "
            f"{limit / 1e9:.1f} GB (half of what this process may use). {alternative}"
        )


def keep_scratch_memory() -> None:
    """Have glibc reuse a query's temporary arrays, which saves up to a third of its time.

    It hands freed memory back to the system, and faults it in again, beyond twice the largest
    block that it has seen freed. So free one block, which is never touched and costs nothing.
    """
    np.empty(_SCRATCH_BYTES, np.uint8)


def _available_memory() -> int:
    if sys.platform == "win32":
        return _ASSUMED_MEMORY
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(text))
    return min(limit for limit in limits if limit > 0)
