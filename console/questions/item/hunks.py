"""For `explain`: which hunks of a patch its items need, from runs with one left out at a time."""

from __future__ import annotations

from typing import NamedTuple

from ...judge.job_evidence import JobEvidence
from ...judge.run_request import RunRequest
from ...judge.tally import Tally
from ...judge.trial_evidence import ExtraSide, TrialEvidence
from ...model.job import Ablation, Job, Lane, Trial
from ...model.vocabulary import HunkVerdict, Side, Status
from .further_runs import requests_with_neighbours

_IN_WORDS = {
    HunkVerdict.NEEDED: "needed",
    HunkVerdict.NOT_NEEDED: "not needed by any test",
    HunkVerdict.NOT_SEPARABLE: "not separable: the rest does not build or import",
    HunkVerdict.PENDING: "running",
    HunkVerdict.UNKNOWN: (
        "unknown: the experiment did not finish, or the whole patch no longer passes"
    ),
}
_PRECEDENCE = [
    HunkVerdict.NEEDED,
    HunkVerdict.PENDING,
    HunkVerdict.UNKNOWN,
    HunkVerdict.NOT_SEPARABLE,
    HunkVerdict.NOT_NEEDED,
]


class HunkAnswer(NamedTuple):
    patch: str
    lane: Lane
    path: str
    header: str
    verdict: HunkVerdict
    needed_by: list[str]  # tests
    requests: list[RunRequest]

    @property
    def headline(self) -> str:
        return _IN_WORDS[self.verdict]


def judge_hunk(job: Job, job_evidence: JobEvidence, ablation: Ablation) -> HunkAnswer:
    label = f"without {ablation.path} {ablation.header.split()[1]}"
    requests: list[RunRequest] = []
    without_hunk: dict[str, Tally] = {}
    is_sound = True
    rest_builds = True
    for item in job.fixed_items:
        if item.patch != ablation.patch:
            continue
        tree = ablation.trees.get(item.question)
        if tree is None or tree in job_evidence.failed_trees:
            rest_builds = False
            continue
        trial = Trial(question=item.question, patch=item.patch, sides={Side.PATCHED: item.tree})
        evidence = TrialEvidence(job, trial, job_evidence)
        ablated = ExtraSide(tree=tree, label=label)
        if evidence.obstacle or evidence.wrong_import(ablated):
            is_sound = False
        for test in item.tests:
            # The whole patch runs again too: the host may have changed since the run.
            evidence.require(Side.PATCHED, test, item.runs)
            evidence.require(ablated, test, item.runs)
            is_sound = is_sound and evidence.tally(Side.PATCHED, test).passed
            without_hunk[test] = evidence.tally(ablated, test)
        requests += requests_with_neighbours(evidence)

    needed_by = []
    if requests and not job_evidence.halt:
        verdict = HunkVerdict.PENDING
    elif requests or not is_sound:
        verdict = HunkVerdict.UNKNOWN
    elif needed_by := [test for test, side in without_hunk.items() if _shows_the_bug(side)]:
        verdict = HunkVerdict.NEEDED
    elif rest_builds and all(side.passed for side in without_hunk.values()):
        verdict = HunkVerdict.NOT_NEEDED
    else:
        verdict = HunkVerdict.NOT_SEPARABLE
    return HunkAnswer(
        patch=ablation.patch,
        lane=job.host.lane,
        path=ablation.path,
        header=ablation.header,
        verdict=verdict,
        needed_by=needed_by,
        requests=requests,
    )


def join_hosts(hunks: list[HunkAnswer]) -> list[HunkAnswer]:
    """One answer for each hunk. It is needless only if no host's tests need it."""
    alike: dict[tuple[str, ...], list[HunkAnswer]] = {}
    for hunk in hunks:
        alike.setdefault((hunk.patch, hunk.path, hunk.header), []).append(hunk)
    joined = []
    for answers in alike.values():
        lead = min(answers, key=lambda answer: _PRECEDENCE.index(answer.verdict))
        needed_by = dict.fromkeys(test for answer in answers for test in answer.needed_by)
        requests = [request for answer in answers for request in answer.requests]
        joined.append(lead._replace(needed_by=list(needed_by), requests=requests))
    return joined


def _shows_the_bug(side: Tally) -> bool:
    """If the rest of the patch does not import without the hunk, the bug was never reached."""
    if side.passed:
        return False
    if side.shows_expect:
        return True
    return not (side.status is Status.UNCOLLECTABLE or side.is_import_error)
