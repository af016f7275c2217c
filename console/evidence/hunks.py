"""Which hunks of a patch its tests need, from runs with one hunk left out at a time."""

from __future__ import annotations

from typing import NamedTuple

from .inquiry import Inquiry, Want
from .job import Ablation, Job, Target, Trial
from .ledger import Ledger
from .tally import Tally


class HunkResult(NamedTuple):
    patch: str
    host: str
    path: str
    header: str
    verdict: str  # needed, not_needed, not_separable, unknown or pending
    tests: list[str] = []
    wants: list[Want] = []


def judge_hunk(job: Job, ledger: Ledger, ablation: Ablation) -> HunkResult:
    wants: list[Want] = []
    without: dict[str, Tally] = {}
    sound, builds = True, True
    for target in (target for target in job.targets if target.patch == ablation.patch):
        tree = ablation.trees.get(target.unit)
        if tree is None or tree in ledger.failed_trees:
            builds = False
            continue
        inquiry = _inquiry(job, ledger, target, tree, f"without {ablation.path} {ablation.header.split()[1]}")
        for test in target.tests:
            # The whole patch runs again too: the host may have changed since the run.
            inquiry.has("patched", test, target.runs)
            inquiry.has("without", test, target.runs)
            sound = sound and inquiry.tally("patched", test).passed and not inquiry.obstacle()
            without[test] = inquiry.tally("without", test)
        wants += inquiry.wants
    needing = [test for test, side in without.items() if not side.passed and not _fell_apart(side)]
    if wants or not sound:
        verdict, needing = "pending" if wants and not ledger.halt else "unknown", []
    elif needing:
        verdict = "needed"
    else:
        verdict = "not_needed" if builds and all(side.passed for side in without.values()) else "not_separable"
    return HunkResult(ablation.patch, job.host.name, ablation.path, ablation.header, verdict, needing, wants)


def _inquiry(job: Job, ledger: Ledger, target: Target, tree: str, label: str) -> Inquiry:
    inquiry = Inquiry(job, Trial(target.unit, target.patch, {"patched": target.tree, "without": tree}), ledger)
    inquiry.labels["without"] = label
    return inquiry


def _fell_apart(side: Tally) -> bool:
    """The rest of the patch does not import without the hunk, so the bug was never reached."""
    if side.shows:
        return False
    return side.status == "uncollectable" or (side.message or "").startswith(
        ("ImportError", "ModuleNotFoundError", "SyntaxError", "IndentationError")
    )
