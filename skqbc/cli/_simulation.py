"""The ``simulate`` command: its data, its learner and its printed result."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from rich.console import Console
from rich.table import Table

import skqbc
from skqbc import strategies
from skqbc._utils.typing import Labels, Matrix
from skqbc.cli._columns import check_ignored, make_pool
from skqbc.cli._features import TableFeatures
from skqbc.cli._options import Source
from skqbc.cli._output import plot_destination, plotting, write_table
from skqbc.cli._table import declared_labels, parse_classes, read_table, require_column
from skqbc.cli._terminal import counted, notify
from skqbc.learning._simulate import Simulation

_ESTIMATORS = {
    "ep": "EPClassifier",
    "gibbs": "GibbsCommitteeClassifier",
    "amp": "AMPClassifier",
    "perceptron": "PerceptronCommitteeClassifier",
}
_STRATEGIES = {
    "margin": strategies.Margin,
    "committee": strategies.CommitteeDisagreement,
    "al-amp": strategies.ALAMP,
    "label-informed": strategies.LabelInformedALAMP,
    "information-gain": strategies.InformationGain,
    "random": strategies.RandomSampling,
}


def make_learner(estimator: str, strategy: str | None) -> skqbc.ActiveLearner:
    model = getattr(skqbc, _ESTIMATORS[estimator])()
    return skqbc.ActiveLearner(model, None if strategy is None else _STRATEGIES[strategy]())


def run_simulation(
    source: Source | None,
    learner: skqbc.ActiveLearner,
    plot: Path | None,
    *,
    n_repeats: int,
    n_jobs: int,
    **settings: Any,
) -> None:
    plot = plot_destination(plot, "skqbc-simulation.png")
    name = "scikit-learn's handwritten digits" if source is None else source.file.name
    X, y = _digits() if source is None else _labelled_rows(source)
    notify(
        f"Simulating on {name}: {counted(len(y), 'row')}, {len(set(y))} classes, "
        f"{counted(n_repeats, 'random split')}."
    )
    n_jobs = min(effective_n_jobs(n_jobs), 2 * n_repeats)  # Idle workers would still start up.
    result = skqbc.simulate(X, y, learner, n_repeats=n_repeats, n_jobs=n_jobs, **settings)
    if sys.stdout.isatty():
        Console(highlight=False).print(_as_table(result.to_frame()), _verdict(result))
    else:
        write_table(result.to_frame().round(4).round({"labels_saved": 1}))
        notify(_verdict(result))
    if plot is not None:
        with plotting(plot, name) as ax:
            result.plot(ax)


def _digits() -> tuple[Matrix, Labels]:
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


def _labelled_rows(source: Source) -> tuple[Matrix, Labels]:
    name = source.label or "label"
    cells = read_table(source.file, name, worksheet=source.worksheet, encoding=source.encoding)
    label = require_column(cells, name, "Name the column of labels with --label.")
    check_ignored(cells, source.ignore or [])
    classes = parse_classes(source.classes)
    labels = declared_labels(cells[label], classes, closed=bool(classes))
    if len(labels) < len(cells):
        notify(f"Leaving out {counted(len(cells) - len(labels), 'row')} without a label.")
    pool, kinds = make_pool(cells, [label, *(source.ignore or [])])
    return TableFeatures(kinds).fit_transform(pool)[labels.index], labels.to_numpy(str)


def _as_table(frame: pd.DataFrame) -> Table:
    table = Table(box=None, title="Test error, with 90% intervals")
    for heading in ("Labels", "Active learning", "", "Random labelling", ""):
        table.add_column(heading, justify="right", style="" if heading else "dim")
    for row in frame.to_dict("records"):
        cells = [str(row["n_labels"])]
        for curve in ("error", "random_error"):
            low, high = row[f"{curve}_low"], row[f"{curve}_high"]
            cells += [f"{row[curve]:.1%}", "" if np.isnan(low) else f"{low:.1%} to {high:.1%}"]
        table.add_row(*cells)
    return table


def _verdict(result: Simulation) -> str:
    error, (active, random) = result._race(slice(None))
    saved, low, high = (np.round(count) + 0 for count in result.labels_saved())
    interval = "" if np.isnan(low) else f" (90% interval {low:.0f} to {high:.0f})"
    return (
        f"Labels saved: {saved:.0f}{interval}. Active learning reached {error:.1%} error with "
        f"{active:.0f} labels, and random labelling with {random:.0f}."
    )
