"""One test's results over all stored runs."""

import json
import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from console.model.job import Lane, split_question_key
from console.model.test_ids import matching, nearest, parse_entry
from console.model.vocabulary import Side
from console.run.store.index.database import storable, with_index
from console.run.store.index.listing import Listed, list_in
from console.run.store.index.results import judge_lacking

_SIDE_ORDER = {side.value: number for number, side in enumerate(Side)}


class PastResult(NamedTuple):
    """All of a test's runs on one side of one run."""

    run: Listed
    test: str
    host: str
    variant: str
    question: str  # its key
    patch: str | None
    side: str
    tree: str
    outcome: str | None  # of the question, with that patch
    status: str
    runs: int
    failures: int
    error: str | None

    @property
    def lane(self) -> Lane:
        return Lane(self.host, self.variant)

    @property
    def question_name(self) -> str:
        return split_question_key(self.question)[1]

    @property
    def brief(self) -> str:
        if self.runs:
            return f"{self.status} {self.failures or self.runs}/{self.runs}"
        return self.status


class History(NamedTuple):
    results: list[PastResult]  # the newest run first
    left_out: list[Listed]  # runs that have not ended, or are damaged
    unreadable: list[str]
    near: list[str]  # if there is no result: the tests that may have been meant


def history_of(
    test: str, is_exact: bool = False, tell: Callable[[int], object] = lambda _: None
) -> History:
    """`test` is in any spelling that a recipe takes. `tell` hears how many runs are new to it."""

    def look(db: sqlite3.Connection) -> History:
        listing = list_in(db, thorough=False)
        left_out = judge_lacking(db, listing.runs, tell)
        name = storable(test) or ""
        tests = [name] if is_exact else _tests_named(db, name)
        if not tests and not name.isascii():  # pytest escapes such parameters
            tests = _tests_named(db, name.encode("ascii", "backslashreplace").decode())
        results = _results(db, tests, {run.id: run for run in listing.runs})
        near = [] if results or is_exact else nearest(parse_entry(name), _tests_with(db, ""))
        return History(results, left_out, listing.unreadable, near)

    return with_index(look)


def _tests_with(db: sqlite3.Connection, text: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM tests WHERE instr(name, ?)", (text,))]


def _tests_named(db: sqlite3.Connection, name: str) -> list[str]:
    entry = parse_entry(name)
    clue = entry.names[-1] if entry.names else entry.path
    return matching(name, list(dict.fromkeys(_tests_with(db, clue) + _tests_with(db, name))))


def _results(db: sqlite3.Connection, tests: list[str], runs: dict[str, Listed]) -> list[PastResult]:
    rows = db.execute(
        "SELECT run, name, host, variant, question, patch, side, tree, outcome, status, runs,"
        " failures, error FROM tests JOIN results ON results.test = tests.id"
        " JOIN sides USING (result_set) WHERE name IN (SELECT value FROM json_each(?))",
        (json.dumps(tests),),
    )
    results = [PastResult(runs[run], *rest) for run, *rest in rows if run in runs]
    results.sort(
        key=lambda r: (-r.run.order, r.run.id, r.test, r.lane, r.question, _SIDE_ORDER[r.side])
    )
    return results
