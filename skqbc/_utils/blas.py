"""Keep pools of BLAS threads from fighting each other.

The wheels of numpy and scipy each bring their own BLAS, whose idle threads spin. Code that goes
back and forth between the two runs several times slower than on one thread.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

# A limit usually holds for the whole process. If two threads each set one and then restored what
# they had found, the last might restore the other's limit for good.
_in_charge = threading.RLock()


@contextmanager
def single_threaded(package: str | None = None) -> Iterator[None]:
    """Limit the BLAS that came with ``package``, if any did; or else every BLAS."""
    with ExitStack() as stack:
        if _in_charge.acquire(blocking=False):
            stack.callback(_in_charge.release)
            stack.enter_context(_libraries(package).limit(limits=1))
        yield


@cache
def _libraries(package: str | None) -> ThreadpoolController:
    if package is None:
        return ThreadpoolController().select(user_api="blas")
    paths = [library["filepath"] for library in _libraries(None).info()]
    return _libraries(None).select(filepath=[path for path in paths if _came_with(path, package)])


def _came_with(path: str, package: str) -> bool:
    return not {package, f"{package}.libs"}.isdisjoint(Path(path).parts[-3:-1])
