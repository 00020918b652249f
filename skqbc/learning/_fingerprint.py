"""A digest of a pool's values. It is part of the file format, so it must never change."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Set
from datetime import date, datetime, timedelta
from numbers import Integral, Real

import numpy as np
import pandas as pd
from scipy import sparse

from skqbc._utils.progress import track
from skqbc._utils.rows import count_rows, is_dask, take_rows
from skqbc._utils.typing import Labels, Rows

_BLOCK_ROWS = 1024
_NUMERIC_KINDS = "biuf"


class PoolChangedError(ValueError):
    """The pool is not the one that a campaign's labels refer to.

    Examples
    --------
    >>> import tempfile
    >>> from skqbc import Campaign, PoolChangedError
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Campaign([[0.0], [1.0]], path=f"{folder}/labels.db")
    ...     try:
    ...         Campaign([[1.0], [0.0]], path=f"{folder}/labels.db")
    ...     except PoolChangedError:
    ...         print("refused")
    refused
    """


def fingerprint(X: Rows, n_rows: int) -> str:
    """Digest the first ``n_rows`` rows.

    Types and names are left out, since appending a row can change them: one empty cell turns a
    column of integers into floats, and one long text widens an array of strings.
    """
    digest = hashlib.sha256()
    starts = range(0, n_rows, _BLOCK_ROWS)
    for start in track(starts, "Checking the pool", len(starts)):
        block = take_rows(X, slice(start, min(start + _BLOCK_ROWS, n_rows)))
        for part in _encode(block.compute() if is_dask(block) else block):
            digest.update(part)
    return digest.hexdigest()


def _encode(block: Rows) -> Iterator[bytes]:
    if isinstance(block, list | tuple) and sparse.issparse(block[0]):
        block = sparse.vstack(block)
    if sparse.issparse(block):
        block = sparse.csr_array(block, copy=True)
        block.sum_duplicates()
        block.eliminate_zeros()
        yield block.indptr.astype("<i8").tobytes()
        yield block.indices.astype("<i8").tobytes()
        yield _encode_numbers(block.data)
    elif isinstance(block, pd.DataFrame):
        yield from (_encode_column(np.asarray(column)) for _, column in block.items())
    else:
        table = _as_table(block)
        if table.dtype.kind in _NUMERIC_KINDS:
            yield _encode_numbers(table.T)
        else:
            yield from map(_encode_column, table.T)


def _as_table(block: Rows) -> Labels:
    n_rows = count_rows(block)
    if not isinstance(block, list | tuple):
        return np.asarray(block).reshape(n_rows, -1)
    shapes = {getattr(row, "shape", None) or _length(row) for row in block}
    if len(shapes) > 1:
        return np.fromiter(block, dtype=object).reshape(n_rows, 1)
    return np.array(block, dtype=object).reshape(n_rows, -1)


def _length(row: object) -> tuple[int, ...]:
    return (len(row),) if isinstance(row, list | tuple) else ()


def _encode_column(column: Labels) -> bytes:
    if column.dtype.kind in _NUMERIC_KINDS:
        return _encode_numbers(column)
    cells = [_plain(cell) for cell in column]
    if all(cell is None or isinstance(cell, float) for cell in cells):
        return _encode_numbers(np.array(cells, dtype=float))
    return json.dumps(cells, separators=(",", ":")).encode()


def _encode_numbers(values: Labels) -> bytes:
    # Adding zero gives -0.0 the bits of 0.0; NaN too has many patterns.
    numbers = values.astype(np.float64) + 0.0
    numbers[np.isnan(numbers)] = np.nan
    return numbers.astype("<f8", copy=False).tobytes()


def _plain(cell: object) -> object:
    """Reduce a cell to what JSON can hold."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Mapping):
        return sorted(([str(key), _plain(value)] for key, value in cell.items()), key=str)
    if isinstance(cell, Set):
        return sorted(map(_plain, cell), key=str)
    if isinstance(cell, list | tuple | np.ndarray | np.void):
        return [_plain(value) for value in np.asarray(cell, dtype=object).ravel()]
    if pd.isna(cell):
        return None
    if isinstance(cell, date | datetime | np.datetime64):
        return pd.Timestamp(cell).isoformat()
    if isinstance(cell, timedelta | np.timedelta64):
        return pd.Timedelta(cell).isoformat()
    if isinstance(cell, Integral | Real | np.bool_):
        return float(cell) + 0.0
    text = str(cell)
    if f"{id(cell):x}" in text.lower() and " at 0x" in text:
        raise ValueError(
            f"A saved campaign cannot recognise its pool again, because {type(cell).__name__} "
            "objects print only their address. Pass numbers, text or file names, and turn them "
            "into such objects in a Pipeline."
        )
    return text
