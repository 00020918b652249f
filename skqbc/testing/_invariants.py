"""What must hold of any estimator of the noiseless linear model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.stats import ortho_group
from sklearn.base import clone

from skqbc._utils.random import RandomState, as_generator, draw_seed
from skqbc._utils.typing import Floats, Ints
from skqbc.estimators import AMPClassifier, PerceptronCommitteeClassifier
from skqbc.samplers._geometry import lengths, unit
from skqbc.testing._laws import Measures, describe, find_difference, rejection_sample
from skqbc.testing._sampler import require

# From a committee's size to its members, or to the one mean of a Gaussian posterior.
Weights: TypeAlias = Callable[[int], Floats]

_HARD_MODEL = {"noise": 0, "flip_rate": 0.0, "fit_intercept": False, "kernel": "linear"}
_N_MEMBERS = 2000
_COMMITTEE_SHAPE, _GAUSSIAN_SHAPE = (6, 3), (45, 30)
_SOLVER_TOLERANCE = 1e-2
_APPROXIMATION = 0.1  # in nats, and as a share of the mean's length
_ORDER, _SCALING, _DUPLICATES = "Reordering the rows", "Scaling the rows", "Repeating rows"
_ROTATION = "Rotating the rows and turning the result back"


def check_estimator_invariants(estimator: Any, *, random_state: RandomState = 0) -> None:
    """Check the symmetries of the noiseless linear model on clones of an estimator.

    The clones have ``noise=0``, ``flip_rate=0``, ``fit_intercept=False`` and ``kernel="linear"``,
    where those parameters exist. The posterior must not change with the order or the lengths of
    the rows, must turn with a rotation, must be mirrored when all labels flip, and must be the
    same from ``partial_fit`` as from ``fit``.

    A *committee* has ``n_members`` and ``members_``. Its members must have unit length and agree
    with every label. They must also be uniform on the version space, ignore repeated rows, and be
    split by a query as the volume is; only :class:`~skqbc.PerceptronCommitteeClassifier` is
    excused from these three.

    A *Gaussian* posterior has ``coef_`` and ``log_evidence_``. Its mean must fit every label, a
    new label must not grow its volume, and the two labels of a query must split that volume.

    Parameters
    ----------
    estimator : scikit-learn classifier
        A committee or a Gaussian posterior. It is left as it is.
    random_state : int, Generator or RandomState, default=0
        The seed of the check and of the clones.

    Raises
    ------
    AssertionError
        Naming the invariant that fails.

    Examples
    --------
    >>> from skqbc import EPClassifier
    >>> from skqbc.testing import check_estimator_invariants
    >>> check_estimator_invariants(EPClassifier())
    """
    if not hasattr(estimator, "get_params") or isinstance(estimator, type):
        raise ValueError(f"estimator must be a scikit-learn classifier, got {estimator!r}.")
    trial = _Trial(estimator, as_generator(random_state))
    if trial.is_committee:
        _check_committee(trial)
    else:
        _check_gaussian(trial)


class _Trial:
    """Labelled rows, a query that the labels leave open, and ways to fit them."""

    def __init__(self, estimator: Any, rng: np.random.Generator) -> None:
        self.estimator, self.rng = estimator, rng
        self.is_committee = "n_members" in estimator.get_params()
        n_rows, n_features = _COMMITTEE_SHAPE if self.is_committee else _GAUSSIAN_SHAPE
        fixed = np.random.default_rng(3)
        self.X = fixed.standard_normal((n_rows, n_features))
        teacher = unit(fixed.standard_normal(n_features))
        self.y = (self.X @ teacher > 0).astype(int)
        self.constraints = self.X * (2 * self.y - 1)[:, None]
        query = fixed.standard_normal(n_features)
        self.query = query - (query @ teacher) * teacher

    def fit(self, X: Floats, y: Ints, n_members: int = _N_MEMBERS) -> Any:
        settings = _HARD_MODEL | {
            "classes": [0, 1],
            "n_members": n_members,
            "random_state": draw_seed(self.rng),
        }
        known = settings.keys() & self.estimator.get_params().keys()
        model = clone(self.estimator).set_params(**{name: settings[name] for name in known})
        model.fit(X, y)
        for name in ["members_"] if self.is_committee else ["coef_", "log_evidence_"]:
            require(
                hasattr(model, name),
                f"{type(model).__name__} has no {name}. A committee needs n_members and "
                "members_, and any other posterior needs coef_ and log_evidence_.",
            )
        return model

    def fit_with_query(self, label: int, n_members: int = _N_MEMBERS) -> Any:
        return self.fit(np.vstack([self.X, self.query]), np.append(self.y, label), n_members)

    def weights(self, model: Any) -> Floats:
        return np.asarray(model.members_ if self.is_committee else model.coef_)

    def plain(self, n_members: int) -> Floats:
        return self.weights(self.fit(self.X, self.y, n_members))

    def variants(self) -> dict[str, Weights]:
        """Other routes to the same posterior."""
        X, y, (n_rows, n_features) = self.X, self.y, self.X.shape
        rotation = ortho_group.rvs(n_features, random_state=self.rng)
        scales = np.geomspace(0.05, 20, n_rows)[:, None]
        repeated = np.append(np.arange(n_rows), np.repeat(np.arange(3), 5))

        def refit(X: Floats, y: Ints, back: Floats | float = 1.0) -> Weights:
            return lambda n: np.dot(self.weights(self.fit(X, y, n)), back)

        def warm(n_members: int) -> Floats:
            model = self.fit(X[:-3], y[:-3], n_members)
            for i in range(n_rows - 3, n_rows):
                model.partial_fit(X[i : i + 1], y[i : i + 1])
            return self.weights(model)

        variants = {
            _ORDER: refit(X[::-1], y[::-1]),
            _SCALING: refit(X * scales, y),
            _DUPLICATES: refit(X[repeated], y[repeated]),
            _ROTATION: refit(X @ rotation, y, rotation.T),
            "Flipping every label and mirroring the result": refit(X, 1 - y, -1.0),
        }
        if hasattr(self.estimator, "partial_fit"):
            variants["Adding labels by partial_fit"] = warm
        return variants


def _check_committee(trial: _Trial) -> None:
    exact = not isinstance(trial.estimator, PerceptronCommitteeClassifier)
    model = trial.fit(trial.X, trial.y)
    centre = unit(trial.weights(model).mean(axis=0))

    def measure(members: Floats) -> Measures:
        require(np.abs(lengths(members) - 1).max() < 1e-6, "Members do not have unit length.")
        require((members @ trial.constraints.T > 0).all(), "A member contradicts a label.")
        # Perceptrons repeat each other exactly, and rounding must not tell such members apart.
        measures = describe(trial.constraints, members, centre)
        return {name: values.round(7) for name, values in measures.items()}

    def require_same(sample: Weights, reference: Weights, failure: str) -> None:
        difference = find_difference(
            lambda n: measure(sample(n)), lambda n: measure(reference(n)), _N_MEMBERS
        )
        require(not difference, f"{failure}: {difference}.")

    measure(trial.weights(model))
    if hasattr(model, "sample_proba"):
        votes = model.sample_proba(trial.X).argmax(axis=2)
        require((votes == trial.y).all(), "The committee disagrees on a labelled row.")
    for change, variant in trial.variants().items():
        if exact or change != _DUPLICATES:
            require_same(variant, trial.plain, f"{change} changes the members' law")
    if not exact:
        return

    require_same(
        trial.plain,
        lambda n: rejection_sample(trial.constraints, 4 * n, trial.rng),
        "Members are not uniform on the version space",
    )

    def voters(n_members: int, label: int) -> Floats:
        members = trial.plain(2 * n_members)
        return members[(members @ trial.query > 0) == label]

    def require_split(label: int) -> None:
        require_same(
            lambda n: trial.weights(trial.fit_with_query(label, n)),
            lambda n: voters(n, label),
            "A new label does not keep just that part of the volume which voted for it",
        )

    require_split(0)
    require_split(1)


def _check_gaussian(trial: _Trial) -> None:
    model = trial.fit(trial.X, trial.y)
    mean = trial.weights(model)
    require((mean @ trial.constraints.T > 0).all(), "The posterior mean contradicts a label.")
    for change, variant in trial.variants().items():
        # A Gaussian fit counts a repeated row again, and AMP's variances follow the axes.
        if change != _DUPLICATES:
            roughly = change == _ROTATION and isinstance(trial.estimator, AMPClassifier)
            moved = np.linalg.norm(variant(1) - mean) / np.linalg.norm(mean)
            require(
                moved < (_APPROXIMATION if roughly else _SOLVER_TOLERANCE),
                f"{change} moves the posterior mean by {moved:.1%} of its length.",
            )
    parts = [trial.fit_with_query(label).log_evidence_ - model.log_evidence_ for label in (0, 1)]
    require(max(parts) < 0, f"A new label grows the volume, by {max(parts):.2g} nats.")
    require(
        abs(np.logaddexp(*parts)) < _APPROXIMATION,
        f"The two labels of a query keep {np.exp(parts).sum():.0%} of the volume between them.",
    )
