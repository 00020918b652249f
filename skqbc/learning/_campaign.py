"""Real labelling work: a pool, its labels on disk, and what they say about the model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from skqbc._utils.checks import check_count
from skqbc._utils.labels import align_proba
from skqbc._utils.progress import track
from skqbc._utils.typing import Floats, Ints, Labels
from skqbc.learning import _stopping as stopping
from skqbc.learning._answers import check_share
from skqbc.learning._error_estimate import ErrorEstimate, estimate_error, model_error
from skqbc.learning._labelling import Labelling
from skqbc.learning._ledger import Ledger, Status
from skqbc.learning._pool_model import PoolModel
from skqbc.learning._stopping import StopDecision


class Campaign(Labelling):
    """A pool that people label over days, with a model that learns as they go.

    Parameters
    ----------
    X_pool : array, DataFrame, sparse matrix, list or Dask array
        All rows, labelled or not. They are not copied, so leave them unchanged.
    learner : ActiveLearner, classifier or Pipeline, optional
        By default ``ActiveLearner()``. Only its settings are used, and they are not stored. A
        pipeline's leading unsupervised steps are fitted once, on the whole pool.
    path : path, optional
        The SQLite file to create or resume. Several processes can have it open. Without a path,
        the campaign is kept in memory.
    classes : array-like, optional
        All classes there can be. They are stored, until others are given. Without any, a new class
        may turn up at any time.
    ids : array-like, optional
        Your own name for each row. By default, a pandas index or else the position.
    save_changes : bool, default=True
        With False, start from the file but never write to it.
    random_state : int, Generator or RandomState, optional
        Seeds a new campaign. One that is resumed keeps its seed.

    Raises
    ------
    PoolChangedError
        If the pool differs from the file's, other than by new rows at its end.
    CampaignFileError
        If the file is damaged, is not a campaign, or has a newer format.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skqbc import Campaign
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> campaign = Campaign(X, random_state=0)
    >>> while not campaign.should_stop(budget=30):
    ...     positions = campaign.ask(10)
    ...     campaign.tell(positions, y[positions])
    >>> positions = campaign.ask(50, audit=True)
    >>> campaign.tell(positions, y[positions])
    >>> error = campaign.estimate_error()
    >>> error.basis, error.high < 0.25
    ('audit', True)
    """

    @property
    def pending(self) -> Ints:
        """Positions of the rows that were asked for and have no answer, in the order asked."""
        with self._journal.read() as ledger:
            return ledger.rows(Status.PENDING)

    @property
    def skipped(self) -> Ints:
        """Positions of the rows that were set aside."""
        with self._journal.read() as ledger:
            return ledger.rows(Status.SKIPPED)

    @property
    def classes(self) -> Labels:
        """The declared classes, or else those seen so far, sorted."""
        with self._journal.read() as ledger:
            return _classes(ledger)

    @property
    def model(self) -> Any:
        """A copy of the fitted classifier or pipeline, for rows like the pool's."""
        with self._journal.read() as ledger:
            return self._trained(ledger).standalone()

    def labels(self) -> pd.DataFrame:
        """Return the labels, in the order in which they were given.

        Returns
        -------
        DataFrame
            Columns ``position``, ``id``, ``label``, ``round`` and ``audit``. Rounds count calls of
            `ask` from 1; a row that was not asked for has the number of rounds before its label.
            ``audit`` marks the labels that are kept out of training.
        """
        with self._journal.read() as ledger:
            rows = ledger.rows(Status.LABELLED)
            return self._table(
                rows,
                label=ledger.labels(rows),
                round=np.array([ledger.marks[row][-1].round for row in rows.tolist()], dtype=int),
                audit=np.isin(rows, list(ledger.audit)),
            )

    def status(self) -> pd.DataFrame:
        """Return the state of every row.

        Returns
        -------
        DataFrame
            Columns ``position``, ``id``, ``status`` and ``audit``. The status is ``"unlabelled"``,
            ``"pending"``, ``"skipped"`` or ``"labelled"``.
        """
        rows, names = np.arange(self._n_rows), np.array([state.name.lower() for state in Status])
        with self._journal.read() as ledger:
            audit = np.isin(rows, list(ledger.audit))
            return self._table(rows, status=names[ledger.status], audit=audit)

    def predict(self, keep_labels: bool = False) -> Labels:
        """Return the model's class for every row of the pool.

        Parameters
        ----------
        keep_labels : bool, default=False
            Where a row has a label, return that instead.
        """
        with self._journal.read() as ledger:
            predictions = self._trained(ledger).predictions
            if not keep_labels:
                return predictions.copy()
            rows = ledger.rows(Status.LABELLED)
            labels = ledger.labels(rows)
        # The cast makes room for a longer class name that only the audit has seen.
        predictions = predictions.astype(np.result_type(predictions, labels))
        predictions[rows] = labels
        return predictions

    def predict_proba(self) -> Floats:
        """Return the model's probabilities for every row, with columns in the order of `classes`.

        For a classifier that has none, they are a softmax of its scores.
        """
        with self._journal.read() as ledger:
            model = self._trained(ledger)
            return align_proba(model.proba, model.classes, _classes(ledger)).copy()

    def estimate_error(self, confidence: float = 0.9) -> ErrorEstimate:
        """Estimate the share of the unlabelled rows that `predict` gets wrong.

        With audit labels, from ``ask(n, audit=True)``, the interval holds whether or not the model
        is right. Without them, the result rests on the model alone, and says so.

        Parameters
        ----------
        confidence : float, default=0.9
            How often the interval is to contain the true error.
        """
        confidence = check_share("confidence", confidence)
        with self._journal.read() as ledger:
            return estimate_error(ledger, self._trained(ledger), confidence)

    def should_stop(
        self,
        budget: int | None = None,
        target_error: float | None = None,
        max_change: float | None = None,
        *,
        window: int = 30,
        confidence: float = 0.9,
    ) -> StopDecision:
        """Say whether any of the given rules is met, or nothing is left to label, and why.

        Parameters
        ----------
        budget : int, optional
            Stop at this many labels, audit labels included.
        target_error : float, optional
            Stop when an audit puts the whole interval of `estimate_error` at or below this.
        max_change : float, optional
            Stop when the last ``window`` training labels changed at most this share of the
            predictions. If no rule is given, this one is used with 0.01.
        window : int, default=30
        confidence : float, default=0.9
            Of the interval for ``target_error``.
        """
        if budget is None and target_error is None and max_change is None:
            max_change = stopping.DEFAULT_MAX_CHANGE
        budget = None if budget is None else check_count("budget", budget)
        target_error = None if target_error is None else check_share("target_error", target_error)
        max_change = None if max_change is None else check_share("max_change", max_change)
        window, confidence = check_count("window", window), check_share("confidence", confidence)

        def decisions(ledger: Ledger, model: PoolModel) -> Iterator[StopDecision]:
            if np.all(ledger.status >= Status.SKIPPED):
                yield StopDecision("exhausted", "Every row is labelled or skipped.")
            if budget is not None:
                yield stopping.by_budget(len(ledger.rows(Status.LABELLED)), budget)
            if target_error is not None:
                audited = len(model.rows) and ledger.audit
                error = estimate_error(ledger, model, confidence) if audited else None
                yield stopping.by_target_error(error, target_error)
            if max_change is not None:
                yield stopping.by_stable_predictions(model, max_change, window)

        with self._journal.read() as ledger:
            return stopping.first_met(decisions(ledger, self._model(ledger)))

    def suspects(self, n: int = 10) -> Ints:
        """Return the positions of the ``n`` training labels likeliest to be wrong, worst first."""
        return self.review()["position"].to_numpy(copy=True)[: check_count("n", n)]

    def review(self) -> pd.DataFrame:
        """Judge each training label by all the others.

        Audit labels are left out: correcting only those that the model disputes would flatter it.

        Returns
        -------
        DataFrame
            Columns ``position``, ``id``, ``label``, ``probability`` and ``suggested``, the worst
            label first. The last two are the label's probability and the likeliest class, under
            a model that has not seen that label.
        """
        with self._journal.read() as ledger:
            model = self._model(ledger)
        rows, labels = model.rows, model.labels
        probability: Floats = np.zeros(0)
        suggested = labels
        if len(rows):
            proba = model.held_out_proba
            probability = proba[np.arange(len(rows)), np.searchsorted(model.classes, labels)]
            suggested = model.classes[proba.argmax(axis=1)]
        table = self._table(rows, label=labels, probability=probability, suggested=suggested)
        return table.sort_values("probability", kind="stable", ignore_index=True)

    def history(self, n_points: int = 10) -> pd.DataFrame:
        """Refit the model at evenly spaced numbers of training labels, to show its progress.

        Returns
        -------
        DataFrame
            Columns ``n_labels``; ``estimate``, the error that the model expected on the rows it
            had not been taught; and ``changed``, the share of predictions that differ from the
            point before.
        """
        n_points = check_count("n_points", n_points)
        with self._journal.read() as ledger:
            latest = self._model(ledger)
        counts = np.unique(np.ceil(np.linspace(0, len(latest.rows), n_points + 1))).astype(int)[1:]
        points, before = [], None
        for count in track(counts.tolist(), "Replaying the campaign", len(counts)):
            model = latest.earlier(count)
            rest = np.setdiff1d(np.arange(self._n_rows), model.rows)
            changed = np.nan if before is None else np.mean(model.predictions != before)
            points.append((count, model_error(model, rest) if len(rest) else 0.0, changed))
            before = model.predictions
        return pd.DataFrame(points, columns=["n_labels", "estimate", "changed"])

    def __repr__(self) -> str:
        with self._journal.read() as ledger:
            counts = np.bincount(ledger.status, minlength=len(Status))
        parts = (f"{counts[state]:,} {state.name.lower()}" for state in reversed(Status))
        return f"<Campaign: {', '.join(parts)}>"

    def _trained(self, ledger: Ledger) -> PoolModel:
        model = self._model(ledger)
        if not len(model.rows):
            raise NotFittedError(
                "This campaign has no training labels yet. Ask for rows and tell their labels; "
                "audit labels do not count until they are released."
            )
        return model

    def _table(self, rows: Ints, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"position": rows, "id": self._ids[rows], **columns}).infer_objects()


def _classes(ledger: Ledger) -> Labels:
    if ledger.classes is not None:
        return np.array(ledger.classes)
    return np.unique(ledger.labels(ledger.rows(Status.LABELLED)))
