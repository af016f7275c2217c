"""Plans the experiment that leaves each hunk of a patch out in turn."""

from typing import NamedTuple

from console.base.text import counted
from console.errors import ConsoleError
from console.model.job import Ablation, FixedItem, Job, Lane, Patch, split_question_key
from console.model.vocabulary import Experiment, Outcome, Side
from console.questions.item import Item
from console.questions.item.answer import ItemAnswer
from console.run.store.runs import StoredRun
from console.run.store.state import RunState
from console.trees.hunks import commit_without, hunks_of
from console.trees.repository import Repository


class Explanation(NamedTuple):
    """Jobs to add to a finished run. They come from its stored jobs, so they are masked."""

    jobs: list[Job]

    @property
    def cost(self) -> str:
        hunks = counted(sum(len(job.ablations) for job in self.jobs), "hunk")
        builds = counted(sum(map(_count_builds, self.jobs)), "build")
        return f"Leaving out {hunks}, one at a time, takes {builds}."

    def add_to(self, run: StoredRun) -> None:
        for job in self.jobs:
            run.add_job(job)


def _count_builds(job: Job) -> int:
    if not job.host.environment.build:
        return 0
    trees = {item.tree for item in job.fixed_items}
    for ablation in job.ablations:
        trees.update(ablation.trees.values())
    return len(trees)


def plan_explanation(state: RunState, patch_names: list[str]) -> Explanation:
    """With no names, every patch that has fixed an item is explained."""
    state.run.refuse_if_bundle("explain a patch")
    state.refuse_unless_over()
    _refuse_partial_rerun(state)
    git = Repository(state.manifest.source)
    jobs: dict[Lane, Job] = {}
    fixed = {(i.question.key, i.patch) for i in state.judgement.items if i.outcome is Outcome.FIXED}

    def needs_patch_as_it_is(item: ItemAnswer) -> bool:
        """A hunk may be there only to keep a variant working that never had the bug."""
        still_passes = bool(item.variant and item.outcome is Outcome.NOT_REPRODUCED)
        is_fixed_elsewhere = (item.question.key, item.patch) in fixed
        return item.outcome is Outcome.FIXED or (still_passes and is_fixed_elsewhere)

    for main in state.main_jobs:
        for item in main.judgement.items:
            patch = main.job.patch(item.patch)
            if not (patch and patch.changes_code and needs_patch_as_it_is(item)):
                continue
            if patch_names and patch.name not in patch_names:
                continue
            if item.lane not in jobs:
                jobs[item.lane] = main.job._replace(
                    trials=[],
                    questions=[],
                    fixed_items=[],
                    reuse=None,
                    earlier=[],
                    shard=0,
                    experiments=list(Experiment),
                )
            job = jobs[item.lane]
            job.fixed_items.append(_fixed_item(main.job, item, patch))
            if item.question not in job.questions:
                job.questions.append(item.question)
    if not jobs:
        raise ConsoleError(
            f"In run {state.run.id} no patch has FIXED an item by changing code, "
            "so there is nothing to explain."
        )
    return Explanation([job._replace(ablations=_ablations(git, job)) for job in jobs.values()])


def _refuse_partial_rerun(state: RunState) -> None:
    kinds_left_out = [kind for kind, _ in map(split_question_key, state.left_out)]
    if Item.name in kinds_left_out:
        raise ConsoleError(
            f"Run {state.run.id} left out items that were green, so a hunk that they need would "
            f"look needless. Explain a full run: {state.manifest.command}"
        )


def _fixed_item(job: Job, item: ItemAnswer, patch: Patch) -> FixedItem:
    trial = next(t for t in job.trials if (t.question, t.patch) == (item.question.key, patch.name))
    return FixedItem(
        question=item.question.key,
        patch=patch.name,
        tree=trial.sides[Side.PATCHED],
        tests=[test.id for test in item.tests if test.sides.patched and test.sides.patched.passed],
        # A rare failure needs as many chances to come back as it had to go away.
        runs=max(
            (test.sides.before.runs for test in item.tests if test.outcome is Outcome.FIXED),
            default=item.question.runs,
        ),
    )


def _ablations(git: Repository, job: Job) -> list[Ablation]:
    ablations = []
    for patch in job.patches:
        items = [item for item in job.fixed_items if item.patch == patch.name]
        if not items:
            continue
        whole_trees = {item.tree for item in items}
        for path in patch.code_files:
            for hunk in hunks_of(git.diff(patch.base, patch.commit, path)):
                rests = {tree: commit_without(git, tree, hunk) for tree in whole_trees}
                trees = {item.question: rest for item in items if (rest := rests[item.tree])}
                ablation = Ablation(patch=patch.name, path=path, header=hunk.header, trees=trees)
                ablations.append(ablation)
    return ablations
