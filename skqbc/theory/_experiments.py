"""Teacher-student experiments, run through the same classes that users run."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from skqbc._utils.blas import single_threaded
from skqbc._utils.checks import check_choice, check_count
from skqbc._utils.progress import track
from skqbc._utils.random import RandomState, as_generator, draw_seed
from skqbc._utils.typing import Floats, Ints
from skqbc.estimators import AMPClassifier, GibbsCommitteeClassifier
from skqbc.learning._learner import ActiveLearner
from skqbc.strategies import ALAMP
from skqbc.theory._checks import (
    check_budgets,
    check_committee,
    check_loads,
    check_noise,
    check_single,
)
from skqbc.theory._lessons import (
    CLASSES,
    Lessons,
    Run,
    constructed_rows,
    pool_rows,
    random_rows,
    screened_rows,
)
from skqbc.theory._measurement import measure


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
    lessons: Lessons = partial(constructed_rows, rule=rule)
    if rule == "random":
        lessons = random_rows
    elif rule == "committee" and not constructed:
        lessons = screened_rows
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
    setting = _Setting(partial(pool_rows, alpha=alpha), estimator, strategy, n_features)
    return setting.repeat(loads, n_runs, n_jobs, random_state)


@dataclass(frozen=True)
class _Setting:
    lessons: Lessons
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
        with single_threaded():
            runs = Parallel(n_jobs, return_as="generator")(
                delayed(self.once)(counts, rng) for rng in generators
            )
            table = np.array(list(track(runs, "Simulating", n_runs)))
        return Experiment(counts / self.n_features, *table.transpose(2, 0, 1))

    def once(self, counts: Ints, rng: np.random.Generator) -> list[list[float]]:
        teacher = rng.standard_normal(self.n_features)
        teacher /= np.linalg.norm(teacher)
        seed = draw_seed(rng)
        learner = ActiveLearner(self.estimator, self.strategy, classes=CLASSES, random_state=seed)
        run = Run(teacher, learner, self.noise, self.flip_rate, frozenset(counts.tolist()), rng)
        measured = {
            n_labels: [*measure(run, query, seed), n_screened]
            for n_labels, (query, n_screened) in zip(
                range(counts.max() + 1), self.lessons(run), strict=False
            )
            if n_labels in run.stops
        }
        return [measured[n_labels] for n_labels in counts]
