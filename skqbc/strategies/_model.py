"""See any model the same way: transformers, then a classifier, and the rows it has learnt from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import takewhile
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator

from skqbc._utils.pipelines import (
    check_rows_for,
    check_rows_kept,
    is_regressor,
    needs_labels,
    seed_in_place,
    split_pipeline,
    takes_only_numbers,
)
from skqbc._utils.rows import check_like, count_rows, is_pandas, stack_rows, with_single_entries
from skqbc._utils.typing import Floats, Labels, Matrix, Rows


@runtime_checkable
class HasScores(Protocol):
    """A classifier with a posterior over latent scores."""

    def latent_scores(self, X: Rows) -> Floats: ...

    def latent_margin(self, X: Rows) -> Floats: ...

    def sample_scores(self, X: Rows) -> Floats: ...


@runtime_checkable
class HasMembers(Protocol):
    """A classifier that can draw from its posterior."""

    def sample_proba(self, X: Rows, n_members: int | None = None) -> Floats: ...


@dataclass(frozen=True)
class Model:
    """A model taken apart."""

    classifier: Any
    transformers: tuple[Any, ...] = ()
    labelled_rows: Rows | None = None  # before the transformers
    members: tuple[Model, ...] = ()  # set for a committee of whole models
    labels: Labels | None = None
    stand_in: Any = None  # predicts in the unfitted classifier's place while there is one class

    @classmethod
    def of(cls, model: Any) -> Model:
        """Take apart a learner, a committee, a search, a pipeline or a bare classifier."""
        if isinstance(model, Model):
            return model
        if isinstance(model, FrozenEstimator):
            return cls.of(model.estimator)
        if isinstance(learners := getattr(model, "learner_list", model), list | tuple) and learners:
            members = tuple(map(cls.of, learners))
            return cls(model, labelled_rows=members[0].labelled_rows, members=members)
        if hasattr(model, "X_training"):
            inner = cls.of(model.estimator)
            return replace(inner, labelled_rows=model.X_training, labels=model.y_training)
        if hasattr(model, "_stands_in_for"):
            return replace(cls.of(model._stands_in_for()), stand_in=model)
        transformers, classifier = split_pipeline(model)
        if classifier is not model:
            inner = cls.of(classifier)
            return replace(
                inner, transformers=(*transformers, *inner.transformers), labelled_rows=None
            )
        if isinstance(model, type) or not (hasattr(model, "fit") or hasattr(model, "predict")):
            raise ValueError(
                "A strategy needs a classifier, a pipeline or a learner as its first argument, "
                f"got {type(model).__name__}."
            )
        return cls(model)

    @property
    def name(self) -> str:
        return type(self.classifier).__name__

    @property
    def n_labels(self) -> int:
        known = self._remembered_rows if self.labelled_rows is None else self.labelled_rows
        return 0 if known is None else count_rows(known)

    @property
    def is_classifier(self) -> bool:
        """Whether it gives each row one class, and not a number or several labels."""
        if self.members:
            return all(member.is_classifier for member in self.members)
        return not (
            is_regressor(self.classifier)
            or _has_several_outputs(self.classifier)
            or getattr(self.classifier, "multilabel_", False)
            or (self.labels is not None and np.size(self.labels) > len(self.labels))
        )

    @property
    def is_informed(self) -> bool:
        """Whether it has two classes to tell apart. Until then it has no opinion on any row."""
        if not self.is_classifier:
            raise ValueError(
                f"This strategy needs one class per row, but {self.name} predicts numbers or "
                "several labels. Use RandomSampling(), or a function of your own as the strategy."
            )
        if self.members:
            can_vote = all(
                member.stand_in is not None or member._n_classes for member in self.members
            )
            return can_vote and any(member.is_informed for member in self.members)
        return self._n_classes > 1

    @property
    def is_blind(self) -> bool:
        """Whether it is a classifier that is not yet informed."""
        return self.is_classifier and not self.is_informed

    def transform(self, X: Rows) -> Rows:
        """Turn raw rows into what the classifier takes."""
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def features(self, transformed: Rows) -> Matrix:
        """Turn what the classifier takes into finite numbers whose distances mean something."""
        if self.members:
            member = next((m for m in self.members if m.stand_in is None), self.members[0])
            return member.features(member.transform(transformed))
        return _as_numbers(transformed, self.classifier)

    def check_usable(self, transformed: Rows) -> None:
        """Refuse rows that the classifier will refuse, before it has been fitted."""
        check_rows_for(self.classifier, transformed)
        if self.labelled_rows is not None and not self.transformers:
            check_like(self.labelled_rows, transformed)
        elif self._remembered_rows is not None:
            check_like(self._remembered_rows, self.features(transformed))

    def known_features(self) -> Matrix | None:
        if self.labelled_rows is None:
            return self._remembered_rows
        return self.features(self.transform(self.labelled_rows))

    def fitted_to(self, unlabelled: Rows) -> Model:
        """Return an uninformed copy, with its transformers fitted here until one needs labels."""
        if self.members:
            first = self.members[0]
            whole = replace(first, transformers=(*self.transformers, *first.transformers))
            return replace(whole, labelled_rows=self.labelled_rows).fitted_to(unlabelled)
        rows = unlabelled
        if self.labelled_rows is not None:  # they may have categories that the pool lacks
            rows = stack_rows(self.labelled_rows, unlabelled)
        fitted: list[Any] = []
        for transformer in takewhile(lambda step: not needs_labels(step), self.transformers):
            fitted.append(seed_in_place(clone(transformer, safe=False), 0).fit(rows, None))
            n_rows, rows = count_rows(rows), fitted[-1].transform(rows)
            check_rows_kept(transformer, n_rows, rows)
        complete = len(fitted) == len(self.transformers)
        classifier = clone(self.classifier, safe=False) if complete else None
        return Model(classifier, tuple(fitted), self.labelled_rows)

    @property
    def _n_classes(self) -> int:
        if hasattr(self.classifier, "classes_"):
            return len(self.classifier.classes_)
        # A classifier that only has the right methods need not list its classes.
        unfitted = self.labels is None or self.stand_in is not None
        return 0 if unfitted else len(np.unique(np.asarray(self.labels)))

    @property
    def _remembered_rows(self) -> Matrix | None:
        remembers = all(hasattr(self.classifier, name) for name in ("classes_", "_labelled_rows"))
        return self.classifier._labelled_rows() if remembers else None


def _has_several_outputs(classifier: Any) -> bool:
    # A neural network counts one output for each class.
    one_per_class = getattr(classifier, "out_activation_", None) == "softmax"
    return getattr(classifier, "n_outputs_", 1) > 1 and not one_per_class


def _as_numbers(X: Rows, classifier: Any) -> Matrix:
    if sparse.issparse(X):
        numbers = with_single_entries(X.tocsr())
        if numbers.dtype.kind != "f":
            numbers = numbers.astype(float)
        if not np.isfinite(numbers.data).all():
            numbers = numbers.copy()
            numbers.data[~np.isfinite(numbers.data)] = 0
        return numbers
    if is_pandas(X) and X.ndim == 2 and all(dtype.kind in "biuf" for dtype in X.dtypes):
        X = X.to_numpy(float, na_value=np.nan)
    cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    cells = cells.reshape(len(cells), -1)
    if cells.dtype.kind == "f" and np.isfinite(cells).all():
        return cells
    is_ours = hasattr(classifier, "_labelled_rows")
    is_numeric = cells.dtype.kind in "biuf" or is_ours or takes_only_numbers(classifier)
    if is_numeric or (not is_pandas(X) and all(map(_is_number, cells.flat))):
        return np.nan_to_num(cells.astype(float), posinf=0, neginf=0)
    # Some classifiers read text or categories themselves. Their rows are compared by words.
    words = HashingVectorizer(n_features=2**14, token_pattern=r"\S+")
    return words.transform(" ".join(map(str, row)) for row in cells)


def _is_number(cell: object) -> bool:
    return cell is None or isinstance(cell, Real | np.bool_)
