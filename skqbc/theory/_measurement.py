"""What a student has learnt, in the terms that the theory predicts."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from skqbc._utils.typing import Floats
from skqbc.estimators import AMPClassifier, GibbsCommitteeClassifier
from skqbc.samplers import log_volume, sample_version_space
from skqbc.theory._lessons import CLASSES, Run

# The error below which expectation propagation starts to run out of digits.
_TOO_THIN_FOR_EP = 1e-4
_N_DRAWS = 500


def measure(run: Run, query: Floats, seed: int) -> list[float]:
    """Return the three errors, the log volume and the gain, in the order of `Experiment`."""
    X, y, model = run.learner.X_training, run.learner.y_training, run.learner.estimator
    if y is None:
        return [0.5, 0.5, 0.5, 0.0, np.log(2) * len(query)]
    # Most of scikit-learn's models cannot be fitted until both classes have turned up.
    model_error = run.error(_coefficients(model)) if len(model.classes_) == 2 else 0.5
    if hasattr(model, "log_evidence_"):
        posterior = _gaussian_posterior(model, query)
    elif model_error < _TOO_THIN_FOR_EP and not (run.noise or run.flip_rate):
        posterior = _sampled_posterior(X * y[:, None], query, seed)
    else:
        ep = AMPClassifier(noise=run.noise, flip_rate=run.flip_rate, fit_intercept=False)
        ep.set_params(solver="ep", classes=CLASSES, random_state=seed)
        posterior = _gaussian_posterior(ep.fit(X, y), query)
    draws = model.members_ if isinstance(model, GibbsCommitteeClassifier) else posterior.draws
    return [
        run.error(draws),
        run.error(posterior.mean),
        model_error,
        posterior.log_volume / len(run.teacher),
        np.sum(entr(posterior.label_chance) + entr(1 - posterior.label_chance)),
    ]


class _Posterior(NamedTuple):
    draws: Floats
    mean: Floats
    log_volume: float
    label_chance: Floats  # for the next query, if there is one


def _gaussian_posterior(model: Any, query: Floats) -> _Posterior:
    draws = model.sample_scores(np.eye(model.n_features_in_))
    chance = model.predict_proba(query)[:, 0] if len(query) else np.empty(0)
    return _Posterior(draws, model.coef_, model.log_evidence_, chance)


def _sampled_posterior(constraints: Floats, query: Floats, seed: int) -> _Posterior:
    draws = sample_version_space(constraints, _N_DRAWS, random_state=seed)
    volume = log_volume(constraints, n_samples=_N_DRAWS, random_state=seed).estimate
    chance = (draws @ query.T > 0).mean(axis=0)
    return _Posterior(draws, draws.mean(axis=0, keepdims=True), volume, chance)


def _coefficients(model: Any) -> Floats:
    if not hasattr(model, "coef_") or np.any(getattr(model, "intercept_", 0)):
        raise ValueError(
            "The student must be a perceptron like its teacher: use a linear estimator with "
            f"fit_intercept=False, not this {type(model).__name__}."
        )
    return model.coef_
