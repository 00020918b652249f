"""See any model the same way: transformers, then a classifier, and the rows it has learnt from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer

from skqbc._utils.pipelines import check_rows_for, needs_labels, split_pipeline
from skqbc._utils.rows import count_rows
from skqbc._utils.typing import Floats, Matrix, Rows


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
    """A model taken apart. ``members`` is set when it is a committee of whole models."""

    classifier: Any
    transformers: tuple[Any, ...] = ()
    labelled_rows: Rows | None = None
    members: tuple[Model, ...] = ()

    @classmethod
    def of(cls, model: Any) -> Model:
        """Take apart a learner, a committee, a search, a pipeline or a bare classifier."""
        if isinstance(model, Model):
            return model
        if isinstance(learners := getattr(model, "learner_list", model), list | tuple):
            members = tuple(map(cls.of, learners))
            return cls(model, labelled_rows=members[0].labelled_rows, members=members)
        if hasattr(model, "X_training"):
            return replace(cls.of(model.estimator), labelled_rows=model.X_training)
        if hasattr(model, "_stands_in_for"):
            return cls.of(model._stands_in_for())
        transformers, classifier = split_pipeline(model)
        if not hasattr(classifier, "fit") and not hasattr(classifier, "predict"):
            raise ValueError(
                "A strategy needs a classifier, a pipeline or a learner as its first argument, "
                f"got {type(classifier).__name__}."
            )
        return cls(classifier, tuple(transformers))

    @property
    def name(self) -> str:
        return type(self.classifier).__name__

    @property
    def n_labels(self) -> int:
        if self.labelled_rows is None and hasattr(self.classifier, "_labelled_rows"):
            return (
                count_rows(self.classifier._labelled_rows())
                if hasattr(self.classifier, "classes_")
                else 0
            )
        return 0 if self.labelled_rows is None else count_rows(self.labelled_rows)

    @property
    def is_informed(self) -> bool:
        """Whether it has two classes to tell apart. Until then it has no opinion on any row."""
        if self.members:
            return all(hasattr(member.classifier, "classes_") for member in self.members) and (
                len(np.unique(np.concatenate([m.classifier.classes_ for m in self.members]))) > 1
            )
        return len(getattr(self.classifier, "classes_", ())) > 1

    def transform(self, X: Rows) -> Rows:
        """Turn raw rows into what the classifier takes."""
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def features(self, transformed: Rows) -> Matrix:
        """Turn what the classifier takes into numbers whose distances mean something."""
        if self.members:
            return self.members[0].features(self.members[0].transform(transformed))
        return _as_numbers(transformed)

    def check_usable(self, transformed: Rows) -> None:
        """Refuse rows that the classifier will refuse, before it has been fitted."""
        check_rows_for(self.classifier, transformed)

    def known_features(self) -> Matrix | None:
        if self.labelled_rows is not None:
            return self.features(self.transform(self.labelled_rows))
        if hasattr(self.classifier, "classes_") and hasattr(self.classifier, "_labelled_rows"):
            return self.classifier._labelled_rows()
        return None

    def fitted_to(self, unlabelled: Rows) -> Model:
        """Return a copy whose transformers are fitted on these rows, as far as no label is needed."""
        if self.members:
            return self.members[0].fitted_to(unlabelled)
        fitted = []
        for transformer in self.transformers:
            if needs_labels(transformer):
                break
            fitted.append(clone(transformer))
            unlabelled = fitted[-1].fit_transform(unlabelled)
        return replace(self, transformers=tuple(fitted))


def _as_numbers(X: Rows) -> Matrix:
    if sparse.issparse(X):
        return X.tocsr()
    cells = np.asarray(X)
    cells = cells.reshape(len(cells), -1)
    if cells.dtype.kind in "biuf":
        return cells
    try:
        return cells.astype(float)
    except (TypeError, ValueError):
        # Some classifiers read text or categories themselves. Their rows are compared by words.
        words = HashingVectorizer(n_features=2**14, token_pattern=r"\S+")
        return words.transform(" ".join(map(str, row)) for row in cells)
