"""Which of a patch's changed lines run in tests that pass. Those run once more for it, traced.

No tracer sees a compiled kernel. So the lines that are still needed are then spoilt for a run.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..judge.answer import Answer
from ..judge.job_evidence import JobEvidence
from ..judge.run_request import Method, RunRequest
from ..judge.trial_evidence import AnySide, ExtraSide, TrialEvidence
from ..model.job import ChangedCode, EditedTree, Job, Patch
from ..model.spoiling import is_a_line
from ..model.test_ids import file_of
from ..model.vocabulary import (
    PASSES,
    Bucket,
    Colour,
    Depth,
    Experiment,
    MeasureOutcome,
    Outcome,
    Reason,
    Side,
)
from .needs import Line, code_to_reach, unmet_needs
from .table import kind_of

_TRACED = Method(bucket=Bucket.TRACED, remark="traced")
_SPOILT = Method(bucket=Bucket.TRACED)


class FileReach(NamedTuple):
    """Line numbers in the patched file."""

    path: str
    ran: list[int]
    missed: list[int]
    unmeasured: list[int]


class Reach(NamedTuple):
    """Of one patch on one host."""

    patch: str
    host: str
    code: list[ChangedCode]
    ran: set[Line]
    requests: list[RunRequest] = []
    is_finished: bool = True
    reason: Reason | None = None  # why it will not be
    is_disturbed: bool = False  # a test that passes did not when it was traced
    has_all_lines: bool = True  # False: tracing stopped once it had what green needs
    never_met: frozenset[Line] = frozenset()  # they were spoilt, and no test minded

    @property
    def is_pending(self) -> bool:
        return not (self.is_finished or self.reason)

    @property
    def is_complete(self) -> bool:
        """Whether every test has had its chance. Only then is a line missed."""
        return self.is_finished and not self.is_disturbed

    @property
    def has_lines(self) -> bool:
        return any(code.lines for code in self.code)

    @property
    def files(self) -> list[FileReach]:
        return list(map(self._file, self.code))

    def _file(self, code: ChangedCode) -> FileReach:
        ran = [line for line in code.lines if (code.path, line) in self.ran]
        in_kernels = {n for s in code.statements if s.depth is Depth.KERNEL for n in s.lines}
        rest = [line for line in code.lines if (code.path, line) not in self.ran]
        missed = [
            line
            for line in (rest if self.is_complete and self.has_all_lines else [])
            if line not in in_kernels or (code.path, line) in self.never_met
        ]
        return FileReach(code.path, ran, missed, sorted({*rest, *code.unmeasured} - {*missed}))


def judge_reach(job: Job, job_evidence: JobEvidence, answers: Sequence[Answer]) -> list[Reach]:
    """Traced runs come after all others, on which they then have no effect.

    With a build they come while the patched side is in place, which spares building it again.
    """
    if job.host.reach is False:
        return []
    is_busy = any(answer.requests for answer in answers)
    found = []
    for patch in job.patches:
        own = [answer for answer in answers if answer.patch == patch.name]
        decides = _decides(job, patch, own)
        if not patch.changed_code or not (job.host.reach or decides):
            continue
        trials = list(_trials_that_run(job, job_evidence, patch, own))
        if not trials:
            continue
        must_wait = is_busy and not job.host.environment.build
        if not job.host.reach:
            # An item that may turn out fixed needs no tracing.
            has_items = any(kind_of(trial.question).is_about_a_bug for trial in trials)
            if must_wait or (is_busy and has_items) or _is_taken_on_trust(patch, trials):
                continue
        reach = _Search(patch, trials, may_spoil=decides and not is_busy).reach(must_wait)
        if job.host.reach or not (is_busy and not reach.requests):
            found.append(reach)
    return found


def _decides(job: Job, patch: Patch, answers: list[Answer]) -> bool:
    """Whether the patch may be green here, with nothing else to show that its change ran."""
    judged = {answer.question.key for answer in answers}
    left_out = [t for t in job.trials if t.patch == patch.name and t.question not in judged]
    standing = {trial.standing.headline for trial in left_out if trial.standing}
    if any(a.proves_a_claim for a in answers) or standing & {Outcome.FIXED, MeasureOutcome.BETTER}:
        return False
    return all(answer.colour in (Colour.GREEN, Colour.PENDING) for answer in answers)


def _trials_that_run(
    job: Job, job_evidence: JobEvidence, patch: Patch, answers: list[Answer]
) -> Iterator[TrialEvidence]:
    judged = {answer.question.key for answer in answers}
    for trial in job.trials:
        kind = kind_of(job.question(trial.question))
        is_traced = kind.runs_tests or (kind.is_timed and job.has_experiment(Experiment.FULL_REACH))
        if is_traced and trial.patch == patch.name and trial.question in judged:
            evidence = TrialEvidence(job, trial, job_evidence)
            if not evidence.obstacle:
                yield evidence


def _is_taken_on_trust(patch: Patch, trials: list[TrialEvidence]) -> bool:
    """Without `reach`, it will do that all tests pass, and import the changed Python."""
    if any(need.name for need in unmet_needs(patch.changed_code, ())):
        return False
    sides = [trial.results(Side.PATCHED) for trial in trials if kind_of(trial.question).runs_tests]
    loaded = {module.source for side in sides for module in side.modules.values()}
    results = [result for side in sides for result in side.all_results()]
    have_all_run = all(r.status in PASSES and not r.skipped_subtests for r in results)
    return have_all_run and any(code.path in loaded for code in patch.changed_code)


class _Search:
    """Asks for runs until it has the lines it wants. Items come first, and may spare a sweep."""

    def __init__(self, patch: Patch, trials: list[TrialEvidence], may_spoil: bool) -> None:
        self._patch = patch
        self._trials = trials
        self._job, self._job_evidence = trials[0].job, trials[0].job_evidence
        self._may_spoil = may_spoil and self._job.has_experiment(Experiment.FULL_REACH)
        unmeasured = self._job_evidence.unmeasured_files
        self._code = [
            code._replace(input_lines=[], unmeasured=code.input_lines)
            if code.path in unmeasured
            else code
            for code in code_to_reach(self._job, patch)
        ]
        self._ran = set(self._job_evidence.lines_that_ran.get(patch.commit, ()))
        traced = [trial.results(_traced_side(trial), Bucket.TRACED) for trial in trials]
        read = {path for side in traced for o in side.opened for path in (*o.by_code, *o.by_tests)}
        self._ran.update((c.path, n) for c in self._code if c.path in read for n in c.input_lines)

    def reach(self, must_wait: bool) -> Reach:
        reach = Reach(self._patch.name, self._job.host.name, self._code, self._ran)
        if all((code.path, line) in self._ran for code in self._code for line in code.lines):
            return reach
        if not (self._job.host.reach or unmet_needs(self._code, self._ran)):
            return reach._replace(has_all_lines=False)
        halt = self._job_evidence.halt
        unfinished = reach._replace(is_finished=False, reason=halt.reason if halt else None)
        requests = None if must_wait else self._require(None)
        if requests is None or requests:
            return unfinished._replace(requests=requests or [])
        reach = reach._replace(is_disturbed=any(map(_is_disturbed, self._trials)))
        while self._may_spoil and (places := self._places_to_spoil(reach.never_met)):
            spoilt = ExtraSide(EditedTree(self._patch.commit, places).key, "spoilt")
            if met := self._job_evidence.lines_that_ran.get(spoilt.tree, set()) - self._ran:
                self._ran |= met
            elif requests := self._require(spoilt):
                return unfinished._replace(requests=requests)
            else:
                needs = [n for n in unmet_needs(self._code, self._ran) if {*n.places} & {*places}]
                reach = reach._replace(never_met=reach.never_met.union(*(n.lines for n in needs)))
        return reach

    def _places_to_spoil(self, never_met: frozenset[Line]) -> list[str]:
        """Lines or whole files, but not both, since the failure of a file carries no mark."""
        needs = unmet_needs(self._code, self._ran | never_met)
        places = [place for need in needs for place in need.places]
        files = [] if self._job.host.environment.build else places
        return list(filter(is_a_line, places)) or files

    def _require(self, spoilt: ExtraSide | None) -> list[RunRequest] | None:
        """The next runs of the tests that pass. None while some have yet to run at all."""
        done: dict[str, set[str]] = {}  # by the settings that they ran with
        for evidence in self._trials:
            question = evidence.question
            if (passing := _passing_tests(evidence)) is None:
                return None
            alike = done.setdefault(repr([question.args, question.env, question.unskip]), set())
            tests = [test for test in passing if test not in alike]
            alike.update(tests)
            side: AnySide = spoilt or _traced_side(evidence)
            # The first file's tests are often enough, and spare the others their import.
            for part in ([test for test in tests if file_of(test) == file_of(tests[0])], tests):
                for test in part:
                    evidence.require(side, test, 1, _SPOILT if spoilt else _TRACED)
                if evidence.is_waiting:
                    return evidence.requests
        return []


def _traced_side(evidence: TrialEvidence) -> Side:
    """A trigger moves lines."""
    return Side.UNTRIGGERED if evidence.question.trigger else Side.PATCHED


def _passing_tests(evidence: TrialEvidence) -> list[str] | None:
    side = evidence.results(Side.PATCHED)
    if kind_of(evidence.question).is_timed:
        tests = list(side.results)
        return [test for test in tests if side.tally(test).passed] if tests else None
    if not evidence.has_all_runs(Side.PATCHED, runs=1):
        return None
    return [
        test
        for test in side.tests
        if side.tally(test).passed_its_checks and test not in side.wedges
    ]


def _is_disturbed(evidence: TrialEvidence) -> bool:
    traced = evidence.results(_traced_side(evidence), Bucket.TRACED)
    tallies = map(traced.tally, _passing_tests(evidence) or ())
    return any(found.failed and not found.passed_its_checks for found in tallies)


def join_shards(shards: list[Reach]) -> list[Reach]:
    joined: dict[tuple[str, str], Reach] = {}
    for shard in shards:
        known = joined.setdefault((shard.patch, shard.host), shard)
        joined[shard.patch, shard.host] = known._replace(
            ran=known.ran | shard.ran,
            is_finished=known.is_finished and shard.is_finished,
            reason=known.reason or shard.reason,
            is_disturbed=known.is_disturbed or shard.is_disturbed,
            has_all_lines=known.has_all_lines and shard.has_all_lines,
            never_met=known.never_met & shard.never_met,
        )
    return list(joined.values())
