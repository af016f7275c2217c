"""When a sanitizer's silence counts, on the pure judges."""

import pytest

from console.model.events import Sanitized
from console.model.job import FileChange, Host
from tests.support.simulation import TEST, answer_of, job_for

FOUND = {"status": "failed", "sanitized": Sanitized(findings=["overflow in old"], checked=["a.so"])}
CLEAN = {"status": "passed", "sanitized": Sanitized(checked=["a.so"])}
IDLE = {"status": "passed", "sanitized": Sanitized(doubt="nothing has checks")}
LOST = {"status": "passed", "sanitized": Sanitized(checked=["b.so"], unchecked={"a.so": "1"})}
BROKEN = {"status": "crashed", "sanitized": Sanitized(fault="no runtime")}
MORE = FOUND | {"sanitized": Sanitized(findings=["overflow in old", "overflow in new"])}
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
    [
        (CLEAN, CLEAN, "green"),
        (CLEAN, FOUND, "red"),
        (FOUND, FOUND, "green"),
        (FOUND, MORE, "red"),
        (MORE, FOUND, "green"),
        (IDLE, IDLE, "undecided"),
    ],
)
def test_a_sweep(base, patched, colour):
    job = job_for(kind="sweep", sanitizer="asan")
    assert answer_of(job, lambda run: base if run.tree == "base" else patched).colour == colour


@pytest.mark.parametrize(("sha256", "reason"), [("base", None), ("other", "sanitizer_off")])
def test_the_binary_that_a_patch_changes_must_have_the_checks(sha256, reason):
    def draw(run):
        unchecked = {"lib.so": "base" if run.tree == "base" else sha256}
        return {"status": "passed", "sanitized": Sanitized(checked=["main"], unchecked=unchecked)}

    job = job_for(kind="sweep", sanitizer="asan")
    patch = job.patches[0]._replace(files=[FileChange("lib.c")])
    job = job._replace(patches=[patch], host=Host("box").with_environment(build="make"))
    assert answer_of(job, draw).reason == reason
