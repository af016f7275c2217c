"""What `rerun` and `verify` take from an earlier run: results to add to, and results to reuse."""

import contextlib
import itertools

from console.base.secrets import Secrets
from console.errors import ConsoleError
from console.judge.earlier_runs import on_same_trees
from console.judge.job_evidence import JobEvidence, SideResults
from console.judge.tally import is_failure
from console.model import events as ev
from console.model import journal_format
from console.model.job import EarlierRun, Job, Question, Reuse
from console.model.masking import masked
from console.model.test_ids import file_of
from console.model.vocabulary import PASSES, Colour, Find, Reason, Side, Status
from console.questions.item.evidence import BEFORE_SIDES
from console.questions.table import kind_of
from console.run.planning.plan import Plan
from console.run.store.index.listing import list_runs
from console.run.store.runs import StoredRun
from console.run.store.state import JobState, RunState

MAX_OTHER_TREES = 20
# The host may have caused these, so the base's results must be had anew.
_DOUBTFUL = (Reason.ENVIRONMENT, Reason.DEVICE_LOST, Reason.WRONG_IMPORT, Reason.OTHER_ERROR)


def go_on_from_last_verify(plan: Plan) -> None:
    """In each lane, from the last `verify` of the same base that got as far as that lane."""
    manifest = plan.manifest
    alike = [
        run
        for run in list_runs(seconds=1).runs
        if (run.root, run.base) == (manifest.source.root, manifest.base)
        if run.colour and not set(run.all_questions).isdisjoint(manifest.questions)
    ]

    def with_those_of_last(job: Job) -> Job:
        for run in alike:
            with contextlib.suppress(ConsoleError):  # it is damaged, or has just been removed
                stored = StoredRun(run.path)
                if job.host.lane in run.lanes and stored.manifest.options.is_verify:
                    earlier = RunState(stored)
                    if any(old.evidence.launches for old in earlier.jobs_on(job.host.lane)):
                        return with_earlier_results(job, earlier, plan.secrets)
        return job

    plan.jobs = list(map(with_those_of_last, plan.jobs))


def with_earlier_results(job: Job, earlier: RunState, secrets: Secrets) -> Job:
    by_shard = {state.job.shard: state for state in reversed(earlier.jobs_on(job.host.lane))}
    old = by_shard.get(job.shard)
    if old is None:
        return job
    asked = {question.key: question.what_runs() for question in old.job.questions}
    questions = masked(job.questions, secrets)  # as the old job holds them
    same = {
        question.key for question in questions if question.what_runs() == asked.get(question.key)
    }
    reused = _reusable(old, job, same)
    runs = [
        *old.job.earlier,
        *(run for run in _runs_of(old) if (run.question, run.tree) not in reused),
    ]
    kept: list[EarlierRun] = []
    for then, now in itertools.product(old.job.questions, questions):
        is_same = then.key == now.key and now.key in same
        # It may be the same question with other settings, or under another name.
        is_edited = same.isdisjoint([then.key, now.key]) and then.kind == now.kind
        if is_same or (is_edited and then.command == now.command):
            old_timeout = then.timeout or old.job.host.timeout
            has_more_time = (now.timeout or job.host.timeout) > old_timeout
            kept += [
                _taken_over(run, now.key, is_edited, has_more_time)
                for run in runs
                if run.question == then.key
            ]
    current = on_same_trees(job._replace(earlier=kept))
    # An edit may be undone, and the failures of its tree must then count again.
    others = [run for run in kept if run not in current and any(map(is_failure, run.results))]
    kept = [run for run in kept if run in current or run in others[-MAX_OTHER_TREES:]]
    reuse = _as_reuse(old, list(reused.values()))
    # With the same seed, a failure that needs one order of the tests can show again.
    job = job._replace(earlier=kept, reuse=reuse, seed=old.job.seed)
    return job._replace(questions=[_with_failures_of(old, question) for question in job.questions])


def _with_failures_of(old: JobState, question: Question) -> Question:
    """On a busier host a budget ends sooner, and a red sweep must not turn green by that."""
    if not question.budget:
        return question
    tests = [
        row.test
        for answer in old.judgement.answers
        if answer.question.kind == question.kind
        for row in answer.rows()
        if row.colour is not Colour.GREEN
    ]
    tests += [test for asked in old.job.questions for test in asked.failed_earlier]
    return question._replace(failed_earlier=list(dict.fromkeys(tests)))


def _taken_over(run: EarlierRun, question: str, is_edited: bool, has_more_time: bool) -> EarlierRun:
    return run._replace(
        question=question,
        results=[r for r in run.results if not (has_more_time and r.status is Status.TIMEOUT)],
        is_before_edit=run.is_before_edit or is_edited,
    )


def _runs_of(old: JobState) -> list[EarlierRun]:
    described = old.evidence.described
    trials = {(trial.question, trial.patch): trial for trial in old.job.trials}
    runs = {}
    for answer in old.judgement.answers:
        if described is None or answer.reason is Reason.WRONG_IMPORT:
            continue
        question = answer.question.key
        for side, results in answer.results_to_keep().items():
            tree = trials[question, answer.patch].sides.get(side)
            if tree and results:
                kept = [result._replace(process=0, log_from=0, log_to=0) for result in results]
                runs[question, tree] = EarlierRun(
                    old.job.run, question, tree, described.software, kept
                )
    return list(runs.values())


def _reusable(old: JobState, job: Job, same: set[str]) -> dict[tuple[str, str], list[ev.Event]]:
    """By question and tree: the events about a before side that need not run again."""
    has_broken_off = old.halt and old.halt.reason is not Reason.CANCELLED
    if has_broken_off or old.job.experiments != job.experiments:
        return {}
    same = same - {a.question.key for a in old.judgement.answers if a.reason in _DOUBTFUL}
    old_trees = {tree for trial in old.job.trials for tree in trial.sides.values()}
    reusable = {}
    for question in job.questions:
        kind = kind_of(question)
        trials = [trial for trial in job.trials if trial.question == question.key and trial.sides]
        if question.key not in same or not kind.runs_tests or any(t.standing for t in trials):
            continue
        # With a patch that has been tried, or with none, only new runs of an item can tell more.
        is_repeated = any(
            t.sides.get(Side.PATCHED, t.sides[Side.BASE]) in old_trees for t in trials
        )
        if question.find and not all(
            trial.sides.get(Side.CONTROL) in old_trees for trial in trials
        ):
            continue  # it may find other tests now
        if question.find is Find.NEWLY_PASSING:
            continue
        patched = {trial.sides.get(Side.PATCHED) for trial in trials}  # in a stack, also a base
        befores = {t.sides.get(side) for t in trials if t.patch for side in BEFORE_SIDES}
        for tree in filter(None, befores - patched):
            side = old.evidence.side(question.key, tree)
            if not kind.is_about_a_bug:
                results = _plain_passes(side)
            elif is_repeated:
                continue
            else:
                results = _steady_failures(side)
            if side.is_collected and (results or not side.tests):
                reusable[question.key, tree] = _events_of(old.evidence, side, results)
    return reusable


def _steady_failures(side: SideResults) -> list[ev.Result]:
    """For an item, all or nothing. Each must show again after the patched side."""
    results = side.all_results()
    return results if all(map(is_failure, results)) and not side.deaths else []


def _plain_passes(side: SideResults) -> list[ev.Result]:
    """For a sweep. A failure or a skip of the base would excuse the patch's, and so runs again."""
    if side.broken:
        return []
    # What a cancelled run left of a file must not run without the tests before it.
    unfinished = {file_of(test) for test in side.tests if test not in side.results}
    return [
        result
        for result in side.all_results()
        if result.status in PASSES and not result.fails_pytest
        if file_of(result.test) not in unfinished
        if result.test not in side.wedges and result.process not in side.deaths
    ]


def _events_of(
    evidence: JobEvidence, side: SideResults, results: list[ev.Result]
) -> list[ev.Event]:
    facts: list[ev.Collected | ev.FilesOpened | ev.Result] = [
        *side.collections.values(),
        *side.opened,
    ]
    facts += [
        result._replace(log_from=0, log_to=0, needs_recheck=is_failure(result))
        for result in results
    ]
    launches = [evidence.launches[process] for process in sorted({fact.process for fact in facts})]
    return [*(launch._replace(is_reused=True) for launch in launches), *facts]


def _as_reuse(old: JobState, sides: list[list[ev.Event]]) -> Reuse | None:
    described = old.evidence.described
    if not (described and sides):
        return None
    return Reuse(
        run=old.job.run,
        fingerprint=described.fingerprint,
        events=[journal_format.encode(event) for events in sides for event in events],
        places=described.places,
    )
