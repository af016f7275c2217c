"""A run's colour, from the colours of its answers."""

import pytest

from console.judge.run_request import RunRequest
from console.model.job import Question
from console.model.vocabulary import Colour, Reason
from console.questions.check import CheckAnswer
from console.questions.judgement import Judgement

REQUEST = RunRequest(question="check:lint", tree="tree", label="patched", base="base", runs=1)


class AlwaysGreen(CheckAnswer):
    colour = Colour.GREEN


@pytest.mark.parametrize(
    ("requests", "reason", "colour"),
    [
        ([], None, "green"),
        ([REQUEST], None, "pending"),
        ([REQUEST], Reason.HOST_UNREACHABLE, "undecided"),
    ],
)
def test_a_careless_judge_cannot_make_a_run_green(requests, reason, colour):
    answer = AlwaysGreen(Question("check", "lint"), "fix", "box", requests, reason)
    assert Judgement([answer]).colour == colour
