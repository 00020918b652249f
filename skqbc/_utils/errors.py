"""The package's own exceptions."""

from __future__ import annotations

from collections.abc import Iterable

_ROWS_SHOWN = 20


class EmptyVersionSpaceError(ValueError):
    """No weight vector fits every label.

    Attributes
    ----------
    rows : tuple of int
        Positions of rows whose labels cannot all be right.

    Examples
    --------
    >>> from skqbc import EmptyVersionSpaceError
    >>> from skqbc.samplers import sample_version_space
    >>> try:
    ...     sample_version_space([[1, 0], [0, 1], [-1, 0]], 10)
    ... except EmptyVersionSpaceError as error:
    ...     print(error.rows)
    (0, 2)
    """

    def __init__(self, rows: Iterable[int]) -> None:
        self.rows = tuple(sorted({int(row) for row in rows}))
        super().__init__(self.rows)

    def __str__(self) -> str:
        shown = ", ".join(map(str, self.rows[:_ROWS_SHOWN]))
        if len(self.rows) > _ROWS_SHOWN:
            shown += f" and {len(self.rows) - _ROWS_SHOWN} more"
        return (
            f"The version space is empty: no weights fit the labels of rows {shown} together. "
            'Correct or remove one of these rows, or allow for label noise with noise="auto".'
        )
