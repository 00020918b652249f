"""The perceptron algorithm, for any number of classes, on rows in compressed sparse form."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from skqbc._utils.compiled import compiled
from skqbc._utils.typing import Floats, Ints, Matrix
from skqbc.inference._linear import LinearKernel
from skqbc.samplers._chains import moves_per_call


class Perceptron:
    """Trains on one set of rows, scaled to unit length, in any order that it is given."""

    def __init__(self, kernel: LinearKernel, X: Matrix, codes: Ints, n_classes: int) -> None:
        self.n_scores = 1 if n_classes == 2 else n_classes
        # Sparse rows are centred through their products with the centre, to keep them sparse.
        overlaps, constant = np.zeros(X.shape[0]), 0.0
        if sparse.issparse(X) and kernel.centre is not None:
            overlaps = X @ kernel.centre
            constant = float(kernel.centre @ kernel.centre + kernel.bias**2)
        rows = X if sparse.issparse(X) else sparse.csr_array(kernel.features(X))
        lengths = np.sqrt(kernel.diagonal(X))
        steps = np.divide(1, lengths, np.zeros(len(lengths)), where=lengths > 0)
        self.width = rows.shape[1]
        self.passes_per_call = moves_per_call((rows.nnz + 10 * len(codes)) * self.n_scores)
        self._table = (
            rows.data.copy(),
            rows.indices.astype(np.uint32),
            rows.indptr.astype(np.uint64),
            overlaps,
            constant,
            steps,
            codes.astype(np.int64),
        )

    def train(self, order: Ints, max_passes: int) -> tuple[Floats, int, bool]:
        """Return each row's weight in each score, the passes made, and whether every label fits.

        If some label still does not, the weights are their mean over the last pass.
        """
        row_weights = np.zeros((len(order), self.n_scores))
        weights, sums = np.zeros((self.n_scores, self.width)), np.zeros((2, self.n_scores))
        for done in range(0, max_passes, self.passes_per_call):
            n_passes = min(self.passes_per_call, max_passes - done)
            last = max_passes - 1 - done
            n_wrong = _passes(*self._table, order, n_passes, last, weights, sums, row_weights)
            if n_wrong < n_passes:
                return row_weights, done + n_wrong + 1, True
        return row_weights, max_passes, False


@compiled
def _passes(
    values: Floats,
    columns: Ints,
    row_starts: Ints,
    overlaps: Floats,
    constant: float,
    steps: Floats,
    codes: Ints,
    order: Ints,
    n_passes: int,
    last_pass: int,
    weights: Floats,
    sums: Floats,
    row_weights: Floats,
) -> int:
    """Go over the rows until a pass makes no mistake. Return the number of passes before it.

    ``sums`` holds the total of ``row_weights``, and their total weighted by ``overlaps``.
    """
    n_scores = len(weights)
    for done in range(n_passes):
        n_mistakes = 0
        for position in range(len(order)):
            i = order[position]
            # Two classes share the second one's score, and the first one's stays at zero.
            own, own_score, rival, rival_score = codes[i], 0.0, -1, -np.inf
            if n_scores == 1:
                own, rival_score = (0, 0.0) if own == 1 else (-1, -np.inf)
            for k in range(n_scores):
                score = sums[0, k] * (constant - overlaps[i]) - sums[1, k]
                for entry in range(row_starts[i], row_starts[i + 1]):
                    score += weights[k, columns[entry]] * values[entry]
                if k == own:
                    own_score = score
                elif score > rival_score:
                    rival, rival_score = k, score
            if own_score > rival_score or steps[i] == 0:
                continue
            n_mistakes += 1
            share = 1 - position / len(order) if done == last_pass else 1.0
            for k, step in ((own, steps[i]), (rival, -steps[i])):
                if k >= 0:
                    for entry in range(row_starts[i], row_starts[i + 1]):
                        weights[k, columns[entry]] += step * values[entry]
                    sums[0, k] += step
                    sums[1, k] += step * overlaps[i]
                    row_weights[i, k] += step * share
        if n_mistakes == 0:
            return done
    return n_passes
