"""partial_fit follows settings that were changed after the last fit."""

import numpy as np
import pytest

from skqbc import AMPClassifier, EPClassifier, GibbsCommitteeClassifier

X = np.random.default_rng(0).normal(size=(12, 3))
Y = X[:, 0] > X[:, 1]


@pytest.mark.parametrize(
    ("model", "kernel", "attribute"),
    [
        (EPClassifier(kernel="linear"), "rbf", "coef_"),
        (EPClassifier(), "linear", "kernel_weights_"),
        (GibbsCommitteeClassifier(2), "rbf", "coef_"),
    ],
)
def test_a_new_kernel_leaves_no_attribute_of_the_old(model, kernel, attribute):
    assert hasattr(model.fit(X[:10], Y[:10]), attribute)
    model.set_params(kernel=kernel).partial_fit(X[10:12], Y[10:12])
    assert not hasattr(model, attribute)


def test_classes_that_are_set_after_a_fit_count_in_partial_fit():
    model = AMPClassifier().fit(X[:10], Y[:10].astype(int)).set_params(classes=[0, 1, 2])
    assert model.partial_fit(X[10:11], [0]).classes_.tolist() == [0, 1, 2]
