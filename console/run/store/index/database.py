"""The index's file and tables."""

import contextlib
import sqlite3
from collections.abc import Callable
from typing import TypeVar

from console import home

T = TypeVar("T")
# Raise the number when a table, or a verdict on old evidence, changes. Releases keep a file each.
FILE_NAME = "runs-2.sqlite"
BUSY_SECONDS = 10
_BEYOND_MENDING = {
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_READONLY),
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR),
}

# A nightly sweep gives the same thousands of results each time. So a side names a set of results,
# and equal sets are stored once.
_TABLES = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, created REAL, folder_stamp TEXT, files_stamp TEXT,
    is_settled INTEGER, is_judged INTEGER, listing TEXT
);
CREATE TABLE IF NOT EXISTS verdicts (
    run TEXT REFERENCES runs ON DELETE CASCADE,
    patch TEXT, host TEXT, question TEXT, colour TEXT, proves INTEGER, counts INTEGER
);
CREATE TABLE IF NOT EXISTS sides (
    run TEXT REFERENCES runs ON DELETE CASCADE,
    result_set INTEGER, host TEXT, question TEXT, patch TEXT, side TEXT, tree TEXT, outcome TEXT
);
CREATE TABLE IF NOT EXISTS result_sets (id INTEGER PRIMARY KEY, digest TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS tests (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS results (
    test INTEGER, result_set INTEGER, status TEXT, runs INTEGER, failures INTEGER, error TEXT,
    PRIMARY KEY (test, result_set)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS verdicts_by_run ON verdicts (run);
CREATE INDEX IF NOT EXISTS sides_by_run ON sides (run);
CREATE INDEX IF NOT EXISTS sides_by_set ON sides (result_set);
PRAGMA user_version = 1;
COMMIT;
"""


def with_index(task: Callable[[sqlite3.Connection], T], or_in_memory: bool = True) -> T:
    """A damaged index is made anew. One that cannot be written is made in memory, for this task."""
    for _ in range(2):
        try:
            path = home.private_dir("index") / FILE_NAME
            return _do(task, str(path))
        except OSError:
            break
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _BEYOND_MENDING:
                break
            with contextlib.suppress(OSError):
                path.unlink()
    if not or_in_memory:
        raise OSError("The index cannot be written.")
    return _do(task, ":memory:")


def _do(task: Callable[[sqlite3.Connection], T], path: str) -> T:
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level="IMMEDIATE")
    with contextlib.closing(connection) as db:
        db.execute("PRAGMA foreign_keys = ON")
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            db.executescript(_TABLES)
        return task(db)


def storable(text: str | None) -> str | None:
    """A file's name may hold bytes that are no UTF-8, which SQLite refuses."""
    return text and text.encode(errors="backslashreplace").decode()
