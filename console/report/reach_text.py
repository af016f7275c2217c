"""Which changed lines the tests executed, in words. Names stand in backticks."""

import itertools

from console.base.text import counted, listed
from console.judge.wording import REASONS
from console.questions.reach.findings import FileReach, Reach
from console.report.causes import has_cause
from console.run.store.state import RunState

MAX_FILES = 10
MAX_RANGES = 10


def on_reach(state: RunState) -> list[str]:
    """A sentence or two for each patch and host."""
    sentences = []
    for reach in state.judgement.reach:
        if _is_explained(state, reach) and not reach.has_run_a_line:
            continue
        whose = f" of `{reach.patch}`" if len(state.manifest.patches) > 1 else ""
        where = f" on {reach.lane}" if state.names_lanes else ""
        sentences.append(f"Diff coverage{whose}{where}: {' '.join(_findings(reach))}")
    traced = [job.job for job in state.main_jobs if job.job.host.reach]
    for patch in traced[0].patches if traced else ():
        if patch.commit and not patch.changed_code:
            whose = f" of `{patch.name}`" if len(state.manifest.patches) > 1 else ""
            sentences.append(
                f"Diff coverage{whose}: not measured, as the patch adds no line of code."
            )
    return sentences + [on_unreached(state, patch) for patch in unexplained(state)]


def unexplained(state: RunState) -> list[str]:
    """The patches whose change did not run, unless the summary's first line has the cause."""
    stopped = {reach.patch for reach in state.judgement.reach if _is_explained(state, reach)}
    return [patch for patch in state.judgement.unreached if patch not in stopped]


def _is_explained(state: RunState, reach: Reach) -> bool:
    return any(has_cause(a) and a.reason is reach.reason for a in state.judgement.answers)


def on_unreached(state: RunState, patch: str) -> str:
    own = [reach for reach in state.judgement.reach if reach.patch == patch]
    if not all(reach.is_complete for reach in own):
        advice = "" if any(reach.reason for reach in own) else " Run it again."
        return f"It is unknown whether any test executes a changed line of `{patch}`.{advice}"
    needs = state.judgement.unmet_needs(patch)
    functions = [f"`{need.name}`" for need in needs if need.name and need.places != [need.name]]
    files = [f"`{need.name}`" for need in needs if need.places == [need.name]]
    has_run = any(reach.has_run_a_line for reach in own)
    what = "execute a changed line" + (" in a function" if has_run else "")
    if functions:
        what = f"run the change to {listed(functions, 5)}"
    elif files:
        what = f"read {listed(files, 5)}, or to load what was built from that"
    sentence = f"With `{patch}`, no passing test was seen to {what}."
    if any(not need.lines.isdisjoint(r.in_failures) for need in needs for r in own):
        sentence += " Only tests that fail with and without the patch get there."
    return f"{sentence} Add or name such a test, or use a host on which one passes."


def _findings(reach: Reach) -> list[str]:
    if reach.is_pending:
        return ["not measured yet."]
    if reach.is_trusted:
        return [
            "not measured, as all tests pass and import the change. `reach = true` measures it."
        ]
    if reach.reason and not reach.has_run_a_line:
        return [f"not measured. {REASONS[reach.reason]}"]
    files = reach.files
    findings = []
    if reach.has_lines:
        total = counted(sum(len(code.lines) for code in reach.code), "changed line")
        ran = sum(len(file.ran) for file in files)
        at_least = "" if reach.has_all_lines and not reach.lacks_counters else "at least "
        findings.append(f"{at_least}{ran} of {total} ran in a passing test or benchmark.")
    elif any(code.is_counted for code in reach.code):
        findings.append("no changed line has code that gcov counts.")
    else:
        findings.append("no changed line is one that Python executes.")
    if reach.reason:
        findings.append(f"Tracing did not finish. {REASONS[reach.reason]}")
    if reach.is_disturbed:
        findings.append("A test failed only when it was traced, so it may have stopped early.")
    if missed := [_place(file, file.missed) for file in files if file.missed]:
        findings.append(f"Ran in none: {listed(missed, MAX_FILES)}.")
    unmeasured = [_place(file, file.unmeasured) for file in files if file.unmeasured]
    if unmeasured and reach.is_of_nearest_tests:
        places = listed(unmeasured, MAX_FILES)
        findings.append(
            f"Not covered by the closest tests, and the others were not traced: {places}."
        )
    elif unmeasured and reach.has_all_lines:
        findings.append(f"Not measured: {listed(unmeasured, MAX_FILES)}.")
    return findings


def _place(file: FileReach, lines: list[int]) -> str:
    """Such as `lib.py:4,7-9`."""
    ranges = []
    for _, pairs in itertools.groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (line for _, line in pairs)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    more = ",…" if len(ranges) > MAX_RANGES else ""
    return f"`{file.path}:{','.join(ranges[:MAX_RANGES])}{more}`"
