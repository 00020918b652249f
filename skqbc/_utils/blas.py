"""Keep pools of BLAS threads from fighting each other.

The wheels of numpy and scipy each bring their own BLAS, whose idle threads spin. Code that goes
back and forth between the two runs several times slower than on one thread.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from threadpoolctl import LibController, ThreadpoolController

# The limit holds for the whole process, so only the last thread to leave may lift it.
_lock = threading.Lock()
_holders: Counter[LibController] = Counter()
_usual_threads: dict[LibController, int] = {}


@contextmanager
def single_threaded(package: str | None = None) -> Iterator[None]:
    """Limit the BLAS that came with ``package``, if any did; or else every BLAS."""
    libraries = [library for library in _libraries() if _came_with(library.filepath, package)]
    with _lock:
        for library in libraries:
            if not _holders[library]:
                _usual_threads[library] = library.get_num_threads()
                library.set_num_threads(1)
            _holders[library] += 1
    try:
        yield
    finally:
        with _lock:
            _holders.subtract(libraries)
            for library in libraries:
                if not _holders[library]:
                    library.set_num_threads(_usual_threads[library])


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _came_with(path: str, package: str | None) -> bool:
    return package is None or not {package, f"{package}.libs"}.isdisjoint(Path(path).parts[-3:-1])
