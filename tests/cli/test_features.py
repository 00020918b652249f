import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from skqbc.cli._columns import make_pool
from skqbc.cli._features import TableFeatures
from skqbc.cli._files import TEXT

N = 120
rng = np.random.default_rng(0)
SUBJECTS = [
    "refund payment invoice charged billing card",
    "parcel courier arrived late box damaged",
]
SUBJECT = rng.integers(2, size=N)
COLUMNS = {
    "amount": np.where(rng.random(N) < 0.2, "", rng.normal(500, 100, N).round(2).astype(str)),
    "city": rng.choice(["Oslo", "oslo ", "Rome", "Bern", ""], N),
    "opened": [*pd.date_range("2024-01-01", periods=N - 1, freq="29h").astype(str), ""],
    "product": [f"model {name}{i % 50}" for i, name in enumerate(rng.choice(list("xyz"), N))],
    "message": [" ".join(rng.permutation(SUBJECTS[i].split())[:3]) for i in SUBJECT],
}


def pool_of(**columns):
    return make_pool(pd.DataFrame(columns).astype(str).astype(TEXT), [])


def features_of(**columns):
    pool, kinds = pool_of(**columns)
    return TableFeatures(kinds).fit_transform(pool)


def test_each_column_gets_its_kind():
    assert pool_of(**COLUMNS)[1] == {
        "amount": "numbers",
        "city": "categories",
        "opened": "dates",
        "product": "short names",
        "message": "text",
    }


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", np.arange(N), None),
        ("n", rng.permutation(N) + 7, None),
        ("n", np.sort(rng.permutation(N + 30)[:N]), None),
        ("CustomerID", rng.integers(10**9, size=N), None),
        ("Order no.", rng.integers(10**9, size=N), None),
        ("ref", [f"T-{i}" for i in range(N)], None),
        ("ref", [rng.bytes(16).hex() for _ in range(N)], None),
        ("same", ["x"] * N, None),
        ("empty", [""] * N, None),
        ("shop_id", rng.integers(5, size=N), "categories"),
        ("salary", np.sort(rng.integers(10**9, size=N)), "numbers"),
        ("paid", rng.integers(10**9, size=N), "numbers"),
        ("position", rng.integers(5, size=N), "numbers"),
    ],
)
def test_ids_and_constants_are_left_out_with_a_notice(capsys, name, cells, kind):
    assert pool_of(**{name: cells}, other=COLUMNS["amount"])[1].get(name.lower()) == kind
    assert ("left out" in capsys.readouterr().err) == (kind is None)


def test_a_mixed_table_becomes_finite_columns_of_one_scale():
    pool, kinds = pool_of(**COLUMNS)
    encoder = TableFeatures(kinds)
    features = encoder.fit_transform(pool)
    np.testing.assert_allclose(features[:, :5].std(axis=0), 1)
    assert np.abs(features).max() < np.sqrt(N)
    np.testing.assert_allclose(encoder.transform(pool.tail(5)), features[-5:], atol=1e-5)
    np.testing.assert_array_equal(features, features_of(**dict(reversed(COLUMNS.items()))))


def test_an_outlier_leaves_the_other_values_apart():
    amounts = np.append(rng.normal(size=N), 1e9)
    assert np.std(features_of(x=amounts)[:N]) > 0.2
    assert np.isfinite(features_of(x=[1e300, -1e300, 1e-300, 0, 2e-300])).all()


def test_an_empty_cell_differs_from_the_value_that_fills_it():
    features = features_of(x=["1", "2", "3", ""])
    assert features[1, 0] == features[3, 0]
    assert features[1, 1] != features[3, 1]


def test_text_is_learnt_from_two_labels():
    features = features_of(message=COLUMNS["message"])
    labelled = [SUBJECT.argmin(), SUBJECT.argmax()]
    model = LogisticRegression().fit(features[labelled], [0, 1])
    assert model.score(features, SUBJECT) > 0.9


@pytest.mark.parametrize(
    "texts",
    [["a b c", "d e f", ""], ["?", "!"], ["荷物が遅い", "返金してください", "荷物が壊れた"]],
)
def test_tiny_and_unspaced_texts_have_features(texts):
    features = features_of(text=texts)
    assert np.isfinite(features).all()
    assert not np.allclose(features[0], features[1])
