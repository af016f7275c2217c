"""The limits that a judge gives a test after it has hung."""

from console.model.vocabulary import Bucket
from tests.support.simulation import TEST, job_for, simulate


def runs_when(base, patched):
    """Returns the item's outcome, and each run's tree and limit."""
    runs = []

    def draw(run):
        runs.append((run.tree, dict(run.method.limits).get(TEST)))
        return base if run.tree == "base" else patched

    return simulate(job_for(), draw)[0].answers[0].outcome, runs


def test_the_base_waits_for_the_time_of_a_pass():
    outcome, runs = runs_when("timeout", {"status": "passed", "ms": 2000})
    assert outcome == "FIXED"
    assert runs == [("base", None), *[("patched", None)] * 3, ("base", 25), ("base", 25)]


def test_a_hang_with_the_patch_is_bounded_by_the_bases_time():
    outcome, runs = runs_when({"status": "passed", "ms": 100}, "timeout")
    assert outcome == "NOT_FIXED"
    assert [limit for tree, limit in runs if tree == "patched"] == [None, 4.1, 4.1]


def test_with_no_pass_there_is_no_shorter_limit():
    outcome, runs = runs_when("timeout", "timeout")
    assert (outcome, {limit for _, limit in runs}) == ("NOT_FIXED", {None})


def test_a_hang_that_never_comes_back_shows_no_fix():
    def draw(run):
        is_first = (run.tree, run.bucket, run.number) == ("base", Bucket.MAIN, 0)
        return "timeout" if is_first else "passed"

    assert simulate(job_for(), draw)[0].answers[0].outcome == "UNVERIFIED"
