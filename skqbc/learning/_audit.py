"""Drawing audit rows, and finding which of them are still a uniform sample of the pool."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skqbc._utils.typing import Ints
from skqbc.learning._ledger import Ledger, Status

_AUDIT_STREAM, _COIN_STREAM = 1, 2


class AuditSample(NamedTuple):
    """A uniform sample from a *frame*: the rows that all had the same chance of being drawn."""

    answered: Ints
    # Sampled rows that were skipped or left out. They may well be the hard ones.
    n_unanswered: int
    # Unlabelled rows of the frame that are not in the sample.
    n_unsampled: int
    # Rows of the frame that the user has since labelled or skipped without being asked.
    n_taken: int


def draw_audit(ledger: Ledger, n: int) -> Ints:
    """Return audit rows that were handed back, and then new ones drawn uniformly."""
    drawn = ledger.live_audit_rows()
    owed = drawn[ledger.status[drawn] == Status.UNLABELLED][:n]
    candidates = ledger.open_rows()
    rng = np.random.default_rng([ledger.seed, _AUDIT_STREAM, ledger.n_rounds])
    fresh = rng.choice(candidates, min(n - len(owed), len(candidates)), replace=False)
    return np.concatenate([owed, fresh])


def toss_coin(ledger: Ledger) -> int:
    """Return the interval's coin, which is independent of the draws and is never tossed again."""
    return int(np.random.default_rng([ledger.seed, _COIN_STREAM]).integers(2))


def pick_around_audit(
    ledger: Ledger, n: int, query: Callable[[int, Ints, Ints], Ints]
) -> tuple[list[int], list[int]]:
    """Return ``n`` rows from ``query(n, exclude, pending)``, and the audit rows to retire.

    The strategy drains the pool of its hard rows. If it could not touch the audit, the audit would
    keep its hard rows and overstate the error. So it picks from both alike, and an audit row that
    it picks is retired from the sample and replaced in the batch.
    """
    askable = ledger.status == Status.UNLABELLED
    visible = askable.copy()
    visible[ledger.live_audit_rows()] = True
    pending = ledger.outside_audit(ledger.rows(Status.PENDING)).tolist()
    n = min(n, int(askable.sum()))
    picked: list[int] = []
    retired: list[int] = []
    while len(picked) < n:
        chosen = np.array(pending + picked, dtype=np.intp)
        rows = query(n - len(picked), np.setdiff1d(np.flatnonzero(~visible), chosen), chosen)
        if not len(rows) or not visible[rows].all() or len(set(rows.tolist())) < len(rows):
            raise ValueError(f"The query strategy must pick distinct, unlabelled rows, got {rows}.")
        visible[rows] = False
        picked += rows[askable[rows]].tolist()
        retired += rows[~askable[rows]].tolist()
    return picked, retired


def find_sample(ledger: Ledger) -> AuditSample | None:
    """Return the most informative uniform sample among the audit rows, if any has a label.

    The rows that have been open since some audit round, and those of them drawn in that round or
    later, are a frame and its sample. An early round gives the larger sample, and a late one covers
    rows that were pending or not yet in the pool. The choice between them never looks at a label.
    """
    drawn = ledger.live_audit_rows()
    labelled = np.flatnonzero(ledger.status[drawn] == Status.LABELLED)
    if not len(labelled):
        return None
    # Rows after the last one dealt with have not been seen, so their turn has not come.
    reached = np.flatnonzero(ledger.status[drawn] >= Status.SKIPPED)[-1] + 1
    drawn_at = np.array([ledger.audit[row] for row in drawn.tolist()])
    drawn_since = ledger.open_since[drawn]
    open_since = np.sort(ledger.open_since[ledger.open_rows()])
    taken_since, taken_at = np.reshape(ledger.taken, (-1, 2)).T
    n_unlabelled = max(int(np.sum(ledger.status != Status.LABELLED)), 1)

    def sample_from(start: int) -> AuditSample:
        in_frame = (drawn_since < start) & (start <= drawn_at)
        sample = drawn[:reached][in_frame[:reached]]
        answered = sample[ledger.status[sample] == Status.LABELLED]
        n_unsampled = int(open_since.searchsorted(start) + in_frame[reached:].sum())
        n_taken = int(np.sum((taken_since < start) & (start < taken_at)))
        return AuditSample(answered, len(sample) - len(answered), n_unsampled, n_taken)

    def likely_width(sample: AuditSample) -> float:
        # An interval at 90% and an error rate of one in ten is about 1 / sqrt(n) wide.
        sampling = (len(sample.answered) + sample.n_unanswered) ** -0.5
        covered = (sample.n_unsampled + sample.n_unanswered) / n_unlabelled
        return 1 - covered + covered * sampling + 0.1 * sample.n_taken / n_unlabelled

    starts = np.unique(drawn_at[: labelled[-1] + 1]).tolist()
    return min((s for s in map(sample_from, starts) if len(s.answered)), key=likely_width)
