"""A user's table together with its campaign."""

from __future__ import annotations

import os
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import make_pipeline

from skqbc import ActiveLearner, Campaign, EPClassifier, PoolChangedError
from skqbc.cli._columns import check_ignored, make_pool
from skqbc.cli._features import TableFeatures
from skqbc.cli._options import Source
from skqbc.cli._table import declared_labels, distinct_names, find_column, parse_classes, read_table
from skqbc.cli._terminal import counted, listed, notify, quoted
from skqbc.cli._values import key_of, label_key, parse_columns, tidy
from skqbc.learning._journal import read_notes

_ANOTHER_CAMPAIGN = "start another campaign with --campaign PATH"


class Project:
    """Reads a table, opens its campaign, and brings in the labels typed into the table.

    The campaign's notes remember the options and the columns learnt from. So options need not
    be repeated, and neither new columns nor a new order of columns change the pool.
    """

    def __init__(self, source: Source, *, save: bool) -> None:
        self.source, self.path = source, source.campaign_path
        if save:
            _check_writable(source)
        stored = read_notes(self.path)
        self.notes = _merge_options(source, stored)
        self.cells = read_table(
            source.file,
            self.notes["label"],
            worksheet=self.notes["worksheet"],
            encoding=self.notes["encoding"],
        )
        self.label = self._label_column(is_new=not stored)
        given = self.read_labels(self.cells.get(self.label, pd.Series([], dtype=object)))
        self.campaign = self._open(save=save, is_new=not stored)
        self.campaign.sync(given.index.to_numpy(), given.tolist())
        in_use = self.campaign.classes.tolist()
        if not self.notes["closed"]:  # A mistyped class goes away with its last label.
            self.notes["classes"] = [name for name in self.classes if name in in_use]
        self.remember_classes(in_use)

    @property
    def classes(self) -> list[str]:
        """The classes in the order in which they turned up, so that each keeps its key."""
        return self.notes["classes"]

    def remember_classes(self, labels: list[str]) -> None:
        self.notes["classes"] = list(dict.fromkeys([*self.classes, *labels]))
        self.campaign._write_notes(self.notes)

    def read_labels(self, cells: pd.Series) -> pd.Series:
        """Return the filled ``cells`` in the campaign's spelling."""
        return declared_labels(cells, self.classes, closed=self.notes["closed"])

    def release(self) -> None:
        """Let the pending and the skipped rows be asked again."""
        positions = [*self.campaign.pending, *self.campaign.skipped]
        if positions:
            self.campaign.release(positions)
        notify(f"Took back {counted(len(positions), 'row')}.")

    def progress(self) -> str:
        """Say in a sentence how many rows are labelled, pending and skipped."""
        labels = self.campaign.labels()
        counts = labels["label"].value_counts().sort_index()
        text = f"{len(labels):,} of {counted(len(self.cells), 'row')} labelled"
        if 0 < len(counts) <= 20:
            text += f" ({', '.join(f'{name}: {n:,}' for name, n in counts.items())})"
        others = {
            "of them for the audit": labels["audit"].sum(),
            "pending": len(self.campaign.pending),
            "skipped": len(self.campaign.skipped),
        }
        return ", ".join([text, *(f"{n:,} {what}" for what, n in others.items() if n)]) + "."

    def rows(self, positions: ArrayLike, labels: object, **extra: object) -> pd.DataFrame:
        """Return the rows at ``positions`` behind their position, label and ``extra`` columns."""
        cells = self.cells.iloc[positions].drop(columns=self.label, errors="ignore")
        front = pd.DataFrame({"position": positions, "label": labels, **extra}, index=cells.index)
        position, *names = distinct_names(["position", *extra, self.label, *cells])
        names.insert(0, names.pop(len(extra)))
        return pd.concat([front, cells], axis=1).set_axis([position, *names], axis=1)

    def _label_column(self, *, is_new: bool) -> str:
        name: str = self.notes["label"]
        column = find_column(self.cells, name)
        if column is None and is_new:
            candidates = {key_of(c): c for c in self.cells if key_of(c) not in self.notes["ignore"]}
            for close in get_close_matches(key_of(name), candidates, n=1, cutoff=0.8):
                raise ValueError(
                    f"There is no column {quoted(name)}. If {quoted(candidates[close])} holds the "
                    "labels, pass it to --label; if not, pass it to --ignore."
                )
            notify(f"There is no column {quoted(name)}, so no row has a label yet.")
        return column or name

    def _open(self, *, save: bool, is_new: bool) -> Campaign:
        check_ignored(self.cells, self.source.ignore or [])
        if is_new:
            pool, self.notes["kinds"] = make_pool(self.cells, [self.label, *self.notes["ignore"]])
        else:
            pool = self._same_pool()
        kinds = {
            k: kind for k, kind in self.notes["kinds"].items() if k not in self.notes["ignore"]
        }
        if not kinds:
            raise ValueError("Every column is ignored. Leave one to learn from.")
        try:
            return Campaign(
                pool,
                learner=ActiveLearner(make_pipeline(TableFeatures(kinds), EPClassifier())),
                path=self.path,
                random_state=(self.source.seed or 0) if is_new else self.source.seed,
                save_changes=save,
            )
        except PoolChangedError:
            raise self._changed("its rows were edited, sorted or removed") from None

    def _same_pool(self) -> pd.DataFrame:
        cells, kinds = self.cells.rename(columns=key_of), self.notes["kinds"]
        if missing := [name for name in kinds if name not in cells]:
            raise self._changed(f"it lacks {listed(missing)}")
        used = [name for name in kinds if name not in self.notes["ignore"]]
        notify(f"Resuming {self.path}, which learns from {listed(used)}.")
        return parse_columns(cells[sorted(kinds)])

    def _changed(self, how: str) -> ValueError:
        return ValueError(
            f"{self.source.file} is not the table that {self.path} was made for: {how}. "
            f"Restore the table, or {_ANOTHER_CAMPAIGN} and import the labels that "
            "'skqbc export' prints."
        )


def _merge_options(source: Source, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the campaign's notes, updated by the options given now."""
    if stored and source.label and key_of(source.label) != key_of(stored["label"]):
        raise ValueError(
            f"{source.campaign_path} holds labels for the column {quoted(stored['label'])}. "
            f"To label {quoted(source.label)}, {_ANOTHER_CAMPAIGN}."
        )
    earlier = {label_key(name): name for name in stored.get("classes", [])}
    declared = [earlier.get(label_key(name), name) for name in parse_classes(source.classes)]
    return {
        "label": stored.get("label") or tidy(source.label or "label"),
        "classes": declared or list(earlier.values()),
        "closed": bool(declared) or stored.get("closed", False),
        "ignore": sorted({*map(key_of, source.ignore or []), *stored.get("ignore", [])}),
        "worksheet": source.worksheet or stored.get("worksheet"),
        "encoding": source.encoding or stored.get("encoding"),
        "kinds": stored.get("kinds"),
    }


def _check_writable(source: Source) -> None:
    path = source.campaign_path
    source.file.stat()  # A missing table is the likelier mistake.
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(
            f"Answers cannot be saved in {path}: it is read-only, or its folder is read-only or "
            "missing. Name another file with --campaign."
        )
