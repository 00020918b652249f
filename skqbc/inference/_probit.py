"""The probability of a sign seen through Gaussian noise and random flips, safe in the tails."""

from __future__ import annotations

import numpy as np
from scipy.special import erfcx, log_ndtr

from skqbc._utils.typing import Floats

_FAR_TAIL = -100.0


def probit_site(u: Floats, flip_rate: float = 0.0) -> tuple[Floats, Floats, Floats]:
    """Return ln Z and its first two derivatives in u, the second with its sign turned.

    Z = ρ + (1 − 2ρ) Φ(u) is the probability of a label whose standardised margin is u.
    """
    u = np.asarray(u, dtype=float)
    log_z = log_ndtr(u)
    ratio = np.sqrt(2 / np.pi) / erfcx(-u / np.sqrt(2))
    # ratio + u cancels in the far tail, where the series is exact to rounding.
    inverse_square = np.square(1 / np.minimum(u, _FAR_TAIL))
    series = 1 - inverse_square + 6 * inverse_square**2
    curvature = np.where(u < _FAR_TAIL, series, ratio * (ratio + u))
    if flip_rate == 0:
        return log_z, ratio, curvature
    log_z, unflipped = with_flips(log_z, flip_rate, n_classes=2)
    return log_z, unflipped * ratio, unflipped * (curvature - (1 - unflipped) * ratio**2)


def with_flips(log_z: Floats, flip_rate: float, n_classes: int) -> tuple[Floats, Floats]:
    """Mix in labels changed at random; also return the share of Z that is not due to them."""
    floor = flip_rate / (n_classes - 1)
    log_unflipped = np.log1p(-n_classes * floor) + log_z
    mixed = np.logaddexp(np.log(floor), log_unflipped)
    return mixed, np.exp(log_unflipped - mixed)
