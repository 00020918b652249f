"""A kernel that can also tell rows apart by how far out they lie."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_blas_funcs

from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._kernels import Kernel
from skqbc.inference._linear import LinearKernel

_FARTHEST = 3.0  # standard deviations


@dataclass(frozen=True)
class RadialKernel:
    """Adds a score proportional to the log distance from the labelled rows' centre.

    Classes often differ in spread, as normal and faulty cases do. In many dimensions a smooth
    kernel needs hundreds of labels to learn that.
    """

    base: Kernel
    centred: LinearKernel
    floor: float
    middle: float
    spread: float
    strength: float

    @classmethod
    def fit(cls, base: Kernel, X: Matrix, strength: float) -> RadialKernel:
        centred = LinearKernel(np.asarray(X.mean(axis=0)).ravel())
        squares = centred.diagonal(X)
        floor = 0.05 * float(squares.mean()) or 1.0
        logs = np.log(squares + floor)
        return cls(base, centred, floor, float(logs.mean()), max(float(logs.std()), 0.1), strength)

    def __call__(self, X: Matrix, Y: Matrix) -> Floats:
        transposed = self.base(X, Y).T
        add_outer = get_blas_funcs("ger", [transposed])
        return add_outer(1.0, self._radius(Y), self._radius(X), a=transposed, overwrite_a=True).T

    def diagonal(self, X: Matrix) -> Floats:
        return self.base.diagonal(X) + self._radius(X) ** 2

    def _radius(self, X: Matrix) -> Floats:
        standard = (np.log(self.centred.diagonal(X) + self.floor) - self.middle) / self.spread
        return self.strength * standard.clip(-_FARTHEST, _FARTHEST)
