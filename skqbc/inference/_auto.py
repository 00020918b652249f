"""The kernels and noise levels that ``kernel="auto"`` averages over.

Each kernel is the home ground of a usual classifier, so that the user need not guess among them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skqbc._utils.progress import track
from skqbc._utils.typing import Matrix
from skqbc.inference._evidence import KernelProblem, Noise
from skqbc.inference._kernels import Kernel, spaced_rows
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel
from skqbc.inference._mixture import Candidate, MixturePosterior, average
from skqbc.inference._radial import RadialKernel
from skqbc.inference._relevance import RelevanceKernel, class_shares, learn_relevance
from skqbc.inference._views import Present, Ranked, Rescaled, View

_LOW, _USUAL, _HIGH = 0.04, 0.1, 0.4
# Averaging hides errors far larger than this, in posterior standard deviations.
_TOLERANCE = 0.15
_ROWS_TO_LEARN_RELEVANCE = 600
_LABELS_FOR_DETAIL = 250


class Proposal(NamedTuple):
    name: str
    view: View
    rows: Matrix  # through the view
    kernel: Kernel
    noise_levels: tuple[float, ...]
    flattery: float = 0.0


def fit_auto(
    X: Matrix, labels: Likelihood, noise: Noise, fit_intercept: bool, seed: int
) -> MixturePosterior:
    """Fit every proposal at its noise levels, or at the one given, and average them."""
    candidates = []
    for proposal in track(_proposals(X, labels, fit_intercept), "Fitting kernels"):
        # Without noise, only a smooth kernel on all the columns is sure to fit any labels.
        if noise == 0 and proposal.name != "smooth":
            continue
        problem = KernelProblem(proposal.kernel, proposal.rows, labels, low_rank=True)
        for level in proposal.noise_levels if noise == "auto" else [noise]:
            posterior = problem.solve(level, None, _TOLERANCE)
            candidates.append(
                Candidate(proposal.name, level, proposal.view, posterior, proposal.flattery)
            )
    return average(candidates, labels, seed)


def _proposals(X: Matrix, labels: Likelihood, fit_intercept: bool) -> Iterator[Proposal]:
    offset = float(fit_intercept)

    view: View = Rescaled.fit(X)
    Z, even = view(X), np.ones(X.shape[1])
    yield Proposal("linear", view, Z, LinearKernel.fit(Z, fit_intercept), (_USUAL, _HIGH))
    smooth = RadialKernel.fit(RelevanceKernel.fit(Z, even, offset), Z, strength=0.3)
    yield Proposal("smooth", view, Z, smooth, (_USUAL,))
    gentle = RadialKernel.fit(RelevanceKernel.fit(Z, even, offset, length=2), Z, strength=0.15)
    yield Proposal("gentle", view, Z, gentle, (_LOW,))

    view = Present.fit(X) if sparse.issparse(X) else Ranked.fit(X)
    Z = view(X)
    shares = class_shares(Z, labels)
    yield Proposal("ranks", view, Z, RelevanceKernel.fit(Z, shares, offset), (_USUAL, _HIGH))

    some = spaced_rows(len(labels.codes), _ROWS_TO_LEARN_RELEVANCE)
    relevance, cost = learn_relevance(
        Z[some], replace(labels, codes=labels.codes[some]), np.sqrt(shares), offset
    )
    # The prior's cost is paid twice, because the best relevance flatters itself on few labels.
    selective = RelevanceKernel.fit(Z, relevance, offset)
    yield Proposal("selective", view, Z, selective, (_USUAL,), flattery=2 * cost)
    if len(labels.codes) > _LABELS_FOR_DETAIL:
        detailed = RelevanceKernel.fit(Z, relevance, offset, length=0.35)
        yield Proposal("detailed", view, Z, detailed, (_USUAL, _HIGH), flattery=2 * cost)
