"""A committee of exact draws from the posterior."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.checks import check_choice
from skqbc._utils.random import RandomState
from skqbc._utils.typing import Matrix
from skqbc.estimators._base import check_noise
from skqbc.estimators._committee import CommitteeClassifier
from skqbc.estimators._gibbs_draw import CommitteeDraw, check_size
from skqbc.estimators._members import Members
from skqbc.inference._evidence import Noise, choose_noise
from skqbc.inference._kernels import KERNEL_NAMES, KernelChoice, fit_kernel, spaced_rows
from skqbc.inference._likelihood import Likelihood
from skqbc.samplers._chains import count_threads
from skqbc.samplers._sample import METHODS, MOVES_AFTER_A_LABEL, count_steps

_ROWS_FOR_NOISE = 1000


class GibbsCommitteeClassifier(CommitteeClassifier):
    """A committee drawn exactly from the posterior, as in query by committee [1]_.

    Each class has a latent score under a Gaussian prior, and a row's label is the class whose
    score is largest after Gaussian noise. Two classes share one score. With ``noise=0`` the
    members are uniform on the version space, and each fits every label.

    Parameters
    ----------
    n_members : int, default=32
        The size of the committee.
    noise : float or "auto", default="auto"
        The noise's standard deviation, as a multiple of the prior's root-mean-square score.
        ``"auto"`` chooses it by evidence, again whenever the labels have grown by about a fifth.
    kernel : {"linear", "rbf", "matern", "laplace"} or callable, default="linear"
        The prior covariance of the scores. A callable maps two sets of rows to their covariances.
    fit_intercept : bool, default=True
        Whether scores have an offset. If not, a linear model uses ``X`` exactly as given.
    sampler : {"auto", "billiard", "hmc", "metropolis"}, default="auto"
        See :func:`skqbc.samplers.sample_version_space`.
    n_steps : int, default=None
        Moves of a chain for each member: by default 3 flights, or 1,024 Metropolis steps.
    classes : array-like, default=None
        All classes there can be. By default a new class may turn up at any time.
    n_jobs : int, default=None
        Threads to run chains on; -1 uses every core. It does not change the members.
    random_state : int, Generator or RandomState, default=None
        The seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, in the order of the probability columns.
    noise_ : float
        The noise level used.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The members' mean coefficients. Linear kernel only.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The members' mean intercepts. Linear kernel only.
    members_ : ndarray of shape (n_members, n_features)
        Each member's coefficients, of unit length if there is neither noise nor an intercept.
        Linear kernel and two classes only.
    member_intercepts_ : ndarray of shape (n_members,)
        Each member's intercept. Linear kernel and two classes only.
    n_features_in_ : int
        The number of features.

    Raises
    ------
    EmptyVersionSpaceError
        From ``fit`` or ``partial_fit``, if ``noise=0`` and no member can fit every label.

    References
    ----------
    .. [1] Seung, Opper and Sompolinsky, "Query by Committee", COLT 1992.

    Examples
    --------
    >>> from skqbc import GibbsCommitteeClassifier
    >>> committee = GibbsCommitteeClassifier(noise=0, random_state=0)
    >>> committee = committee.fit([[0.0], [10.0]], ["low", "high"])
    >>> committee.query([[-3.0], [5.0], [12.0]])
    array([1])
    >>> committee.partial_fit([[5.0]], ["high"]).predict([[-1.0], [6.0]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        n_members: int = 32,
        *,
        noise: Noise = "auto",
        kernel: KernelChoice = "linear",
        fit_intercept: bool = True,
        sampler: str = "auto",
        n_steps: int | None = None,
        classes: ArrayLike | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.n_members = n_members
        self.noise = noise
        self.kernel = kernel
        self.fit_intercept = fit_intercept
        self.sampler = sampler
        self.n_steps = n_steps
        self.classes = classes
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        check_noise(self.noise)
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, KERNEL_NAMES)
        check_choice("sampler", self.sampler, METHODS)

    def _infer(self, X: Matrix, labels: Likelihood, previous: Members | None) -> Members:
        n_members, method = int(self.n_members), self.sampler
        n_steps = count_steps(self.n_steps, method, MOVES_AFTER_A_LABEL)
        noise, n_threads = check_noise(self.noise), count_threads(self.n_jobs)
        kernel = fit_kernel(self.kernel, X, self.fit_intercept)
        check_size(kernel, X, labels, n_members)

        if noise == "auto":
            n_used = _round_down(X.shape[0])
            if previous is not None and _round_down(previous.n_labels) == n_used:
                noise = self.noise_
            else:
                noise = self._choose_noise(X, labels, n_used)
        if previous is not None and noise != self.noise_:
            previous = None
        self.noise_: float = noise
        rng = np.random.default_rng([self._seed, X.shape[0]])
        return CommitteeDraw(
            kernel, X, labels, noise, n_members, method, n_steps, n_threads, rng, previous
        ).run()

    def _choose_noise(self, X: Matrix, labels: Likelihood, n_used: int) -> float:
        used = np.arange(n_used)[spaced_rows(n_used, _ROWS_FOR_NOISE)]
        kernel = fit_kernel(self.kernel, X[used], self.fit_intercept)
        return choose_noise(kernel, X[used], replace(labels, codes=labels.codes[used]))


def _round_down(n_labels: int) -> int:
    """Keep three binary digits: ..., 64, 80, 96, 112, 128, 160, ..."""
    dropped = max(0, n_labels.bit_length() - 3)
    return n_labels >> dropped << dropped
