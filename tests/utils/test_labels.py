import numpy as np
import pandas as pd
import pytest

from skqbc._utils.labels import align_proba, as_classes, as_labels, join_labels


@pytest.mark.parametrize(
    ("y", "expected"),
    [("cat", ["cat"]), (3, [3]), ([[1], [2]], [1, 2]), (pd.DataFrame({"y": ["a"]}), ["a"])],
)
def test_scalars_and_columns_become_flat(y, expected):
    assert as_labels(y).tolist() == expected


@pytest.mark.parametrize(
    "y",
    [
        ["a", None],
        ["a", np.nan],
        [1.0, np.inf],
        pd.Series([1, None], dtype="Int64"),
        pd.Series([True, None], dtype="boolean"),
        pd.Series(["a", None], dtype="string"),
        pd.Categorical(["a", None]),
    ],
)
def test_every_kind_of_missing_label_is_found(y):
    with pytest.raises(ValueError, match="position 1 is missing"):
        as_labels(y)


def test_a_longer_label_is_not_cut_short():
    assert join_labels(as_labels("no"), as_labels("perhaps")).tolist() == ["no", "perhaps"]


@pytest.mark.parametrize("classes", [{2, 1}, (2, 1, 2), {2: "b", 1: "a"}.keys(), range(1, 3)])
def test_classes_are_sorted(classes):
    assert as_classes(classes).tolist() == [1, 2]


def test_probabilities_are_aligned_by_label():
    aligned = align_proba(np.array([[0.3, 0.7]]), ["c", "a"], np.array(["a", "b", "c"]))
    assert aligned.tolist() == [[0.7, 0, 0.3]]
