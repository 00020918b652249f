"""Put a query to any strategy: one of skqbc's, one of modAL's, or a plain function."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.rows import is_pandas
from skqbc._utils.typing import Ints, Rows
from skqbc.strategies import RandomSampling, Strategy
from skqbc.strategies._model import Model
from skqbc.strategies._request import Request, check_positions


def ask(
    strategy: Callable[..., Any],
    learner: Any,
    X_pool: Rows,
    n_instances: int | None,
    seed: int | None,
    /,
    exclude: ArrayLike = (),
    pending: ArrayLike = (),
    **arguments: Any,
) -> tuple[Ints, Rows, Any]:
    """Return the chosen positions, their rows, and their scores or None."""
    if is_from_modal(strategy) and Model.of(learner).is_blind:
        # They would score all rows alike, and so take the first ones, round after round.
        if n_instances is None:
            n_instances = inspect.signature(strategy).parameters["n_instances"].default
        strategy, arguments = RandomSampling(batch="diverse", random_state=seed), {}
    request = Request.of(X_pool, 1 if n_instances is None else n_instances, exclude, pending)
    if isinstance(strategy, Strategy):
        arguments |= {"exclude": request.barred, "pending": request.pending}
        positions, scores = strategy(learner, request.pool, request.count, **arguments)
    else:
        if n_instances is not None:
            arguments |= _count_argument(strategy, request.count)
        positions, scores = _ask_function(strategy, learner, X_pool, request, arguments)
    return positions, request.pool.take(positions), scores


def is_from_modal(strategy: Callable[..., Any]) -> bool:
    """Whether this is one of modAL's ready-made strategies, or a ``partial`` of one."""
    module = getattr(getattr(strategy, "func", strategy), "__module__", None)
    return module in ("modAL.uncertainty", "modAL.disagreement", "modAL.batch")


def _count_argument(function: Callable[..., Any], count: int) -> dict[str, int]:
    parameters = inspect.signature(function).parameters
    if "n_instances" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return {"n_instances": count}
    if count > 1:
        raise ValueError(
            f"The query strategy cannot be asked for {count} rows. Give it a parameter named "
            "n_instances, or ask for one row."
        )
    return {}


def _ask_function(
    function: Callable[..., Any],
    learner: Any,
    X_pool: Rows,
    request: Request,
    arguments: dict[str, Any],
) -> tuple[Ints, Any]:
    """Show a function only the rows on offer, and check what it returns."""
    offered = np.delete(np.arange(request.pool.n_rows), request.barred)
    rows = request.pool.take(offered) if len(request.barred) else X_pool
    if is_from_modal(function):
        learner, rows = _as_modal_needs(learner, rows)
    answer = function(learner, rows, **arguments)
    picks, scores = answer if isinstance(answer, tuple) else (answer, None)
    picks = check_positions("The query strategy's result", picks, len(offered))
    if len(np.unique(picks)) < len(picks):
        raise ValueError(f"The query strategy chose a row twice: {picks}. Use another one.")
    return offered[picks], scores


def _as_modal_needs(learner: Any, rows: Rows) -> tuple[Any, Rows]:
    """Its strategies read the pool's shape, and measure distances only in a matrix of numbers."""
    if is_pandas(rows) or getattr(rows, "dtype", np.dtype(object)).kind not in "biuf":
        learner = copy.copy(learner)
        learner.on_transformed = True
    return learner, np.array(rows, dtype=object) if isinstance(rows, list | tuple) else rows
