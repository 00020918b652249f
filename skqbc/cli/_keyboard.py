"""Single keys from a terminal."""

from __future__ import annotations

import codecs
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import typer

# Arrow and function keys send these, and their letters and digits must not become answers.
_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|O.|.)?")
_END_OF_INPUT = "\x04"


def require_terminal() -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise ValueError(
            "'skqbc label' needs a terminal. Without one, write a sheet with "
            "'skqbc suggest FILE -o SHEET', fill it in, and run 'skqbc import FILE SHEET'."
        )


@contextmanager
def keyboard() -> Iterator[Iterator[str]]:
    """Yield the keys pressed from now on, unechoed, until Ctrl-D or the terminal closes."""
    if sys.platform == "win32":
        yield iter(typer.getchar, _END_OF_INPUT)
        return
    import termios
    import tty

    descriptor = sys.stdin.fileno()
    settings = termios.tcgetattr(descriptor)
    with ExitStack() as restore:
        # Closing the window should tidy up as Ctrl-C does.
        for number in (signal.SIGHUP, signal.SIGTERM):
            restore.callback(
                signal.signal, number, signal.signal(number, signal.default_int_handler)
            )
        tty.setcbreak(descriptor)
        try:
            yield _keys(descriptor)
        finally:
            if os.isatty(descriptor):
                termios.tcsetattr(descriptor, termios.TCSAFLUSH, settings)


def _keys(descriptor: int) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(sys.stdin.encoding)("replace")
    while typed := os.read(descriptor, 4096):
        for key in _ESCAPE_SEQUENCE.sub("", decoder.decode(typed)):
            if key == _END_OF_INPUT:
                return
            yield key


def read_line(keys: Iterator[str]) -> str:
    """Echo ``keys`` until Enter, and return what was typed."""
    line = ""
    for key in keys:
        if key in "\r\n":
            break
        if key in "\b\x7f" and line:
            line = line[:-1]
            print("\b \b", end="", file=sys.stderr, flush=True)
        elif key.isprintable():
            line += key
            print(key, end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return line
