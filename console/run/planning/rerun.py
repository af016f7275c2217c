"""Plans a run that gives the verdict of a full one, without repeating what must still hold."""

from collections.abc import Callable

from console.base.text import listed
from console.judge.answer import Answer, TrialKey
from console.model.job import Host, Job, Patch, Standing, Trial, split_question_key
from console.model.vocabulary import Colour, Reason, Side
from console.questions.table import KINDS, kind_of
from console.run.planning.earlier_results import with_earlier_results
from console.run.planning.plan import Plan, make_plan
from console.run.planning.staleness import Drift, drift_between
from console.run.store.recall import recipe_of
from console.run.store.state import RunState

# Each shard of a sweep has an answer of its own.
Standings = dict[tuple[TrialKey, int], Standing]


def plan_rerun(earlier: RunState, fetch: bool = False) -> Plan | None:
    """None if everything was green, and the patch has landed since.

    Only a host can tell whether it has changed. So what was green is planned too, and stands there
    if it has not.
    """
    earlier.refuse_unless_over()
    answers, unreached = earlier.judgement.answers, earlier.judgement.unreached
    unsettled = {a.question.key for a in answers if a.counts and a.colour is not Colour.GREEN}
    unsettled |= {a.question.key for a in answers if a.patch in unreached}
    recipe = recipe_of(earlier.run)
    recipe.options = recipe.options._replace(fetch=fetch or recipe.options.fetch)
    plan = make_plan(recipe, earlier.manifest.command)
    has_landed = any(p.problem is Reason.PATCH_ALREADY_APPLIED for p in plan.manifest.patches)
    if has_landed and not unsettled:
        return None

    known = set(earlier.manifest.questions + earlier.manifest.left_out)
    unsettled |= set(plan.manifest.questions) - known
    answered = {answer.key for answer in answers}
    standings = _standings(earlier, plan, unsettled)
    outdated = {
        _key(job, trial)
        for job in plan.jobs
        for trial in job.trials
        if (_key(job, trial), job.shard) not in standings
        # An item that found no tests has nothing to stand. It looks again, which changes nothing.
        if not job.question(trial.question).find or _key(job, trial) in answered
    }
    if outdated:
        compilers = _trials_that_decide_together(plan, _needs_a_compiler)
        unproven = {key.patch for key in outdated} - {a.patch for a in answers if a.proves_a_claim}
        traced = _trials_that_decide_together(
            plan,
            lambda patch, host: patch.has_lines_to_reach and (host.reach or patch.name in unproven),
        )
        outdated |= compilers | traced
        unsettled |= {key.question for key in compilers}
    # An item runs again as a whole, since its answer in one lane can excuse that in another.
    wholly = {key.question for key in outdated if _has_rivals(key.question)}
    standings = {
        (key, shard): standing
        for (key, shard), standing in standings.items()
        if key not in outdated and key.question not in wholly
    }
    plan.jobs = [
        with_earlier_results(_with_standings(job, standings, unsettled), earlier, plan.secrets)
        for job in plan.jobs
    ]
    unanswered = {q.key for job in plan.jobs for q in job.questions if q.find}
    unanswered -= {key.question for key in answered}
    notices = _on_deferred({key.question for key in outdated} - unsettled - unanswered)
    plan.manifest = plan.manifest._replace(
        notices=[*notices, *plan.manifest.notices], rerun_of=earlier.run.id
    )
    return plan


def _key(job: Job, trial: Trial) -> TrialKey:
    return TrialKey(trial.question, trial.patch, job.host.lane)


def _has_rivals(question: str) -> bool:
    return KINDS[split_question_key(question)[0]].has_rivals


def _standings(earlier: RunState, plan: Plan, unsettled: set[str]) -> Standings:
    """The answers that are for the patches, the base and the recipe as they are now."""
    # A patch or a trigger outdates only the trials whose trees it changes.
    old = earlier.manifest._replace(triggers={})
    if drift_between(old, plan.manifest, plan.secrets) - {Drift.PATCH}:
        return {}
    trees = {_key(job, trial): _trees(trial) for job in plan.jobs for trial in job.trials}
    answers = {answer.key: answer for answer in earlier.judgement.answers}
    unreached = earlier.judgement.unreached

    def holds(answer: Answer) -> bool:
        question = answer.question.key
        is_green = answer.colour is Colour.GREEN and answer.patch not in unreached
        return question not in unsettled or (is_green and not _has_rivals(question))

    standings: Standings = {}
    for state in earlier.main_jobs:
        job, described = state.job, state.evidence.described
        for trial in job.trials:
            key = _key(job, trial)
            if trees.get(key) != _trees(trial):
                continue
            if trial.standing and state.stands(trial):
                standings[key, job.shard] = trial.standing
            elif described and (answer := answers.get(key)) and holds(answer):
                standings[key, job.shard] = Standing(
                    earlier.run.id,
                    described.fingerprint,
                    answer.headline,
                    answer.reason,
                    answer.excuse,
                )
    return standings


def _trees(trial: Trial) -> tuple[str | None, ...]:
    """They change with the patch, the base, and a trigger's file."""
    return tuple(trial.sides.get(side) for side in (Side.BASE, Side.CONTROL, Side.PATCHED))


def _needs_a_compiler(patch: Patch, host: Host) -> bool:
    return bool(patch.compiled_sources and not host.environment.build)


def _trials_that_decide_together(plan: Plan, which: Callable[[Patch, Host], bool]) -> set[TrialKey]:
    """Any item or sweep may be the one that compiles a source, or that executes a line."""
    return {
        _key(job, trial)
        for job in plan.jobs
        for trial in job.trials
        if (patch := job.patch(trial.patch)) and which(patch, job.host)
        if kind_of(job.question(trial.question)).runs_tests
    }


def _with_standings(job: Job, standings: Standings, unsettled: set[str]) -> Job:
    has_other_lanes = any(key.lane != job.host.lane for key, _ in standings)
    trials = []
    for trial in job.trials:
        standing = standings.get((_key(job, trial), job.shard))
        is_deferred = bool(standing) or trial.question not in unsettled
        if standing and has_other_lanes:  # the patch that won on those must hold here too
            trial = trial._replace(is_rival=False)
        trials.append(trial._replace(standing=standing, is_deferred=is_deferred))
    return job._replace(trials=trials)


def _on_deferred(questions: set[str]) -> list[str]:
    if not questions:
        return []
    names = sorted(split_question_key(key)[1] for key in questions)
    return [
        "Green before the patch, the base or the recipe changed, and run again unless "
        f"something else is red: {listed(names)}."
    ]
