"""A committee of perceptrons trained in different orders."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from skqbc._utils.checks import check_count
from skqbc._utils.memory import require_memory
from skqbc._utils.progress import track
from skqbc._utils.random import RandomState
from skqbc._utils.typing import Matrix
from skqbc.estimators._committee import CommitteeClassifier
from skqbc.estimators._members import LinearMembers, Members, unit_members
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel


class PerceptronCommitteeClassifier(CommitteeClassifier):
    """A committee of perceptrons that each see the labelled rows in another order.

    This is the cheap stand-in for draws from the version space in [1]_. Its members are not
    uniform on that space, so their vote shares are not posterior probabilities.

    Parameters
    ----------
    n_members : int, default=32
        The size of the committee.
    fit_intercept : bool, default=True
        Whether scores have an offset.
    max_iter : int, default=1000
        The most passes over the rows. A member that still makes mistakes then takes its mean
        weights over the last pass, with a ``ConvergenceWarning``.
    classes : array-like, default=None
        All classes there can be. By default a new class may turn up at any time.
    random_state : int, Generator or RandomState, default=None
        The seed of the orders.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, in the order of the probability columns.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The members' mean coefficients.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The members' mean intercepts.
    members_ : ndarray of shape (n_members, n_features)
        Each member's coefficients, of unit length if there is no intercept. Two classes only.
    member_intercepts_ : ndarray of shape (n_members,)
        Each member's intercept. Two classes only.
    n_iter_ : int
        The most passes that any member made.
    n_features_in_ : int
        The number of features.

    References
    ----------
    .. [1] Cui, Saglietti and Zdeborová, "Large deviations for the perceptron model and
       consequences for active learning", arXiv:1912.03927.

    Examples
    --------
    >>> from skqbc import PerceptronCommitteeClassifier
    >>> X, y = [[0, 1], [1, 3], [4, 0], [5, 2]], ["a", "a", "b", "b"]
    >>> committee = PerceptronCommitteeClassifier(8, random_state=0).fit(X, y)
    >>> committee.members_.shape
    (8, 2)
    >>> committee.predict([[0, 2], [5, 1]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        n_members: int = 32,
        *,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        classes: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.n_members = n_members
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.classes = classes
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        check_count("max_iter", self.max_iter)

    def _infer(self, X: Matrix, labels: Likelihood, previous: Members | None) -> Members:
        from skqbc.samplers._perceptron import Perceptron  # imports numba, which is slow to load

        n_members, max_iter = int(self.n_members), int(self.max_iter)
        require_memory(
            3 * 8 * n_members * labels.n_scores * sum(X.shape),
            f"Training {n_members:,} perceptrons",
            "Use fewer members.",
        )
        kernel = LinearKernel.fit(X, self.fit_intercept)
        perceptron = Perceptron(kernel, X, labels.codes, labels.n_classes)
        rng = np.random.default_rng(self._seed)
        trained = [
            perceptron.train(rng.permutation(X.shape[0]), max_iter)
            for _ in track(range(n_members), "Training perceptrons", n_members)
        ]
        row_weights, n_passes, separated = zip(*trained, strict=True)
        self.n_iter_ = max(n_passes)
        if not all(separated):
            warnings.warn(
                "Some perceptrons do not fit every label. Raise max_iter, or, if no hyperplane "
                "separates the labels, use GibbsCommitteeClassifier, which allows for noise.",
                ConvergenceWarning,
                stacklevel=2,
            )
        weights = unit_members(kernel.combine(X, np.hstack(row_weights)), n_members)
        coef, intercept = kernel.coefficients(weights)
        return LinearMembers(
            n_members=n_members,
            n_scores=labels.n_scores,
            n_labels=X.shape[0],
            coef=coef,
            intercept=intercept,
        )
