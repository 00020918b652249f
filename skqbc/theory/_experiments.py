"""Teacher-student experiments, run through the same classes that users run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import entr
from threadpoolctl import threadpool_limits

from skqbc._utils.checks import check_choice, check_count
from skqbc._utils.progress import track
from skqbc._utils.random import RandomState, as_generator, draw_seed
from skqbc._utils.typing import Floats, Ints
from skqbc.estimators import AMPClassifier, GibbsCommitteeClassifier
from skqbc.learning._constructed import construct_queries
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._stream import QueryStream
from skqbc.samplers import log_volume, sample_version_space
from skqbc.strategies import ALAMP, LabelInformedALAMP
from skqbc.theory._checks import (
    check_budgets,
    check_committee,
    check_loads,
    check_noise,
    check_single,
)

_CLASSES = (-1, 1)
# The error below which expectation propagation starts to run out of digits.
_TOO_THIN_FOR_EP = 1e-4
_N_DRAWS = 500


@dataclass(frozen=True)
class Experiment:
    """What students learnt from random teachers: one row per run, one column per load.

    The posterior is the model's own if it has a ``log_evidence_``. For other models it is found
    from the same labels by expectation propagation, or below an error of 1e-4 by exact sampling.

    Attributes
    ----------
    n : ndarray of shape (n_loads,)
        Labels per weight, after rounding to whole labels.
    gibbs_error : ndarray
        Mean error of draws from the posterior, which for a Gibbs committee are its own members.
    bayes_error : ndarray
        Error of the posterior mean.
    model_error : ndarray
        Error of the model's own ``coef_``.
    log_volume : ndarray
        Log probability of the labels, in nats per weight.
    information_gain : ndarray
        Entropy of the next query's label, in nats; 0 once a pool is used up.
    rows_screened : ndarray
        Rows of the stream that were seen to find the next query; 1 if there is no screening.

    Examples
    --------
    >>> from skqbc import theory
    >>> runs = theory.simulate_learning_curve([1, 2], n_features=10, n_runs=3, random_state=0)
    >>> runs.gibbs_error.shape
    (3, 2)
    """

    n: Floats
    gibbs_error: Floats
    bayes_error: Floats
    model_error: Floats
    log_volume: Floats
    information_gain: Floats
    rows_screened: Floats


def simulate_learning_curve(
    alpha: ArrayLike,
    rule: str = "random",
    n_members: int = 2,
    *,
    n_features: int = 25,
    n_runs: int = 16,
    estimator: Any = None,
    constructed: bool = False,
    noise: float = 0.0,
    flip_rate: float = 0.0,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Experiment:
    """Measure what `learning_curve` and `state_evolution` predict, on Gaussian inputs.

    Parameters
    ----------
    alpha : float or array-like of shape (n_loads,)
        Labels per weight at which to measure.
    rule : {"random", "committee", "kinzel_rujan"}, default="random"
        As in `learning_curve`. For bisection, take a large committee.
    n_members : int, default=2
        The size of the default estimator's committee.
    n_features : int, default=25
        The number of weights, N.
    n_runs : int, default=16
        The number of teachers.
    estimator : classifier, optional
        A linear student. By default ``GibbsCommitteeClassifier(n_members, noise=noise,
        fit_intercept=False)``.
    constructed : bool, default=False
        Make the committee's queries with `construct_queries`, instead of screening a
        `QueryStream` at a cost of 1/error rows each.
    noise, flip_rate : float, default=0.0
        The teacher's, as in `state_evolution`. Flips need an ``estimator`` that allows for them.
    n_jobs : int, optional
        Processes to share the runs among. It does not change the result.
    random_state : int, Generator or RandomState, optional
        Seeds everything.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> from skqbc import theory
    >>> runs = theory.simulate_learning_curve(3, "committee", n_runs=4, random_state=0)
    >>> print(f"{runs.gibbs_error.mean():.1f}")
    0.1
    """
    loads = check_loads("alpha", alpha)
    check_choice("rule", rule, ("random", "committee", "kinzel_rujan"))
    check_committee(n_members)
    noise, flip_rate = check_noise(noise, flip_rate)
    if estimator is None:
        if flip_rate:
            raise ValueError("Flips need an estimator, such as AMPClassifier(flip_rate=...).")
        estimator = GibbsCommitteeClassifier(n_members, noise=noise, fit_intercept=False)
    lessons: _Lessons = partial(_constructed, rule=rule)
    if rule == "random":
        lessons = _random
    elif rule == "committee" and not constructed:
        lessons = _screened
    setting = _Setting(lessons, estimator, None, n_features, noise, flip_rate)
    return setting.repeat(loads, n_runs, n_jobs, random_state)


def simulate_pool(
    alpha: float,
    n: ArrayLike,
    strategy: Any = None,
    estimator: Any = None,
    *,
    n_features: int = 100,
    n_runs: int = 8,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Experiment:
    """Choose rows one at a time from noiseless Gaussian pools, as `minimal_volume` bounds.

    Parameters
    ----------
    alpha : float
        Rows per weight in the pool.
    n : float or array-like of shape (n_loads,)
        Labels per weight at which to measure, at most ``alpha``.
    strategy : Strategy, optional
        By default `ALAMP`. `LabelInformedALAMP` is given the pool's labels.
    estimator : classifier, optional
        A linear student. By default ``AMPClassifier(noise=0, fit_intercept=False)``.
    n_features : int, default=100
        The number of weights, N.
    n_runs : int, default=8
        The number of pools. A seed gives the same pools for every strategy and estimator.
    n_jobs, random_state
        As in `simulate_learning_curve`.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> from skqbc import theory
    >>> runs = theory.simulate_pool(10, 1, n_features=40, n_runs=1, random_state=0)
    >>> print(f"{runs.log_volume.mean():.1f} {theory.volume_halving(1):.1f}")
    -0.7 -0.7
    """
    alpha = check_single("alpha", check_loads("alpha", alpha))
    loads = check_budgets(alpha, n)[1]
    if estimator is None:
        estimator = AMPClassifier(noise=0, fit_intercept=False)
    strategy = ALAMP() if strategy is None else strategy
    setting = _Setting(partial(_from_pool, alpha=alpha), estimator, strategy, n_features)
    return setting.repeat(loads, n_runs, n_jobs, random_state)


@dataclass(frozen=True)
class _Run:
    """One teacher and its student."""

    teacher: Floats
    learner: ActiveLearner
    noise: float
    flip_rate: float
    stops: frozenset[int]
    rng: np.random.Generator

    def inputs(self, n_rows: int) -> Floats:
        return self.rng.standard_normal((n_rows, len(self.teacher)))

    def labels(self, X: Floats) -> Ints:
        scores = X @ self.teacher + self.noise * self.rng.standard_normal(len(X))
        return np.where((scores > 0) != (self.rng.random(len(X)) < self.flip_rate), 1, -1)

    def error(self, students: Floats) -> float:
        """Return the mean angle to the teacher over π, by a formula that is exact when small."""
        along = students @ self.teacher
        across = np.linalg.norm(students - np.outer(along, self.teacher), axis=1)
        return float(np.arctan2(across, along).mean() / np.pi)


# Yields each query and the rows screened for it. When resumed, it teaches that query's label.
_Lessons = Callable[[_Run], Iterator[tuple[Floats, int]]]


def _random(run: _Run) -> Iterator[tuple[Floats, int]]:
    # A committee walks on from where it was after every label; other models need only the total.
    walks, unlabelled = hasattr(run.learner.estimator, "n_members"), []
    for n_labels in count(1):
        unlabelled.append(run.inputs(1))
        yield unlabelled[-1], 1
        if walks or n_labels in run.stops:
            X, unlabelled = np.vstack(unlabelled), []
            run.learner.teach(X, run.labels(X))


def _screened(run: _Run) -> Iterator[tuple[Floats, int]]:
    stream = QueryStream((run.inputs(1024) for _ in count()), run.learner)
    while query := stream.ask():
        yield query.row[None], query.n_screened
        stream.tell(run.labels(query.row[None]))


def _constructed(run: _Run, rule: str) -> Iterator[tuple[Floats, int]]:
    while True:
        X = construct_queries(
            run.learner, rule=rule, n_features=len(run.teacher), random_state=run.rng
        )
        yield X, 1
        run.learner.teach(X, run.labels(X))


def _from_pool(run: _Run, alpha: float) -> Iterator[tuple[Floats, int]]:
    X = run.inputs(round(alpha * len(run.teacher)))
    y = run.labels(X)
    informed = isinstance(run.learner.query_strategy, LabelInformedALAMP)
    extra: dict[str, Any] = {"y_pool": y} if informed else {}
    labelled: list[int] = []
    while len(labelled) < len(X):
        # The rows are in random order, so the first is a random start.
        chosen = run.learner.query(X, exclude=labelled, **extra)[0] if labelled else np.array([0])
        yield X[chosen], 1
        run.learner.teach(X[chosen], y[chosen])
        labelled.extend(chosen)
    yield X[:0], 0


@dataclass(frozen=True)
class _Setting:
    lessons: _Lessons
    estimator: Any
    strategy: Any
    n_features: int
    noise: float = 0.0
    flip_rate: float = 0.0

    def repeat(
        self, loads: Floats, n_runs: int, n_jobs: int | None, random_state: RandomState
    ) -> Experiment:
        check_count("n_features", self.n_features, minimum=2)
        if loads.ndim > 1 or not loads.size:
            raise ValueError(f"Pass one load or a flat list of them, not shape {loads.shape}.")
        counts = np.rint(np.atleast_1d(loads) * self.n_features).astype(int)
        generators = as_generator(random_state).spawn(check_count("n_runs", n_runs))
        with threadpool_limits(1):
            runs = Parallel(n_jobs, return_as="generator")(
                delayed(self.once)(counts, rng) for rng in generators
            )
            table = np.array(list(track(runs, "Simulating", n_runs)))
        return Experiment(counts / self.n_features, *table.transpose(2, 0, 1))

    def once(self, counts: Ints, rng: np.random.Generator) -> list[list[float]]:
        teacher = rng.standard_normal(self.n_features)
        teacher /= np.linalg.norm(teacher)
        seed = draw_seed(rng)
        learner = ActiveLearner(self.estimator, self.strategy, classes=_CLASSES, random_state=seed)
        run = _Run(teacher, learner, self.noise, self.flip_rate, frozenset(counts.tolist()), rng)
        measured = {
            n_labels: [*_measure(run, query, seed), n_screened]
            for n_labels, (query, n_screened) in zip(
                range(counts.max() + 1), self.lessons(run), strict=False
            )
            if n_labels in run.stops
        }
        return [measured[n_labels] for n_labels in counts]


def _measure(run: _Run, query: Floats, seed: int) -> list[float]:
    """Return the three errors, the log volume and the gain, in the order of `Experiment`."""
    X, y, model = run.learner.X_training, run.learner.y_training, run.learner.estimator
    if y is None:
        return [0.5, 0.5, 0.5, 0.0, np.log(2) * len(query)]
    # Most of scikit-learn's models cannot be fitted until both classes have turned up.
    model_error = run.error(_coefficients(model)) if len(model.classes_) == 2 else 0.5
    if hasattr(model, "log_evidence_"):
        posterior = _gaussian_posterior(model, query)
    elif model_error < _TOO_THIN_FOR_EP and not (run.noise or run.flip_rate):
        posterior = _sampled_posterior(X * y[:, None], query, seed)
    else:
        ep = AMPClassifier(noise=run.noise, flip_rate=run.flip_rate, fit_intercept=False)
        ep.set_params(solver="ep", classes=_CLASSES, random_state=seed)
        posterior = _gaussian_posterior(ep.fit(X, y), query)
    draws = model.members_ if isinstance(model, GibbsCommitteeClassifier) else posterior.draws
    return [
        run.error(draws),
        run.error(posterior.mean),
        model_error,
        posterior.log_volume / len(run.teacher),
        np.sum(entr(posterior.label_chance) + entr(1 - posterior.label_chance)),
    ]


class _Posterior(NamedTuple):
    draws: Floats
    mean: Floats
    log_volume: float
    label_chance: Floats  # for the next query, if there is one


def _gaussian_posterior(model: Any, query: Floats) -> _Posterior:
    draws = model.sample_scores(np.eye(model.n_features_in_))
    chance = model.predict_proba(query)[:, 0] if len(query) else np.empty(0)
    return _Posterior(draws, model.coef_, model.log_evidence_, chance)


def _sampled_posterior(constraints: Floats, query: Floats, seed: int) -> _Posterior:
    draws = sample_version_space(constraints, _N_DRAWS, random_state=seed)
    volume = log_volume(constraints, n_samples=_N_DRAWS, random_state=seed).estimate
    chance = (draws @ query.T > 0).mean(axis=0)
    return _Posterior(draws, draws.mean(axis=0, keepdims=True), volume, chance)


def _coefficients(model: Any) -> Floats:
    if not hasattr(model, "coef_") or np.any(getattr(model, "intercept_", 0)):
        raise ValueError(
            "The student must be a perceptron like its teacher: use a linear estimator with "
            f"fit_intercept=False, not this {type(model).__name__}."
        )
    return model.coef_
