"""Whether a sanitizer's silence counts. It does only with proof that the tool was on."""

from __future__ import annotations

from ..base.text import counted, listed
from ..model.events import Result, Sanitized
from ..model.job import Patch, Question
from ..model.vocabulary import FAILURES, PASSES, Sanitizer, Status
from .job_evidence import JobEvidence, SideResults
from .tally import Tally


def why_off(
    sides: dict[str, SideResults],
    before: list[SideResults],
    after: SideResults,
    changes_compiled: bool,
) -> str:
    """Empty if the tool was on. `sides` are all of a trial's, by their labels."""
    for label, side in sides.items():
        if detail := _why_off_on(side):
            return f"On {label}: {detail}"
    found_in = set()
    checked = set()
    unchecked: set[tuple[str, str]] = set()
    for result, seen in (run for side in before for run in _runs(side)):
        checked.update(seen.checked)
        unchecked.update(seen.unchecked.items())
        if seen.findings:
            found_in.add(result.test)
    unchecked_names = {name for name, _ in unchecked}
    for result, seen in _runs(after):
        if result.status not in PASSES:
            continue
        if seen.doubt and result.test in found_in:
            return f"With the patch, in {result.test}: {seen.doubt}"
        if lost := sorted(checked.intersection(seen.unchecked) - set(seen.checked)):
            return f"`{lost[0]}` has the sanitizer's checks without the patch, and none with it."
        for name, sha256 in seen.unchecked.items() if changes_compiled else ():
            if name in unchecked_names and (name, sha256) not in unchecked:
                return (
                    f"The patch changes `{name}`, which was built without the sanitizer's checks."
                )
    return ""


def _why_off_on(side: SideResults) -> str:
    """Some tests may rightly run no code that the tool checks, but not all of them."""
    runs = _runs(side)
    if fault := next((seen.fault for _, seen in runs if seen.fault), ""):
        return fault
    is_whole = side.is_collected and side.tests.keys() <= side.results.keys()
    if not is_whole or not all(seen.doubt for _, seen in runs):
        return ""
    return next((seen.doubt for result, seen in runs if result.status in PASSES), "")


def failing_with_no_finding(side: SideResults) -> list[str]:
    """In every run."""
    return [
        test
        for test, results in side.results.items()
        if all(r.status in FAILURES and r.sanitized and not r.sanitized.findings for r in results)
        if results[0].status is not Status.XFAILED
    ]


def on_tools_failure(question: Question, failure: Result) -> str:
    advice = "Leave that test out."
    if failure.status is Status.TIMEOUT:
        advice = "Raise `timeout`."
    elif question.sanitizer is Sanitizer.COMPUTE_SANITIZER:
        advice = (
            "If it uses CUDA graphs, which need PyTorch's memory cache, "
            'give `env = { PYTORCH_NO_CUDA_MEMORY_CACHING = "0" }`.'
        )
    return (
        f"{failure.test} fails only under {question.sanitizer}, which finds nothing: "
        f"{failure.message}\n{advice}"
    )


def on_unseen_kernels(job_evidence: JobEvidence, question: Question, patch: Patch | None) -> str:
    """Empty unless the patch changes CUDA kernels, and the tool checks only the CPU."""
    if question.sanitizer in (None, Sanitizer.COMPUTE_SANITIZER):
        return ""
    devices = job_evidence.described.devices if job_evidence.described else []
    is_hipified = any(device.vendor == "amd" for device in devices)
    if not (patch and patch.changed_kernels) or (
        is_hipified and question.sanitizer is Sanitizer.ASAN
    ):
        return ""
    return (
        f"The patch changes a CUDA kernel in `{patch.changed_kernels[0]}`, and "
        f"{question.sanitizer} checks only host code. Use `compute-sanitizer`."
    )


def unless_unchecked(found: Tally, today: list[SideResults]) -> Tally:
    """On an old commit, or with a hunk left out, a pass needs the proof that it has today."""
    for result in found.results if found.passed else ():
        if not (result.sanitized and result.sanitized.doubt):
            continue
        runs = [run.sanitized for side in today for run in side.results_of(result.test)]
        if any(run and not run.doubt for run in runs):
            return Tally(Status.NOT_RUN, message=result.sanitized.doubt, results=found.results)
    return found


def on_sanitizer(tool: str | None, shards: list[SideResults]) -> list[str]:
    """For the summary: how much of a side the tool checked."""
    if not tool:
        return []
    doubts = {result.test: seen.doubt for side in shards for result, seen in _runs(side)}
    if all(doubts.values()):
        return []
    remark = f"Each test ran under `{tool}`, in a process of its own."
    if idle := sum(map(bool, doubts.values())):
        remark += f" {idle} of {counted(len(doubts), 'test')} ran no code that it checks."
    names = {name for side in shards for _, seen in _runs(side) for name in seen.unchecked}
    if names:
        remark += f" Built without its checks: {listed([f'`{n}`' for n in sorted(names)], 5)}."
    return [remark]


def _runs(side: SideResults) -> list[tuple[Result, Sanitized]]:
    return [(result, result.sanitized) for result in side.all_results() if result.sanitized]
