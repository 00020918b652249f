"""The same numbers give the same model and the same queries, however they are stored."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skqbc import AMPClassifier, EPClassifier

X = np.random.default_rng(0).exponential(size=(60, 8)).round(2)
Y = X[:, 0] > X[:, 1]
TABLE, CSR, PRESENT = pd.DataFrame(X), sparse.csr_array(X), sparse.csr_array(X > 0.7)
STORED = {
    "objects": (TABLE, TABLE.astype(object)),
    "decimals": (TABLE, TABLE.map(Decimal)),
    "sparse booleans": (PRESENT.astype(float), PRESENT),
    "repeated entries": (
        CSR,
        sparse.csr_array((CSR.data.repeat(2) / 2, CSR.indices.repeat(2), CSR.indptr * 2)),
    ),
    "long indices": (
        CSR,
        sparse.csr_array((CSR.data, CSR.indices.astype(np.int64), CSR.indptr.astype(np.int64))),
    ),
}
MODELS = [EPClassifier(), EPClassifier(kernel="laplace"), AMPClassifier()]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("storage", STORED)
def test_storage_changes_nothing(model, storage):
    plain, odd = STORED[storage]
    model = clone(model).set_params(random_state=0)
    expected, fitted = (clone(model).fit(rows[:20], Y[:20]) for rows in (plain, odd))
    assert_allclose(fitted.predict_proba(odd), expected.predict_proba(plain), atol=1e-9)
    assert_array_equal(fitted.query(odd, 3), expected.query(plain, 3))
