"""How much of everything the summary shows. It tries each step in turn, until it fits a comment."""

from typing import NamedTuple


class Limits(NamedTuple):
    left_out: str = ""  # told to the reader
    traces: int = 10  # for each table
    rows: int = 300  # for each table
    diff_length: int = 12_000  # of each edit to tests, trigger or recipe
    patches_length: int = 0  # of the patches' diffs together. They give way first
    notes_length: int = 20_000
    notices: int = 50
    answers: int = 10**9


_ONLY_VERDICTS = Limits(
    left_out="tracebacks, diffs, the tables of tests and some results",
    traces=0,
    rows=0,
    diff_length=0,
    notes_length=500,
    notices=5,
)
STEPS = [
    Limits(patches_length=30_000),
    Limits(patches_length=6000),
    Limits(left_out="the diff"),
    Limits(left_out="the diff and most tracebacks", traces=1),
    Limits(left_out="the diff and tracebacks", traces=0, diff_length=4000),
    Limits(
        left_out="the diff, tracebacks, and all but 30 rows of each table of tests",
        traces=0,
        rows=30,
        diff_length=2000,
        notes_length=8000,
    ),
    Limits(
        left_out="the diff, tracebacks, and all but 3 rows of each table of tests",
        traces=0,
        rows=3,
        diff_length=600,
        notes_length=2000,
        notices=20,
    ),
    _ONLY_VERDICTS._replace(
        left_out="tracebacks, diffs and the tables of tests", notes_length=1000, notices=10
    ),
    *(_ONLY_VERDICTS._replace(answers=number) for number in (400, 200, 100, 50, 20, 5)),
]
