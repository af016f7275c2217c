"""The class SLOWER, on the pure judge."""

import pytest

from tests.support.simulation import answer_of, job_for


def swept(times, job=None):
    """`times` has each side's milliseconds, in the sweep and in its rechecks."""

    def draw(run):
        return {"status": "passed", "ms": times[run.tree][run.bucket == "timed"]}

    return answer_of(job or job_for(kind="sweep"), draw)


@pytest.mark.parametrize(
    ("base", "patched", "notes"),
    [
        ((30, 30), (3000, 3000), ["0.03 s before, 3.00 s after"]),
        ((30, 2030), (3000, 5000), ["0.03 s before, 3.00 s after"]),  # alone, it starts the device
        ((30, 30), (3000, 40), []),  # it was compiling
        ((30, 2030), (2030, 2030), []),  # it came first, and paid for a fixture
        ((1000, 1000), (4900, 4900), []),
        ((1, 1), (900, 900), []),
    ],
)
def test_a_slowdown_must_hold_when_warm(base, patched, notes):
    answer = swept({"base": base, "patched": patched})
    assert [(row.verdict, row.note) for row in answer.rows()] == [("SLOWER", n) for n in notes]
    assert answer.colour == ("undecided" if notes else "green")


@pytest.mark.parametrize(("control", "colour"), [(3000, "green"), (30, "undecided")])
def test_an_edited_test_is_compared_in_its_new_form(control, colour):
    times = {"base": 30, "original": 30, "control": control, "patched": 3000}
    job = job_for(kind="sweep", tests=True)
    assert swept({side: (ms, ms) for side, ms in times.items()}, job).colour == colour


def test_a_job_without_the_experiment_times_nothing():
    job = job_for(kind="sweep")._replace(experiments=[])
    assert swept({"base": (30, 30), "patched": (3000, 3000)}, job).colour == "green"
