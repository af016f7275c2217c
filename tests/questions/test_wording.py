"""Every word of the vocabulary has its sentence, and its line in the manual."""

from pathlib import Path

import pytest

from console.judge.wording import MARKS, REASONS
from console.model import vocabulary
from console.questions.item.wording import FLAGS
from console.questions.sweep.answer import CLASSES

MANUAL = (Path(__file__).parents[2] / "docs/reference/results.md").read_text()


def test_each_has_a_sentence():
    assert set(REASONS) == set(vocabulary.Reason)
    assert set(FLAGS) == set(vocabulary.Flag)
    assert set(CLASSES) == set(vocabulary.SweepClass)
    assert set(MARKS) == set(vocabulary.Colour)


@pytest.mark.parametrize("name", ["Status", "Outcome", "Reason", "Flag", "SweepClass"])
def test_each_is_in_the_manual(name):
    assert [word for word in getattr(vocabulary, name) if f"`{word}`" not in MANUAL] == []
