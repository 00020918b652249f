"""The default classifier: Gaussian processes inferred by expectation propagation."""

from __future__ import annotations

from numpy.typing import ArrayLike

from skqbc._utils.random import RandomState
from skqbc._utils.typing import Matrix
from skqbc.estimators._base import check_noise
from skqbc.estimators._gaussian import GaussianClassifier
from skqbc.estimators._separable import require_separable
from skqbc.inference._evidence import Noise, fit_ep
from skqbc.inference._gaussian import GaussianPosterior
from skqbc.inference._kernels import KernelChoice, fit_kernel
from skqbc.inference._likelihood import Likelihood
from skqbc.strategies import Margin, Strategy


class EPClassifier(GaussianClassifier):
    """A Gaussian process classifier, inferred by expectation propagation."""

    def __init__(
        self,
        *,
        noise: Noise = "auto",
        kernel: KernelChoice = "auto",
        fit_intercept: bool = True,
        classes: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.noise = noise
        self.kernel = kernel
        self.fit_intercept = fit_intercept
        self.classes = classes
        self.random_state = random_state

    def _solve(
        self, X: Matrix, labels: Likelihood, previous: GaussianPosterior | None
    ) -> GaussianPosterior:
        noise = check_noise(self.noise)
        kernel = fit_kernel(
            "matern" if self.kernel == "auto" else self.kernel, X, self.fit_intercept
        )
        if noise == 0:
            require_separable(kernel, X, labels, guess=previous)
        self.noise_, posterior = fit_ep(kernel, X, labels, noise, start=previous, seed=self._seed)
        return posterior

    def _default_strategy(self, random_state: RandomState) -> Strategy:
        return Margin(random_state=random_state)
