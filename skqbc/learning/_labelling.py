"""The half of `Campaign` that hands rows out and takes answers in."""

from __future__ import annotations

import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.checks import check_count
from skqbc._utils.labels import as_classes, warn_if_misaligned
from skqbc._utils.pipelines import split_pipeline
from skqbc._utils.random import RandomState, draw_seed
from skqbc._utils.rows import as_rows, count_rows, is_dask, is_pandas
from skqbc._utils.typing import Ints, Labels, Rows
from skqbc.estimators._base import BayesianClassifier
from skqbc.learning._answers import as_answers, as_positions, check_fit_in, check_storable
from skqbc.learning._audit import draw_audit, pick_around_audit
from skqbc.learning._journal import Journal
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._ledger import Label, Ledger, Status
from skqbc.learning._pool_model import PoolFeatures, PoolModel, as_learner


class Labelling:
    """Every method that changes a campaign. Each writes one step, or nothing if it fails."""

    def __init__(
        self,
        X_pool: Rows,
        *,
        learner: Any = None,
        path: str | os.PathLike[str] | None = None,
        classes: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        save_changes: bool = True,
        random_state: RandomState = None,
    ) -> None:
        self._pool = _as_pool(X_pool)
        self._n_rows = count_rows(self._pool)
        self._ids = _row_ids(self._pool, ids)
        learner = as_learner(learner)
        seed = draw_seed(random_state)
        if isinstance(random_state, int | np.integer):
            seed = int(random_state)
        declared = _declared_classes(classes, learner)
        self._journal = Journal(self._pool, path, seed, declared, save_changes)
        if isinstance(random_state, int | np.integer) and seed != self.seed:
            warnings.warn(
                f"This campaign keeps the seed it was started with, {self.seed}, and not {seed}. "
                "Leave the seed out, or start a campaign in another file.",
                stacklevel=2,
            )
        self._features = PoolFeatures(self._pool, learner, self.seed)
        self._latest_model: PoolModel | None = None

    @property
    def seed(self) -> int:
        """The seed behind every random choice, which is stored with the labels."""
        return self._journal.seed

    def ask(self, n: int = 1, audit: bool = False) -> Ints:
        """Hand out rows to label. They stay pending until they are told, skipped or released.

        Parameters
        ----------
        n : int, default=1
            How many rows. Fewer come back when the pool runs out.
        audit : bool, default=False
            Draw the rows uniformly at random, for `estimate_error`. Their labels stay out of
            training until `release_audit`. Label them in the order given, the hard ones too.

        Returns
        -------
        ndarray of int
            Positions of rows that were neither labelled, pending nor skipped, the best first.
        """
        n = check_count("n", n)
        if audit:
            with self._journal.write() as (ledger, transaction):
                drawn = draw_audit(ledger, n)
                if len(drawn):
                    transaction.add("audit", positions=drawn.tolist())
            return drawn
        # The slow part happens without the lock, so that others can go on labelling.
        with self._journal.read() as ledger:
            model = self._model(ledger)
            picked, retired = pick_around_audit(ledger, n, model.query)
            before = ledger.states(picked + retired)
        with self._journal.write() as (ledger, transaction):
            if ledger.states(picked + retired) != before:
                picked, retired = pick_around_audit(ledger, n, model.query)
            if picked:
                transaction.add("ask", positions=picked, retired=retired)
        return np.array(picked, dtype=np.intp)

    def tell(self, positions: ArrayLike, labels: ArrayLike) -> None:
        """Record labels, which are on disk when this returns. A row's new label replaces its old.

        Parameters
        ----------
        positions : int or array-like of int
            Any rows, asked for or not, in any order.
        labels : label or array-like
            One for each position: text, whole numbers or booleans.
        """
        answers = as_answers(positions, labels, self._n_rows)
        if is_pandas(self._pool):
            warn_if_misaligned(self._pool.index[list(answers)], labels, stacklevel=3)
        with self._journal.write() as (ledger, transaction):
            check_fit_in(answers, ledger)
            new = {row: label for row, label in answers.items() if label != ledger.label(row)}
            if new:
                transaction.add("tell", positions=list(new), labels=list(new.values()))

    def sync(self, positions: ArrayLike, labels: ArrayLike) -> Ints:
        """Follow labels that are kept elsewhere, such as in a column of a spreadsheet.

        Only what has changed there since the last call takes effect, so a correction made with
        `tell` stands. A label that is no longer there is withdrawn.

        Parameters
        ----------
        positions : array-like of int
            Every row that has a label there.
        labels : array-like
            Their labels.

        Returns
        -------
        ndarray of int
            Positions of the rows that changed there.
        """
        answers = as_answers(positions, labels, self._n_rows)

        def changes(synced: dict[int, Label]) -> dict[int, Label | None]:
            edited = {row: label for row, label in answers.items() if synced.get(row) != label}
            return {**dict.fromkeys(sorted(synced.keys() - answers.keys())), **edited}

        with self._journal.read() as ledger:
            if not changes(ledger.synced):
                return np.array([], dtype=np.intp)
        with self._journal.write() as (ledger, transaction):
            check_fit_in(answers, ledger)
            if changed := changes(ledger.synced):
                transaction.add("sync", positions=list(changed), labels=list(changed.values()))
        return np.array(list(changed), dtype=np.intp)

    def skip(self, positions: ArrayLike) -> None:
        """Set rows aside, so that they are not asked again unless they are released."""
        self._move("skip", positions, Status.UNLABELLED, Status.PENDING)

    def release(self, positions: ArrayLike | None = None) -> None:
        """Let pending or skipped rows be asked again; by default, all that are pending."""
        if positions is None:
            with self._journal.write() as (ledger, transaction):
                if pending := ledger.rows(Status.PENDING).tolist():
                    transaction.add("release", positions=pending)
        else:
            self._move("release", positions, Status.PENDING, Status.SKIPPED)

    def forget(self, positions: ArrayLike) -> None:
        """Remove the labels of rows, which can then be asked again."""
        self._move("forget", positions, Status.LABELLED)

    def undo(self) -> Ints:
        """Take back the last `tell`, `skip` or `forget`; call it again for the one before.

        It reaches back to before the campaign was opened, but never touches what another process
        has done since.

        Returns
        -------
        ndarray of int
            Positions of the rows concerned, or none if nothing is left to undo. A row that had
            been asked for is pending again.
        """
        with self._journal.write() as (ledger, transaction):
            step = next(filter(self._journal.may_undo, reversed(ledger.undoable)), None)
            if step is None:
                return np.array([], dtype=np.intp)
            rows = ledger.undoable[step]
            check_fit_in(ledger.labels_before(step), ledger)
            transaction.add("undo", step=step)
        return np.array(rows, dtype=np.intp)

    def release_audit(self, retired_only: bool = False) -> Ints:
        """Let the model learn from the audit labels, which then no longer measure its error.

        Parameters
        ----------
        retired_only : bool, default=False
            Release only the audit rows that the strategy has since picked. They have already left
            the estimate, so this costs nothing.

        Returns
        -------
        ndarray of int
            Positions of the labels that joined training.
        """
        with self._journal.write() as (ledger, transaction):
            rows = [row for row in ledger.audit if row in ledger.retired or not retired_only]
            if rows:
                transaction.add("train", positions=rows)
            return np.array([row for row in rows if ledger.label(row) is not None], dtype=np.intp)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Copy the campaign to a new file, as a backup or to keep one that was begun in memory.

        Later changes do not reach the copy; open it with ``Campaign(X_pool, path=path)``.
        """
        self._journal.copy_to(path, self._pool)

    def _write_notes(self, notes: dict[str, Any]) -> None:
        """Keep a front end's settings in the file, for `read_notes`."""
        with self._journal.read() as ledger:
            if ledger.notes == notes:
                return
        with self._journal.write() as (_, transaction):
            transaction.add("notes", notes=notes)

    def _move(self, action: str, positions: ArrayLike, *affected: Status) -> None:
        rows = as_positions(positions, self._n_rows)
        with self._journal.write() as (ledger, transaction):
            labelled = rows[ledger.status[rows] == Status.LABELLED]
            if action == "skip" and len(labelled):
                raise ValueError(f"Row {labelled[0]} has a label. Forget that before skipping it.")
            if len(moved := rows[np.isin(ledger.status[rows], affected)]):
                transaction.add(action, positions=moved.tolist())

    def _model(self, ledger: Ledger) -> PoolModel:
        rows = ledger.training_rows()
        declared = None if ledger.classes is None else np.array(ledger.classes)
        state = rows, ledger.labels(rows), declared
        if self._latest_model is None or not self._latest_model.has(*state):
            self._latest_model = PoolModel(self._features, *state)
        return self._latest_model


def _as_pool(X_pool: Rows) -> Rows:
    if is_dask(X_pool) and (not hasattr(X_pool, "chunks") or np.isnan(X_pool.shape[0])):
        raise ValueError(
            "A campaign takes rows by position, which this Dask collection cannot do. "
            "Pass X_pool.compute(), or a Dask array whose chunk sizes are known."
        )
    pool = as_rows(X_pool)
    if not count_rows(pool):
        raise ValueError("The pool has no rows. Pass the rows that could be labelled.")
    return pool


def _row_ids(pool: Rows, ids: ArrayLike | None) -> Labels:
    if ids is None:
        return pool.index.to_numpy() if is_pandas(pool) else np.arange(count_rows(pool))
    given = np.array(ids, dtype=object if isinstance(ids, list | tuple) else None)
    if given.shape != (count_rows(pool),):
        raise ValueError(
            f"ids must hold one id for each of the pool's {count_rows(pool):,} rows, "
            f"got shape {given.shape}."
        )
    return given


def _declared_classes(classes: ArrayLike | None, learner: ActiveLearner) -> Labels | None:
    classifier = split_pipeline(learner.get_params(deep=False)["estimator"])[1]
    own = classifier.classes if isinstance(classifier, BayesianClassifier) else None
    found = [as_classes(given) for given in (classes, learner.classes, own) if given is not None]
    if not found:
        return None
    check_storable(found[0])
    for other in found[1:]:
        if other.tolist() != found[0].tolist():
            raise ValueError(
                f"The classes are declared both as {found[0].tolist()} and as {other.tolist()}. "
                "Declare them once."
            )
    return found[0]
