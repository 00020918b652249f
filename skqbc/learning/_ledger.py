"""What is known about each row of a pool, worked out by replaying a campaign's steps."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skqbc._utils.typing import Ints, Labels
from skqbc.learning._store import NO_STEP, Step

Label: TypeAlias = str | int | float | bool


class Status(IntEnum):
    UNLABELLED = 0
    PENDING = 1
    SKIPPED = 2
    LABELLED = 3


class Mark(NamedTuple):
    """What one step did to one row. A row's last mark is its state."""

    step: int
    action: str
    status: Status
    label: Label | None
    round: int


_STATUS_AFTER = {
    "ask": Status.PENDING,
    "audit": Status.PENDING,
    "skip": Status.SKIPPED,
    "release": Status.UNLABELLED,
    "forget": Status.UNLABELLED,
}
_UNDOABLE = ("tell", "skip", "forget")
_HANDOVERS = ("ask", "audit", "release")


class Ledger:
    """The state of a campaign after the steps applied so far.

    A row is *open* while it is unlabelled and belongs to no audit. Only open rows can be drawn
    for an audit, so the error estimate needs to know since when each has been open.
    """

    def __init__(self) -> None:
        self.last = NO_STEP
        self.seed = 0
        self.fingerprint = ""
        self.classes: list[Label] | None = None
        self.notes: dict[str, Any] = {}
        self.n_rounds = 0
        self.status = np.zeros(0, dtype=np.int8)
        self.marks: dict[int, list[Mark]] = {}
        self.undoable: dict[int, list[int]] = {}
        self.synced: dict[int, Label] = {}
        # Audit rows in the order drawn, each with the step that drew it.
        self.audit: dict[int, int] = {}
        self.retired: set[int] = set()
        self.open_since = np.zeros(0, dtype=np.int64)
        # The steps at which a row became open, and at which the user took it without being asked.
        self.taken: list[tuple[int, int]] = []

    @property
    def n_rows(self) -> int:
        return len(self.status)

    def rows(self, status: Status) -> Ints:
        """Return the marked rows that have ``status``, in the order in which they got it."""
        rows = [row for row, marks in self.marks.items() if marks and marks[-1].status == status]
        return np.array(rows, dtype=np.intp)

    def label(self, row: int) -> Label | None:
        return self.marks[row][-1].label if self.marks.get(row) else None

    def labels(self, rows: Ints) -> Labels:
        return np.array([self.label(row) for row in rows.tolist()])

    def labels_before(self, step: int) -> dict[int, Label]:
        """Return the labels that undoing ``step`` brings back."""
        kept = {row: self._marks_without(row, step) for row in self.undoable[step]}
        last = {row: marks[-1].label for row, marks in kept.items() if marks}
        return {row: label for row, label in last.items() if label is not None}

    def states(self, rows: list[int]) -> list[tuple[int, bool, bool]]:
        return [(self.status[row], row in self.audit, row in self.retired) for row in rows]

    def outside_audit(self, rows: Ints) -> Ints:
        return rows[~np.isin(rows, list(self.audit))]

    def training_rows(self) -> Ints:
        return self.outside_audit(self.rows(Status.LABELLED))

    def open_rows(self) -> Ints:
        return self.outside_audit(np.flatnonzero(self.status == Status.UNLABELLED))

    def live_audit_rows(self) -> Ints:
        return np.array([row for row in self.audit if row not in self.retired], dtype=np.intp)

    def apply(self, steps: Iterable[Step]) -> None:
        try:
            for step in steps:
                number, self.last = step.number, NO_STEP
                self._apply(number, step.action, step.fields())
                self.last = step
        except BaseException:
            # After Ctrl-C in mid-step, the next call replays everything.
            vars(self).update(vars(Ledger()))
            raise

    def _apply(self, step: int, action: str, data: dict[str, Any]) -> None:
        rows = data.get("positions", [])
        match action:
            case "seed":
                self.seed = data["seed"]
            case "classes":
                self.classes = data["classes"]
            case "notes":
                self.notes = data["notes"]
            case "pool":
                self.fingerprint, gained = data["fingerprint"], data["rows"] - self.n_rows
                self.status = np.pad(self.status, (0, gained))
                self.open_since = np.pad(self.open_since, (0, gained), constant_values=step)
            case "undo":
                for row in self.undoable.pop(data["step"]):
                    self._remove_mark(step, row, data["step"])
            case "train":
                self._leave_audit(step, rows)
            case "tell" | "sync":
                for row, label in zip(rows, data["labels"], strict=True):
                    self._answer(step, action, row, label)
            case _:
                self._hand_over(step, action, rows, data.get("retired", []))
        if action in _UNDOABLE:
            self.undoable[step] = rows

    def _hand_over(self, step: int, action: str, rows: list[int], retired: list[int]) -> None:
        self.n_rounds += action in ("ask", "audit")
        self.retired.update(retired)
        for row in rows:
            if action == "audit":
                self.audit.setdefault(row, step)
            elif action == "ask" and row in self.audit:
                self._leave_audit(step, [row])
            self._add_mark(row, Mark(step, action, _STATUS_AFTER[action], None, self.n_rounds))

    def _answer(self, step: int, action: str, row: int, label: Label | None) -> None:
        previous = self.marks[row][-1] if self.marks.get(row) else None
        if action == "sync":
            withdrawn = self.synced.pop(row, None)
            if label is None:
                if self.label(row) == withdrawn:
                    self._add_mark(row, Mark(step, action, Status.UNLABELLED, None, self.n_rounds))
                return
            self.synced[row] = label
            if self.label(row) == label:
                return
        asked_in = self.n_rounds
        if previous and previous.status in (Status.PENDING, Status.LABELLED):
            asked_in = previous.round
        self._add_mark(row, Mark(step, action, Status.LABELLED, label, asked_in))

    def _leave_audit(self, step: int, rows: list[int]) -> None:
        for row in rows:
            del self.audit[row]
        self.retired.difference_update(rows)
        self.open_since[rows] = step

    def _add_mark(self, row: int, mark: Mark) -> None:
        self.marks[row] = [*self.marks.pop(row, []), mark]
        self._set_status(mark.step, row, mark.status, asked=mark.action == "ask")

    def _remove_mark(self, step: int, row: int, undone: int) -> None:
        kept = self.marks[row] = self._marks_without(row, undone)
        self._set_status(step, row, kept[-1].status if kept else Status.UNLABELLED, asked=False)

    def _marks_without(self, row: int, undone: int) -> list[Mark]:
        # Handing the row out or back was possible only because of the step that is undone.
        return [
            mark
            for mark in self.marks[row]
            if mark.step < undone or (mark.step > undone and mark.action not in _HANDOVERS)
        ]

    def _set_status(self, step: int, row: int, status: Status, asked: bool) -> None:
        was_open, is_open = self.status.item(row) == Status.UNLABELLED, status == Status.UNLABELLED
        self.status[row] = status.value
        if row in self.audit or was_open == is_open:
            return
        if is_open:
            self.open_since[row] = step
        elif not asked:
            self.taken.append((int(self.open_since[row]), step))
