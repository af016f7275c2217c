"""For a check with `same_output`: compares what its command prints on the two sides."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from ..judge.run_request import AS_BASE
from ..judge.tally import Tally, tally
from ..judge.trial_evidence import AnySide, Obstacle, TrialEvidence
from ..model.events import Printed
from ..model.file_kinds import is_prose
from ..model.job import EditedTree, Question, Trial
from ..model.vocabulary import Bucket, Reason, Side, Status
from .kind import PlannedChange
from .unbuilt import not_built, uncompilable

FIRST_BASE_RUNS = 2
BASE_RUNS = 4  # before a difference is held against the patch
MAX_DIFF_LINES = 200
_AFTERWARDS = AS_BASE._replace(comes_last=True)  # the output may hold the hour, or the date


class Comparison(NamedTuple):
    after: Tally | None
    obstacle: Obstacle | None = None
    difference: str = ""


def with_comparable_scripts(trial: Trial, question: Question, change: PlannedChange) -> Trial:
    """The script may be the code under test, so each side keeps its own.

    The base gets one that it lacks. One that is edited also meets the new code in its old form.
    """
    patch = change.patch
    scripts = [path for path in question.scripts if path in change.is_new]
    new = [path for path in scripts if change.is_new[path]]
    edited = [path for path in scripts if path not in new]
    sides = {Side.BASE: change.base_with(new), Side.PATCHED: patch.commit}
    if edited and any(not (path in scripts or is_prose(path)) for path in change.is_new):
        sides[Side.ORIGINAL] = EditedTree(patch.commit, edited, taken_from=patch.base).key
    return trial._replace(sides=sides)


def compare_outputs(evidence: TrialEvidence, after: Tally | None) -> Comparison:
    """`after` is the patched side's tally. It has failed if its output is another."""
    evidence.require_all(Side.BASE, AS_BASE, runs=FIRST_BASE_RUNS)
    before = _run_on(evidence, Side.BASE, Bucket.AS_BASE)
    if evidence.is_waiting or after is None or not after.passed:
        return Comparison(after)
    if not before.passed:
        detail = "It fails on the base, so there is nothing to compare with."
        return Comparison(after, Obstacle(Reason.COMMAND_FAILED, detail))
    old, new = _outputs(before), _outputs(after)
    if len(old) > 1:
        detail = "Two runs on the base printed this differently. Fix its seed, or leave it out.\n"
        return Comparison(after, Obstacle(Reason.OUTPUT_VARIES, detail + _diff(old, "base")))
    if old == new:
        return Comparison(after, _says_nothing(evidence, old[0]) or _hidden(evidence, old[0]))
    evidence.require_all(Side.BASE, _AFTERWARDS, runs=BASE_RUNS)
    failed = [
        result._replace(status=Status.FAILED, message="its output differs from the base's")
        for result in after.results
    ]
    difference = f"The output differs:\n{_diff([old[0], new[0]], 'patched')}"
    return Comparison(tally(failed), difference=difference)


def _outputs(side: Tally) -> list[Printed]:
    return list({run.printed.sha256: run.printed for run in side.results if run.printed}.values())


def _run_on(evidence: TrialEvidence, side: AnySide, bucket: Bucket = Bucket.MAIN) -> Tally:
    return tally(evidence.results(side, bucket).all_results())


def _hidden(evidence: TrialEvidence, output: Printed) -> Obstacle | None:
    """An edit to the script, such as rounding, may hide that the code's results have changed."""
    if not evidence.has_side(Side.ORIGINAL):
        return None
    evidence.require_all(Side.ORIGINAL)
    old_form = _run_on(evidence, Side.ORIGINAL)
    if not old_form.passed or _outputs(old_form) == [output]:
        return None
    detail = "The patch edits the script. As it was, it prints something else on the new code.\n"
    difference = _diff([output, *_outputs(old_form)], "old script")
    return Obstacle(Reason.ORIGINAL_STILL_FAILS, detail + difference)


def _says_nothing(evidence: TrialEvidence, output: Printed) -> Obstacle | None:
    if not output.start:
        detail = "It prints nothing on standard output. For standard error, add `2>&1`."
        return Obstacle(Reason.NOTHING_RAN, detail)
    sources = evidence.patch.compiled_sources if evidence.patch else []
    if evidence.job.host.environment.build or not sources:
        return None
    spoiled = uncompilable(evidence, sources)
    evidence.require_all(spoiled)
    runs = _run_on(evidence, spoiled)
    is_unmoved = runs.passed and _outputs(runs) == [output]
    return not_built(sources, "The check's commands do") if is_unmoved else None


def _diff(outputs: Sequence[Printed], second: str) -> str:
    old, new = (output.start.split("\n") for output in outputs[:2])
    lines = list(difflib.unified_diff(old, new, "base", second, n=1, lineterm=""))
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = [f"… {len(lines) - MAX_DIFF_LINES} more lines"]
    return "\n".join(lines) or "The difference lies past the part that is kept, or in a secret."
