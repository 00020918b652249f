"""Checks of the rows and labels that a campaign is given, made before anything is stored."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.labels import as_labels, check_declared, join_labels
from skqbc._utils.typing import Ints, Labels
from skqbc.learning._ledger import Label, Ledger, Status


def as_positions(positions: ArrayLike, n_rows: int) -> Ints:
    rows = np.array(positions, ndmin=1)
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise ValueError(
            f"positions must be whole numbers that count rows from 0, got {rows.dtype} values "
            f"of shape {rows.shape}. For a mask, pass numpy.flatnonzero(mask)."
        )
    rows = rows.astype(np.intp)
    if len(outside := rows[(rows < 0) | (rows >= n_rows)]):
        raise ValueError(
            f"Position {outside[0]} is outside the pool, whose rows are 0 to {n_rows - 1}. "
            "Rows are named by position, never by id or index label."
        )
    distinct, counts = np.unique(rows, return_counts=True)
    if len(distinct) < len(rows):
        raise ValueError(f"Position {distinct[counts.argmax()]} is given twice. Give it once.")
    return rows


def as_answers(positions: ArrayLike, labels: ArrayLike, n_rows: int) -> dict[int, Label]:
    rows, values = as_positions(positions, n_rows), as_labels(labels)
    if len(rows) != len(values):
        raise ValueError(
            f"Got {len(rows)} positions and {len(values)} labels. Pass one label per position."
        )
    check_storable(values)
    return dict(zip(rows.tolist(), values.tolist(), strict=True))


def check_storable(labels: Labels) -> None:
    for label in labels.tolist():
        if isinstance(label, str):
            if not label.strip():
                raise ValueError("A label is empty. Leave its row out, or skip it.")
        elif labels.dtype.kind not in "biuf" or label != int(label):
            raise ValueError(
                f"A label must be text, a whole number or a boolean, got {label!r}. "
                "Convert the labels to text."
            )


def check_fit_in(answers: dict[int, Label], ledger: Ledger) -> None:
    """Refuse labels that no model could learn together with the earlier ones."""
    if not answers:
        return
    new = np.array(list(answers.values()))
    if ledger.classes is not None:
        check_declared(new, np.array(ledger.classes))
    # Even a replaced label counts, since undo can bring it back.
    earlier = ledger.rows(Status.LABELLED)
    if len(earlier):
        join_labels(ledger.labels(earlier[:1]), new)


def check_share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(
            f"{name} must lie between 0 and 1, as a fraction and not a percentage; got {value!r}."
        )
    return float(value)
