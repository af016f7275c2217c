"""A check's colour, on the pure judge."""

import pytest

from console.model.events import Printed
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


@pytest.mark.parametrize(
    ("base", "patched", "colour", "reason", "after"),
    [
        ("aaaa", "a", "green", None, "passed"),
        ("aaaa", "b", "red", None, "failed"),
        ("abaa", "a", "undecided", "output_varies", "passed"),
        ("aaab", "b", "undecided", "output_varies", "passed"),  # as when the date has changed
        ("----", "-", "undecided", "nothing_ran", "passed"),
        ("!!!!", "a", "undecided", "command_failed", "passed"),
        ("aaaa", "!", "red", None, "failed"),
    ],
)
def test_same_output(base, patched, colour, reason, after):
    """A letter is what a run prints, `-` is nothing, and `!` is a failure."""

    def draw(run):
        text = base[run.number] if run.tree == "base" else patched
        printed = Printed(text, text.strip("-"))
        return {"status": "failed" if text == "!" else "passed", "printed": printed}

    answer = answer_of(job_for(kind="check", same_output=True), draw)
    assert (answer.colour, answer.reason, answer.to_json()["after"]) == (colour, reason, after)
    assert ("-a\n+b" in answer.detail) == ("b" in base + patched)
