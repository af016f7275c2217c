"""The sentences about an item. Names stand in backticks."""

from __future__ import annotations

import posixpath

from ...base.text import listed
from ...judge import chance
from ...judge.wording import REASONS, brief, count_each
from ...model.events import DeviceWedged
from ...model.job import Question
from ...model.requirements import split_release
from ...model.vocabulary import Flag, Outcome, Reason, Status
from .bisection import Commit
from .history import Past
from .regression import Regression
from .verdict import JudgedTest, Verdict

# The other outcomes always have a reason, which says more.
OUTCOMES = {
    Outcome.FIXED: "The test failed without the patch and passed with it.",
    Outcome.REPRODUCED: "The test failed, so the bug shows. No patch was tried.",
    Outcome.NOT_REPRODUCED: "The test passed without any patch, so that bug did not show.",
    Outcome.ALREADY_FIXED: "The test failed on the older code and passed on the base commit.",
    Outcome.TEST_ADDED: "The test came with the patch and passed, which alone shows no fix.",
    Outcome.REMOVED: "The test disappeared with the patch, despite passing on the new code.",
    Outcome.PENDING: "Tests are still running.",
}
FLAGS = {
    Flag.PARTLY_SKIPPED: "Some of the item's tests are skipped, with and without the patch.",
    Flag.FAILURE_CHANGED: "With the patch, the test fails with a different error.",
    Flag.STALE_XFAIL: "The test passes but is still marked xfail. Remove the mark.",
    Flag.PASSES_WITHOUT_FIX: (
        "A new test also passes without the fix, so it does not catch the bug."
    ),
    Flag.NEEDS_PATCH_TO_IMPORT: (
        "A new test cannot be imported without the patch, so it proves no bug."
    ),
    Flag.PATCH_NOT_LOADED: "pytest's process imported none of the files that the patch changes.",
    Flag.WEDGES_DEVICE: "A test leaves the GPU unusable for the tests after it.",
    Flag.TRIGGERED: (
        "A second patch, the trigger, was applied before and after, to force a rare failure."
    ),
    Flag.FIX_IN_TEST: "The author says that the bug is in the test. Read the edits to the test.",
    Flag.FEW_RUNS: "With fewer than three runs before and after, a flaky test could look fixed.",
    Flag.CATCHES_BUG: "The new test fails at the revision where the bug was reported.",
    Flag.ENABLED: "The patch enables a test that was skipped or xfailed. That shows no fix.",
    Flag.UNEXPECTED_SUCCESS: (
        "The test passes under a strict xfail mark, so pytest fails. Remove the mark."
    ),
    Flag.DIES_AT_EXIT: "With the patch, the process crashes, hangs or fails after its last test.",
    Flag.SHARED_STATE: (
        "The runs with and without the patch shared a file outside the source tree. "
        "A note names the folder."
    ),
    Flag.UNSKIPPED: (
        "Skip marks and decorators were ignored, with and without the patch. "
        "The project's own CI still skips these tests, unless the patch removes the skips."
    ),
    Flag.UNCONFIRMED: (
        "With `confirm = false`, the unpatched code was not run again at the end. "
        "An outage that ended would look like a fix."
    ),
}
_ENABLED = "The test got enabled by the patch and passed, which alone shows no fix."
PASSES_ANYWAY = "The test came with the patch, but passed without the fix too."
OTHER_ERROR_AFTER = (
    "The test failed with the patch and the trigger, but not with the reported error."
)
MAX_TESTS_NAMED = 10


def sentence(verdict: Verdict, is_enabled: bool = False) -> str:
    if is_enabled:
        return _ENABLED
    if verdict.reason:
        return REASONS[verdict.reason]
    return OUTCOMES[verdict.outcome]


def on_flags(flags: list[Flag]) -> list[str]:
    return [f"`{flag}`: {FLAGS[flag]}" for flag in flags]


def on_missed_checks(tests: list[JudgedTest]) -> list[str]:
    idle = [test for test in tests if test.reason is Reason.CHECK_NOT_MADE]
    return [
        f"With the patch, `{test.id}` leaves out {listed(list(test.sides.missed_checks), 3)}."
        for test in idle[:MAX_TESTS_NAMED]
    ]


def on_causes(tests: list[JudgedTest]) -> list[str]:
    remarks = []
    for test in tests:
        sides = test.sides
        if test.reason is Reason.OWN_REFERENCE:
            remarks.append(f"With the patch, `{test.id}` writes `{sides.own_reference}`.")
        if lacks := sides.before.lacks or sides.after_or_before.lacks:
            remarks.append(f"`{test.id}` needs `{lacks}`, which does not reach the host.")
        for culprit in {result.fails_after for result in sides.before.failing} - {""}:
            remarks.append(f"`{test.id}` passes alone, and fails after `{culprit}`.")
    return remarks[:MAX_TESTS_NAMED]


def on_unclear_output(question: Question, tests: list[JudgedTest]) -> str:
    """What was printed, beside what it was compared with."""
    for test in tests:
        if test.reason is Reason.OUTPUT_UNCLEAR:
            parts = {
                "It printed": test.sides.unclear_output or "(nothing)",
                "With the bug, it is said to print": question.bad_output,
                "Without the bug, it is said to print": question.good_output,
            }
            shown = [f"--- {head}:\n{text.strip()}" for head, text in parts.items() if text]
            return "\n".join(["Its output is not known to be right or wrong.", *shown])
    return ""


def on_moves(tests: list[JudgedTest]) -> list[str]:
    moved = [test for test in tests if test.outcome is Outcome.REMOVED and test.sides.base.failed]
    return [
        f"`{test.id}` is moved or renamed. The original test passes on the new code."
        for test in moved[:MAX_TESTS_NAMED]
    ]


def on_wedges(wedges: list[DeviceWedged]) -> list[str]:
    by_culprit = {}
    for wedge in wedges:
        shown = f", which shows in `{wedge.victim}`" if wedge.victim else ""
        by_culprit[wedge.culprit] = (
            f"`{wedge.culprit}` leaves the GPU unusable{shown}: {wedge.message}"
        )
    return list(by_culprit.values())


def on_trigger(trigger: str, tests: list[JudgedTest]) -> list[str]:
    if not trigger:
        return []
    remark = f"The trigger is `{posixpath.basename(trigger)}`."
    sides = [test.sides.untriggered for test in tests if test.counts and test.sides.untriggered]
    if ran := [brief(side) for side in sides if side.results]:
        result = ran[0] if len(sides) == 1 else count_each(f"× {tally}" for tally in ran)
        remark += f" With the patch and no trigger: {result}."
    elif any(test.sides.patched for test in tests):
        remark += " The patch has not run without it."
    return [remark]


def on_expect_after(tests: list[JudgedTest]) -> list[str]:
    if any(test.sides.patched and test.sides.patched.passed_by_expect_after for test in tests):
        return [
            "With the trigger and the patch, runs end in the error that `expect_after` names. "
            "Those count as passes."
        ]
    return []


def on_chance(tests: list[JudgedTest]) -> list[str]:
    """The counts, the p-value and the bound, where chance had a part."""
    remarks = []
    for test in tests[:200]:
        before, after = test.sides.before, test.sides.patched
        if after is None or Status.FLAKY not in (before.status, after.status):
            continue
        if test.sides.p_value is None:
            continue
        counts = f"{before.failures}/{before.runs} → {after.failures}/{after.runs}"
        remark = f"`{test.id}`: {counts} failed, p = {test.sides.p_value:.2g}."
        for name, side in (("with", after), ("without", before)):
            if side.passed:
                remark += (
                    f" With 95% confidence, the rate {name} the patch "
                    f"is at most {_highest_rate(side.runs)}."
                )
        remarks.append(remark)
    return remarks


def on_clean_runs(tests: list[JudgedTest]) -> str:
    runs = min(test.sides.before.runs for test in tests if test.outcome is Outcome.NOT_REPRODUCED)
    shown = "One clean run says little about a failure that comes and goes."
    if runs > 1:
        shown = (
            f"With 95% confidence, {runs} clean runs show only that the failure rate "
            f"is at most {_highest_rate(runs)}."
        )
    return f"{shown} Ruling out 1% takes {chance.runs_to_rule_out(0.01)} runs."


def on_the_past(past: Past) -> list[str]:
    remarks = []
    for test, then in list(past.at_reported.items())[:20]:
        remarks.append(f"At the reported revision `{test}` is {brief(then)}.")
    return remarks + ([on_suspects("Fixed", past.suspects)] if past.suspects else [])


def on_regression(regression: Regression, question: Question) -> list[str]:
    at_worked = list(regression.at_worked.items())
    remarks = [f"At `{question.worked_at}`, `{t}` is {brief(then)}." for t, then in at_worked[:20]]
    if regression.has_old_tests:
        remarks.append("Today's tests do not pass there, so each commit ran with its own.")
    if failed := [f"`{release}`" for release in regression.not_installed]:
        remarks.append(f"Skipped, because the install or the build fails: {listed(failed, 20)}.")
    what, choice = ("release", "release") if question.bisected_package else ("commit", "revision")
    if regression.suspects:
        remarks.append(on_suspects("Broken", regression.suspects))
    elif regression.did_not_repeat:
        remarks.append(
            f"No {what} is named: a result changed when it was tried again, as in an outage. "
            "Run it once more."
        )
    elif at_worked and not any(then.passed for _, then in at_worked):
        remarks.append(f"No {what} is named. Choose a {choice} at which it passes.")
    elif at_worked and question.bisect is not False and question.bisected_package:
        remarks.append("No release is named: chance could explain that pass. Raise `max_runs`.")
    elif at_worked and question.bisect is not False:
        remarks.append(
            "No commit is named. Either chance could explain that pass (raise `max_runs`), "
            "or it passes only on a side branch (choose an ancestor of the base)."
        )
    return remarks


def on_suspects(what: str, suspects: list[Commit]) -> str:
    first, last = suspects[0], suspects[-1]
    if split_release(first.id)[0]:
        if len(suspects) == 1:
            return f"{what} by `{first.id}`."
        return (
            f"{what} by one of {len(suspects)} releases, from `{first.id}` to `{last.id}`. "
            "All but the last do not install, do not collect or fail otherwise."
        )
    if len(suspects) == 1:
        return f"{what} by {first.id[:12]} ({first.subject})."
    return (
        f"{what} by one of {len(suspects)} commits, "
        f"from {first.id[:12]} ({first.subject}) to {last.id[:12]} ({last.subject}). "
        "All but the last do not build, do not collect or fail otherwise."
    )


def _highest_rate(clean_runs: int) -> str:
    rate = chance.highest_rate(clean_runs)
    if rate >= 0.995:
        return "100%"
    return f"{rate * 100:.2g}%"
