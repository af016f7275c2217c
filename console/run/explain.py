"""Plans the experiment that leaves each hunk of a patch out in turn."""

from typing import NamedTuple

from console.errors import ConsoleError
from console.evidence.job import Ablation, Job, Target
from console.evidence.secrets import Secrets
from console.evidence.texts import counted
from console.run.state import RunState
from console.run.store import StoredRun
from console.trees.hunks import hunks_of, without
from console.trees.repository import Repository


class Explanation(NamedTuple):
    jobs: list[Job]

    @property
    def cost(self) -> str:
        hunks = sum(len(job.ablations) for job in self.jobs)
        built = [job for job in self.jobs if job.host.build]
        builds = sum(
            len({t.tree for t in job.targets} | {t for a in job.ablations for t in a.trees.values()}) for job in built
        )
        return f"Leaving out {counted(hunks, 'hunk')}, one at a time, takes {counted(builds, 'build')}."

    def add_to(self, run: StoredRun) -> None:
        for job in self.jobs:
            run.add_part(job, Secrets())  # they come from stored jobs, which are masked already


def plan_explanation(state: RunState, patch_names: list[str]) -> Explanation:
    state.run.require_own("explain a patch")
    if not state.over:
        raise ConsoleError(f"Run {state.run.id} has not ended. `console attach {state.run.id}` follows it to its end.")
    if any(key.startswith("item:") for key in state.manifest.left_out):
        raise ConsoleError(
            f"Run {state.run.id} left out items that were green, so a hunk that they need would look needless. "
            f"Explain a full run: {state.manifest.command}"
        )
    git = Repository(state.manifest.source)
    jobs: dict[str, Job] = {}
    done: set[tuple[str, str]] = set()
    for part in state.main_parts:
        for item in part.judge().items:
            patch = part.job.patch(item.patch)
            fixed = [row for row in item.tests if row.outcome == "FIXED"]
            if (
                item.outcome != "FIXED"
                or not patch
                or not patch.changes_code
                or (patch_names and patch.name not in patch_names)
            ):
                continue
            if (item.unit.key, patch.name) in done:  # one host is enough
                continue
            done.add((item.unit.key, patch.name))
            trial = next(t for t in part.job.trials if (t.unit, t.patch) == (item.unit.key, patch.name))
            # A rare failure needs as many chances to come back as it had to go away.
            runs = max(row.sides.before.runs for row in fixed)
            passing = [row.id for row in item.tests if row.sides.patched and row.sides.patched.passed]
            target = Target(item.unit.key, patch.name, trial.sides["patched"], passing, runs)
            job = jobs.get(item.host) or part.job._replace(trials=[], units=[], reuse=None, shard=0)
            units = job.units if item.unit in job.units else [*job.units, item.unit]
            jobs[item.host] = job._replace(units=units, targets=[*job.targets, target])
    if not jobs:
        raise ConsoleError(
            f"In run {state.run.id} no patch has FIXED an item by changing code, so there is nothing to explain."
        )
    return Explanation([job._replace(ablations=_ablations(git, job)) for job in jobs.values()])


def _ablations(git: Repository, job: Job) -> list[Ablation]:
    ablations = []
    for patch in job.patches:
        targets = [target for target in job.targets if target.patch == patch.name]
        for path in patch.code_files if targets else []:
            for hunk in hunks_of(git.diff(patch.base, patch.commit, path)):
                rest = {tree: without(git, tree, hunk) for tree in {target.tree for target in targets}}
                trees = {target.unit: tree for target in targets if (tree := rest[target.tree])}
                ablations.append(Ablation(patch.name, path, hunk.header, trees))
    return ablations
