"""Bugs that are already fixed, and the bisection that finds the fix, on the pure judge."""

import pytest

from console.model.job import History, OldTree, tree_of
from tests.support.simulation import job_for, simulate

RESULTS = {
    "F": {"status": "failed", "shows_expect": True},
    "x": {"status": "failed"},  # with another error
    "?": {"status": "uncollectable"},
    "p": {"status": "passed"},
}


def looked_back(timeline, **history):
    """Each letter is one commit's result, oldest first. A commit's name is its position."""
    commits = [str(position) for position in range(len(timeline))]
    job = job_for(patched=False, expect="boom")
    job.trials[0] = job.trials[0]._replace(history=History(commits, commits, **history))

    def draw(run):
        old = isinstance(tree := tree_of(run.tree), OldTree) and tree
        return RESULTS[timeline[int(old.code)] if old else "p"]

    judgement, evidence = simulate(job, draw)
    return judgement.items[0], evidence


@pytest.mark.parametrize("fix", range(1, 16))
def test_bisection_finds_the_fix_in_few_steps(fix):
    answer, evidence = looked_back("F" * fix + "p" * (16 - fix))
    assert (answer.outcome, answer.past.fixed_by) == ("ALREADY_FIXED", str(fix))
    assert len(evidence.sides) <= 2 + 4  # the base, the reported commit, and log2(16)


@pytest.mark.parametrize(
    ("timeline", "suspects"),
    [("F?Fpp", ["3"]), ("FF?pp", ["2", "3"]), ("Fxx?p", ["1", "2", "3", "4"]), ("Fpx?p", ["1"])],
)
def test_it_steps_over_commits_that_tell_nothing(timeline, suspects):
    answer, _ = looked_back(timeline)
    assert [commit.id for commit in answer.past.suspects] == suspects


@pytest.mark.parametrize("timeline", ["ppp", "xpp", "?pp"])
def test_the_reported_error_must_show_on_the_old_code(timeline):
    answer, _ = looked_back(timeline)
    assert (answer.outcome, answer.past.suspects) == ("NOT_REPRODUCED", [])


def test_a_named_fix_that_is_none_is_not_credited():
    answer, _ = looked_back("FF", ends_at_base=False)
    assert (answer.outcome, answer.past.fixed_by) == ("ALREADY_FIXED", None)


def test_a_bug_that_was_only_on_a_side_branch_has_no_fix_to_name():
    answer, _ = looked_back("Fppp", first_suspect=2)
    assert (answer.outcome, answer.past.suspects) == ("ALREADY_FIXED", [])
