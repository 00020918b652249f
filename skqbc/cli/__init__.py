"""The ``skqbc`` command."""

from skqbc.cli._app import main

__all__ = ["main"]
