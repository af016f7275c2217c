"""Resolves a recipe's repository, base and patches to commits."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

from console.errors import ConsoleError
from console.evidence.job import Patch
from console.recipe.checker import suggest
from console.recipe.model import PatchSpec, Recipe
from console.trees import changes, repository
from console.trees.patchfile import SIZE_LIMIT, DoesNotApply
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.sides import Split


@dataclass
class Candidate:
    patch: Patch
    spec: PatchSpec
    tip: str = ""  # its own commit, where it has one
    split: Split | None = None
    series: bytes = b""


def open_repository(anchor: Path, repo: str = "") -> Repository:
    if repository.is_url(repo):
        return repository.clone(repo)
    places = [anchor / Path(repo).expanduser()] if repo else [anchor, Path.cwd()]
    for place in places:
        if found := repository.find_repository(place):
            return found
    raise ConsoleError(f"{places[0]} is not in a git repository. Give `repo`, or `folder` for a plain folder.")


class Candidates:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.notices: list[str] = []
        self.by_name: dict[str, Candidate] = {}
        self.base_problem: DoesNotApply | None = None
        self.stacks: dict[str, list[str]] = {}
        if recipe.folder:
            self.git, self.origin = repository.import_folder(recipe.locate(recipe.folder))
        else:
            self.git = open_repository(recipe.anchor, recipe.repo)
        self.refs = Refs(self.git, recipe.options.fetch)
        self._tip = functools.cache(self._find_tip)
        self._specs = {part.name: part for spec in recipe.patches for part in self._parts(spec)}
        if not recipe.folder:
            self.origin = self._find_base()
        elif recipe.base:
            raise ConsoleError("A plain folder is its own base. Leave `base` out.")
        self.base, self.base_series = self._lay_base_patches()
        for name in self._specs:
            self._resolve(name)

    def expand(self, name: str) -> list[str]:
        """The patches that a name in the recipe stands for."""
        if name not in self._specs and name not in self.stacks:
            raise ConsoleError(f"There is no patch {name!r}. {suggest(name, self._specs)}")
        return self.stacks.get(name, [name])

    def _parts(self, spec: PatchSpec) -> list[PatchSpec]:
        if not spec.stack:
            return [spec]
        commits = self.git(
            "rev-list", "--reverse", "--first-parent", "..".join(self.refs.commit_range(spec.commits))
        ).split()
        names = self.stacks[spec.name] = [f"{spec.name}.{number}" for number in range(1, len(commits) + 1)]
        rows = zip(names, commits, [spec.on, *names], strict=False)
        return [replace(spec, name=name, commits=commit, on=below) for name, commit, below in rows]

    def _find_tip(self, spec: PatchSpec) -> str:
        return self.refs.pull_request(spec.pr) if spec.pr else self.refs.branch(spec.branch)

    def _find_base(self) -> str:
        base = self.recipe.base
        if base:
            is_remote = self.recipe.options.fetch and base.partition("/")[0] in self.git("remote").split()
            return self.refs.branch(base) if is_remote else self.refs.resolve(base, "base")
        for spec in self._specs.values():
            if spec.branch or spec.pr:
                return self.refs.default_base(spec.branch or spec.name, self._tip(spec))
        return self.refs.resolve("HEAD", "base")

    def _lay_base_patches(self) -> tuple[str, bytes]:
        commit, series = self.origin, b""
        for file in self.recipe.base_patches:
            try:
                laid = changes.lay_file(self.git, self.recipe.locate(file), commit, Path(file).stem)
            except DoesNotApply as error:
                if error.reason == "patch_already_applied":
                    self.notices.append(f"The base already has the base patch {file}.")
                    continue
                self.base_problem = error
                break
            commit, series = (
                self.git.commit(laid.tree, self.origin, "The base, with its base patches"),
                series + laid.series,
            )
        return commit, series

    def _resolve(self, name: str) -> Candidate:
        if name in self.by_name:
            return self.by_name[name]
        spec = self._specs[name]
        below = self._resolve(self.expand(spec.on)[-1]) if spec.on else None
        # A part that the base has already is no obstacle to the parts above it.
        onto = (below.patch.commit or below.patch.base) if below else self.base
        candidate = Candidate(Patch(name, _describe(spec), onto, on=below.patch.name if below else None), spec)
        try:
            if below and below.patch.problem == "patch_conflict":
                raise DoesNotApply("patch_conflict", f"It lies on {below.patch.name}. {below.patch.detail}")
            laid = self._lay(candidate, below)
            if laid.tree == self.git("rev-parse", f"{onto}^{{tree}}"):
                advice = "There is no uncommitted work." if spec.uncommitted else "Choose a `base` from before it."
                raise DoesNotApply("patch_already_applied", f"{name} changes nothing in the base. {advice}")
            if len(laid.series) > SIZE_LIMIT:
                raise ConsoleError(
                    f"{name} is over the limit of {SIZE_LIMIT >> 20} MiB. Have git ignore its large files."
                )
            commit = self.git.commit(laid.tree, onto, f"The patch {name}")
            candidate.patch = candidate.patch._replace(commit=commit)
            candidate.split, candidate.series = Split(self.git, onto, commit), laid.series
        except DoesNotApply as error:
            candidate.patch = candidate.patch._replace(problem=error.reason, detail=error.detail)
        self.by_name[name] = candidate
        return candidate

    def _lay(self, candidate: Candidate, below: Candidate | None) -> changes.Laid:
        spec, onto = candidate.spec, candidate.patch.base
        candidate.tip = below.tip if below else ""
        if spec.file:
            return changes.lay_file(self.git, self.recipe.locate(spec.file), onto, spec.name)
        if spec.uncommitted:
            work, untracked = changes.work_in_progress(self.git, self.recipe.path)
            if untracked:
                self.notices.append(f"{spec.name} includes untracked files: {listed(untracked)}.")
            return changes.lay_work(self.git, work, onto, spec.name)
        if spec.commits:
            fork, candidate.tip = self.refs.commit_range(spec.commits)
        else:
            bases, candidate.tip = [self.origin, *filter(None, [candidate.tip])], self._tip(spec)
            is_checked_out = self.git.attempt("symbolic-ref", "-q", "--short", "HEAD") == spec.branch
            if is_checked_out and self.git.attempt("status", "--porcelain", "--untracked-files=no"):
                self.notices.append(f"{spec.branch} has uncommitted edits, which are not part of the patch.")
            fork = self.refs.fork_point(spec.branch or spec.name, candidate.tip, bases)
        at = f"{fork[:10]}..{candidate.tip[:10]}"
        candidate.patch = candidate.patch._replace(source=f"{candidate.patch.source} ({at})")
        return changes.lay_commits(self.git, fork, candidate.tip, onto, spec.name)


def _describe(spec: PatchSpec) -> str:
    if spec.file:
        return f"file {Path(spec.file).name}"
    if spec.pr:
        return f"pull request {spec.pr}"
    return f"branch {spec.branch}" if spec.branch else "commits" if spec.commits else "uncommitted work"


def listed(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def branches_of(recipe: Recipe) -> list[str]:
    """The branches that could be tried."""
    if recipe.folder:
        return []
    branches = Refs(open_repository(recipe.anchor, recipe.repo)).branches
    return [name for name, (_, alias) in branches.items() if not alias]
