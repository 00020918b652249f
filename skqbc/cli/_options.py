"""The options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_TABLE = "The table"

Label = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="The column of labels; 'label' unless named.", rich_help_panel=_TABLE
    ),
]
Ignore = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN",
        help="A column not to learn from; may be repeated.",
        rich_help_panel=_TABLE,
    ),
]
Classes = Annotated[
    str | None,
    Option(metavar="A,B", help="The classes. Any other label is an error.", rich_help_panel=_TABLE),
]
Worksheet = Annotated[
    str | None,
    Option(metavar="NAME", help="The worksheet of an xlsx file.", rich_help_panel=_TABLE),
]
Encoding = Annotated[
    str | None,
    Option(metavar="NAME", help="A text file's encoding, such as cp1252.", rich_help_panel=_TABLE),
]
File = Annotated[Path, Argument(metavar="FILE", help="A CSV, TSV, xlsx or Parquet table.")]
CampaignPath = Annotated[Path | None, Option(help="Where answers are kept; else FILE.skqbc.")]
Plot = Annotated[Path | None, Option(help="Where to write the plot: .png, .pdf or .svg.")]
Audit = Annotated[
    bool, Option("--audit", help="Draw rows at random, to measure the error and not to train.")
]
Release = Annotated[
    bool, Option("--release", help="First take back the rows that are pending or skipped.")
]


@dataclass(frozen=True)
class Source:
    """A user's table and its campaign. What is left out is taken from the campaign."""

    file: File
    label: Label = None
    classes: Classes = None
    ignore: Ignore = None
    worksheet: Worksheet = None
    encoding: Encoding = None
    campaign: CampaignPath = None
    seed: Annotated[
        int | None, Option(min=0, help="The seed of a new campaign; 0 unless given.")
    ] = None

    @property
    def campaign_path(self) -> Path:
        return self.campaign or Path(f"{self.file}.skqbc")


def takes_source(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of `Source` in place of the command's first parameter."""
    shared = inspect.signature(Source).parameters
    own = list(inspect.signature(command).parameters.values())[1:]
    file, *options = shared.values()
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (file, *own, *options)]

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(Source(**{name: arguments.pop(name) for name in shared}), **arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
