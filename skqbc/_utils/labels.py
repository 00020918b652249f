"""Checks of users' labels, shared by the estimators and the learner."""

from __future__ import annotations

import warnings
from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.typing import Floats, Labels


def as_labels(y: ArrayLike) -> Labels:
    """Return a new flat array of labels, refusing missing ones and mixed kinds."""
    # Without dtype=object numpy would turn [1, "a"] into text and hide the mistake.
    labels = np.array(y, dtype=object if isinstance(y, list | tuple) else None, ndmin=1)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"Expected one label per row, got labels of shape {labels.shape}.")
    if labels.dtype.kind in "OT":
        values = labels.tolist()
        _refuse_missing([_is_missing(value) for value in values])
        if len({isinstance(value, str) for value in values}) > 1:
            raise ValueError("The labels mix text and numbers. Use one kind for all of them.")
        labels = np.array(values)
    if labels.dtype.kind == "f":
        _refuse_missing(~np.isfinite(labels))
    return labels


def join_labels(earlier: Labels, new: Labels) -> Labels:
    if earlier.shape[1:] != new.shape[1:]:
        raise ValueError(
            f"Each new label has shape {new.shape[1:]}, but each earlier one has shape "
            f"{earlier.shape[1:]}. Pass them in the same form."
        )
    check_same_kind(earlier, new)
    return np.concatenate([earlier, new])


def check_same_kind(earlier: Labels, new: Labels) -> None:
    if isinstance(earlier.item(0), str) != isinstance(new.item(0), str):
        raise ValueError(
            f"The labels mix text and numbers: {earlier.item(0)!r} came first, and now "
            f"{new.item(0)!r}. Use one kind for all of them."
        )


def as_classes(classes: ArrayLike) -> Labels:
    """Return declared classes, sorted."""
    declared = np.unique(as_labels(list(classes) if isinstance(classes, Set) else classes))
    if len(declared) < 2:
        raise ValueError(f"classes must list two or more classes, or be None; got {classes!r}.")
    return declared


def warn_if_misaligned(index: Any, y: Any, stacklevel: int) -> None:
    """Point out a Series of labels whose index suggests that it is for other rows than these."""
    if not (hasattr(y, "iloc") and hasattr(y, "index")) or len(y) != len(index):
        return
    theirs, ours, counting = list(y.index), list(index), list(range(len(y)))
    if theirs == ours:
        return
    if set(theirs) == set(ours):
        cause = "names the same rows in another order"
    elif {y.index.dtype.kind, index.dtype.kind} <= {"i", "u"} and counting not in (theirs, ours):
        cause = "names other rows, as after y[positions] in place of y.iloc[positions]"
    else:
        return
    warnings.warn(
        f"The labels' index {cause}, but labels are matched by position. Select them with "
        ".loc[rows.index], or pass .to_numpy() if they are right.",
        stacklevel=stacklevel,
    )


def check_declared(labels: Labels, classes: Labels) -> None:
    unknown = set(labels.tolist()) - set(classes.tolist())
    if unknown:
        raise ValueError(
            f"The labels {sorted(unknown)} are not among the declared classes {classes.tolist()}. "
            "Correct them, add them to classes, or leave classes=None to accept any label."
        )


def align_proba(proba: Floats, classes: ArrayLike, all_classes: Labels) -> Floats:
    """Give ``proba`` a column for each of ``all_classes``, with zeros for those it lacks."""
    if np.array_equal(classes, all_classes):
        return proba
    return proba @ (np.asarray(classes)[:, None] == all_classes)


def _is_missing(value: object) -> bool:
    # pandas' NA compares to NA, and NaN differs from itself.
    return value is None or str(value == value) != "True"


def _refuse_missing(missing: ArrayLike) -> None:
    if np.any(missing):
        raise ValueError(
            f"The label at position {int(np.argmax(missing))} is missing (None, NaN or infinity). "
            "Pass only rows that have a label."
        )
