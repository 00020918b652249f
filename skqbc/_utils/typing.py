"""Array types used in annotations."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]
# Checked numbers: a two-dimensional array or a CSR matrix.
Matrix: TypeAlias = Any
# Whatever a user holds rows in: an array, a DataFrame, a sparse matrix, a list of texts.
Rows: TypeAlias = Any
