"""From a user's constraints to a cone that is ready to be sampled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from skqbc._utils.blas import single_threaded
from skqbc._utils.errors import EmptyVersionSpaceError
from skqbc._utils.memory import require_memory
from skqbc._utils.typing import Floats, Ints
from skqbc.samplers._feasibility import widest_margin
from skqbc.samplers._geometry import lengths, surely_inside, unit
from skqbc.samplers._whitening import Whitening, fit_whitening

_NEGLIGIBLE_WEIGHT = 1e-9
_USUAL_NEAREST_WALL = 1.3  # a half-normal's mean, in standard deviations


@dataclass(frozen=True)
class Cone:
    """A cone that is not empty, with its rough shape.

    With fewer rows than dimensions, everything but ``span`` is in the coordinates of ``span``.
    """

    rows: Floats  # distinct, of unit length
    span: Floats | None  # orthonormal columns that span the rows
    centre: Floats  # a unit vector inside
    axes: Floats  # orthonormal columns
    widths: Floats  # the spread of w ~ N(0, I) in the cone along each axis, largest first
    sites: Floats  # EP's sites, one column for each row given, to start a later fit from

    @property
    def dimension(self) -> int:
        return len(self.centre)

    @property
    def sideways(self) -> Ints:
        """All axes but the one nearest the centre, along which a unit vector hardly moves."""
        return np.delete(np.arange(self.dimension), np.abs(self.centre @ self.axes).argmax())


def check_constraints(constraints: ArrayLike) -> Floats:
    """Return the constraints as a dense array of finite doubles."""
    checked = check_array(
        constraints,
        accept_sparse=True,
        dtype=np.float64,
        ensure_min_samples=0,
        input_name="constraints",
    )
    check_cone_size(*checked.shape)
    return checked.toarray() if sparse.issparse(checked) else checked


def check_cone_size(n_rows: int, dimension: int) -> None:
    """Refuse a cone whose working copies would not fit in memory."""
    require_memory(
        8 * (6 * n_rows * dimension + 8 * min(n_rows, dimension) ** 2),
        f"Sampling a cone of {n_rows:,} constraints in {dimension:,} dimensions",
        "Use fewer labels or features, or EPClassifier, which approximates the same posterior.",
    )


@single_threaded("scipy")
def build_cone(constraints: Floats, sites: Floats | None = None) -> Cone:
    """Describe ``constraints @ w > 0``, which must have a row that is not zero.

    ``sites`` come from a cone on the first rows of the same constraints.
    """
    rows, positions = _distinct_unit_rows(constraints)
    span = None
    if len(rows) < rows.shape[1]:
        span = np.linalg.qr(rows.T)[0]
        rows = rows @ span

    all_sites = np.zeros((2, len(constraints)))
    if sites is not None:
        all_sites[:, : sites.shape[1]] = sites
    fit = fit_whitening(rows, all_sites[:, positions], damping=0.7, max_sweeps=60)
    if not (fit.converged and surely_inside(rows, fit.mean)):
        fit = _fit_with_care(rows, positions, fit)
    all_sites[:, positions] = fit.sites

    # Nearly repeated rows make EP too sure: then even the nearest wall seems far away.
    nearest_wall = (rows @ fit.mean / lengths(rows @ fit.factor)).min()
    factor = fit.factor * max(1.0, nearest_wall / _USUAL_NEAREST_WALL)

    # Motion along the centre changes no direction, so that axis is made short.
    centre, located = unit(fit.mean), float(fit.mean @ fit.mean)
    squeeze = min(located / (located + float(np.vdot(factor, factor))), 1 - 0.5 / len(centre))
    axes, widths, _ = np.linalg.svd(factor - squeeze * np.outer(centre, centre @ factor))
    return Cone(rows, span, centre, axes, np.maximum(widths, 1e-30), all_sites)


def _distinct_unit_rows(constraints: Floats) -> tuple[Floats, Ints]:
    """Drop rows of zeros, and repeats, which make EP too sure. Return the positions kept."""
    largest = np.abs(constraints).max(axis=1)
    positions = np.flatnonzero(largest)
    rows = unit(constraints[positions] / largest[positions, None])
    # Sorting by any generic projection brings equal rows together.
    projection = np.einsum("ij,j->i", rows, np.sin(np.arange(1.0, rows.shape[1] + 1)))
    order = np.argsort(projection, kind="stable")
    is_new = np.append(True, lengths(np.diff(rows[order], axis=0)) > 0)
    kept = np.sort(order[is_new])
    return rows[kept], positions[kept]


def _fit_with_care(rows: Floats, positions: Ints, failed: Whitening) -> Whitening:
    """Decide whether the cone is empty, and if not, fit it again from a better start."""
    inside, weights = widest_margin(rows)
    if not surely_inside(rows, inside):
        inside = failed.mean
    if not surely_inside(rows, inside):
        # The thinnest cones are only found in coordinates that widen them.
        factor = failed.factor / np.abs(failed.factor).max()
        stretched = rows @ factor
        if lengths(stretched).all():
            inside = factor @ widest_margin(unit(stretched))[0]
    if not surely_inside(rows, inside):
        raise EmptyVersionSpaceError(positions[weights > _NEGLIGIBLE_WEIGHT * weights.max()])

    # The weighted margins add up to about the widest margin, which tells the size of each.
    inside = unit(inside)
    widest = (rows @ inside).min()
    fit = fit_whitening(
        rows, np.array([(weights / widest) ** 2, weights / widest]), damping=0.5, max_sweeps=300
    )
    if surely_inside(rows, fit.mean):
        return fit
    radius = np.sqrt(len(inside))
    ball = np.eye(len(inside)) * radius * widest
    return Whitening(radius * inside, ball, np.zeros_like(failed.sites), converged=False)
