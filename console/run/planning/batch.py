"""Plans several recipes as one batch. One that cannot be planned stops no other."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from console.base.files import is_disk_full
from console.base.text import counted
from console.errors import ConsoleError, suggest
from console.recipe.finding import recipes_to_run
from console.recipe.load import load_recipe
from console.recipe.model import Options, Recipe
from console.recipe.patches import names_a_patch
from console.run.planning.plan import Plan, make_plan
from console.run.planning.rerun import plan_rerun
from console.run.store.batches import Batch, BatchState, Member, require_open_files
from console.run.store.order import next_order
from console.run.store.runs import BATCH_PREFIX, StoredRun, new_id


@dataclass
class BatchPlan:
    """Its plans are in the order in which they get their turn on each host."""

    batch: Batch
    plans: list[Plan]

    def save(self) -> list[StoredRun]:
        """The batch comes first, so that a run which cannot be stored is missed."""
        jobs = sum(len(plan.jobs) for plan in self.plans)
        hosts = {job.host.name for plan in self.plans for job in plan.jobs}
        require_open_files(len(self.plans), jobs, len(hosts))
        order = next_order(self.batch.id)
        self.batch = self.batch._replace(created=time.time(), sequence=order)
        self.batch.save()
        last_on_host: dict[str, str] = {}
        for position, plan in enumerate(self.plans):
            plan.manifest = plan.manifest._replace(batch=self.batch.id)
            ticket = f"{order:017.6f}-{position:06}"
            plan.jobs = [
                job._replace(ticket=ticket, behind=last_on_host.get(job.host.name, ""))
                for job in plan.jobs
            ]
            last_on_host |= {job.host.name: job.run for job in plan.jobs}
        return [plan.save() for plan in self.plans]


def plan_batch(targets: list[Path], options: Options) -> BatchPlan:
    """Each target is a recipe or a folder of them."""
    paths, others = recipes_to_run(targets)
    notices = [f"{path} is not a recipe, and was left out." for path in others]
    chosen = {path: own for path in paths if (own := _options_for(path, options))}
    if options.items or options.patches or options.variants:
        _refuse_unknown_names(paths, options)
        named = Options(items=options.items, patches=options.patches, variants=options.variants)
        flags = " ".join(named.as_flags())
        notices.append(f"Only {flags} ran, in {len(chosen)} of {counted(len(paths), 'recipe')}.")
    if not chosen:
        raise ConsoleError(
            "No recipe has that --variant together with that --item or --patch. Give one of them."
            if options.variants
            else "No recipe has both that --item and that --patch. Give one of them."
        )
    batch = Batch(BATCH_PREFIX + new_id(), created=0, members=[], options=options, notices=notices)
    planned = BatchPlan(batch, [])
    for path, own_options in chosen.items():
        _add(planned, Member(_name_of(path), str(path.absolute())), own_options)
    return planned


def plan_batch_again(earlier: BatchState, fetch: bool) -> BatchPlan:
    """A green run whose patch has landed stays in the new batch."""
    old = earlier.batch
    planned = BatchPlan(old._replace(id=BATCH_PREFIX + new_id(), members=[]), [])
    options = old.options._replace(fetch=fetch or old.options.fetch)
    for state in earlier.runs.values():
        state.refuse_unless_over()
    for member, earlier_run in earlier.members:
        unplanned = Member(member.name, member.path)
        if earlier_run is None:
            if own_options := _options_for(Path(member.path), options):
                _add(planned, unplanned, own_options)
            continue
        try:
            if plan := plan_rerun(earlier_run, fetch):
                planned.plans.append(plan)
            member = unplanned._replace(
                run=plan.manifest.id if plan else member.run, is_kept=not plan
            )
        except ConsoleError as error:
            member = unplanned._replace(error=str(error))
        planned.batch.members.append(member)
    if not planned.batch.members:
        raise ConsoleError(
            "None of its recipes has that --item, --patch or --variant. Use `console run`."
        )
    return planned


def _add(planned: BatchPlan, member: Member, options: Options) -> None:
    try:
        plan = make_plan(load_recipe(Path(member.path), options))
    except Exception as error:  # whatever is wrong with it, the others run
        if is_disk_full(error):
            raise
        said = str(error) if isinstance(error, ConsoleError | OSError) else _as_bug(error)
        member = member._replace(error=said.replace(member.path, member.name))
    else:
        planned.plans.append(plan)
        member = member._replace(run=plan.manifest.id)
    planned.batch.members.append(member)


def _as_bug(error: Exception) -> str:
    return f"A bug in the console; please report it with this recipe: {type(error).__name__}."


def _name_of(path: Path) -> str:
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../../") else relative


def _whole_recipe(path: Path, options: Options) -> Recipe | None:
    try:
        return load_recipe(path, options._replace(items=[], patches=[], variants=[]))
    except ConsoleError:  # it is reported with the batch's results
        return None


def _options_for(path: Path, options: Options) -> Options | None:
    """Of `--item`, `--patch` and `--variant`, the names that it has. None if they leave it out."""
    has_names = options.items or options.patches or options.variants
    if not has_names or not (recipe := _whole_recipe(path, options)):
        return options
    names = [question.name for question in recipe.questions]
    items = [name for name in options.items if name in names]
    patches = [name for name in options.patches if names_a_patch(name, recipe.patches)]
    if (options.items and not items) or (options.patches and not patches):
        return None
    variants = [variant.name for variant in recipe.variants if variant.name in options.variants]
    if options.variants and not variants:
        return None
    return options._replace(items=items, patches=patches, variants=variants)


def _refuse_unknown_names(paths: list[Path], options: Options) -> None:
    recipes = [recipe for path in paths if (recipe := _whole_recipe(path, options))]
    questions = dict.fromkeys(question.name for recipe in recipes for question in recipe.questions)
    patches = [patch for recipe in recipes for patch in recipe.patches]
    for name in options.items:
        if name not in questions:
            raise ConsoleError(f"--item: no recipe has {name!r}. {suggest(name, questions)}")
    variants = dict.fromkeys(variant.name for recipe in recipes for variant in recipe.variants)
    for name in options.variants:
        if name not in variants:
            raise ConsoleError(f"--variant: no recipe has {name!r}. {suggest(name, variants)}")
    for name in options.patches:
        if not names_a_patch(name, patches):
            advice = suggest(name, dict.fromkeys(patch.name for patch in patches))
            raise ConsoleError(f"--patch: no recipe has {name!r}. {advice}")
