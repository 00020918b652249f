"""The commands and their options. Each imports its work late, so that help is quick."""

import io
import sys
import warnings
from collections.abc import Sequence
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Exit, Option, Typer

from skqbc.cli._options import (
    Audit,
    CampaignPath,
    Classes,
    Encoding,
    File,
    Ignore,
    Label,
    Plot,
    Release,
    Source,
    Worksheet,
    takes_source,
)
from skqbc.cli._terminal import notify

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Estimator(StrEnum):
    EP = "ep"
    GIBBS = "gibbs"
    AMP = "amp"
    PERCEPTRON = "perceptron"


class Strategy(StrEnum):
    MARGIN = "margin"
    COMMITTEE = "committee"
    AL_AMP = "al-amp"
    LABEL_INFORMED = "label-informed"
    INFORMATION_GAIN = "information-gain"
    RANDOM = "random"


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit; a user's mistake becomes one message and status 1.

    Examples
    --------
    >>> from contextlib import suppress
    >>> from skqbc.cli import main
    >>> with suppress(SystemExit):
    ...     main(["--version"])  # doctest: +ELLIPSIS
    skqbc ...
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notify(f"Warning: {message}")
            app(arguments, prog_name="skqbc")
    except ValueError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError as error:
        _fail(f"Out of memory. Use fewer rows or columns. {error}")


def _fail(message: str) -> NoReturn:
    notify(f"Error: {message}")
    sys.exit(1)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"skqbc {version('skqbc')}")
        raise Exit


@app.callback()
def _root(
    _: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian active learning: label the rows that teach the most, and predict the others."""


@app.command()
def simulate(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A labelled table; else handwritten digits.")
    ] = None,
    estimator: Annotated[Estimator, Option(help="The model.")] = Estimator.EP,
    strategy: Annotated[
        Strategy | None, Option(help="How rows are chosen; else as suits the model.")
    ] = None,
    n_labels: Annotated[
        int | None, Option("--n-labels", "-n", min=1, help="Labels per run; 100 unless given.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(min=1, help="Labels per step; else a tenth of all.")
    ] = None,
    n_repeats: Annotated[int, Option(min=1, help="Random splits to average over.")] = 8,
    n_jobs: Annotated[int, Option(help="Runs at a time; -1 is one per core.")] = -1,
    seed: Annotated[int, Option(min=0, help="The seed of the splits and the models.")] = 0,
    plot: Plot = None,
    label: Label = None,
    classes: Classes = None,
    ignore: Ignore = None,
    worksheet: Worksheet = None,
    encoding: Encoding = None,
) -> None:
    """Replay active learning on labelled data, and count the labels it saves."""
    from skqbc.cli._simulation import make_learner, run_simulation

    if file is None and (label or classes or ignore or worksheet or encoding):
        raise ValueError("The options that describe a table need a FILE.")
    run_simulation(
        None if file is None else Source(file, label, classes, ignore, worksheet, encoding),
        make_learner(estimator, strategy),
        plot,
        n_labels=n_labels,
        batch_size=batch_size,
        n_repeats=n_repeats,
        n_jobs=n_jobs,
        random_state=seed,
    )


@app.command()
@takes_source
def label(
    source: Source,
    n: Annotated[int | None, Option("--n-rows", "-n", min=1, help="Stop after so many.")] = None,
    audit: Audit = False,
    release: Release = False,
    row: Annotated[
        list[int] | None,
        Option(metavar="POSITION", min=0, help="Ask only for this row; may be repeated."),
    ] = None,
) -> None:
    """Label rows in the terminal, one key each. Every answer is saved at once."""
    from skqbc.cli._labelling import label_rows

    label_rows(source, limit=n, audit=audit, release=release, rows=row or [])


@app.command()
@takes_source
def suggest(
    source: Source,
    n: Annotated[int, Option("--n-rows", "-n", min=1, help="How many rows.")] = 10,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write a sheet to fill in, and mark its rows as pending."),
    ] = None,
    audit: Audit = False,
    release: Release = False,
) -> None:
    """Print the rows to label next, or write them to a sheet."""
    from skqbc.cli._sheets import suggest_rows

    suggest_rows(source, n, output, audit=audit, release=release)


@app.command("import")
@takes_source
def import_(
    source: Source,
    sheet: Annotated[Path, Argument(metavar="SHEET", help="A table of positions and labels.")],
) -> None:
    """Save the labels of a sheet that has been filled in, wholly or in part."""
    from skqbc.cli._sheets import import_sheet

    import_sheet(source, sheet)


@app.command()
def export(file: File, campaign: CampaignPath = None) -> None:
    """Print the saved labels by position, even if the table has since changed."""
    from skqbc.cli._results import write_labels

    write_labels(Source(file, campaign=campaign))


@app.command()
@takes_source
def predict(
    source: Source,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .xlsx or .parquet file to write.")
    ] = None,
    train_on_audit: Annotated[
        bool, Option("--train-on-audit", help="Learn from the audit labels too, this once.")
    ] = False,
) -> None:
    """Write every row with its label, given or predicted, and the confidence in it."""
    from skqbc.cli._results import write_predictions

    write_predictions(source, output, train_on_audit=train_on_audit)


@app.command()
@takes_source
def report(
    source: Source,
    budget: Annotated[int | None, Option(min=1, help="Stop at this many labels.")] = None,
    target_error: Annotated[
        float | None, Option(min=0, max=1, help="Stop once an audit shows this error, say 0.05.")
    ] = None,
    plot: Plot = None,
) -> None:
    """Show progress, the estimated error, whether to stop, and labels that look wrong."""
    from skqbc.cli._results import print_report

    print_report(source, plot, budget=budget, target_error=target_error)
