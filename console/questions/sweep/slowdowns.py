"""Tests that pass on both sides and take far longer with the patch, as after a CPU fallback."""

from __future__ import annotations

from ...judge.run_request import Method
from ...judge.trial_evidence import TrialEvidence
from ...model.vocabulary import Bucket, Experiment, Side

FACTOR = 5
EXTRA_MS = 1000
RECHECKS = 2
# The sweep has filled each side's compiler caches, so these runs do not pay for compiling.
_TIMED = Method(bucket=Bucket.TIMED)


def seem_slower(evidence: TrialEvidence, passing: set[str]) -> list[str]:
    if not evidence.job.has_experiment(Experiment.SLOWDOWNS):
        return []
    base, patched = evidence.results(Side.BASE).results, evidence.results(Side.PATCHED).results
    return [
        test
        for test, results in patched.items()
        if results[0].ms >= EXTRA_MS and test in passing
        if _is_slowdown(base[test][0].ms, results[0].ms - base[test][0].ms)
    ]


def confirm_slowdown(evidence: TrialEvidence, test: str, is_edited: bool) -> str:
    """Its two times, in words. Empty if it does not hold, and while runs are lacking."""
    patch = evidence.patch
    if patch is None or (is_edited and not patch.changes_code):
        return ""
    # A test that the patch makes larger is compared in its new form.
    before = Side.CONTROL if is_edited and evidence.has_side(Side.CONTROL) else Side.BASE
    sides = (before, Side.PATCHED)
    are_in = [evidence.require(side, test, RECHECKS, _TIMED) for side in sides]
    if not all(are_in):
        return ""
    old, new = (evidence.tally(side, test, Bucket.TIMED) for side in sides)
    if not (old.passed and new.ran):
        return ""
    old_ms, new_ms = (min(result.ms for result in side.results) for side in (old, new))
    # Here it may come first in its process, and pay on both sides for starting the device.
    in_sweep = evidence.tally(before, test).results
    own_ms = min([old_ms, *(result.ms for result in in_sweep)])
    if not _is_slowdown(own_ms, new_ms - old_ms):
        return ""
    return f"{own_ms / 1000:.2f} s before, {(own_ms + new_ms - old_ms) / 1000:.2f} s after"


def _is_slowdown(ms: int, extra_ms: int) -> bool:
    return extra_ms >= max(EXTRA_MS, (FACTOR - 1) * ms)
