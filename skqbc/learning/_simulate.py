"""Replaying active learning on labelled data, beside random labelling."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from scipy.special import stdtrit
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from skqbc._utils.blas import single_threaded
from skqbc._utils.checks import check_count
from skqbc._utils.labels import as_labels
from skqbc._utils.progress import track
from skqbc._utils.random import RandomState, as_generator, draw_seed
from skqbc._utils.rows import as_rows, count_rows, is_dask, take_rows
from skqbc._utils.typing import Floats, Ints, Labels, Rows
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._plotting import plot_curves

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_DEFAULT_LABELS = 100
_DEFAULT_STEPS = 10
_MAX_TEST_ROWS = 1000
_RESAMPLES = 400


class Interval(NamedTuple):
    estimate: Any
    low: Any
    high: Any


@dataclass(frozen=True, eq=False)
class Simulation:
    """The learning curves that `simulate` returns.

    Intervals describe the mean over splits and seeds of the data given, and are NaN after a
    single repeat.

    Attributes
    ----------
    n_labels : ndarray of shape (n_steps,)
        The number of labels after each step.
    errors, random_errors : ndarray of shape (n_repeats, n_steps)
        The test error with the learner's own choice of labels, and with random labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skqbc import simulate
    >>> X, y = load_iris(return_X_y=True)
    >>> result = simulate(X, y, n_labels=8, batch_size=4, n_repeats=2, random_state=0)
    >>> result.to_frame()["n_labels"].tolist()
    [4, 8]
    """

    n_labels: Ints
    errors: Floats
    random_errors: Floats

    def labels_saved(self, confidence: float = 0.9) -> Interval:
        """Return how many fewer labels the learner needs than random labelling does.

        Both are timed to the lowest mean error that both reach, so the result is negative when
        random labelling is better. The interval comes from resampling the repeats.

        Returns
        -------
        named tuple of float
            ``estimate``, ``low`` and ``high``.
        """
        n_repeats = len(self.errors)
        reach = _standard_errors(confidence, n_repeats)
        draws = np.random.default_rng(0).integers(n_repeats, size=(_RESAMPLES, n_repeats))
        # Resampling a few repeats understates their spread by this factor.
        spread = np.std([self._saved(draw) for draw in draws]) * np.sqrt(
            n_repeats / max(1, n_repeats - 1)
        )
        saved = self._saved(slice(None))
        return Interval(saved, float(saved - reach * spread), float(saved + reach * spread))

    def to_frame(self, confidence: float = 0.9) -> pd.DataFrame:
        """Return one row per step.

        The columns are ``n_labels``; ``error`` with its interval ``error_low`` to ``error_high``;
        the same three for ``random_error``; and ``labels_saved``, had labelling stopped there.
        """
        import pandas as pd

        columns: dict[str, Any] = {"n_labels": self.n_labels}
        for name, errors in (("error", self.errors), ("random_error", self.random_errors)):
            mean, low, high = _mean_curve(errors, confidence)
            columns |= {name: mean, f"{name}_low": low, f"{name}_high": high}
        steps = range(1, len(self.n_labels) + 1)
        columns["labels_saved"] = [self._saved(slice(None), n_steps) for n_steps in steps]
        return pd.DataFrame(columns)

    def plot(self, ax: Axes | None = None, confidence: float = 0.9) -> Axes:
        """Draw both curves with their intervals, on ``ax`` or a new figure, and return the axes."""
        curves = {
            "Active learning": _mean_curve(self.errors, confidence),
            "Random labelling": _mean_curve(self.random_errors, confidence),
        }
        return plot_curves(ax, self.n_labels, curves, *self._race(slice(None)))

    def _race(self, repeats: Ints | slice, n_steps: int | None = None) -> tuple[float, list[float]]:
        """Return the error that both mean curves reach, and the labels that each needs for it."""
        # Smoothed so that one lucky step does not count as having arrived.
        curves = [
            isotonic_regression(errors[repeats, :n_steps].mean(axis=0), increasing=False).x
            for errors in (self.errors, self.random_errors)
        ]
        target = float(max(curve[-1] for curve in curves))
        return target, [_labels_needed(self.n_labels, curve, target) for curve in curves]

    def _saved(self, repeats: Ints | slice, n_steps: int | None = None) -> float:
        active, random = self._race(repeats, n_steps)[1]
        return random - active


def simulate(
    X: Rows,
    y: ArrayLike,
    learner: Any = None,
    *,
    n_labels: int | None = None,
    batch_size: int | None = None,
    n_repeats: int = 8,
    max_pool_size: int | None = 5000,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Simulation:
    """Measure what active learning would have saved on data that is already labelled.

    Each repeat sets a random third of the rows aside for testing, at most 1,000. A fresh copy
    of the learner starts with no labels and asks for them from the other rows, the pool. Another
    copy is given random rows of the same pool.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or list
        The rows, in any form that the learner takes.
    y : array-like of shape (n_rows,)
        Their labels.
    learner : ActiveLearner or classifier, optional
        A classifier or pipeline is wrapped in an `ActiveLearner`. It is not changed.
    n_labels : int, optional
        Where each run stops. By default 100, or the whole pool if that is smaller.
    batch_size : int, optional
        Labels per step. By default a tenth of ``n_labels``.
    n_repeats : int, default=8
        The number of random splits.
    max_pool_size : int or None, default=5000
        A larger pool is sampled down to this size, or to twice ``n_labels``. None uses all rows.
    n_jobs : int, optional
        Runs at a time, on joblib's active backend. It does not change the result.
    random_state : int, Generator or RandomState, optional
        Seeds the splits, and gives the learner a new seed in each repeat.

    Returns
    -------
    Simulation
        The curves, with ``to_frame()``, ``plot()`` and ``labels_saved()``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skqbc import simulate
    >>> X, y = load_iris(return_X_y=True)
    >>> result = simulate(X, y, n_labels=12, batch_size=6, n_repeats=2, random_state=0)
    >>> result.n_labels.tolist(), result.errors.shape
    ([6, 12], (2, 2))
    """
    X, y = _check_data(X, y)
    n_test = min(len(y) // 3, _MAX_TEST_ROWS)
    n_pool = len(y) - n_test
    steps = _label_counts(n_labels, batch_size, n_pool)
    if max_pool_size is not None:
        n_pool = min(n_pool, max(check_count("max_pool_size", max_pool_size), 2 * steps[-1]))
    if not isinstance(learner, ActiveLearner):
        learner = ActiveLearner(learner)

    rng, runs = as_generator(random_state), []
    for _ in range(check_count("n_repeats", n_repeats)):
        rows = rng.choice(len(y), n_test + n_pool, replace=False)
        run = (_seeded(learner, draw_seed(rng)), take_rows(X, rows), y[rows], n_test, steps)
        runs += [delayed(_replay)(*run, active=active) for active in (True, False)]
    with single_threaded():  # for all runs at once, if they are on threads
        curves = Parallel(n_jobs=n_jobs, return_as="generator")(runs)
        errors = np.array(list(track(curves, "Simulating", len(runs), at_once=True)))
    return Simulation(steps, errors[::2], errors[1::2])


def _check_data(X: Rows, y: ArrayLike) -> tuple[Rows, Labels]:
    if is_dask(X):
        raise ValueError("simulate needs its rows in memory. Pass a computed sample of them.")
    X, labels = as_rows(X), as_labels(y)
    if count_rows(X) != len(labels):
        raise ValueError(f"X has {count_rows(X)} rows but y has {len(labels)} labels.")
    if len(labels) < 6 or len(np.unique(labels)) < 2:
        raise ValueError(
            "A simulation needs at least 6 labelled rows of at least 2 classes, got "
            f"{len(labels)} of {len(np.unique(labels))}."
        )
    return X, labels


def _label_counts(n_labels: int | None, batch_size: int | None, n_pool: int) -> Ints:
    total = min(_DEFAULT_LABELS, n_pool) if n_labels is None else check_count("n_labels", n_labels)
    if total > n_pool:
        raise ValueError(
            f"Cannot simulate {total} labels: {n_pool} rows are left once the test rows are set "
            f"aside. Ask for {n_pool} or fewer."
        )
    step = -(-total // _DEFAULT_STEPS) if batch_size is None else batch_size
    return np.append(np.arange(check_count("batch_size", step), total, step), total)


def _seeded(learner: ActiveLearner, seed: int) -> ActiveLearner:
    fresh: ActiveLearner = clone(learner)
    return fresh.set_params(random_state=seed)


def _replay(
    learner: ActiveLearner, X: Rows, y: Labels, n_test: int, steps: Ints, *, active: bool
) -> Floats:
    """Return the error on the first ``n_test`` of the shuffled rows after each step."""
    learner, X_test = clone(learner), take_rows(X, np.arange(n_test))
    rest, errors = np.arange(n_test, len(y)), []
    # A worker has fewer threads than the main process, and sums would round differently.
    with single_threaded(), ThreadpoolController().select(user_api="openmp").limit(limits=1):
        for size in np.diff(steps, prepend=0).tolist():
            picks = _query(learner, take_rows(X, rest), y[rest], size) if active else range(size)
            learner.teach(take_rows(X, rest[picks]), y[rest[picks]])
            rest = np.delete(rest, picks)
            errors.append(np.mean(learner.predict(X_test) != y[:n_test]))
    return np.array(errors)


def _query(learner: ActiveLearner, X_pool: Rows, y_pool: Labels, size: int) -> Ints:
    strategy = learner.query_strategy
    informed = strategy is not None and "y_pool" in inspect.signature(strategy).parameters
    labels: dict[str, Any] = {"y_pool": y_pool} if informed else {}
    picks = learner.query(X_pool, n_instances=size, **labels)[0]
    if len(picks) != size:
        raise ValueError(f"The strategy must choose n_instances={size} rows, not {len(picks)}.")
    return picks


def _standard_errors(confidence: float, n_repeats: int) -> float:
    """Return the half-width of Student's interval, in standard errors."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.9, got {confidence!r}.")
    return float(stdtrit(n_repeats - 1, (1 + confidence) / 2)) if n_repeats > 1 else np.nan


def _mean_curve(errors: Floats, confidence: float) -> Interval:
    n_repeats, mean = len(errors), errors.mean(axis=0)
    standard_error = errors.std(axis=0) / np.sqrt(max(1, n_repeats - 1))
    reach = _standard_errors(confidence, n_repeats) * standard_error
    return Interval(mean, np.clip(mean - reach, 0, 1), np.clip(mean + reach, 0, 1))


def _labels_needed(n_labels: Ints, falling: Floats, target: float) -> float:
    step = int(np.argmax(falling <= target))
    if step == 0:
        return float(n_labels[0])
    return float(np.interp(target, falling[[step, step - 1]], n_labels[[step, step - 1]]))
