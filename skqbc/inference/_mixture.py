"""Several Gaussian posteriors for the same labels, averaged into one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.linalg import cholesky, lapack
from scipy.special import logsumexp, softmax

from skqbc._utils.rows import row_chunks
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._gaussian import EPPosterior, GaussianPosterior
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._views import Space, View

# No candidate is the true model, so none should win as fast as Bayes' rule would let it.
_TEMPERATURE = 3.0
_SMALLEST_SHARE = 0.1  # of the largest weight; lesser candidates cost time and change nothing
_ROWS_IN_CACHE = 500
_SHARPENINGS = 2.0 ** np.linspace(-1, 2, 13)
_SHARPENING_SPREAD = 0.5
# Among many classes a label is often the only one of its kind nearby, so leaving it out costs more
# than a new row suffers. The power was fitted to test Brier scores on four data sets.
_RIVALS_POWER = 0.18


class Candidate(NamedTuple):
    name: str
    noise: float
    view: View
    metric: Floats  # factors on the view's columns that make distances typically equal
    posterior: EPPosterior
    # What fitting the kernel to the labels has added to the evidence without earning it, in nats.
    flattery: float = 0.0


class Part(NamedTuple):
    view: View
    posterior: EPPosterior
    weight: float
    mean_factor: float
    variance_factor: float


@dataclass(frozen=True, kw_only=True)
class MixturePosterior(GaussianPosterior):
    """Weighted means of the parts' means and variances, in a unit common to all. Heaviest first."""

    parts: tuple[Part, ...]  # one for each kernel
    weights: dict[tuple[str, float], float]  # by kernel and noise level
    space: Space

    def mean_scores(self, X: Matrix) -> Floats:
        return np.sum([p.mean_factor * p.posterior.mean_scores(Z) for p, Z in self._views(X)], 0)

    def moments(self, X: Matrix) -> tuple[Floats, Floats]:
        blocks = [
            _blend(self.parts, [part.posterior.moments(Z) for part, Z in self._views(rows)])
            for _, rows in row_chunks(X, None if sparse.issparse(X) else _ROWS_IN_CACHE)
        ]
        means, variances = zip(*blocks, strict=True)
        return np.concatenate(means), np.concatenate(variances)

    def deviations(self, X: Matrix, n_draws: int, rng: np.random.Generator) -> Floats:
        draws = [
            np.sqrt(part.variance_factor) * part.posterior.deviations(Z, n_draws, rng)
            for part, Z in self._views(X)
        ]
        return np.sum(draws, axis=0)

    def joint_moments(self, X: Matrix, n_columns: int) -> tuple[Floats, Floats, Floats]:
        moments, total = [], np.zeros((X.shape[0], n_columns))
        for part, Z in self._views(X):
            mean, variance, covariance = part.posterior.joint_moments(Z, n_columns)
            moments.append((mean, variance))
            covariance *= part.variance_factor
            total += covariance
        return *_blend(self.parts, moments), total

    def coarse_scores(self, dtype: DTypeLike) -> Callable[[Matrix], Floats]:
        """The heaviest part's mean scores, which in single precision cost a tenth of all."""
        view, posterior = (_cast(piece, dtype) for piece in self.parts[0][:2])
        return lambda X: posterior.mean_scores(view(X))

    def _views(self, X: Matrix) -> Iterator[tuple[Part, Matrix]]:
        """Yield each part with its view of ``X``, computing a shared view once."""
        views = {id(part.view): part.view for part in self.parts}
        seen = {key: view(X) for key, view in views.items()}
        return ((part, seen[id(part.view)]) for part in self.parts)


def average(candidates: Sequence[Candidate], labels: Likelihood, seed: int) -> MixturePosterior:
    """Weigh candidates by how well they predict the labels: in turn, and each from all others."""
    evidence = np.array([c.posterior.log_evidence - c.flattery for c in candidates])
    held_out = np.array([_held_out_log_proba(c.posterior) - c.flattery for c in candidates])
    weights = softmax((evidence + held_out) / (2 * _TEMPERATURE))
    kept = [i for i in np.argsort(-weights) if weights[i] >= _SMALLEST_SHARE * weights.max()]
    weights /= weights[kept].sum()
    parts = [_part(candidates[i], weights[i]) for i in kept]

    cavities = [(part.posterior.cavity_mean, part.posterior.cavity_variance) for part in parts]
    mean, variance = _blend(parts, cavities)
    noise = sum(part.variance_factor * part.posterior.likelihood.noise_variance for part in parts)
    likelihood = replace(labels, noise_variance=noise)
    sharpening = _sharpening(likelihood, mean, variance)
    for_new_rows = sharpening * (labels.n_classes - 1) ** _RIVALS_POWER
    by_kernel = defaultdict(list)
    for i, part in zip(kept, parts, strict=True):
        by_kernel[candidates[i].name].append(part)
    merged = sorted(map(_merged, by_kernel.values()), key=lambda part: -part.weight)
    return MixturePosterior(
        likelihood=likelihood,
        log_evidence=float(logsumexp(evidence, b=1 / len(evidence))),
        cavity_mean=sharpening * mean,
        cavity_variance=variance,
        converged=parts[0].posterior.converged,
        n_sweeps=parts[0].posterior.n_sweeps,
        seed=seed,
        parts=tuple(part._replace(mean_factor=for_new_rows * part.mean_factor) for part in merged),
        weights={candidates[i][:2]: float(weights[i]) for i in kept},
        space=Space.blend([(candidates[i].view, candidates[i].metric, weights[i]) for i in kept]),
    )


def _part(candidate: Candidate, weight: float) -> Part:
    posterior = candidate.posterior
    doubt = float(posterior.cavity_variance.mean()) + posterior.likelihood.noise_variance
    return Part(candidate.view, posterior, weight, weight / np.sqrt(doubt), weight / doubt)


def _merged(parts: list[Part]) -> Part:
    """Join the noise levels of one kernel, so that new rows pass through that kernel once.

    Means are linear in the weights, and variances in rootᵀ root, so nothing is lost.
    """
    if len(parts) == 1:
        return parts[0]
    weight, mean_factor, variance_factor = np.sum([part[2:] for part in parts], axis=0)
    weights = np.sum([p.mean_factor * p.posterior.weights for p in parts], axis=0) / mean_factor
    square = sum(p.variance_factor * lapack.dlauum(p.posterior.root, lower=True)[0] for p in parts)
    # In reverse order, so that the root is again lower triangular.
    root = np.asfortranarray(cholesky(np.flip(square) / variance_factor)[::-1, ::-1])
    posterior = replace(parts[0].posterior, weights=weights, root=root)
    return Part(parts[0].view, posterior, weight, mean_factor, variance_factor)


def _blend(parts: Sequence[Part], moments: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    means, variances = map(np.array, zip(*moments, strict=True))
    mean_factors, variance_factors = np.array([part[-2:] for part in parts]).T
    return np.tensordot(mean_factors, means, axes=1), variance_factors @ variances


def _held_out_log_proba(posterior: GaussianPosterior) -> float:
    tilt = posterior.likelihood.tilt(posterior.cavity_mean, posterior.cavity_variance)
    return float(tilt.log_z.sum())


def _sharpening(likelihood: Likelihood, mean: Floats, variance: Floats) -> float:
    """The factor on the scores that best predicts each label from the others.

    With many features a Gaussian process puts every new row far from all labels, and is far less
    sure than it is right.
    """
    fits = [likelihood.tilt(factor * mean, variance).log_z.sum() for factor in _SHARPENINGS]
    log_prior = -((np.log(_SHARPENINGS) / _SHARPENING_SPREAD) ** 2) / 2
    return float(softmax(fits + log_prior) @ _SHARPENINGS)


def _cast(value: Any, dtype: DTypeLike) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        changes = {f.name: _cast(getattr(value, f.name), dtype) for f in fields(value)}
        return replace(value, **changes)
    return value.astype(dtype) if getattr(value, "dtype", None) == np.float64 else value
