"""Plans a run that gives the verdict of a full one, without repeating what must still hold."""

from collections.abc import Callable

from console.base.codec import to_data
from console.base.secrets import Secrets
from console.base.text import listed
from console.errors import ConsoleError
from console.judge.answer import TrialKey
from console.judge.job_evidence import JobEvidence, SideResults
from console.judge.tally import is_failure
from console.model import events as ev
from console.model import journal_format
from console.model.job import Host, Job, Patch, Reuse, split_question_key
from console.model.masking import masked
from console.model.vocabulary import Colour, Reason, Side
from console.questions.table import KINDS, kind_of
from console.run.planning.plan import Plan, make_plan
from console.run.store.recall import recipe_of
from console.run.store.state import JobState, RunState

# The host may have caused these, so the base's results must be had anew.
_DOUBTFUL = (Reason.ENVIRONMENT, Reason.DEVICE_LOST, Reason.WRONG_IMPORT)


def plan_rerun(earlier: RunState, fetch: bool = False, must_plan: bool = False) -> Plan | None:
    """None if everything was green, and nothing that it rests on has changed.

    Without `must_plan`, also if it was green and its recipe can no longer be planned.
    """
    earlier.refuse_unless_over()
    answers = earlier.judgement.answers
    unsettled = {a.question.key for a in answers if a.counts and a.colour is not Colour.GREEN}
    unreached = earlier.judgement.unreached
    unsettled |= {a.question.key for a in answers if a.patch in unreached}
    try:
        recipe = recipe_of(earlier.run)
        recipe.options = recipe.options._replace(fetch=fetch or recipe.options.fetch)
        plan = make_plan(recipe, earlier.manifest.command)
    except ConsoleError:
        if unsettled or must_plan:
            raise
        return None
    has_landed = any(p.problem is Reason.PATCH_ALREADY_APPLIED for p in plan.manifest.patches)
    if has_landed and not unsettled:
        return None

    known = set(earlier.manifest.questions + earlier.manifest.left_out)
    unsettled |= set(plan.manifest.questions) - known
    trials = [(job, trial) for job in plan.jobs for trial in job.trials]
    keys = {TrialKey(trial.question, trial.patch, job.host.name) for job, trial in trials}
    outdated = _outdated(earlier, plan, keys)
    if not (unsettled or outdated):
        return None
    compilers = _trials_that_decide_together(plan, _needs_a_compiler)
    traced = _trials_that_decide_together(plan, lambda patch, _: patch.has_lines_to_reach)
    outdated |= compilers | traced
    unsettled |= {key.question for key in compilers}
    again = unsettled | {key.question for key in outdated}
    standing = _trials_that_stand(earlier, keys - outdated, again)
    deferred = again - unsettled
    jobs = [_with_trials(job, keys - standing, deferred) for job in plan.jobs]
    seed = earlier.main_jobs[0].job.seed  # the reused results were had with it
    plan.jobs = [
        job._replace(reuse=_reusable(earlier, job, plan.secrets), seed=seed)
        for job in jobs
        if job.trials
    ]
    left_out = [key for key in plan.manifest.questions if key not in again]
    plan.manifest = plan.manifest._replace(
        notices=[*_notices(earlier, standing, left_out, deferred), *plan.manifest.notices],
        questions=[key for key in plan.manifest.questions if key in again],
        left_out=left_out,
    )
    return plan


def _outdated(earlier: RunState, plan: Plan, keys: set[TrialKey]) -> set[TrialKey]:
    """The trials that have no answer for the patches, the base and the recipe as they are now."""
    old, new = earlier.manifest, plan.manifest
    written = masked([new.recipe, new.project_settings], plan.secrets)
    is_same_recipe = written == [old.recipe, old.project_settings]
    if old.is_partial or old.base != new.base or not is_same_recipe:
        return keys
    old_commits = {patch.name: patch.commit for patch in old.patches}
    changed = {patch.name for patch in new.patches if old_commits.get(patch.name) != patch.commit}
    answered = {answer.key for answer in earlier.judgement.answers}
    unanswered = {key for key in keys - answered if key.question not in old.left_out}
    return (
        unanswered
        | {key for key in keys if key.patch in changed}
        | _with_other_trees(earlier, plan)
    )


def _with_other_trees(earlier: RunState, plan: Plan) -> set[TrialKey]:
    """As after an edit to a trigger's file."""

    def trees(jobs: list[Job]) -> dict[TrialKey, dict[Side, str]]:
        return {
            TrialKey(trial.question, trial.patch, job.host.name): trial.sides
            for job in jobs
            for trial in job.trials
        }

    old, new = trees([state.job for state in earlier.main_jobs]), trees(plan.jobs)
    return {
        key
        for key in old.keys() & new.keys()
        if any(old[key].get(side) != new[key].get(side) for side in (Side.BASE, Side.PATCHED))
    }


def _needs_a_compiler(patch: Patch, host: Host) -> bool:
    return bool(patch.compiled_sources and not host.build)


def _trials_that_decide_together(plan: Plan, which: Callable[[Patch, Host], bool]) -> set[TrialKey]:
    """Any item or sweep may be the one that compiles a source, or that executes a line."""
    return {
        TrialKey(trial.question, trial.patch, job.host.name)
        for job in plan.jobs
        for trial in job.trials
        if (patch := job.patch(trial.patch)) and which(patch, job.host)
        if kind_of(job.question(trial.question)).compares_tests
    }


def _trials_that_stand(earlier: RunState, current: set[TrialKey], again: set[str]) -> set[TrialKey]:
    """An item runs again as a whole, since its answer on one host can excuse that on another."""
    green = {answer.key for answer in earlier.judgement.answers if answer.colour is Colour.GREEN}
    standing = set()
    for key in current:
        kind, _ = split_question_key(key.question)
        if key.question not in again or (key in green and not KINDS[kind].has_rivals):
            standing.add(key)
    return standing


def _notices(
    earlier: RunState, standing: set[TrialKey], left_out: list[str], deferred: set[str]
) -> list[str]:
    def name_of(key: str) -> str:
        return split_question_key(key)[1]

    names = list(map(name_of, left_out))
    in_part = [key for key in standing if key.question not in left_out]
    names += sorted(f"{name_of(k.question)} with {k.patch} on {k.host}" for k in in_part)
    notices = []
    if names:
        notices.append(f"Green in run {earlier.run.id} and not run again: {listed(names)}.")
    if deferred:
        notices.append(
            "Green before the patch, the base or the recipe changed, and run again unless "
            f"something else is red: {listed(sorted(map(name_of, deferred)))}."
        )
    return notices


def _with_trials(job: Job, keys: set[TrialKey], deferred: set[str]) -> Job:
    trials = [t for t in job.trials if TrialKey(t.question, t.patch, job.host.name) in keys]
    asked = {trial.question for trial in trials}
    return job._replace(
        questions=[question for question in job.questions if question.key in asked],
        trials=[trial._replace(is_deferred=trial.question in deferred) for trial in trials],
    )


def _reusable(earlier: RunState, job: Job, secrets: Secrets) -> Reuse | None:
    old = next((one for one in earlier.jobs_on(job.host.name) if one.job.shard == job.shard), None)
    if (
        old is None
        or old.evidence.described is None
        or old.halt
        or old.job.experiments != job.experiments
    ):
        return None
    questions = _same_questions(old, job, secrets)
    old_commits = {patch.commit for patch in old.job.patches}
    bases = set()
    with_unchanged_patch = set()
    for trial in job.trials:
        if trial.question in questions and trial.sides:
            bases.add((trial.question, trial.sides[Side.BASE]))
        patch = job.patch(trial.patch)
        if patch and patch.commit in old_commits:
            with_unchanged_patch.add(trial.question)

    events: list[ev.Event] = []
    for question, tree in sorted(bases):
        side = old.evidence.side(question, tree)
        if side.is_collected:
            # If an unchanged patch passes now, it is the host that has changed.
            events += _events_of(old.evidence, side, doubt=question in with_unchanged_patch)
    if not events:
        return None
    return Reuse(
        run=earlier.run.id,
        fingerprint=old.evidence.described.fingerprint,
        events=[journal_format.encode(event) for event in events],
    )


def _same_questions(old: JobState, job: Job, secrets: Secrets) -> set[str]:
    """Those that are as they were, and whose results on the base can be trusted."""
    as_they_were = [to_data(question) for question in old.job.questions]
    same = set()
    for question in job.questions:
        if kind_of(question).reuses_base and to_data(masked(question, secrets)) in as_they_were:
            same.add(question.key)
    return same - {a.question.key for a in old.judgement.answers if a.reason in _DOUBTFUL}


def _events_of(evidence: JobEvidence, side: SideResults, doubt: bool) -> list[ev.Event]:
    """Events that give a new journal these results. With `doubt`, failures need a recheck."""
    facts: list[ev.Collected | ev.DeviceWedged | ev.DiedAtExit | ev.FilesOpened | ev.Result] = []
    facts += side.collections.values()
    facts += side.wedges.values()
    facts += side.deaths.values()
    facts += side.opened
    for results in side.results.values():
        for result in results:
            needs_recheck = result.needs_recheck or (doubt and is_failure(result))
            facts.append(result._replace(log_from=0, log_to=0, needs_recheck=needs_recheck))
    processes = sorted({fact.process for fact in facts})
    return [*(evidence.launches[process] for process in processes), *facts]
