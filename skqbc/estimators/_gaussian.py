"""What the two estimators with Gaussian posteriors share."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skqbc._utils.typing import Floats, Matrix, Rows
from skqbc.estimators._base import BayesianClassifier
from skqbc.inference._gaussian import GaussianPosterior
from skqbc.inference._likelihood import Likelihood


class GaussianClassifier(BayesianClassifier):
    """A classifier that also knows its evidence, and what it would say without each label."""

    _posterior: GaussianPosterior

    @abstractmethod
    def _solve(self, X: Matrix, labels: Likelihood, previous: Any) -> GaussianPosterior:
        """Do the work of `_infer`."""

    def leave_one_out_proba(self) -> Floats:
        """Return each labelled row's class probabilities, given all the other labels.

        They are a by-product of the fit, so this costs next to nothing.
        """
        check_is_fitted(self)
        if len(self.classes_) == 1:
            return np.ones((len(self._y), 1))
        return np.exp(self._posterior.leave_one_out_log_proba())

    def information_gain(self, X: Rows) -> Floats:
        """Return how much each row's label is expected to tell about the model, in nats."""
        return self._per_row(lambda model, rows: model._posterior.information_gain(rows), X)

    def _infer(self, X: Matrix, labels: Likelihood, previous: Any) -> GaussianPosterior:
        posterior = self._solve(X, labels, previous)
        if not posterior.converged:
            warnings.warn(
                "Expectation propagation did not converge, so probabilities and log_evidence_ "
                'are rough. Raise noise, or use noise="auto".',
                ConvergenceWarning,
                stacklevel=5,
            )
        self.log_evidence_ = posterior.log_evidence
        return posterior
