"""A Gaussian fitted to a cone by expectation propagation (EP).

The fit only chooses coordinates and a starting point, so its errors cost speed, never exactness.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from skqbc._utils.progress import track
from skqbc._utils.typing import Floats
from skqbc.inference._probit import probit_site

_MEAN_TOLERANCE = 0.1  # in standard deviations
_LOG_VARIANCE_TOLERANCE = 0.3
_TOTAL_TOLERANCE = 0.3
_COLLAPSED = 0.3
_DEEPEST_CAVITY = -1e3  # further behind a wall, a site's update is lost to cancellation


class Whitening(NamedTuple):
    """The Gaussian N(mean, factor @ factor.T), and the sites that give it."""

    mean: Floats
    factor: Floats
    sites: Floats  # shape (2, rows): precisions and shifts
    converged: bool


def fit_whitening(rows: Floats, sites: Floats, *, damping: float, max_sweeps: int) -> Whitening:
    """Fit the standard Gaussian restricted to ``rows @ w > 0``, starting from ``sites``.

    The factor is refined by products. The precision matrix is never formed, since its
    condition number is one over the cone's squared width.
    """
    dimension = rows.shape[1]
    factor = np.eye(dimension)
    whitened = rows
    if sites.any():
        root = np.linalg.qr(np.vstack([np.sqrt(sites[0])[:, None] * rows, factor]), mode="r")
        factor = lapack.dtrtri(root)[0]
        whitened = rows @ factor
    fit = Whitening(np.zeros(dimension), factor, sites, converged=False)
    step, push = damping, 0.0

    # An empty cone drives the sites to infinity. The loop then ends without converging.
    with np.errstate(all="ignore"):
        for _ in track(range(max_sweeps), "Fitting the version space"):
            weighted = np.sqrt(sites[0])[:, None] * whitened
            root, failed = lapack.dpotrf(factor.T @ factor + weighted.T @ weighted)
            if failed or not np.isfinite(root).all():
                break
            correction = lapack.dtrtri(root)[0]
            factor, whitened = factor @ correction, whitened @ correction
            pull = sites[1] @ whitened
            mean, margins = factor @ pull, whitened @ pull
            variances = np.einsum("ij,ij->i", whitened, whitened)
            target, matched = _match_moments(margins, variances, sites)
            if not np.isfinite(target).all():
                break
            fit = Whitening(mean, factor, sites, matched and bool(margins.min() > 0))
            if fit.converged:
                break
            # Similar rows all push the same way at once, overshoot, and swing back.
            last_push, push = push, (target[0] - sites[0]) @ variances
            step = step / 2 if push * last_push < 0 else min(1.1 * step, damping)
            sites = _rescaled(sites + step * (target - sites), mean, factor)
    return fit


def _rescaled(sites: Floats, mean: Floats, factor: Floats) -> Floats:
    """Restore E|w|² = d, which holds in any cone. Otherwise thin cones collapse to the origin."""
    located, spread = float(mean @ mean), float(np.vdot(factor, factor))
    # The radius keeps a variance of about a half. While it does, nothing has collapsed.
    scale = min(1.0, (located + spread) / len(mean)) if spread < _COLLAPSED else 1.0
    return sites * [[scale], [np.sqrt(scale)]]


def _match_moments(means: Floats, variances: Floats, sites: Floats) -> tuple[Floats, bool]:
    """Return the sites that match each truncated cavity, and whether these nearly do."""
    cavity_share = np.maximum(1 - sites[0] * variances, 1e-12)
    cavity_sd = np.sqrt(variances / cavity_share)
    u = np.maximum((means - variances * sites[1]) / (cavity_share * cavity_sd), _DEEPEST_CAVITY)
    _, ratio, curvature = probit_site(u)
    kept = 1 - curvature  # the share of the cavity's variance that truncation leaves
    mean_error = np.abs(cavity_sd * (u + ratio) - means) / np.sqrt(variances)
    target = np.array([curvature / cavity_sd, ratio + curvature * u]) / (kept * cavity_sd)
    matched = (
        mean_error.max() < _MEAN_TOLERANCE
        and np.abs(np.log(kept / cavity_share)).max() < _LOG_VARIANCE_TOLERANCE
        # Among very many rows, each site can be nearly right and their sum far off.
        and np.abs(target[0] - sites[0]) @ variances < _TOTAL_TOLERANCE * (sites[0] @ variances)
    )
    return target, bool(matched)
