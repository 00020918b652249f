"""Hard but feasible cones for property-based tests."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from skqbc._utils.checks import check_count
from skqbc._utils.typing import Floats
from skqbc.samplers._geometry import unit

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def version_spaces(
    *, max_features: int = 12, max_constraints: int = 40, min_width: float = 1e-7
) -> SearchStrategy[Floats]:
    """Return a hypothesis strategy of ``constraints`` arrays whose version space is not empty.

    The cones are wide or thin, round or lopsided. Rows are repeated, differ in length, and may
    be fewer than the features. Failing examples shrink towards small, wide cones.

    Parameters
    ----------
    max_features : int, default=12
        The most columns, at least 2.
    max_constraints : int, default=40
        The most rows.
    min_width : float, default=1e-7
        Every cone holds a unit vector whose angle to each wall has at least this sine.
        From 1e-12 to 0.1.

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from skqbc.samplers import sample_version_space
    >>> from skqbc.testing import version_spaces
    >>> @settings(max_examples=10, deadline=None, derandomize=True, database=None)
    ... @given(version_spaces())
    ... def test_draws_fit_every_label(constraints):
    ...     draws = sample_version_space(constraints, 5, random_state=0)
    ...     assert (draws @ constraints.T > 0).all()
    >>> test_draws_fit_every_label()
    """
    try:
        from hypothesis import strategies as st
    except ImportError as error:
        raise ImportError(
            'version_spaces needs hypothesis. Install it with: pip install "skqbc[testing]"'
        ) from error
    if not isinstance(min_width, Real) or not 1e-12 <= min_width <= 0.1:
        raise ValueError(f"min_width must be a number from 1e-12 to 0.1, got {min_width!r}.")
    return st.builds(
        _cone,
        n_features=st.integers(2, check_count("max_features", max_features, minimum=2)),
        n_rows=st.integers(1, check_count("max_constraints", max_constraints)),
        width=st.sampled_from(np.geomspace(0.1, min_width, 7).tolist()),
        shape=st.sampled_from(["round", "slab", "lopsided"]),
        repeats=st.booleans(),
        scaled=st.booleans(),
        seed=st.integers(0, 2**16),
    )


def _cone(
    n_features: int, n_rows: int, width: float, shape: str, repeats: bool, scaled: bool, seed: int
) -> Floats:
    """Build walls around the first axis, then turn them all."""
    rng = np.random.default_rng(seed)
    across = rng.standard_normal((n_rows, n_features - 1))
    sines = width * rng.uniform(1, 9, n_rows)
    if shape == "lopsided":
        across *= np.geomspace(1, width, n_features - 1)
    if shape == "slab" and n_rows > 1:
        across[1], sines[2:] = -across[0], rng.uniform(0.1, 0.9, n_rows - 2)
    rows = np.column_stack([sines, unit(across) * np.sqrt(1 - sines**2)[:, None]])
    rows = rows @ np.linalg.qr(rng.standard_normal((n_features, n_features)))[0]
    if repeats and n_rows > 1:
        n_distinct = max(2, n_rows // 2)
        rows[n_distinct:] = rows[rng.integers(n_distinct, size=n_rows - n_distinct)]
    return rows * 10 ** rng.uniform(-3, 3, (n_rows, 1)) if scaled else rows
