"""Make up the next input, for users who can label any point."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, erfinv

from skqbc._utils.checks import check_choice, check_count
from skqbc._utils.random import RandomState, as_generator
from skqbc._utils.typing import Floats, Rows
from skqbc.estimators._base import BayesianClassifier
from skqbc.learning._stream import check_even
from skqbc.strategies._model import HasScores, Model

# Lines searched for each query. As they grow in number, a query gets the law of a screened input.
_N_LINES = 64
_GAUSSIAN_REACH = 5.0


def construct_queries(
    model: Any,
    n_instances: int = 1,
    *,
    rule: str = "committee",
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    n_features: int | None = None,
    random_state: RandomState = None,
) -> Rows:
    """Make inputs that are worth labelling, with no pool or stream to search.

    Screening costs about 1/error rows a query; a constructed query costs the same at any error.
    Before the first label, the inputs are random. Within ``bounds``, some are also random until
    a second class turns up.

    Parameters
    ----------
    model : classifier, Pipeline or ActiveLearner
        One of skqbc's classifiers, with two classes and scores that are linear in the inputs.
        Scalers may come before it.
    n_instances : int, default=1
        How many inputs to make.
    rule : {"committee", "kinzel_rujan"}, default="committee"
        ``"committee"`` bisects the committee: half of its members vote for each class.
        ``"kinzel_rujan"`` puts the input on one member's boundary, perpendicular to its weights.
    bounds : (low, high), optional
        Finite limits of the features: two numbers, or two arrays with one entry per feature.
        If they hold no such input, the most even split found is returned, or else the corner
        that is nearest to the boundary. Without bounds, inputs are standard normal along it.
    n_features : int, optional
        Needed only before the first label, when ``bounds`` does not show it.
    random_state : int, Generator or RandomState, optional
        Seeds the inputs. The same integer gives new inputs after each label.

    Returns
    -------
    ndarray or DataFrame of shape (n_instances, n_features)
        A DataFrame if the model was fitted to one.

    References
    ----------
    Seung, Opper and Sompolinsky, "Query by Committee", COLT 1992, who credit the perpendicular
    rule to Kinzel and Ruján.

    Examples
    --------
    >>> from skqbc import ActiveLearner, GibbsCommitteeClassifier, construct_queries
    >>> committee = GibbsCommitteeClassifier(noise=0)
    >>> learner = ActiveLearner(committee, classes=[False, True], random_state=0)
    >>> for _ in range(25):
    ...     X = construct_queries(learner, bounds=([0], [100]), random_state=0)
    ...     learner.teach(X, X[:, 0] > 37.5)
    >>> print(f"{X[0, 0]:.2f}")
    37.50
    """
    n_instances = check_count("n_instances", n_instances)
    check_choice("rule", rule, ("committee", "kinzel_rujan"))
    model = Model.of(model)
    fitted = hasattr(model.classifier, "classes_")
    entrance = (*model.transformers, model.classifier)[0]
    low, high = _check_bounds(bounds, n_features, getattr(entrance, "n_features_in_", None))
    rng = np.random.default_rng([as_generator(random_state).integers(2**63), model.n_labels])

    def as_inputs(points: Floats) -> Rows:
        # Points are in units in which the bounds are ±1.
        X = (low + high) / 2 + points * (high - low) / 2
        X = X if bounds is None else np.clip(X, low, high)
        if not hasattr(entrance, "feature_names_in_"):
            return X
        import pandas as pd

        return pd.DataFrame(X, columns=entrance.feature_names_in_)

    shape = (n_instances, len(low))
    if not fitted or (bounds is not None and _should_explore(model.classifier, rng)):
        return as_inputs(
            rng.standard_normal(shape) if bounds is None else rng.uniform(-1, 1, shape)
        )
    weights, offsets = _linear_members(model, as_inputs, len(low))
    if rule == "committee":
        check_even(len(weights))
        tie = _tie_anywhere if bounds is None else _tie_in_box
        return as_inputs(np.array([tie(weights, offsets, rng) for _ in range(n_instances)]))
    students = np.resize(rng.permutation(len(weights)), n_instances)
    onto = _onto_boundary if bounds is None else _onto_boundary_in_box
    return as_inputs(np.array([onto(weights[i], offsets[i], rng) for i in students]))


def _should_explore(classifier: Any, rng: np.random.Generator) -> bool:
    """With one class seen, a committee may point at the same wrong corner for ever."""
    one_class = isinstance(classifier, BayesianClassifier) and len(set(classifier._y)) == 1
    return one_class and classifier.fit_intercept and rng.random() < 0.5


def _check_bounds(
    bounds: tuple[ArrayLike, ArrayLike] | None, n_features: int | None, n_fitted: int | None
) -> tuple[Floats, Floats]:
    """Return each feature's limits, which are ±1 if there are no bounds."""
    try:
        low, high = (
            np.asarray(end, dtype=float) for end in ((-1, 1) if bounds is None else bounds)
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"bounds must be (low, high): two numbers or two arrays. Got {bounds!r}."
        ) from error
    shapes = {end.shape for end in (low, high) if end.ndim}
    shapes |= {(check_count("n_features", n),) for n in (n_features, n_fitted) if n is not None}
    if not shapes:
        raise ValueError(
            "The model has no labels yet. Pass n_features, or bounds for each feature."
        )
    if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
        raise ValueError(
            f"The features do not match: the bounds have shapes {low.shape} and {high.shape}, "
            f"n_features is {n_features}, and the model has {n_fitted}. Give one bound per feature."
        )
    if not (np.isfinite(low).all() and np.isfinite(high).all() and (low <= high).all()):
        raise ValueError("bounds must be finite, with each low at most its high.")
    if (low == high).all():
        raise ValueError("The bounds hold a single point. Let at least one feature vary.")
    return np.broadcast_to(low, shape), np.broadcast_to(high, shape)


def _linear_members(
    model: Model, as_inputs: Callable[[Floats], Rows], n_features: int
) -> tuple[Floats, Floats]:
    """Read each member's weights and offset from its scores, through any transformers."""
    needs = "Constructed queries need two classes and scores that are linear in the inputs"
    remedy = "Use GibbsCommitteeClassifier with its linear kernel, or query a pool of candidates."
    if not isinstance(model.classifier, HasScores):
        raise ValueError(f"{needs}, but {model.name} has no members' scores. {remedy}")
    trial = np.cos(1.0 + np.arange(n_features))
    probes = np.vstack([np.zeros(n_features), trial, np.eye(n_features)])
    scores = model.classifier.sample_scores(model.transform(as_inputs(probes)))
    if scores.ndim == 3:
        raise ValueError(f"{needs}, but the model has {scores.shape[2]} classes. Query a pool.")
    offsets, weights = scores[:, 0], scores[:, 2:] - scores[:, :1]
    if np.abs(weights @ trial + offsets - scores[:, 1]).max() > 1e-8 * np.abs(scores).max():
        raise ValueError(f"{needs}, but this model's are not. {remedy}")
    if not weights.any(axis=1).all():
        raise ValueError(f"{needs}, but this model ignores its inputs. Teach it more labels.")
    return weights, offsets


def _onto_boundary(weights: Floats, offset: float, rng: np.random.Generator) -> Floats:
    point = rng.standard_normal(len(weights))
    return point - weights * (weights @ point + offset) / (weights @ weights)


def _onto_boundary_in_box(weights: Floats, offset: float, rng: np.random.Generator) -> Floats:
    """Walk from a random point to the boundary, heading for the corner furthest beyond it."""
    point = rng.uniform(-1, 1, len(weights))
    score = weights @ point + offset
    way = np.where(weights == 0, 0, -np.sign(score * weights) - point)
    return point + min(1.0, -score / (weights @ way)) * way


def _tie_anywhere(weights: Floats, offsets: Floats, rng: np.random.Generator) -> Floats:
    """Search Gaussian lines that cross the mean member's boundary at right angles."""
    mean = weights.mean(axis=0)
    normal = mean / np.linalg.norm(mean)
    foot = -normal * offsets.mean() / np.linalg.norm(mean)
    # Members with intercepts may part only far from there, in whatever units the inputs have.
    spread = np.hypot(1, np.std(weights @ foot + offsets) / np.linalg.norm(mean))
    points = spread * rng.standard_normal((_N_LINES, len(mean)))
    starts = foot + points - np.outer(points @ normal, normal)
    ways = np.broadcast_to(np.sqrt(2) * spread * normal, starts.shape)
    reach = (-_GAUSSIAN_REACH, _GAUSSIAN_REACH)
    return _most_even(weights, offsets, starts, ways, reach, erf, erfinv, rng)[0]


def _tie_in_box(weights: Floats, offsets: Floats, rng: np.random.Generator) -> Floats:
    """Search lines from random points to the corner furthest on the mean member's other side."""
    mean = weights.mean(axis=0)
    starts = rng.uniform(-1, 1, (_N_LINES, len(mean)))
    corners = -np.outer(np.sign(starts @ mean + offsets.mean()), np.sign(mean))
    point, lead = _most_even(
        weights, offsets, starts, corners - starts, (0, 1), np.positive, np.positive, rng
    )
    return point if lead < len(weights) else corners[0]


def _most_even(
    weights: Floats,
    offsets: Floats,
    starts: Floats,
    ways: Floats,
    reach: tuple[float, float],
    to_mass: Callable[[Floats], Floats],
    from_mass: Callable[[Floats], Floats],
    rng: np.random.Generator,
) -> tuple[Floats, int]:
    """Draw a point start + t × way where the vote is most even; also return the winner's lead.

    Each member changes its vote once along a line, so the lines fall into stretches of constant
    vote. ``to_mass`` is the distribution function of t, up to scale, and ``from_mass`` its inverse.
    """
    scores, slopes = starts @ weights.T + offsets, ways @ weights.T
    crossings = np.divide(-scores, slopes, np.full(scores.shape, np.inf), where=slopes != 0)
    order = np.argsort(crossings, axis=1)
    first_votes = np.where(slopes != 0, -np.sign(slopes), np.sign(scores))
    changes = -2 * np.take_along_axis(first_votes, order, axis=1)
    leads = np.abs(np.column_stack([first_votes.sum(axis=1), changes]).cumsum(axis=1))
    ends = np.full((len(starts), 1), np.inf)
    edges = np.hstack([-ends, np.take_along_axis(crossings, order, axis=1), ends])
    edges = to_mass(edges.clip(*reach))
    masses = np.diff(edges, axis=1)

    lead = leads[masses > 0].min()
    masses[leads != lead] = 0
    chosen = rng.choice(masses.size, p=masses.ravel() / masses.sum())
    line, stretch = np.unravel_index(chosen, masses.shape)
    t = from_mass(edges[line, stretch] + rng.random() * masses[line, stretch])
    return starts[line] + t * ways[line], int(lead)
