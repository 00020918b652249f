"""Messages for the terminal, in which a user's text can only ever be text."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

# Control codes other than tab and line feed, and code points that XML or UTF-8 cannot hold.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_DIRECTION_OVERRIDES = re.compile("[\u202a-\u202e\u2066-\u2069]")
_NAMES_SHOWN = 8


def without_controls(text: str) -> str:
    """Replace each control code by a visible mark."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: object, limit: int | None = None) -> str:
    """Return ``text`` as one harmless line of at most ``limit`` characters."""
    line = " ".join(_DIRECTION_OVERRIDES.sub("", without_controls(str(text))).split())
    return line if limit is None or len(line) <= limit else line[: limit - 3] + "..."


def quoted(text: object) -> str:
    """Quote a cell or a column name for a message."""
    return f"'{one_line(text, 40)}'"


def listed(names: Iterable[object]) -> str:
    """Quote the first few ``names`` and count the others."""
    every = list(names)
    shown = ", ".join(map(quoted, every[:_NAMES_SHOWN]))
    return shown + (f" and {len(every) - _NAMES_SHOWN} more" if len(every) > _NAMES_SHOWN else "")


def counted(count: int, noun: str) -> str:
    """Return ``1 row`` or ``2 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def command_line(*arguments: str | Path) -> str:
    """Return a command to paste into the user's shell, in which each path stays one path."""
    words = [
        os.path.join(".", word) if isinstance(word, Path) and str(word)[0] == "-" else str(word)
        for word in ("skqbc", *arguments)
    ]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def notify(message: str) -> None:
    """Write a notice to standard error."""
    print(one_line(message), file=sys.stderr)
