import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.model.vocabulary import Colour
from console.questions.judgement import Judgement, judge_run
from tests.support.simulation import TEST, job_for, simulate

PASSES, FAILURES = ["passed", "xpassed"], ["failed", "xfailed", "error", "crashed", "timeout"]
IDLE = ["skipped", "missing", "uncollectable", "not_run"]
SIDES = ["base", "control", "patched", "original"]
results = st.fixed_dictionaries(
    {
        "status": st.sampled_from(PASSES * 4 + FAILURES + IDLE),
        "shows_expect": st.booleans(),
        "needs_recheck": st.booleans(),
    }
)


def judged(job, **sides):
    streams = {
        side: itertools.cycle([drawn] if isinstance(drawn, str | dict) else drawn)
        for side, drawn in sides.items()
    }
    judgement, evidence = simulate(job, lambda run: next(streams[run.tree]))
    return judgement.items[0], evidence


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(
    sides=st.fixed_dictionaries(
        {side: st.lists(results, min_size=1, max_size=2) for side in SIDES}
    ),
    kind=st.sampled_from([(True, False), (True, True), (False, True)]),
    expect=st.sampled_from(["", "boom"]),
    fix_in_test=st.booleans(),
)
def test_fixed_needs_a_failure_before_and_only_passes_after(sides, kind, expect, fix_in_test):
    job = job_for(*kind, expect=expect, fix_in_test=fix_in_test)
    result, evidence = judged(job, **sides)

    def seen(*names):
        return [r for name in names for r in evidence.side("item:bug", name).results.get(TEST, [])]

    if result.outcome == "FIXED":
        failures = [
            r
            for r in seen("base", "control")
            if r.status in FAILURES or (r.status == "uncollectable" and r.shows_expect)
        ]
        assert any(r.shows_expect or not expect for r in failures)
        assert len(seen("patched")) >= 3 and all(r.status in PASSES for r in seen("patched"))
        assert kind[0] or fix_in_test
    assert result.outcome != "PENDING"


OOM = {"status": "failed", "needs_recheck": True}


@pytest.mark.parametrize(
    ("sides", "outcome", "reason"),
    [
        ({"base": "failed", "patched": "passed"}, "FIXED", None),
        ({"base": "xfailed", "patched": "xpassed"}, "FIXED", None),
        ({"base": "passed", "patched": "passed"}, "NOT_REPRODUCED", None),
        ({"base": "passed", "patched": "crashed"}, "NOT_FIXED", "broken_by_patch"),
        ({"base": "passed", "patched": "uncollectable"}, "NOT_FIXED", "broken_by_patch"),
        ({"base": "failed", "patched": "skipped"}, "NOT_FIXED", "skipped_after"),
        ({"base": "failed", "patched": ["passed", "skipped"]}, "NOT_FIXED", "skipped_after"),
        ({"base": "failed", "patched": "missing"}, "NOT_FIXED", "missing_after"),
        ({"base": "failed", "patched": "xfailed"}, "NOT_FIXED", "xfail_after"),
        (
            {"base": "failed", "patched": ["passed", "passed", "failed"]},
            "NOT_FIXED",
            "still_failing",
        ),
        ({"base": "skipped", "patched": "failed"}, "NOT_FIXED", "still_failing"),
        ({"base": "skipped", "patched": "passed"}, "TEST_ADDED", None),
        ({"base": ["skipped", "passed"], "patched": "passed"}, "UNVERIFIED", "environment"),
        ({"base": "uncollectable", "patched": "passed"}, "UNVERIFIED", "collection_error"),
        ({"base": ["failed"] + ["passed"] * 99, "patched": "passed"}, "UNVERIFIED", "too_few_runs"),
        ({"base": "passed", "patched": ["failed"] + ["passed"] * 99}, "UNVERIFIED", "too_few_runs"),
        ({"base": ["failed", "passed"], "patched": "passed"}, "FIXED", None),
        ({"base": [OOM, OOM] + ["passed"] * 99, "patched": "passed"}, "UNVERIFIED", "environment"),
        ({"base": OOM, "patched": "passed"}, "FIXED", None),
    ],
)
def test_a_patch_to_the_code(sides, outcome, reason):
    result, _ = judged(job_for(), **sides)
    assert (result.outcome, result.reason) == (outcome, reason)


@pytest.mark.parametrize(
    ("statuses", "outcome", "reason", "flags"),
    [
        ("failed failed passed passed", "FIXED", None, []),
        ("missing failed passed missing", "FIXED", None, []),
        ("passed failed passed failed", "FIXED", None, []),
        ("skipped failed passed passed", "FIXED", None, []),
        ("skipped failed passed failed", "TEST_CHANGED", "original_still_fails", []),
        ("skipped failed passed skipped", "TEST_CHANGED", "original_still_fails", []),
        ("skipped passed passed passed", "TEST_ADDED", None, ["enabled"]),
        ("passed passed passed passed", "NOT_REPRODUCED", None, []),
        ("passed passed passed failed", "TEST_CHANGED", "original_still_fails", []),
        ("failed passed passed passed", "TEST_CHANGED", "test_change_only", []),
        ("failed failed passed failed", "TEST_CHANGED", "original_still_fails", []),
        ("failed uncollectable passed uncollectable", "TEST_CHANGED", "original_still_fails", []),
        ("missing passed passed missing", "NOT_REPRODUCED", None, ["passes_without_fix"]),
        ("missing uncollectable passed missing", "TEST_ADDED", None, ["needs_patch_to_import"]),
        ("passed missing missing passed", "REMOVED", None, []),
        ("passed missing missing failed", "TEST_CHANGED", "original_still_fails", []),
    ],
)
def test_a_patch_to_code_and_tests(statuses, outcome, reason, flags):
    result, _ = judged(job_for(tests=True), **dict(zip(SIDES, statuses.split(), strict=True)))
    assert (result.outcome, result.reason, result.flags) == (outcome, reason, flags)


def test_one_run_is_flagged():
    assert judged(job_for(runs=1), base="failed", patched="passed")[0].flags == ["few_runs"]


def colour_of(*rows):
    """Each row is a patch, a host, and the statuses before and after."""
    items = [
        replace(judged(job_for(), base=b, patched=a)[0], patch=p, host=h, is_rival=True)
        for p, h, b, a in rows
    ]
    return judge_run([Judgement(items)], ["item:bug"], set()).colour


def test_what_does_not_count():
    fixed = ("a", "rocm", "failed", "passed")
    assert colour_of(fixed, ("a", "cuda", "skipped", "skipped")) == Colour.GREEN
    assert colour_of(fixed, ("b", "rocm", "failed", "failed")) == Colour.GREEN
    assert colour_of(fixed, ("b", "cuda", "passed", "failed")) == "red"


def test_two_half_fixes_are_not_one():
    rows = [("a", "x", "failed", "passed"), ("a", "y", "failed", "failed")]
    assert colour_of(*rows, ("b", "x", "failed", "failed"), ("b", "y", "failed", "passed")) == "red"
