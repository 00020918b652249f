"""A store and its ledger, kept in step with other threads and processes."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from skqbc._utils.labels import check_declared
from skqbc._utils.rows import count_rows
from skqbc._utils.typing import Labels, Rows
from skqbc.learning._fingerprint import PoolChangedError, fingerprint
from skqbc.learning._ledger import Ledger, Status
from skqbc.learning._store import NO_STEP, FileStore, MemoryStore, Transaction, read_steps


def read_notes(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the settings that a front end keeps in a campaign's file, without needing the pool."""
    notes = [step for step in read_steps(path) if step.action == "notes"]
    return notes[-1].fields()["notes"] if notes else {}


class Journal:
    """The history of the campaign on ``pool``. ``seed`` is used only if the history is new."""

    def __init__(
        self,
        pool: Rows,
        path: str | os.PathLike[str] | None,
        seed: int,
        classes: Labels | None,
        save_changes: bool,
    ) -> None:
        self._n_rows = count_rows(pool)
        self._ledger = Ledger()
        self._lock = threading.RLock()
        self._own_steps: set[int] = set()
        # A pool in memory is fingerprinted only when it is saved.
        digest = cache(partial(fingerprint, pool)) if path is not None else lambda n_rows: ""
        digest(self._n_rows)
        self._store: FileStore | MemoryStore
        if path is not None and save_changes:
            self._store = FileStore(path)
        else:
            self._store = MemoryStore([] if path is None else read_steps(path))
        # Reading comes first, so that a write-protected file can still be opened.
        for write in (False, True):
            with self._transaction(write) as transaction:
                steps = self._opening_steps(digest, seed, classes)
                if not steps:
                    break
                for action, data in steps.items() if write else ():
                    transaction.add(action, **data)
        with self.read() as ledger:
            self.seed, self._opened_at = ledger.seed, ledger.last.number

    @contextmanager
    def read(self) -> Iterator[Ledger]:
        """Yield the current state, without keeping other processes waiting."""
        with self._lock:
            with self._transaction(write=False):
                self._check_size()
            yield self._ledger

    @contextmanager
    def write(self) -> Iterator[tuple[Ledger, Transaction]]:
        """Yield the current state, which nobody else can change until the block ends."""
        with self._lock:
            with self._transaction(write=True) as transaction:
                self._check_size()
                yield self._ledger, transaction
            self._own_steps.update(step.number for step in transaction.added)

    def may_undo(self, step: int) -> bool:
        return step <= self._opened_at or step in self._own_steps

    def copy_to(self, path: str | os.PathLike[str], pool: Rows) -> None:
        digest = fingerprint(pool, self._n_rows)
        with self.read(), self._store.transaction(NO_STEP, write=False) as source:
            steps = source.unseen
        with FileStore(path).transaction(NO_STEP, write=True) as copy:
            if copy.unseen:
                raise ValueError(f"{path} already holds a campaign. Choose another path.")
            for step in steps:
                if step.action == "pool" and not step.fields()["fingerprint"]:
                    copy.add("pool", rows=self._n_rows, fingerprint=digest)
                else:
                    copy.add(step.action, **step.fields())

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Transaction]:
        with self._store.transaction(self._ledger.last, write) as transaction:
            self._ledger.apply(transaction.unseen)
            yield transaction

    def _opening_steps(
        self, digest: Callable[[int], str], seed: int, classes: Labels | None
    ) -> dict[str, dict[str, Any]]:
        ledger, steps = self._ledger, dict[str, dict[str, Any]]()
        if ledger.last == NO_STEP:
            steps["seed"] = {"seed": seed}
        elif ledger.n_rows > self._n_rows:
            self._check_size()
        elif digest(ledger.n_rows) != ledger.fingerprint:
            raise PoolChangedError(
                f"The pool has changed: its first {ledger.n_rows:,} rows are not those that this "
                "campaign was started on, so the labels could belong to other rows. Pass the "
                "original rows in their original order, with any new rows at the end, or start "
                "a campaign in another file."
            )
        if ledger.n_rows < self._n_rows:
            steps["pool"] = {"rows": self._n_rows, "fingerprint": digest(self._n_rows)}
        if classes is not None and classes.tolist() != ledger.classes:
            check_declared(np.unique(ledger.labels(ledger.rows(Status.LABELLED))), classes)
            steps["classes"] = {"classes": classes.tolist()}
        return steps

    def _check_size(self) -> None:
        if self._ledger.n_rows != self._n_rows:
            raise PoolChangedError(
                f"The pool has changed: it has {self._n_rows:,} rows here, but the campaign "
                f"covers {self._ledger.n_rows:,}. Open the campaign with all of its rows. "
                "Rows can be added at the end, but never removed."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())
