from sklearn.utils.estimator_checks import parametrize_with_checks

from skqbc import AMPClassifier, EPClassifier


@parametrize_with_checks([AMPClassifier(), EPClassifier(), EPClassifier(kernel="linear")])
def test_estimator_checks(estimator, check):
    check(estimator)
