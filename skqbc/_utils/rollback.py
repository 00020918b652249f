"""Keep an object as it was when a call on it fails."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unchanged_on_failure(target: object) -> Iterator[None]:
    """Put back ``target``'s attributes on any error. Replace them inside; never edit them."""
    before = dict(vars(target))
    try:
        yield
    except BaseException:
        vars(target).clear()
        vars(target).update(before)
        raise
