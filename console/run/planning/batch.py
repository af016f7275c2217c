"""Plans several recipes as one batch. One that cannot be planned stops no other."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from console.errors import ConsoleError, suggest
from console.recipe.finding import recipes_to_run
from console.recipe.load import load_recipe
from console.recipe.model import Options, Recipe
from console.recipe.patches import names_a_patch
from console.run.planning.plan import Plan, make_plan
from console.run.planning.rerun import plan_rerun
from console.run.store.batches import Batch, BatchState, Member
from console.run.store.runs import BATCH_PREFIX, StoredRun, new_id


@dataclass
class BatchPlan:
    """Its plans are in the order in which they get their turn on each host."""

    batch: Batch
    plans: list[Plan]

    def save(self) -> list[StoredRun]:
        """The batch comes first, so that a run which cannot be stored is missed."""
        now = time.time()
        self.batch = self.batch._replace(created=now)
        self.batch.save()
        for position, plan in enumerate(self.plans):
            plan.manifest = plan.manifest._replace(batch=self.batch.id)
            ticket = f"{now:017.6f}-{position:06}"
            plan.jobs = [job._replace(ticket=ticket) for job in plan.jobs]
        return [plan.save() for plan in self.plans]


def plan_batch(targets: list[Path], options: Options) -> BatchPlan:
    """Each target is a recipe or a folder of them."""
    paths, others = recipes_to_run(targets)
    notices = [f"{path} is not a recipe, and was left out." for path in others]
    batch = Batch(BATCH_PREFIX + new_id(), created=0, members=[], options=options, notices=notices)
    planned = BatchPlan(batch, [])
    for path, own_options in _choose(paths, options).items():
        _add(planned, Member(_name_of(path), str(path.absolute())), own_options)
    return planned


def plan_batch_again(earlier: BatchState, fetch: bool) -> BatchPlan:
    """A run that is green, and rests on nothing that has changed, stays in the new batch."""
    old = earlier.batch
    planned = BatchPlan(old._replace(id=BATCH_PREFIX + new_id(), members=[]), [])
    for state in earlier.runs.values():
        state.refuse_unless_over()
    for member, earlier_run in earlier.members:
        unplanned = member._replace(run="", error="")
        if earlier_run is None:
            _add(planned, unplanned, old.options._replace(fetch=fetch or old.options.fetch))
            continue
        try:
            if plan := plan_rerun(earlier_run, fetch):
                planned.plans.append(plan)
                member = member._replace(run=plan.manifest.id)
        except ConsoleError as error:
            member = unplanned._replace(error=str(error))
        planned.batch.members.append(member)
    return planned


def _add(planned: BatchPlan, member: Member, options: Options) -> None:
    try:
        plan = make_plan(load_recipe(Path(member.path), options))
    except ConsoleError as error:
        member = member._replace(error=str(error).replace(member.path, member.name))
    else:
        planned.plans.append(plan)
        member = member._replace(run=plan.manifest.id)
    planned.batch.members.append(member)


def _name_of(path: Path) -> str:
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../../") else relative


def _choose(paths: list[Path], options: Options) -> dict[Path, Options]:
    """`--item` and `--patch` leave out the recipes that have none of the names."""
    if not (options.items or options.patches):
        return dict.fromkeys(paths, options)
    chosen = {}
    recipes: list[Recipe] = []
    for path in paths:
        try:
            recipe = load_recipe(path, options._replace(items=[], patches=[]))
        except ConsoleError:  # it is reported with the others
            chosen[path] = options
            continue
        recipes.append(recipe)
        names = [question.name for question in recipe.questions]
        items = [name for name in options.items if name in names]
        patches = [name for name in options.patches if names_a_patch(name, recipe.patches)]
        if bool(items) == bool(options.items) and bool(patches) == bool(options.patches):
            chosen[path] = options._replace(items=items, patches=patches)
    for flag, wanted, known, taken in (
        (
            "--item",
            options.items,
            [question.name for recipe in recipes for question in recipe.questions],
            [name for own in chosen.values() if own is not options for name in own.items],
        ),
        (
            "--patch",
            options.patches,
            [patch.name for recipe in recipes for patch in recipe.patches],
            [name for own in chosen.values() if own is not options for name in own.patches],
        ),
    ):
        if absent := [name for name in wanted if name not in taken]:
            advice = suggest(absent[0], dict.fromkeys(known))
            raise ConsoleError(f"{flag}: none of the chosen recipes has {absent[0]!r}. {advice}")
    return chosen
