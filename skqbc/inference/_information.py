"""How much a row's label is expected to tell about its latent score, in nats."""

from __future__ import annotations

import numpy as np
from scipy.special import entr, ndtr

from skqbc._utils.typing import Floats

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)


def mutual_information(member_proba: Floats) -> Floats:
    """From probabilities of shape (members, rows, classes): the mean divergence from their mean."""
    gain = entr(member_proba.mean(axis=0)) - entr(member_proba).mean(axis=0)
    return gain.sum(axis=1).clip(0)


def probit_information(mean: Floats, variance: Floats, noise_variance: float) -> Floats:
    """For one normal score per row: the label's entropy, less its mean entropy given the score."""
    total = np.maximum(variance + noise_variance, 1e-200)
    u, noise_share = mean / np.sqrt(total), noise_variance / total
    # The entropy given the score is about a normal bump, however wide the belief. So the nodes sit
    # on the product of the two, and only the bump's departure from a normal is integrated.
    t = (u * np.sqrt(noise_share))[:, None] + np.sqrt(variance / total)[:, None] * _NODES
    t = t.clip(-30, 30)
    departure = (_sign_entropy(t) * np.exp(t**2 / 2)) @ _WEIGHTS / _WEIGHTS.sum()
    gain = _sign_entropy(u) - np.sqrt(noise_share) * np.exp(-(u**2) / 2) * departure
    return np.where(variance > 0, gain.clip(0), 0)


def _sign_entropy(u: Floats) -> Floats:
    rare = ndtr(-np.abs(u))
    return entr(rare) - (1 - rare) * np.log1p(-rare)
