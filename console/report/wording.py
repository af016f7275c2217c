"""The sentences in which every view tells a result."""

import shlex
from collections import Counter

from console.evidence import chance
from console.evidence.checks import CheckResult
from console.evidence.inquiry import RED
from console.evidence.items import ItemResult, TestRow
from console.evidence.sweeps import FAILING_KINDS, SweepResult
from console.evidence.tally import Tally
from console.evidence.texts import counted
from console.run.state import RunState
from console.run.table import Row

MARKS = {"green": "✓", "red": "✗", "undecided": "?", "pending": "…", "cancelled": "–"}
OUTCOMES = {
    "FIXED": "It fails without the patch and passes with it.",
    "REPRODUCED": "It fails, and no patch was tried.",
    "NOT_REPRODUCED": "It does not fail without a patch.",
    "ALREADY_FIXED": "It fails on the older code and passes on the base.",
    "TEST_ADDED": "The patch adds the test, which passes but did not run before.",
    "REMOVED": "The patch removes the test, which still passes on the patch's code.",
    "PENDING": "Its runs are not finished.",
}
REASONS = {
    "still_failing": "It still fails with the patch.",
    "broken_by_patch": "It passes without the patch and fails with it.",
    "skipped_after": "The patch skips it.",
    "missing_after": "The patch removes it, or keeps it from being collected.",
    "xfail_after": "It still fails, marked as an expected failure.",
    "test_change_only": "The patch's edits to the tests make it pass by themselves.",
    "original_still_fails": "The test as it was before the patch does not pass on the patch's code.",
    "other_error": "It fails, but not with the reported error.",
    "too_few_runs": "Chance could explain the difference. Raise `max_runs`.",
    "environment": "The failure went away without the patch too, as when a neighbour frees the GPU.",
    "not_built": "The patch changes compiled sources, and the recipe has no `build`.",
    "skipped": "It is skipped on this host.",
    "not_collected": "pytest collects no such test.",
    "collection_error": "Its file cannot be imported.",
    "patch_conflict": "The patch does not apply.",
    "patch_already_applied": "The base already has the patch.",
    "build_failed": "The build failed.",
    "setup_failed": "The host could not be set up.",
    "host_unreachable": "The host could not be reached.",
    "no_device": "The host lacks the devices that it needs.",
    "device_lost": "The device stopped working, so later results do not count.",
    "wrong_import": "The tests loaded another copy of the code.",
    "cancelled": "The run was cancelled.",
    "nothing_ran": "No test ran.",
}
FLAGS = {
    "partly_skipped": "Some of its tests are skipped on both sides.",
    "failure_changed": "It fails with another error than before.",
    "stale_xfail": "It passes but is still marked xfail. Remove the mark.",
    "passes_without_fix": "A new test also passes without the fix, so it does not catch the bug.",
    "needs_patch_to_import": "A new test cannot be imported without the patch, so it proves no bug.",
    "patch_not_loaded": "pytest's process imported none of the files that the patch changes.",
    "wedges_device": "A test leaves the device unusable for those after it.",
    "triggered": "A trigger patch lay on every side, to make a rare failure certain.",
    "fix_in_test": "The recipe says that the bug is in the test. Read the patch's edits to it.",
    "few_runs": "With fewer than three runs a side, a flaky test could pass for fixed.",
    "catches_bug": "The new test fails at the reported revision.",
}
CLASSES = {
    "NEW_FAILURE": "It fails every time with the patch, and never without.",
    "FLAKY": "It passes and fails on the same code.",
    "BROKEN_BASE": "It fails without the patch too.",
    "UNSTABLE": "The recipe lists it as unstable.",
    "NEWLY_SKIPPED": "It ran before, and is skipped or xfailed with the patch.",
    "REMOVED": "It is not collected with the patch.",
    "NEWLY_PASSING": "It failed before, and passes with the patch.",
    "ADDED": "It is collected only with the patch.",
}
HUNKS = {
    "needed": "needed",
    "not_needed": "not needed by any test",
    "not_separable": "not separable: the rest does not build or import",
    "pending": "running",
    "unknown": "unknown: the experiment did not finish, or the whole patch no longer passes",
}
_VERDICTS = {"red": "Not verified", "undecided": "Undecided", "cancelled": "Cancelled", "pending": "Still running"}


def sentence(outcome: str, reason: str | None) -> str:
    return REASONS.get(reason or "") or OUTCOMES.get(outcome, "")


def about_row(row: Row) -> str:
    """Why a row of the table reads as it does."""
    result = row.result
    if isinstance(result, ItemResult):
        return sentence(row.outcome, row.reason) if row.test else sentence(result.outcome, result.reason)
    if result.reason:
        return sentence("", result.reason)
    if isinstance(result, CheckResult):
        return f"The check: {check_word(result)}."
    if not row.test:
        return f"Before: {status_counts(result.before)}. After: {status_counts(result.after)}."
    return CLASSES.get(row.outcome) or (
        "The sweep is not finished." if result.wants else "The sweep found no change in it."
    )


def verdict(state: RunState) -> str:
    counting = [item for item in state.judgement.items if not item.excuse]
    if state.status == "red" and not state.manifest.patches:
        return "Fails"
    if state.status != "green":
        return _VERDICTS[state.status]
    word = "Verified" if any(item.outcome == "FIXED" for item in counting) else "Nothing fails"
    return f"{word} (partial rerun)" if state.manifest.is_partial else word


def overview(state: RunState) -> str:
    judged = state.judgement
    items = [item for item in judged.items if not item.excuse] or judged.items
    parts = [", ".join(f"{n} {outcome}" for outcome, n in Counter(item.outcome for item in items).items())]
    if judged.sweeps:
        parts.append(f"{'Sweep' if len(judged.sweeps) == 1 else 'Sweeps'}: {sweep_headline(*judged.sweeps)}")
    if judged.checks:
        parts.append(
            "Checks: " + ", ".join(f"{n} {what}" for what, n in Counter(map(check_word, judged.checks)).items())
        )
    return ". ".join(filter(None, parts)) + "."


def sweep_headline(*sweeps: SweepResult) -> str:
    if any(sweep.colour == "pending" for sweep in sweeps):
        return "running"
    changes = [change for sweep in sweeps for change in sweep.changes]
    new = sum(change.kind == "NEW_FAILURE" for change in changes)
    doubtful = Counter(change.kind for change in changes if change.colour == "undecided")
    failing = [change for change in changes if change.kind in FAILING_KINDS]
    reasons = list(dict.fromkeys(sweep.reason for sweep in sweeps if sweep.reason))
    parts = [f"not judged ({reason})" for reason in reasons]
    if all(sweep.patch is None for sweep in sweeps) and not reasons:
        parts.append(counted(sum(change.colour == RED for change in failing), "failure"))
    elif new or not reasons:
        parts.append(counted(new, "new failure") if new else "no new failure")
    if unrelated := sum(change.colour == "green" for change in failing):
        parts.append(f"{unrelated} unrelated")
    words = {"FLAKY": "flaky only with the patch", "NEWLY_SKIPPED": "newly skipped", "REMOVED": "removed"}
    return ", ".join(parts + [f"{number} {words[kind]}" for kind, number in doubtful.items()])


def check_word(check: CheckResult) -> str:
    if check.reason:
        return f"not judged ({check.reason})"
    return {"green": "passed", "red": "failed", "undecided": "failed on both sides", "pending": "running"}[check.colour]


def status_counts(counts: dict[str, int] | None) -> str:
    return ", ".join(f"{number} {status}" for status, number in sorted((counts or {}).items())) or "none"


def brief(side: Tally | None) -> str:
    if side is None:
        return "–"
    if side.failed:
        return f"{side.status} {side.failures}/{side.runs}"
    return f"{side.status} {side.runs}/{side.runs}" if side.passed else side.status.replace("_", " ")


def percent(rate: float) -> str:
    return f"{rate * 100:.2g}%" if rate < 0.995 else "100%"


def odds(row: TestRow) -> str:
    """The counts, the p-value and the bound, where chance had a part."""
    before, after = row.sides.before, row.sides.patched
    if after is None or "flaky" not in (before.status, after.status) or row.p_value is None:
        return ""
    text = f"{before.failures}/{before.runs} → {after.failures}/{after.runs} failed, p = {row.p_value:.2g}."
    for name, side in (("with", after), ("without", before)):
        if side.passed:
            text += f" The rate {name} the patch is at most {percent(chance.highest_rate(side.runs))} (95%)."
    return text


def ends_as_expected(side: Tally | None) -> bool:
    """Some run passed only in the sense of `expect_after`."""
    return side is not None and any(result.status == "passed" and result.shows_after for result in side.results)


def remarks(item: ItemResult) -> list[str]:
    """What a reviewer should know beyond the table. Names stand in backticks."""
    lines = [f"`{flag}`: {FLAGS[flag]}" for flag in item.flags]
    for wedge in {wedge.culprit: wedge for wedge in item.wedges}.values():
        shown = f", which shows in `{wedge.victim}`" if wedge.victim else ""
        lines.append(f"`{wedge.culprit}` wedges the device{shown}: {wedge.message}")
    if any(ends_as_expected(row.sides.patched) for row in item.tests):
        lines.append(
            "With the trigger and the patch, runs end in the error that `expect_after` names. Those count as passes."
        )
    lines += [f"`{row.id}`: {text}" for row in item.tests[:200] if (text := odds(row))]
    if item.outcome == "NOT_REPRODUCED":
        runs = min(row.sides.before.runs for row in item.tests if row.outcome == "NOT_REPRODUCED")
        lines.append(
            f"{counted(runs, 'clean run')} could have missed a failure "
            f"as frequent as {percent(chance.highest_rate(runs))} (95%). "
            f"Ruling out 1% takes {chance.runs_to_rule_out(0.01)} runs."
        )
    lines += [
        f"At the reported revision `{test}` is {brief(then)}." for test, then in list(item.finding.then.items())[:20]
    ]
    suspects = item.finding.suspects
    if len(suspects) == 1:
        lines.append(f"Fixed by {suspects[0][0][:12]}: {suspects[0][1]}")
    elif suspects:
        first, last = suspects[0], suspects[-1]
        lines.append(
            f"Fixed by one of {len(suspects)} commits, "
            f"from {first[0][:12]} ({first[1]}) to {last[0][:12]} ({last[1]}). "
            "All but the last do not build, do not collect or fail otherwise."
        )
    elif item.outcome == "ALREADY_FIXED" and item.unit.fixed_by:
        lines.append(f"The test does not pass at `{item.unit.fixed_by}`, so a later commit is the fix.")
    return lines


def by_hand(state: RunState, host_name: str, unit_key: str, patch: str | None, test: str) -> list[str]:
    """The commands that run one test on a host, in the tree that the run used."""
    job = next(part.job for part in state.parts_on(host_name) if any(u.key == unit_key for u in part.job.units))
    unit = job.unit(unit_key)
    shell = ["console", "shell", state.run.id, "--host", host_name, "--item", unit.name]
    shell += ["--patch", patch, "--side", "patched"] if patch else []
    target = shlex.quote(test) if job.host.cwd == "." else f'"$CONSOLE_TREE"/{shlex.quote(test)}'
    pytest = " ".join(['"$CONSOLE_PYTHON" -m pytest', *map(shlex.quote, job.host.args + unit.args), target])
    return [shlex.join(shell), unit.command or pytest]
