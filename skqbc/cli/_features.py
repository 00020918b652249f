"""From a table's typed columns to features that a model can learn from with few labels."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize
from sklearn.utils.extmath import randomized_svd

from skqbc._utils.rows import map_chunks
from skqbc._utils.typing import Floats, Matrix
from skqbc.cli._columns import CATEGORIES, DATES, NAMES, NUMBERS, TEXT

_MAX_LEVELS = 100
_MAX_WORDS = 200_000
_N_TOPICS = 32
# A text weighs as much as this many standardised columns. One per topic would drown the others.
_COLUMNS_PER_TEXT = 8
_TOPIC_SAMPLE_WORDS = 300_000


class TableFeatures(TransformerMixin, BaseEstimator):
    """Encode each column according to its kind, without labels and without randomness.

    Numbers, dates and categories become standardised columns, and text becomes topics.
    """

    def __init__(self, kinds: dict[str, str]) -> None:
        self.kinds = kinds

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pd.DataFrame, y: object = None) -> Floats:
        self.texts_ = {name: _TextEncoder(self.kinds[name]) for name in self._named(TEXT, NAMES)}
        self.table_ = self._table_encoder() if len(self.texts_) < len(self.kinds) else None
        counts = [encoder.fit(X[name]) for name, encoder in self.texts_.items()]
        return self._join(counts, None if self.table_ is None else self.table_.fit_transform(X))

    def transform(self, X: pd.DataFrame) -> Floats:
        counts = [encoder.words.transform(X[name]) for name, encoder in self.texts_.items()]
        return self._join(counts, None if self.table_ is None else self.table_.transform(X))

    def _named(self, *kinds: str) -> list[str]:
        return sorted(name for name, kind in self.kinds.items() if kind in kinds)

    def _table_encoder(self) -> Any:
        levels = OneHotEncoder(
            drop="if_binary",
            max_categories=_MAX_LEVELS,
            handle_unknown="ignore",
            sparse_output=False,
        )
        steps: list[tuple[str, Any, str | list[str]]] = [
            (NUMBERS, "passthrough", self._named(NUMBERS)),
            (CATEGORIES, levels, self._named(CATEGORIES)),
            *((f"date {i}", _date_encoder(), name) for i, name in enumerate(self._named(DATES))),
        ]
        return make_pipeline(
            ColumnTransformer(steps),
            SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
            _TailTamer(),
            StandardScaler(),
        )

    def _join(self, counts: list[Matrix], table: Floats | None) -> Floats:
        texts = zip(self.texts_.values(), counts, strict=True)
        topics = [np.sqrt(_COLUMNS_PER_TEXT) * encoder.topics(words) for encoder, words in texts]
        return np.hstack(topics if table is None else [table, *topics])


class _TailTamer(TransformerMixin, BaseEstimator):
    """Keep typical values linear and make far ones logarithmic, so that outliers cannot rule."""

    def fit(self, X: Floats, y: object = None) -> Self:
        self.centre_ = np.median(X, axis=0)
        # Zeros are left out of the spread, since counts often equal their median.
        deviations = (
            np.abs(column - centre) for column, centre in zip(X.T, self.centre_, strict=True)
        )
        self.spread_ = np.array([np.median(d[d > 0]) if d.any() else 1.0 for d in deviations])
        return self

    def transform(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.arcsinh(np.clip((X - self.centre_) / self.spread_ / 2, -1e300, 1e300))


class _TextEncoder:
    """Topics: the leading singular directions of the TF-IDF weights of runs of characters.

    They come from the whole pool, so a label teaches something about texts that share no word
    with it.
    """

    def __init__(self, kind: str) -> None:
        self.run_lengths = (2, 3) if kind == NAMES else (3, 4)

    def fit(self, texts: pd.Series) -> Matrix:
        """Return the counts of words and punctuation marks in ``texts``."""
        self.words = CountVectorizer(token_pattern=r"\w+|[^\w\s]", max_features=_MAX_WORDS)
        counts = self.words.fit_transform(texts)

        # Splitting each distinct word once is far quicker than splitting every text.
        splitter = CountVectorizer(analyzer="char_wb", ngram_range=self.run_lengths)
        runs = splitter.fit_transform(self.words.get_feature_names_out())
        n_sampled = max(1, min(len(texts), len(texts) * _TOPIC_SAMPLE_WORDS // counts.nnz))
        sample = counts[np.sort(np.random.default_rng(0).permutation(len(texts))[:n_sampled])]
        n_texts = (sample @ runs).getnnz(axis=0)
        self.runs = runs[:, n_texts >= min(2, n_texts.max())]
        self.run_idf = TfidfTransformer(sublinear_tf=True)
        weights = self.run_idf.fit_transform(sample @ self.runs)
        self.directions = randomized_svd(weights, _N_TOPICS, n_iter=3, random_state=0)[2].T
        return counts

    def topics(self, counts: Matrix) -> Floats:
        def project(rows: Matrix) -> Floats:
            return normalize(self.run_idf.transform(rows @ self.runs) @ self.directions)

        return map_chunks(project, counts)


def _date_encoder() -> Any:
    from skrub import DatetimeEncoder  # Importing skrub takes seconds.

    return DatetimeEncoder(add_weekday=True)
