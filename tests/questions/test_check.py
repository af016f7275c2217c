"""A check's colour, on the pure judge."""

import pytest

from tests.support.simulation import answer_of, job_for


@pytest.mark.parametrize(
    ("base", "patched", "colour", "headline", "before"),
    [
        ("failed", "passed", "green", "passed", None),  # the base is not run at all
        ("passed", "failed", "red", "failed", "passed"),
        ("passed", "timeout", "red", "failed", "passed"),
        ("failed", "failed", "undecided", "failed on both sides", "failed"),
    ],
)
def test_with_a_patch(base, patched, colour, headline, before):
    answer = answer_of(job_for(kind="check"), lambda run: base if run.tree == "base" else patched)
    assert (answer.colour, answer.headline) == (colour, headline)
    assert answer.to_json() == {"before": before, "after": patched}


@pytest.mark.parametrize(("status", "colour"), [("passed", "green"), ("failed", "red")])
def test_with_no_patch(status, colour):
    answer = answer_of(job_for(kind="check", patched=False), lambda run: status)
    assert (answer.colour, answer.to_json()) == (colour, {"before": status, "after": None})
