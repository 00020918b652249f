"""Checks of users' labels, shared by the estimators and the learner."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.typing import Labels


def as_labels(y: ArrayLike) -> Labels:
    """Return a new flat array of labels, refusing missing ones and mixed kinds."""
    # Without dtype=object numpy would turn [1, "a"] into text and hide the mistake.
    labels = np.array(y, dtype=object if isinstance(y, list | tuple) else None, ndmin=1)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"Expected one label per row, got labels of shape {labels.shape}.")
    if labels.dtype == object:
        values = labels.tolist()
        _refuse_missing([_is_missing(value) for value in values])
        if len({isinstance(value, str) for value in values}) > 1:
            raise ValueError("The labels mix text and numbers. Use one kind for all of them.")
        labels = np.array(values)
    if labels.dtype.kind == "f":
        _refuse_missing(~np.isfinite(labels))
    return labels


def join_labels(earlier: Labels, new: Labels) -> Labels:
    if _is_text(earlier) != _is_text(new):
        raise ValueError(
            f"The labels mix text and numbers: {earlier[:1].tolist()[0]!r} came first, and now "
            f"{new[:1].tolist()[0]!r}. Use one kind for all of them."
        )
    return np.concatenate([earlier, new])


def as_classes(classes: ArrayLike) -> Labels:
    """Return declared classes, sorted."""
    declared = np.unique(as_labels(classes))
    if len(declared) < 2:
        raise ValueError(f"classes must list two or more classes, or be None; got {classes!r}.")
    return declared


def check_declared(labels: Labels, classes: Labels) -> None:
    unknown = set(labels.tolist()) - set(classes.tolist())
    if unknown:
        raise ValueError(
            f"The labels {sorted(unknown)} are not among the declared classes {classes.tolist()}. "
            "Correct them, add them to classes, or leave classes=None to accept any label."
        )


def _is_text(labels: Labels) -> bool:
    return isinstance(labels[0], str)


def _is_missing(value: object) -> bool:
    # pandas' NA compares to NA, and NaN differs from itself.
    return value is None or str(value == value) != "True"


def _refuse_missing(missing: ArrayLike) -> None:
    if np.any(missing):
        raise ValueError(
            f"The label at position {int(np.argmax(missing))} is missing (None, NaN or infinity). "
            "Pass only rows that have a label."
        )
