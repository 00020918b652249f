"""A campaign's steps, appended to one SQLite file or kept in memory."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"sQBC")
_LOCK_SECONDS = 60.0
_DEAF_SECONDS = 0.2
_SCHEMA = """CREATE TABLE steps (
    number INTEGER PRIMARY KEY,
    action TEXT NOT NULL,
    data TEXT NOT NULL,
    checksum INTEGER NOT NULL
)"""
_REMEDIES = {
    sqlite3.SQLITE_FULL: "The disk is full. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "The disk may be full, over quota or failing. Check it and try again.",
    sqlite3.SQLITE_BUSY: "Another program keeps the file locked. Close it and try again.",
    sqlite3.SQLITE_READONLY: "Both the file and its folder must be writable.",
    sqlite3.SQLITE_PERM: "Both the file and its folder must be writable.",
    sqlite3.SQLITE_CANTOPEN: "Check that the path names a file, in a folder you can write to.",
}


class CampaignFileError(ValueError):
    """A file is damaged, is not a campaign, or has a newer format. It was left as it was.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skqbc import Campaign, CampaignFileError
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "notes.txt")
    ...     _ = path.write_text("Not a campaign.")
    ...     try:
    ...         Campaign([[0.0], [1.0]], path=path)
    ...     except CampaignFileError:
    ...         print(path.read_text())
    Not a campaign.
    """


class Step(NamedTuple):
    """One row of the ``steps`` table. Each checksum also covers all earlier steps."""

    number: int
    action: str
    data: str
    checksum: int

    def fields(self) -> dict[str, Any]:
        return json.loads(self.data)

    def then(self, action: str, data: str) -> Step:
        number = self.number + 1
        checksum = zlib.crc32(f"{number} {action} {data}".encode(), self.checksum)
        return Step(number, action, data, checksum)


NO_STEP = Step(0, "", "", 0)


@dataclass
class Transaction:
    """The steps that the caller had not seen, and those it adds after them."""

    last: Step
    unseen: list[Step]
    added: list[Step] = field(default_factory=list)

    def add(self, action: str, **data: Any) -> None:
        self.last = self.last.then(action, json.dumps(data, separators=(",", ":")))
        self.added.append(self.last)


class MemoryStore:
    """Steps that last as long as the process."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps

    @contextmanager
    def transaction(self, seen: Step, write: bool) -> Iterator[Transaction]:
        last = self._steps[-1] if self._steps else NO_STEP
        transaction = Transaction(last, self._steps[seen.number :])
        yield transaction
        self._steps.extend(transaction.added)


class FileStore:
    """Steps in an SQLite file.

    Each transaction has its own connection, so there is nothing to close and a fork is safe.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        if not self.path.exists():
            with self._connect("rwc"):
                pass

    @contextmanager
    def transaction(self, seen: Step, write: bool) -> Iterator[Transaction]:
        """Yield the steps after ``seen``. With ``write``, others wait until the block ends."""
        with self._connect("rw") as connection:
            _await_lock(connection, "BEGIN IMMEDIATE" if write else "BEGIN")
            # The first read takes the lock, and rolls back what a killed writer left half done.
            _await_lock(connection, "PRAGMA page_count")
            blank = seen == NO_STEP and self.path.stat().st_size == 0
            unseen = [] if blank else self._read(connection, seen)
            transaction = Transaction(unseen[-1] if unseen else seen, unseen)
            yield transaction
            if transaction.added:
                if blank:
                    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    connection.execute(f"PRAGMA user_version = {FORMAT}")
                    connection.execute(_SCHEMA)
                connection.executemany("INSERT INTO steps VALUES (?, ?, ?, ?)", transaction.added)
                _await_lock(connection, "COMMIT")

    @contextmanager
    def _connect(self, mode: str) -> Iterator[sqlite3.Connection]:
        # SQLite refuses an address with a host, which is how a Windows share would be written.
        address = re.sub("^file://(?!/)", "file:////", f"{self.path.as_uri()}?mode={mode}")
        try:
            # Closing rolls back whatever was not committed.
            with closing(
                sqlite3.connect(address, uri=True, timeout=_DEAF_SECONDS, isolation_level=None)
            ) as connection:
                # The file may have come from anywhere.
                connection.execute("PRAGMA trusted_schema = OFF")
                connection.execute("PRAGMA cell_size_check = ON")
                # A commit waits for the disk itself, so it also survives a power cut.
                _await_lock(connection, "PRAGMA synchronous = EXTRA")
                connection.execute("PRAGMA fullfsync = ON")
                yield connection
        except sqlite3.DatabaseError as error:
            remedy = _REMEDIES.get(_code(error))
            if remedy is None:
                raise self._damaged(str(error)) from error
            raise OSError(
                f"Cannot use {self.path} ({error}). {remedy} "
                "This call saved nothing, and earlier labels are not affected."
            ) from error
        except UnicodeDecodeError as error:
            # SQLite's own message quotes the damaged bytes.
            raise self._damaged("its table cannot be read") from error

    def _read(self, connection: sqlite3.Connection, seen: Step) -> list[Step]:
        self._check_header(connection)
        if seen == NO_STEP:
            self._check_structure(connection)
        query = "SELECT number, action, data, checksum FROM steps WHERE number >= ? ORDER BY number"
        steps = [Step(*row) for row in connection.execute(query, (seen.number,))]
        if seen != NO_STEP:
            if steps[:1] != [seen]:
                raise CampaignFileError(
                    f"{self.path} was replaced while this campaign had it open. Open it again."
                )
            del steps[0]
        elif not steps:
            raise self._damaged("it has no steps")
        for previous, step in zip([seen, *steps], steps, strict=False):
            if step != previous.then(step.action, step.data):
                raise self._damaged(f"step {previous.number + 1} fails its checksum")
        return steps

    def _check_header(self, connection: sqlite3.Connection) -> None:
        if _pragma(connection, "application_id") != _APPLICATION_ID:
            raise self._damaged("it lacks a campaign's header")
        version = _pragma(connection, "user_version")
        if version > FORMAT:
            raise CampaignFileError(
                f"{self.path} has format {version}, and this version of skqbc reads format "
                f"{FORMAT}. Upgrade skqbc. The file was not changed."
            )
        if version != FORMAT:
            raise self._damaged(f"there is no format {version}")

    def _check_structure(self, connection: sqlite3.Connection) -> None:
        size = _pragma(connection, "page_count") * _pragma(connection, "page_size")
        if self.path.stat().st_size < size and _pragma(connection, "journal_mode") != "wal":
            raise self._damaged("its end is missing")
        schema = connection.execute("SELECT sql FROM sqlite_master WHERE tbl_name = 'steps'")
        if schema.fetchall() != [(_SCHEMA,)]:
            raise self._damaged("its table of steps is not as written")
        if _pragma(connection, "integrity_check(1)") != "ok":
            raise self._damaged("it fails SQLite's integrity check")

    def _damaged(self, cause: str) -> CampaignFileError:
        return CampaignFileError(
            f"{self.path} is damaged or is not a campaign file: {cause}. It was not changed. "
            "Restore it from a backup, or choose another path."
        )


def read_steps(path: str | os.PathLike[str]) -> list[Step]:
    """Return the steps in a file, or none if there is no such file."""
    if not Path(path).expanduser().exists():
        return []
    with FileStore(path).transaction(NO_STEP, write=False) as transaction:
        return transaction.unseen


def _await_lock(connection: sqlite3.Connection, statement: str) -> None:
    """Wait in short turns, because SQLite does not hear Ctrl-C while it waits."""
    deadline = monotonic() + _LOCK_SECONDS
    while True:
        try:
            connection.execute(statement).fetchall()
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or monotonic() > deadline:
                raise


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _pragma(connection: sqlite3.Connection, name: str) -> Any:
    return connection.execute(f"PRAGMA {name}").fetchall()[0][0]
