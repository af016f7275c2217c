"""Runs tests after the earlier ones of their file, and finds the one that makes them fail."""

from __future__ import annotations

import functools

from ....model.error_texts import shows_expect
from ....model.test_ids import file_of
from ....model.vocabulary import FAILURES, Status
from ..task import RawResult
from .execution import Execution
from .referee import END, Results, culprit_of

MAX_EARLIER_TESTS = 1000  # one of PyTorch's files can hold hours of them
MAX_CULPRITS = 3


def run_after_earlier_tests(execution: Execution) -> None:
    due, found = execution.agenda.due(1, watched=False).tests, execution.collect()
    execution.recorder.launch()
    results: Results = {}
    for path in dict.fromkeys(map(file_of, due)):
        tests = [
            t for t in found.tests if file_of(t) == path and (t in due or t not in found.deselected)
        ]
        if places := [place for place, test in enumerate(tests) if test in due]:
            order = tests[max(places[0] - MAX_EARLIER_TESTS, 0) : places[-1] + 1]
            if not set(order) <= set(due):  # or else they have just run in that way
                results |= _in_order(execution, order, due)
    for test in due:
        no_run = RawResult(test, Status.NOT_RUN, "no other test comes before it")
        execution.recorder.record(results.get(test, no_run))


def _in_order(execution: Execution, order: list[str], due: list[str]) -> Results:
    """A test that ends its process leaves nothing behind, so the rest go on without it."""
    results: Results = {}
    culprits = 0
    while order and (ran := {t: r for t, r in execution.attempt(order).items() if t != END}):
        for place, (test, result) in enumerate(ran.items()):
            is_the_bug = test in due and _shows_bug(execution, result)
            if is_the_bug and place and culprits < MAX_CULPRITS:
                culprits += 1
                fails_after = functools.partial(_fails_after, execution, test)
                result = result._replace(fails_after=culprit_of(order[:place], fails_after) or "")
            results[test] = result
        order = order[len(ran) :]
    return results


def _fails_after(execution: Execution, test: str, earlier: list[str]) -> bool:
    result = execution.attempt([*earlier, test]).get(test)
    return result is not None and _shows_bug(execution, result)


def _shows_bug(execution: Execution, result: RawResult) -> bool:
    question = execution.task.question
    is_that_error = not question.expects_an_error or shows_expect(question, result.error)
    return result.status in FAILURES and is_that_error
