"""Arrays in the form that the compiled loops run fastest on."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from skqbc._utils.typing import Floats

_CACHE_LINE = 64  # bytes


def whole_registers(length: int, multiple: int = 16) -> int:
    """Round a loop's length up, so that it has no scalar remainder."""
    return -(-length // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: DTypeLike, corner: Any = None) -> NDArray[Any]:
    """Return zeros that start on a cache line, with ``corner`` in their first entries."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    offset = -memory.ctypes.data % _CACHE_LINE
    array = memory[offset : offset + n_bytes].view(dtype).reshape(shape)
    if corner is not None:
        array[tuple(map(slice, corner.shape))] = corner
    return array


def normals(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Return standard normals in single precision, by Box and Muller's vectorised method."""
    size = math.prod(shape)
    pairs = rng.random((2, -(-size // 2)), np.float32)
    radii, angles = np.sqrt(-2 * np.log(1 - pairs[0])), pairs[1] * np.float32(2 * np.pi)
    np.cos(angles, out=pairs[0])
    np.sin(angles, out=pairs[1])
    pairs *= radii
    return pairs.ravel()[:size].reshape(shape)
