"""How labels follow from latent scores, and what one label says about them.

Two classes share one score, and the label is its sign after Gaussian noise. More classes have a
score each, and the label is the largest after noise. Scores have shape (rows, 1) or
(rows, classes); a row's scores share one variance.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import entr, log_ndtr

from skqbc._utils.typing import Floats, Ints
from skqbc.inference._probit import probit_site, with_flips

# A hard label on a score that is known exactly would otherwise divide by zero.
_SMALLEST_VARIANCE = 1e-200


def class_log_proba(mean: Floats, variance: Floats | float, flip_rate: float = 0.0) -> Floats:
    """Log probability of each class, given the scores' variance with the noise included."""
    u = mean / np.sqrt(np.maximum(variance, _SMALLEST_VARIANCE)).reshape(-1, 1)
    if u.shape[1] == 1:
        log_proba = log_ndtr(np.hstack([-u, u]))
    else:
        from skqbc.inference._argmax import argmax_log_proba

        log_proba = argmax_log_proba(u)
    return with_flips(log_proba, flip_rate, log_proba.shape[1])[0] if flip_rate else log_proba


class Tilt(NamedTuple):
    """ln Z of each label, and its derivatives in the mean of that row's scores."""

    log_z: Floats
    slope: Floats  # g, shaped like the scores
    curvature: Floats  # Γ, one per row


@dataclass(frozen=True)
class Likelihood:
    """The observed classes, as codes from 0, and the noise they were observed through."""

    codes: Ints
    n_classes: int
    noise_variance: float = 0.0
    flip_rate: float = 0.0

    @property
    def n_scores(self) -> int:
        return 1 if self.n_classes == 2 else self.n_classes

    @property
    def flip_entropy(self) -> float:
        rivals = self.n_classes - 1
        return float(entr(1 - self.flip_rate) + rivals * entr(self.flip_rate / rivals))

    def tilt(self, mean: Floats, variance: Floats) -> Tilt:
        """Weigh each label against a Gaussian belief about its row's scores."""
        total = np.maximum(variance + self.noise_variance, _SMALLEST_VARIANCE)
        spread = np.sqrt(total)[:, None]
        if self.n_classes == 2:
            signs = 2.0 * self.codes - 1
            log_z, ratio, curvature = probit_site(signs * (mean / spread)[:, 0], self.flip_rate)
            slope = (signs * ratio)[:, None]
        else:
            log_z, slope, curvature = self._tilt_argmax(mean / spread)
        return Tilt(log_z, slope / spread, curvature / total)

    def _tilt_argmax(self, u: Floats) -> Tilt:
        from skqbc.inference._argmax import argmax_site

        log_z, slope = argmax_site(u, self.codes)
        if self.flip_rate:
            log_z, unflipped = with_flips(log_z, self.flip_rate, self.n_classes)
            slope = unflipped[:, None] * slope
        # All classes share one curvature, and so one covariance: the mean over the directions that
        # a label can see. As Z ignores the scale of the scores, their sum follows from the slope.
        curvature = np.sum(slope * (slope + u), axis=1) / (self.n_classes - 1)
        return Tilt(log_z, slope, np.minimum(curvature, 1))
