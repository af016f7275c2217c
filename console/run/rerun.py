"""Plans a run of what was not green, with the patches as they are now."""

from typing import Any

from console.errors import ConsoleError
from console.evidence import events as ev
from console.evidence.codec import to_plain
from console.evidence.inquiry import GREEN
from console.evidence.job import Job, Reuse
from console.evidence.tally import is_failure
from console.run.candidates import listed
from console.run.control import recipe_of
from console.run.plan import Plan, make_plan
from console.run.state import Part, RunState


def plan_rerun(state: RunState, fetch: bool = False) -> Plan | None:
    """None if everything was green."""
    if not state.over:
        raise ConsoleError(f"Run {state.run.id} has not ended. `console attach {state.run.id}` follows it to its end.")
    results = state.judgement.results
    unsettled = {r.unit.key for r in results if r.colour != GREEN and not r.excuse}
    if not unsettled:
        return None
    recipe = recipe_of(state.run)
    recipe.options = recipe.options._replace(fetch=fetch or recipe.options.fetch)
    green = [
        unit
        for unit in recipe.units
        if unit.key not in unsettled and unit.key in state.manifest.units + state.manifest.left_out
    ]
    recipe.units = [unit for unit in recipe.units if unit not in green]
    plan = make_plan(recipe, state.manifest.command)
    old = {patch.name: patch.commit for patch in state.manifest.patches}
    changed = [patch.name for patch in plan.manifest.patches if old.get(patch.name) != patch.commit]
    # An excuse rests on another result for the same unit, which must then be there too.
    entangled = {r.unit.key for r in results if r.excuse}
    standing = [
        r
        for r in results
        if r.colour == GREEN and r.unit.key in unsettled - entangled and r.patch and r.patch not in changed
    ]
    skipped = {(r.unit.key, r.patch, r.host) for r in standing}
    jobs = [
        job._replace(trials=[t for t in job.trials if (t.unit, t.patch, job.host.name) not in skipped])
        for job in plan.jobs
    ]
    plan.jobs = [job._replace(reuse=_reusable(state, job, plan)) for job in jobs if job.trials]
    names = [unit.name for unit in green] + [f"{r.unit.name} with {r.patch} on {r.host}" for r in standing]
    notices = [f"Green in run {state.run.id} and not run again: {listed(names)}."] if names else []
    if green and changed:
        notices[0] += f" {listed(changed)} changed since, so only a full run shows that they still hold."
    plan.manifest = plan.manifest._replace(
        notices=notices + plan.manifest.notices,
        left_out=[unit.key for unit in green],
        is_partial=bool(green and (changed or state.manifest.is_partial)),
    )
    return plan


def _reusable(state: RunState, job: Job, plan: Plan) -> Reuse | None:
    part = next((p for p in state.parts_on(job.host.name) if p.job.shard == job.shard), None)
    if part is None or part.ledger.described is None or part.halt:
        return None
    # Results that the environment or a lost device may have caused must be had anew.
    doubted = {r.unit.key for r in part.judge().results if r.reason in ("environment", "device_lost", "wrong_import")}
    old_units = [to_plain(unit) for unit in part.job.units]
    same = {u.key for u in job.units if plan.secrets.mask(to_plain(u)) in old_units and u.kind != "check"} - doubted
    keys = {(trial.unit, trial.sides["base"]) for trial in job.trials if trial.unit in same and trial.sides}
    commits = {patch.commit for patch in part.job.patches}
    unchanged = {trial.unit for trial in job.trials if (patch := job.patch(trial.patch)) and patch.commit in commits}
    events = _events_of(part, keys, unchanged)
    return Reuse(state.run.id, part.ledger.described.fingerprint, events) if events else None


def _events_of(part: Part, keys: set[tuple[str, str]], unchanged: set[str]) -> list[Any]:
    """If an unchanged patch passes now, the host has changed: its units' failures are marked for a recheck."""
    events: list[ev.Event] = []
    for unit, tree in sorted(keys):
        series = part.ledger.series(unit, tree)
        results = [result for some in series.results.values() for result in some]
        if series.collected:
            facts: list[Any] = [*series.shares.values(), *series.wedged.values()]
            events += [part.ledger.launches[n] for n in sorted({event.process for event in facts + results})]
            doubt = unit in unchanged
            events += facts + [
                r._replace(log_from=0, log_to=0, starved=r.starved or (doubt and is_failure(r))) for r in results
            ]
    return [ev.encode(event) for event in events]
