"""The words for a measure. They are shown, and never acted on."""

from __future__ import annotations

import math
from statistics import fmean

from ...base.text import counted, listed
from ...model.events import DeviceState, Sample
from ...model.vocabulary import MeasureOutcome
from .cases import RISK, Case, Rule
from .intervals import TRIMMED, TRIMMED_FROM

OF_CASE = {
    MeasureOutcome.BETTER: "The case is better by more than the margin, beyond chance.",
    MeasureOutcome.WORSE: "The case is worse by more than the margin, beyond chance.",
    MeasureOutcome.SAME: "Any change lies within the margin.",
    MeasureOutcome.UNCLEAR: "The runs vary too much to tell.",
    MeasureOutcome.UNVERIFIED: "The sides cannot be compared.",
    MeasureOutcome.PENDING: "More runs are to come.",
}
OF_MEASURE = OF_CASE | {
    MeasureOutcome.BETTER: "At least one case is better, and none is worse.",
    MeasureOutcome.WORSE: "At least one case is worse with the patch.",
    MeasureOutcome.UNCLEAR: (
        "The runs of some case vary too much to tell. Raise `max_runs` or `margin`, "
        "or let the benchmark repeat more within a process."
    ),
    MeasureOutcome.UNVERIFIED: ("The sides of some case cannot be compared. Its note says why."),
}
_UNCHANGED = {
    MeasureOutcome.SAME: "unchanged",
    MeasureOutcome.UNCLEAR: "too noisy to compare",
    MeasureOutcome.UNVERIFIED: "not comparable",
}
CLAIM_MISSED = "The patch claims an improvement, and no case shows one."
UNLOADED = "The benchmark imported none of the changed Python files, so it may miss the patch."


def in_brief(cases: list[Case], margin: float) -> str:
    """What follows `The benchmark is`. Cases that changed in the same way are averaged."""
    groups: dict[str, list[Case]] = {}
    for case in sorted(cases, key=lambda case: case.outcome is MeasureOutcome.SAME):
        groups.setdefault(change_of(case), []).append(case)
    phrases = []
    for change, alike in groups.items():
        if change == _UNCHANGED[MeasureOutcome.SAME]:
            change += f" (within {margin * 100:g}%)"
        ratios = [case.estimate.ratio or 0 for case in alike]
        if alike[0].outcome not in _UNCHANGED and all(0 < ratio < math.inf for ratio in ratios):
            factor = math.exp(abs(fmean(map(math.log, ratios))))
            digits = 2 if factor < 1.995 else 1 if factor < 9.95 else 0
            change = f"{factor:.{digits}f}× {change}{' on average' if len(alike) > 1 else ''}"
        if len(groups) > 1:
            change += f" in {len(alike)} of {len(cases)} cases"
        elif len(cases) > 1:
            change += f" in all {len(cases)} cases" if len(cases) > 2 else " in both cases"
        if alike[0].outcome is MeasureOutcome.WORSE and len(groups) > 1:
            change += f" ({listed([f'`{case.name}`' for case in alike], 2)})"
        phrases.append(change)
    return ", ".join(phrases)


def change_of(case: Case) -> str:
    if case.outcome in _UNCHANGED:
        return _UNCHANGED[case.outcome]
    is_better = case.outcome is MeasureOutcome.BETTER
    if case.is_time and case.better == "lower":
        return "faster" if is_better else "slower"
    direction = "higher" if is_better == (case.better == "higher") else "lower"
    return f"{'better' if is_better else 'worse'} ({direction})"


def on_method(cases: list[Case], rule: Rule, alternates: bool) -> str:
    runs = max(max(len(case.estimate.before), len(case.estimate.after)) for case in cases)
    order = "alternating A B B A"
    if not alternates:
        order = "in blocks A B A, since the build cannot be swapped (see `build_outputs`)"
    trimmed = f" of means trimmed by {TRIMMED:.0%}" if runs >= TRIMMED_FROM else ""
    return (
        f"Method: {counted(runs, 'run')} a side, each a new process, {order}, after a warm-up; "
        f"{1 - RISK:.0%} t intervals{trimmed}, corrected for the number of cases and looks; "
        f"margin {rule.margin * 100:g}%."
    )


def on_files(shared: list[str], own_scripts: list[str]) -> list[str]:
    def names(paths: list[str]) -> str:
        return listed([f"`{path}`" for path in paths], 10)

    remarks = [f"Both sides ran the patch's copy of {names(shared)}."] if shared else []
    if own_scripts:
        remarks.append(
            f"As `benchmark_files` says, each side ran its own copy of {names(own_scripts)}. "
            "Check that the patch leaves the timing as it was."
        )
    return remarks


def on_devices(samples: list[Sample]) -> list[str]:
    by_device: dict[str, list[DeviceState]] = {}
    for state in (state for sample in samples for state in sample.devices):
        by_device.setdefault(state.device, []).append(state)
    remarks = []
    for device, states in by_device.items():
        facts = [
            _range("clock", [state.clock for state in states]),
            _range("memory clock", [state.memory_clock for state in states]),
        ]
        known = [state.is_shared for state in states if state.is_shared is not None]
        if any(known):
            facts.append(f"in use by other processes {sum(known)} of {len(known)} times")
        elif known:
            facts.append("no other user")
        if any(facts):
            remarks.append(f"GPU {device}, just after each run: {', '.join(filter(None, facts))}.")
    return remarks


def _range(name: str, megahertz: list[int]) -> str:
    if not (known := sorted(filter(None, megahertz))):
        return ""
    return f"{name} {' to '.join(map(str, dict.fromkeys([known[0], known[-1]])))} MHz"
