"""A teacher, its student, and the ways in which the student comes by its queries."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from skqbc._utils.typing import Floats, Ints
from skqbc.learning._constructed import construct_queries
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._stream import QueryStream
from skqbc.strategies import LabelInformedALAMP

CLASSES = (-1, 1)


@dataclass(frozen=True)
class Run:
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
Lessons = Callable[[Run], Iterator[tuple[Floats, int]]]


def random_rows(run: Run) -> Iterator[tuple[Floats, int]]:
    # A committee walks on from where it was after every label; other models need only the total.
    walks, unlabelled = hasattr(run.learner.estimator, "n_members"), []
    for n_labels in count(1):
        unlabelled.append(run.inputs(1))
        yield unlabelled[-1], 1
        if walks or n_labels in run.stops:
            X, unlabelled = np.vstack(unlabelled), []
            run.learner.teach(X, run.labels(X))


def screened_rows(run: Run) -> Iterator[tuple[Floats, int]]:
    stream = QueryStream((run.inputs(1024) for _ in count()), run.learner)
    while query := stream.ask():
        yield query.row[None], query.n_screened
        stream.tell(run.labels(query.row[None]))


def constructed_rows(run: Run, rule: str) -> Iterator[tuple[Floats, int]]:
    while True:
        X = construct_queries(
            run.learner, rule=rule, n_features=len(run.teacher), random_state=run.rng
        )
        yield X, 1
        run.learner.teach(X, run.labels(X))


def pool_rows(run: Run, alpha: float) -> Iterator[tuple[Floats, int]]:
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
