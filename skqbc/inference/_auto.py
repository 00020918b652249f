"""The kernels and noise levels that ``kernel="auto"`` averages over.

Each kernel is the home ground of a usual classifier, so that the user need not guess among them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skqbc._utils.progress import track
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._evidence import KernelProblem, Noise
from skqbc.inference._kernels import Kernel, spaced_rows
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel
from skqbc.inference._mixture import Candidate, MixturePosterior, average
from skqbc.inference._radial import RadialKernel
from skqbc.inference._relevance import RelevanceKernel, class_shares, forest_shares, learn_relevance
from skqbc.inference._views import Present, Ranked, Rescaled, View

_LOW, _USUAL, _HIGH = 0.04, 0.1, 0.4
# Averaging hides errors far larger than this, in posterior standard deviations.
_TOLERANCE = 0.15
_ROWS_TO_LEARN_RELEVANCE = 600
_LABELS_FOR_DETAIL, _SHORT = 250, 0.35
_MOST_CLASSES_FOR_TREES = 20  # each node holds a count for every class
# Weighing columns by the labels raises the evidence even by chance, until the labels run out.
_FLATTERY_PER_COLUMN = 0.07


class Proposal(NamedTuple):
    name: str
    view: View
    rows: Matrix  # through the view
    relevance: Floats
    noise_levels: tuple[float, ...]
    length: float | None = 1.0  # None for a linear kernel
    radial: float = 0.0
    flattery: float = 0.0

    def kernel(self, fit_intercept: bool) -> Kernel:
        if self.length is None:
            return LinearKernel.fit(self.rows, fit_intercept)
        kernel = RelevanceKernel.fit(self.rows, self.relevance, float(fit_intercept), self.length)
        return RadialKernel.fit(kernel, self.rows, self.radial) if self.radial else kernel


def fit_auto(
    X: Matrix, labels: Likelihood, noise: Noise, fit_intercept: bool, seed: int
) -> MixturePosterior:
    """Fit every proposal at its noise levels, or at the one given, and average them."""
    proposals, candidates = _proposals(X, labels, fit_intercept), []
    if noise == 0:
        # Only a smooth kernel on all the columns is sure to fit any labels. Prepare no later one.
        proposals = islice((proposal for proposal in proposals if proposal.name == "smooth"), 1)
    for proposal in track(proposals, "Fitting kernels"):
        name, view, rows, relevance, noise_levels = proposal[:5]
        problem = KernelProblem(proposal.kernel(fit_intercept), rows, labels, low_rank=True)
        metric = RelevanceKernel.fit(rows, relevance, offset=0).factors
        for level in noise_levels if noise == "auto" else [noise]:
            posterior = problem.solve(level, None, _TOLERANCE)
            candidates.append(Candidate(name, level, view, metric, posterior, proposal.flattery))
    return average(candidates, labels, seed)


def _proposals(X: Matrix, labels: Likelihood, fit_intercept: bool) -> Iterator[Proposal]:
    view: View = Rescaled.fit(X)
    rows, even = view(X), np.ones(X.shape[1])
    yield Proposal("linear", view, rows, even, (_USUAL, _HIGH), length=None)
    yield Proposal("smooth", view, rows, even, (_USUAL,), radial=0.3)
    yield Proposal("gentle", view, rows, even, (_LOW,), length=2.0, radial=0.15)

    view = Present.fit(X) if sparse.issparse(X) else Ranked.fit(X)
    rows = view(X)
    shares = class_shares(rows, labels)
    flattery = _FLATTERY_PER_COLUMN / (1 / rows.shape[0] + 1 / rows.shape[1])
    yield Proposal("ranks", view, rows, shares, (_USUAL, _HIGH), flattery=flattery)

    n_labels = len(labels.codes)
    some = spaced_rows(n_labels, _ROWS_TO_LEARN_RELEVANCE)

    def climbed(name: str, guess: Floats, length: float) -> Proposal:
        few = replace(labels, codes=labels.codes[some])
        relevance, cost = learn_relevance(rows[some], few, guess, float(fit_intercept), length)
        # The prior's cost is paid twice, because the best relevance flatters itself on few labels.
        penalty = flattery / 2 + 2 * cost
        return Proposal(name, view, rows, relevance, (_USUAL,), length, flattery=penalty)

    yield (selective := climbed("selective", np.sqrt(shares), length=1.0))
    if n_labels > _LABELS_FOR_DETAIL:
        yield selective._replace(name="detailed", length=_SHORT, noise_levels=(_USUAL, _HIGH))
    suits_trees = labels.n_classes <= _MOST_CLASSES_FOR_TREES and not sparse.issparse(rows)
    if n_labels > _ROWS_TO_LEARN_RELEVANCE and suits_trees:
        yield climbed("forest", forest_shares(rows, labels), _SHORT)
