"""When a sanitizer's silence counts, on the pure judges."""

import pytest

from console.model.events import Sanitized
from tests.support.simulation import TEST, answer_of, job_for

FOUND = {"status": "failed", "sanitized": Sanitized(has_finding=True, checked=["a.so"])}
CLEAN = {"status": "passed", "sanitized": Sanitized(checked=["a.so"])}
IDLE = {"status": "passed", "sanitized": Sanitized(doubt="nothing has checks")}
LOST = {"status": "passed", "sanitized": Sanitized(checked=["b.so"], unchecked=["a.so"])}
BROKEN = {"status": "crashed", "sanitized": Sanitized(fault="no runtime")}
OFF = ("UNVERIFIED", "sanitizer_off")


@pytest.mark.parametrize(
    ("base", "patched", "verdict"),
    [
        ([FOUND], [CLEAN], ("FIXED", None)),
        ([FOUND, IDLE], [CLEAN, IDLE], ("FIXED", None)),
        ([FOUND], [FOUND], ("NOT_FIXED", "still_failing")),
        ([FOUND], [IDLE], OFF),
        ([FOUND, CLEAN], [IDLE, CLEAN], OFF),
        ([FOUND], [LOST], OFF),
        ([BROKEN], [CLEAN], OFF),
        ([IDLE], [IDLE], OFF),
        ([IDLE], None, OFF),
        ([CLEAN], None, ("NOT_REPRODUCED", None)),
    ],
)
def test_an_item(base, patched, verdict):
    tests = [TEST, "t.py::other"][: len(base)]

    def draw(run):
        return (base if run.tree == "base" else patched)[tests.index(run.test)]

    job = job_for(sanitizer="asan", patched=patched is not None)
    answer = answer_of(job, draw, collect=lambda tree: tests)
    assert answer.verdict == verdict
    assert (answer.reproduction == "CANNOT_VERIFY") == (verdict == OFF)


@pytest.mark.parametrize(
    ("base", "patched", "colour"),
    [(CLEAN, CLEAN, "green"), (CLEAN, FOUND, "red"), (IDLE, IDLE, "undecided")],
)
def test_a_sweep(base, patched, colour):
    job = job_for(kind="sweep", sanitizer="asan")
    assert answer_of(job, lambda run: base if run.tree == "base" else patched).colour == colour
