"""Refuse work that cannot fit in memory before any of it is done."""

from __future__ import annotations

import os
import sys
from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 2**26
# Used only where the system does not tell.
_ASSUMED_MEMORY = 2**34


def require_memory(n_bytes: float, work: str, alternative: str) -> None:
    """Raise ``ValueError`` if ``work`` needs more than half of what this process may use."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := _available_memory() / 2):
        raise ValueError(
            f"{work} needs about {n_bytes / 1e9:.1f} GB of memory, and the limit is "
            f"{limit / 1e9:.1f} GB (half of what this process may use). {alternative}"
        )


def _available_memory() -> int:
    if sys.platform == "win32":
        return _ASSUMED_MEMORY
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(text))
    return min(limit for limit in limits if limit > 0)
