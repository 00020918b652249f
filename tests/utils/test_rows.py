import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skqbc._utils.rows import as_rows, map_chunks, row_chunks, stack_rows, take_rows

X = np.arange(12.0).reshape(4, 3)
TABLE = pd.DataFrame(X, index=[3, 2, 1, 0])
CONTAINERS = {"array": X, "list": X.tolist(), "table": TABLE, "sparse": sparse.csr_array(X)}


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else np.asarray(rows)


@pytest.mark.parametrize("name", CONTAINERS)
def test_rows_are_taken_by_position(name):
    taken = take_rows(CONTAINERS[name], np.array([2, 0]))
    assert type(taken) is type(CONTAINERS[name])
    np.testing.assert_array_equal(dense(taken), X[[2, 0]])


@pytest.mark.parametrize("first", CONTAINERS)
@pytest.mark.parametrize("second", CONTAINERS)
def test_any_two_containers_stack_or_are_refused(first, second):
    parts = CONTAINERS[first], CONTAINERS[second]
    if second == "sparse" and first in ("list", "table"):
        with pytest.raises(ValueError, match="Use one kind"):
            stack_rows(*parts)
        return
    np.testing.assert_array_equal(dense(stack_rows(*parts)), np.vstack([X, X]))
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        stack_rows(parts[0], X[:, :2])


def test_columns_are_matched_by_name():
    pd.testing.assert_frame_equal(stack_rows(TABLE, TABLE[[2, 0, 1]]), pd.concat([TABLE, TABLE]))
    with pytest.raises(ValueError, match="same columns"):
        stack_rows(TABLE, TABLE.rename(columns={0: "other"}))


def test_lists_of_words_may_differ_in_length():
    assert stack_rows([[], ["a"]], [["b", "c"]]) == [[], ["a"], ["b", "c"]]


def test_wide_rows_come_in_shorter_chunks():
    wide = np.broadcast_to(np.float32(1), (300, 50_000))
    assert max(chunk.size for _, chunk in row_chunks(wide)) < 2.5e6
    np.testing.assert_array_equal(map_chunks(lambda rows: rows[:, 0], wide), np.ones(300))


@pytest.mark.parametrize("X", ["text", 3, None, {"a": [1]}, iter([1])])
def test_what_is_not_rows_is_refused(X):
    with pytest.raises(ValueError, match="Expected rows"):
        as_rows(X)
