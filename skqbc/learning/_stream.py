"""Query by committee on a stream: the algorithm of Seung, Opper and Sompolinsky (1992)."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.checks import check_count
from skqbc._utils.progress import track
from skqbc._utils.random import RandomState
from skqbc._utils.rows import count_rows, take_rows
from skqbc._utils.typing import Ints, Rows
from skqbc.estimators import GibbsCommitteeClassifier
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._stream_reader import StreamReader
from skqbc.strategies._members import member_proba
from skqbc.strategies._model import Model

# Rows that are already in memory cost next to nothing to screen this many at a time.
_SMALLEST_BLOCK = 64


class StreamQuery(NamedTuple):
    """A row of a stream that needs a label.

    Attributes
    ----------
    position : int
        Its place in the stream, counting rows from 0.
    row
        The row as it came, or as one row of the batch it came in.
    n_screened : int
        Rows seen since the previous query, this one included.

    Examples
    --------
    >>> from skqbc import QueryStream
    >>> QueryStream([[0.5, 2.0], [1.0, 3.0]]).ask()
    StreamQuery(position=0, row=[0.5, 2.0], n_screened=1)
    """

    position: int
    row: Any
    n_screened: int


class QueryStream:
    """Watch a stream, and ask for a label only where the committee's vote is tied.

    Each label is learnt before the next row is judged. Rows that are passed over are dropped, so
    the stream may be endless. Until the model has two classes to tell apart, every row is asked
    about; declaring ``classes`` ends that after the first label.

    Parameters
    ----------
    stream : iterable
        Rows (vectors, texts, dicts or Series), or batches of rows (arrays, DataFrames, sparse
        matrices or lists). An array or a table is a stream of its rows.
    learner : ActiveLearner, classifier or Pipeline, optional
        A learner is taught in place, and a classifier is copied into a new one. It must be a
        committee of even size: any of skqbc's classifiers, or a scikit-learn ensemble. By default
        ``GibbsCommitteeClassifier(n_members=2)``.
    classes : array-like, optional
        All classes there can be, for a new learner.
    batches : bool, optional
        Whether each item of the stream is a batch. This is clear from the item, except that a
        list of strings could be several texts or the fields of one row.
    block_size : int, default=4096
        The most rows screened at once. Single rows are read ahead by about the last wait between
        queries, up to this many; 1 never reads ahead. It does not change the queries.
    random_state : int, Generator or RandomState, optional
        Seeds a new learner.

    Attributes
    ----------
    learner : ActiveLearner
        Holds the labelled rows, and predicts.
    positions : ndarray of shape (n_labels,)
        Where in the stream each labelled row was.
    rows_per_query : ndarray of shape (n_labels,)
        Rows seen for each label. With two members its mean is one over a member's expected error.
    n_rows_seen : int
        Rows screened so far.

    References
    ----------
    Seung, Opper and Sompolinsky, "Query by Committee", COLT 1992.

    Examples
    --------
    >>> import numpy as np
    >>> from skqbc import QueryStream
    >>> X = np.random.default_rng(0).standard_normal((100_000, 5))
    >>> stream = QueryStream(X, classes=[False, True], random_state=0)
    >>> stream.run(oracle=lambda row: row.sum() > 0, n_labels=60)
    'budget'
    >>> stream.learner.score(X, X.sum(axis=1) > 0) > 0.95
    True
    """

    def __init__(
        self,
        stream: Iterable[Any],
        learner: Any = None,
        *,
        classes: ArrayLike | None = None,
        batches: bool | None = None,
        block_size: int = 4096,
        random_state: RandomState = None,
    ) -> None:
        if not isinstance(learner, ActiveLearner):
            estimator = GibbsCommitteeClassifier(n_members=2) if learner is None else learner
            learner = ActiveLearner(estimator, classes=classes, random_state=random_state)
        elif classes is not None or random_state is not None:
            raise ValueError("Give classes and random_state to the ActiveLearner, not beside it.")
        if hasattr(committee := Model.of(learner).classifier, "n_members"):
            check_even(committee.n_members)
        self.learner: ActiveLearner = learner
        self.n_rows_seen = 0
        self._block_size = check_count("block_size", block_size)
        self._reader = StreamReader(stream, batches)
        self._positions: list[int] = []
        self._pending: tuple[StreamQuery, Rows] | None = None
        self._waited, self._last_wait = 0, 1

    @property
    def positions(self) -> Ints:
        return np.array(self._positions, dtype=np.intp)

    @property
    def rows_per_query(self) -> Ints:
        return np.diff(self.positions, prepend=-1)

    def run(
        self,
        oracle: Callable[[Any], Any],
        n_labels: int | None = None,
        *,
        patience: int | None = None,
    ) -> str:
        """Ask ``oracle`` for labels until there is a reason to stop.

        If the oracle raises, nothing is lost: the next call asks about the same row.

        Parameters
        ----------
        oracle : callable
            Takes one row and returns its label, or None to skip it.
        n_labels : int, optional
            The budget: stop once this stream has given this many labels, earlier ones included.
        patience : int, optional
            Stop once this many rows in a row have passed without a tie. Two members then
            disagree on less than 3/patience of the stream, with 95% confidence.

        Returns
        -------
        {"budget", "patience", "end"}
            Why it stopped. After the first two, a call with a larger limit carries on.
        """
        if not callable(oracle):
            raise ValueError(f"oracle must be a function from a row to its label, got {oracle!r}.")
        budget = np.inf if n_labels is None else check_count("n_labels", n_labels, minimum=0)
        # No progress bar here: the oracle may be a person at the same terminal.
        while len(self._positions) < budget and (query := self.ask(patience)):
            if (label := oracle(query.row)) is None:
                self.skip()
            else:
                self.tell(label)
        if len(self._positions) >= budget:
            return "budget"
        return "patience" if patience is not None and self._waited >= patience else "end"

    def ask(self, patience: int | None = None) -> StreamQuery | None:
        """Screen rows up to the next tie. The query stays the same until `tell` or `skip`.

        A row that the model cannot read raises a ``ValueError``; the next call starts after it.

        Parameters
        ----------
        patience : int, optional
            Give up once this many rows have passed since the last query.

        Returns
        -------
        StreamQuery or None
            None if the stream has ended, or patience has run out.
        """
        limit = sys.maxsize if patience is None else check_count("patience", patience)
        for size in track(self._block_sizes(limit), "Screening rows"):
            self._screen(size)
        return self._pending[0] if self._pending else None

    def tell(self, label: Any) -> None:
        """Teach the label of the row last asked about. If it is refused, the row stays open."""
        query, rows = self._open_query()
        self.learner.teach(rows, label if np.ndim(label) else [label])
        self._positions.append(query.position)
        self._pending = None

    def skip(self) -> None:
        """Leave the row last asked about without a label."""
        self._open_query()
        self._pending = None

    def _open_query(self) -> tuple[StreamQuery, Rows]:
        if self._pending is None:
            raise ValueError("No row is waiting for a label. Call ask first.")
        return self._pending

    def _block_sizes(self, limit: int) -> Iterator[int]:
        while self._pending is None and self._waited < limit:
            # Rows after a tie are screened again, so blocks grow only as the waits do.
            wanted = max(self._waited, self._last_wait)
            most = min(self._block_size, limit - self._waited)
            if not (ready := self._reader.fill(min(wanted, most))):
                return
            yield min(ready, most, max(wanted, _SMALLEST_BLOCK))

    def _screen(self, size: int) -> None:
        """Pass over the next ``size`` rows, or as far as the first tie among them."""
        model = Model.of(self.learner)
        try:
            rows = self._reader.peek(size)
            ties = _find_ties(model, rows)
        except (ValueError, TypeError) as error:
            if size > 1:  # close in on the row at fault, serving those before it
                return self._screen(size // 2)
            if (fault := _fault(model, self._reader.peek(1))) is None:
                raise
            self._advance(1)
            raise ValueError(
                f"Row {self.n_rows_seen - 1} of the stream cannot be used. Ask again to carry on "
                f"after it. {fault}"
            ) from error

        if not len(ties):
            return self._advance(size)
        first = int(ties[0])
        query = StreamQuery(
            self.n_rows_seen + first, self._reader.row(first), self._waited + first + 1
        )
        self._pending = query, take_rows(rows, np.array([first]))
        self._advance(first + 1)
        self._waited, self._last_wait = 0, query.n_screened
        return None

    def _advance(self, count: int) -> None:
        self._reader.drop(count)
        self.n_rows_seen += count
        self._waited += count


def check_even(n_members: int) -> None:
    if n_members % 2:
        raise ValueError(
            f"A committee of {n_members} can never be tied between two classes. Use an even "
            f"number of members, such as {n_members + 1}."
        )


def _find_ties(model: Model, rows: Rows) -> Ints:
    """Return the rows for which the two leading classes have equally many votes."""
    if not model.is_informed:
        if fault := _fault(model, rows):
            raise ValueError(fault)
        return np.arange(count_rows(rows))
    proba = member_proba(model.classifier, model.transform(rows))
    check_even(len(proba))
    votes = proba.argmax(axis=2)
    counts = np.sort([(votes == code).sum(axis=0) for code in range(proba.shape[2])], axis=0)
    return np.flatnonzero(counts[-1] == counts[-2])


def _fault(model: Model, rows: Rows) -> str | None:
    """Say what is wrong with these rows, so that a bad row is told from a bad model."""
    if model.transformers and not model.is_informed:
        return None  # only fitted transformers know what they take
    try:
        rows = model.transform(rows)
        model.check_usable(rows)
        shape = np.shape(rows)[1:]
    except (ValueError, TypeError) as error:
        return str(error)
    width = getattr(model.classifier, "n_features_in_", None)
    if width is not None and shape != (width,):
        return f"It has shape {shape}, but earlier rows had {width} features."
    return None
