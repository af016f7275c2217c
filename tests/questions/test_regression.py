"""The search for the commit that broke a test, on the pure judge."""

import itertools
import random

import pytest

from console.model.job import History, OldTree, tree_of
from tests.support.simulation import job_for, simulate

RESULTS = {
    "F": {"status": "failed", "message": "ValueError: 3 rows"},
    "f": {"status": "failed", "message": "ValueError: 4 rows"},
    "x": {"status": "failed", "message": "NameError: typo"},
    "?": {"status": "uncollectable"},
    "p": {"status": "passed"},
}


def searched(length, letter_at, **history):
    """A commit's name is its position, and the last is the base."""
    commits = [str(position) for position in range(length)]
    job = job_for(patched=False, worked_at="v1")
    job.trials[0] = job.trials[0]._replace(history=History(commits, commits, **history))

    def draw(run):
        old = isinstance(tree := tree_of(run.tree), OldTree) and tree
        position = length - 1 if run.tree == "base" else int(old.code if old else run.tree)
        return RESULTS[letter_at(position, has_own_tests=run.tree.isdigit())]

    return simulate(job, draw)[0].items[0]


def suspects(timeline, **history):
    answer = searched(len(timeline), lambda n, has_own_tests: timeline[n], **history)
    return [int(commit.id) for commit in answer.regression.suspects]


@pytest.mark.parametrize("culprit", range(1, 9))
def test_it_finds_the_first_commit_that_fails(culprit):
    assert suspects("p" * culprit + "F" * (9 - culprit)) == [culprit]


@pytest.mark.parametrize(
    ("timeline", "wanted"),
    [
        ("ppxppfF", [5]),
        ("pp?FF", [2, 3]),
        ("pxxF", [1, 2, 3]),
        ("FpF", []),
        ("?pF", []),
        ("pFp", []),
    ],
)
def test_other_failures_are_stepped_over_and_the_ends_must_hold(timeline, wanted):
    assert suspects(timeline) == wanted


def test_a_test_that_worked_only_on_a_side_branch_names_no_commit():
    assert suspects("pFFF", first_suspect=2) == []


def test_a_change_to_the_test_itself_is_found():
    answer = searched(6, lambda n, has_own_tests: "p" if has_own_tests and n < 4 else "F")
    assert (answer.outcome, answer.to_json()["broken_by"]) == ("REPRODUCED", "4")
    assert any("each commit ran with its own" in remark for remark in answer.remarks())


@pytest.mark.parametrize("is_out", [lambda n: n < 3, lambda n: not 3 <= n < 6])
def test_an_outage_is_no_commits_doing(is_out):
    clock = itertools.count()
    answer = searched(8, lambda n, has_own_tests: "F" if is_out(next(clock)) else "p")
    assert (answer.regression.suspects, answer.regression.did_not_repeat) == ([], True)


def test_a_test_that_was_always_flaky_is_seldom_blamed_on_a_commit():
    chance = random.Random(1)
    answers = [searched(8, lambda n, has_own_tests: chance.choice("pF")) for _ in range(300)]
    assert sum(bool(answer.regression.broken_by) for answer in answers) <= 0.025 * len(answers)
