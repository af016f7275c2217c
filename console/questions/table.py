"""Every kind of question. Recipes are read, and reports written, in this order."""

from __future__ import annotations

from typing import Any

from ..model.job import Question
from . import check, item, measure, sweep
from .kind import QuestionKind

_ALL: list[QuestionKind[Any]] = [
    item.Item(),
    sweep.Sweep(),
    measure.Measure(),
    check.Check(),
]
KINDS = {kind.name: kind for kind in _ALL}


def kind_of(question: Question) -> QuestionKind[Any]:
    return KINDS[question.kind]
