"""A progress bar for long work, shown only on a terminal."""

from __future__ import annotations

import itertools
import sys
import threading
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 2.0
_terminal = threading.Lock()


def track(
    steps: Iterable[T], description: str, total: int | None = None, *, at_once: bool = False
) -> Iterator[T]:
    """Yield ``steps``, with a bar on standard error once they have taken a few seconds."""
    remaining, started = iter(steps), monotonic()
    for done in itertools.count():
        # Nested loops share one terminal: the first to become slow gets the bar.
        slow = at_once or monotonic() - started > _QUIET_SECONDS
        if slow and sys.stderr and sys.stderr.isatty() and _terminal.acquire(blocking=False):
            try:
                yield from _with_bar(remaining, description, done, total)
            finally:
                _terminal.release()
        try:
            step = next(remaining)
        except StopIteration:
            return
        yield step


def _with_bar(steps: Iterator[T], description: str, done: int, total: int | None) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for step in steps:
            yield step
            bar.advance(task)
