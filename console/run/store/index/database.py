"""The index's file and tables."""

import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from console import home
from console.base.files import read_json, write_json

T = TypeVar("T")
# Raise the number when a table, or a verdict on old evidence, changes. Releases keep a file each.
FILE_NAME = "runs-4.sqlite"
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
    id TEXT PRIMARY KEY, sequence REAL, folder_stamp TEXT, files_stamp TEXT,
    is_settled INTEGER, is_judged INTEGER, listing TEXT, row_count INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS verdicts (
    run TEXT REFERENCES runs ON DELETE CASCADE,
    patch TEXT, host TEXT, variant TEXT, question TEXT, colour TEXT, proves INTEGER, counts INTEGER,
    software TEXT, conditions TEXT, is_lasting INTEGER, earlier_runs TEXT, reason TEXT
);
CREATE TABLE IF NOT EXISTS sides (
    run TEXT REFERENCES runs ON DELETE CASCADE,
    result_set INTEGER, host TEXT, variant TEXT, question TEXT, patch TEXT, side TEXT, tree TEXT,
    outcome TEXT
);
CREATE TABLE IF NOT EXISTS result_sets (id INTEGER PRIMARY KEY, digest TEXT UNIQUE, size INTEGER);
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
# Each gives a row if rows are lost or out of place in a way that SQLite's own check can miss.
_SIGNS_OF_DAMAGE = [
    "PRAGMA foreign_key_check",
    "SELECT 1 FROM runs WHERE row_count != (SELECT count(*) FROM sides WHERE run = id)"
    " + (SELECT count(*) FROM verdicts WHERE run = id)",
    "SELECT 1 FROM sides WHERE result_set NOT IN (SELECT id FROM result_sets)",
    "SELECT 1 WHERE (SELECT total(size) FROM result_sets) != (SELECT count(*) FROM results"
    " JOIN tests ON test = tests.id WHERE typeof(status) = 'text' AND typeof(runs) = 'integer')",
]
_busy_until: dict[Path, float] = {}


def with_index(task: Callable[[sqlite3.Connection], T], or_in_memory: bool = True) -> T:
    """A damaged index is made anew. One that cannot be written is made in memory, for this task."""
    for _ in range(2):
        try:
            path = home.private_dir("index") / FILE_NAME
            return _on_disk(task, path)
        except OSError:
            break
        except (sqlite3.DatabaseError, ValueError, TypeError, KeyError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:  # one wait serves all the tasks of a command
                _busy_until[path] = time.monotonic() + 6 * BUSY_SECONDS
            if code in _BEYOND_MENDING:
                break
            with contextlib.suppress(OSError):
                path.unlink()
    if not or_in_memory:
        raise OSError("The index cannot be written.")
    with _connected(":memory:", seconds=0) as db:
        return task(db)


def _on_disk(task: Callable[[sqlite3.Connection], T], path: Path) -> T:
    """Checking it takes a while, so that is done only if it is not as a console left it."""
    stamp = path.with_suffix(".stamp")
    left_as = read_json(stamp)
    is_as_left = left_as == _state_of(path)
    seconds = 0 if time.monotonic() < _busy_until.get(path, 0) else BUSY_SECONDS
    with _connected(str(path), seconds) as db:
        if not is_as_left and _is_damaged(db):
            raise sqlite3.DatabaseError("The index is damaged.")
        result = task(db)
    if (state := _state_of(path)) != left_as:
        with contextlib.suppress(OSError):
            write_json(stamp, state)
    return result


def _state_of(path: Path) -> list[int]:
    found = path.stat() if path.exists() else None
    return [found.st_size, found.st_ino, found.st_ctime_ns] if found else []


def _is_damaged(db: sqlite3.Connection) -> bool:
    if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        return True
    return any(db.execute(query).fetchone() for query in _SIGNS_OF_DAMAGE)


@contextlib.contextmanager
def _connected(path: str, seconds: float) -> Iterator[sqlite3.Connection]:
    connection = sqlite3.connect(path, timeout=seconds, isolation_level="IMMEDIATE")
    with contextlib.closing(connection) as db:
        db.execute("PRAGMA foreign_keys = ON")
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            db.executescript(_TABLES)
        yield db


def storable(text: str | None) -> str | None:
    """A file's name may hold bytes that are no UTF-8, which SQLite refuses."""
    return text and text.encode(errors="backslashreplace").decode()
