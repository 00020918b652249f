"""Find the row of a pool that a model cannot read."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from skqbc._utils.rows import take_rows
from skqbc._utils.typing import Ints, Rows

T = TypeVar("T")

_ROWS_TRIED = 8


def naming_bad_row(function: Callable[[Rows, Ints], T], rows: Rows, positions: Ints) -> T:
    """Return ``function(rows, positions)``. If only some rows make it fail, name the first."""

    def fails(some: Ints) -> bool:
        try:
            function(take_rows(rows, some), positions[some])
        except (ValueError, TypeError):
            return True
        return False

    try:
        return function(rows, positions)
    except (ValueError, TypeError) as error:
        suspects = everyone = np.arange(len(positions))
        if all(
            fails(part[:1]) for part in np.array_split(everyone, min(len(everyone), _ROWS_TRIED))
        ):
            raise  # the model or a whole column is at fault
        while len(suspects) > 1:
            first, second = np.array_split(suspects, 2)
            suspects = first if fails(first) else second
        if not fails(suspects):
            raise
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ValueError(
            f"The pool's row at position {positions[suspects[0]]} cannot be used: {cause}. Correct "
            "such rows, fill their gaps in a Pipeline, or leave them out with exclude or skip."
        ) from error
