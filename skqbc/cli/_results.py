"""What a campaign has to show: its predictions and its report."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from skqbc.cli._options import Source
from skqbc.cli._output import (
    TABLE_SUFFIXES,
    check_destination,
    plot_destination,
    plotting,
    write_table,
)
from skqbc.cli._project import Project
from skqbc.cli._sheets import refuse_to_replace_sheet
from skqbc.cli._table import distinct_names
from skqbc.cli._terminal import counted, notify, one_line, quoted
from skqbc.learning._ledger import Ledger, Status
from skqbc.learning._plotting import plot_progress
from skqbc.learning._store import read_steps

_SUSPECTS_SHOWN = 10
# Chosen rows lie near the boundary, where a probability just under a half means nothing.
_DOUBT = 1 / 3
_NO_MODEL = (
    "There is no model until two classes have labels outside the audit. "
    "Add some with 'skqbc label' or 'skqbc suggest'."
)


def write_predictions(source: Source, output: Path | None, *, train_on_audit: bool) -> None:
    if output is not None:
        check_destination(output, TABLE_SUFFIXES, source.file, source.campaign_path)
        refuse_to_replace_sheet(output)
    project = Project(source, save=False)
    campaign = project.campaign
    if train_on_audit:
        campaign.release_audit()
    if not _has_model(project):
        raise ValueError(_NO_MODEL)
    proba, given = campaign.predict_proba(), campaign.labels()
    labels = campaign.classes.astype(object)[proba.argmax(axis=1)]
    labels[given["position"]] = given["label"]
    positions = np.arange(len(labels))
    is_given = np.isin(positions, given["position"])
    table = project.rows(
        positions,
        labels,
        confidence=np.where(is_given, 1.0, proba.max(axis=1).round(4)),
        source=np.where(is_given, "given", "predicted"),
    )
    write_table(table, output)
    notify(
        f"Wrote {counted(len(given), 'given label')} and {len(labels) - len(given):,} predicted"
        + (f" to {output}." if output else ".")
    )


def write_labels(source: Source) -> None:
    """Print the saved labels without reading the table, which may have changed or gone."""
    source.campaign_path.stat()
    ledger = Ledger()
    ledger.apply(read_steps(source.campaign_path))
    positions = ledger.rows(Status.LABELLED)
    names = distinct_names(["position", "audit", ledger.notes.get("label", "label")])
    columns = (positions, np.isin(positions, list(ledger.audit)), ledger.labels(positions))
    write_table(pd.DataFrame(dict(zip(names, columns, strict=True))).iloc[:, [0, 2, 1]])


def print_report(
    source: Source, plot: Path | None, *, budget: int | None, target_error: float | None
) -> None:
    plot = plot_destination(plot, "skqbc-report.png")
    project = Project(source, save=False)
    campaign = project.campaign
    decision = campaign.should_stop(budget=budget, target_error=target_error)
    print(f"Progress: {one_line(project.progress())}")
    if not _has_model(project):
        print(_NO_MODEL)
        return
    error = campaign.estimate_error()
    print(f"Error:    {error}")
    if error.basis == "model" and error.n_unlabelled:
        print("          To check it, label some random rows: skqbc label FILE --audit -n 50")
    print(f"Stop:     {'Yes' if decision else 'Not yet'}. {decision.reason}")
    print(*_suspects(project), sep="\n", flush=True)
    if plot is not None:
        with plotting(plot, source.file.name) as ax:
            plot_progress(
                ax, campaign.history(), (error.estimate, error.low, error.high), error.basis
            )


def _has_model(project: Project) -> bool:
    labels = project.campaign.labels()
    return bool(labels.loc[~labels["audit"], "label"].nunique() > 1)


def _suspects(project: Project) -> Iterator[str]:
    review = project.campaign.review()
    doubted = review[(review["suggested"] != review["label"]) & (review["probability"] < _DOUBT)]
    if doubted.empty:
        yield "Suspects: None. No label goes clearly against the others."
        return
    yield f"Suspects: The other labels speak against {len(doubted):,}; the least likely come first."
    cells = project.cells.drop(columns=project.label, errors="ignore")
    for row in doubted.head(_SUSPECTS_SHOWN).itertuples():
        yield (
            f"  position {row.position}: {quoted(row.label)} has probability "
            f"{row.probability:.0%}, {quoted(row.suggested)} is likelier"
        )
        yield f"      {one_line(' | '.join(cells.iloc[row.position]), 74)}"
    yield "  To change one: skqbc label FILE --row POSITION"
