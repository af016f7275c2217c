"""Plans a run of what was not green, with the patches as they are now."""

from console.base.codec import to_data
from console.base.secrets import Secrets
from console.base.text import listed
from console.judge.answer import Answer, TrialKey
from console.judge.job_evidence import JobEvidence, SideResults
from console.judge.tally import is_failure
from console.model import events as ev
from console.model import journal_format
from console.model.job import Job, Reuse
from console.model.vocabulary import Colour, Reason, Side
from console.questions.table import kind_of
from console.run.planning.plan import Plan, make_plan
from console.run.store.recall import recipe_of
from console.run.store.state import JobState, RunState

# The host may have caused these, so the base's results must be had anew.
_DOUBTFUL = (Reason.ENVIRONMENT, Reason.DEVICE_LOST, Reason.WRONG_IMPORT)


def plan_rerun(earlier: RunState, fetch: bool = False) -> Plan | None:
    """None if everything was green."""
    earlier.refuse_unless_over()
    answers = earlier.judgement.answers
    unsettled = {a.question.key for a in answers if a.counts and a.colour is not Colour.GREEN}
    if not unsettled:
        return None
    recipe = recipe_of(earlier.run)
    recipe.options = recipe.options._replace(fetch=fetch or recipe.options.fetch)
    settled = set(earlier.manifest.questions + earlier.manifest.left_out) - unsettled
    green = [question for question in recipe.questions if question.key in settled]
    recipe.questions = [question for question in recipe.questions if question.key not in settled]
    plan = make_plan(recipe, earlier.manifest.command)

    old_commits = {patch.name: patch.commit for patch in earlier.manifest.patches}
    changed = [p.name for p in plan.manifest.patches if old_commits.get(p.name) != p.commit]
    standing = _answers_that_stand(answers, unsettled, changed)
    jobs = [_without_trials(job, {answer.key for answer in standing}) for job in plan.jobs]
    plan.jobs = [j._replace(reuse=_reusable(earlier, j, plan.secrets)) for j in jobs if j.trials]

    left_out = [question.name for question in green]
    left_out += [f"{a.question.name} with {a.patch} on {a.host}" for a in standing]
    notices = plan.manifest.notices
    if left_out:
        notice = f"Green in run {earlier.run.id} and not run again: {listed(left_out)}."
        if green and changed:
            notice += (
                f" {listed(changed)} changed since, so only a full run shows that they still hold."
            )
        notices = [notice, *notices]
    plan.manifest = plan.manifest._replace(
        notices=notices,
        left_out=[question.key for question in green],
        is_partial=bool(green and (changed or earlier.manifest.is_partial)),
    )
    return plan


def _answers_that_stand(
    answers: list[Answer], unsettled: set[str], changed_patches: list[str]
) -> list[Answer]:
    """The green answers, with unchanged patches, to questions that are asked again."""
    # An excuse rests on another answer to the same question, which must then be there too.
    with_excuses = {answer.question.key for answer in answers if not answer.counts}
    separable = unsettled - with_excuses
    standing = []
    for answer in answers:
        is_unchanged = answer.patch and answer.patch not in changed_patches
        if is_unchanged and answer.colour is Colour.GREEN and answer.question.key in separable:
            standing.append(answer)
    return standing


def _without_trials(job: Job, keys: set[TrialKey]) -> Job:
    trials = [t for t in job.trials if TrialKey(t.question, t.patch, job.host.name) not in keys]
    return job._replace(trials=trials)


def _reusable(earlier: RunState, job: Job, secrets: Secrets) -> Reuse | None:
    old = next((one for one in earlier.jobs_on(job.host.name) if one.job.shard == job.shard), None)
    if old is None or old.evidence.described is None or old.halt:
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
        if kind_of(question).reuses_base and secrets.mask(to_data(question)) in as_they_were:
            same.add(question.key)
    return same - {a.question.key for a in old.judgement.answers if a.reason in _DOUBTFUL}


def _events_of(evidence: JobEvidence, side: SideResults, doubt: bool) -> list[ev.Event]:
    """Events that give a new journal these results. With `doubt`, failures need a recheck."""
    facts: list[ev.Collected | ev.DeviceWedged | ev.Result] = []
    facts += side.collections.values()
    facts += side.wedges.values()
    for results in side.results.values():
        for result in results:
            needs_recheck = result.needs_recheck or (doubt and is_failure(result))
            facts.append(result._replace(log_from=0, log_to=0, needs_recheck=needs_recheck))
    processes = sorted({fact.process for fact in facts})
    return [*(evidence.launches[process] for process in processes), *facts]
