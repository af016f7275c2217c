"""The patches at hand: uncommitted work, local branches, and the files in `patches/`."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from console.errors import ConsoleError
from console.model.job import FileChange
from console.model.vocabulary import Reason
from console.recipe.checker import Table
from console.recipe.finding import find_patch_files
from console.recipe.load import read_recipe
from console.recipe.model import Options, PatchSpec, Recipe, word_for_patch
from console.recipe.patches import patch_table
from console.run.planning.candidates import Candidates
from console.run.planning.staleness import needs_a_remote
from console.trees import changes
from console.trees.change_ids import change_id
from console.trees.merging import merge
from console.trees.patch_file import DoesNotApply, read_series
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.sources import current_repository, open_repository
from console.trees.work import is_work_tree, start_of_work, work_in_progress

MAX_BRANCHES = 100  # the newest
MAX_FILES = 1000  # a branch with more is a release, and is not read
MAX_DIFF = 100_000  # bytes
UNCOMMITTED = "uncommitted"


class Kind(StrEnum):
    WORK = "work"
    BRANCH = "branch"
    FILE = "file"
    NAMED = "named"  # a pull request, a range, or what else the user has added by name


class Fit(StrEnum):
    APPLIES = "applies"
    CONFLICTS = "conflicts"
    LANDED = "landed"
    UNREADABLE = "unreadable"
    NOT_TRIED = "not tried"


class LocalPatch(NamedTuple):
    kind: Kind
    name: str  # of a file: its whole path
    fit: Fit
    detail: str  # on what it was tried, or why it does not apply
    files: list[FileChange] = []
    change: str = ""  # its `change_id`
    recipes: list[Path] = []  # that name it
    is_a_candidate: bool = True  # False for a trigger, or a base patch
    diff: bytes = b""  # its start

    @property
    def label(self) -> str:
        is_file = self.kind in (Kind.FILE, Kind.NAMED) and os.path.isabs(self.name)
        return os.path.relpath(self.name) if is_file else self.name

    @property
    def table(self) -> Table:
        """As a recipe would name it."""
        if self.kind is Kind.NAMED:
            return patch_table(self.name)
        return {"uncommitted": True} if self.kind is Kind.WORK else {self.kind.value: self.name}


class LocalPatches:
    """Remembers each branch for as long as it, and the default branch, stay where they are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[tuple[str, str, str], LocalPatch] = {}
        self._git: Repository | None = None

    def shares_history(self, root: str, base: str) -> bool:
        """Whether a run was made in this repository, or in a clone of it. Call `find` first."""
        git = self._git
        return not git or root == str(git.root) or git.attempt("cat-file", "-e", base) is not None

    def find(self, recipes: list[Recipe], have_run: Collection[Path] = ()) -> Iterator[LocalPatch]:
        git = None
        with contextlib.suppress(ConsoleError):
            git = open_repository(self._folder)
        self._git = git
        if git:
            own = [recipe for recipe in recipes if _is_about(recipe, git.root)]
            with contextlib.suppress(ConsoleError):  # in a merge, or in a bare repository
                yield from _work(git, own)
            yield from self._branches(git, own)

        resolved: dict[Path | None, Candidates] = {}

        def resolve(recipe: Recipe) -> Candidates:
            is_safe = recipe.path in have_run or _is_safe_to_resolve(recipe, self._folder)
            if needs_a_remote(recipe) or not is_safe:
                raise ConsoleError(
                    "Its recipe needs a remote, or a folder elsewhere. Open the recipe to try it."
                )
            if recipe.path not in resolved:
                resolved[recipe.path] = Candidates(recipe)
            return resolved[recipe.path]

        yield from _files(git, recipes, self._folder, resolve)

    def _branches(self, git: Repository, recipes: list[Recipe]) -> Iterator[LocalPatch]:
        refs = Refs(git)
        for name in refs.local_branches()[:MAX_BRANCHES]:
            if refs.is_default(name):
                continue
            tip, onto = refs.branches[name].commit, refs.newest_default(name) or ""
            if (name, tip, onto) not in self._known:
                try:
                    found = _branch(refs, name, tip, onto)
                except ConsoleError as error:
                    found = LocalPatch(Kind.BRANCH, name, Fit.NOT_TRIED, str(error))
                self._known[name, tip, onto] = found
            users = [r for r in recipes if any(_is_of(patch, name) for patch in r.patches)]
            yield self._known[name, tip, onto]._replace(recipes=_paths(users))


def named_patch(table: Table) -> LocalPatch:
    """Tried as `--try` would. For a pull request it contacts the remote."""
    git = current_repository()
    if "uncommitted" in table:
        if work := next(_work(git, []), None):
            return work
        raise ConsoleError("There is no uncommitted work any more.")
    recipe = read_recipe({"sweep": [{}]}, Path.cwd(), Options(candidates=[table]))
    candidates = Candidates(recipe)
    [candidate] = candidates.by_name.values()
    applied = candidate.patch
    patch = LocalPatch(Kind.NAMED, word_for_patch(table), Fit.APPLIES, applied.detail)
    if applied.problem:
        has_landed = applied.problem is Reason.PATCH_ALREADY_APPLIED
        return patch._replace(fit=Fit.LANDED if has_landed else Fit.CONFLICTS)
    return patch._replace(
        detail=f"It applies to {candidates.origin[:10]}.",
        files=_sizes(candidates.git, [candidate.diff]),
        change=applied.change,
        diff=candidate.diff[:MAX_DIFF],
    )


def patches_to_try(recipe: Recipe | None) -> dict[str, Table]:
    """By a label for each: the user's branches first. Only with no recipe, uncommitted work."""
    tables: dict[str, Table] = {}
    folders = [Path.cwd(), *([recipe.anchor, recipe.anchor.parent] if recipe else [])]
    if not (recipe and recipe.folder):
        git = open_repository(recipe.anchor, recipe.repo) if recipe else current_repository()
        refs = Refs(git)
        if not recipe and is_work_tree(git) and not work_in_progress(git).is_empty:
            tables["uncommitted work"] = {"uncommitted": True}
        others = [name for name, branch in refs.branches.items() if not branch.alias_of]
        for name in [*refs.local_branches(), *others]:
            if not refs.is_default(name.removeprefix("origin/")):
                tables[name] = {"branch": name}
    return tables | {os.path.relpath(p): {"file": str(p)} for p in find_patch_files(folders)}


def _is_of(patch: PatchSpec, branch: str) -> bool:
    return branch in (patch.branch, patch.commits.rpartition("..")[2])


def _paths(recipes: list[Recipe]) -> list[Path]:
    return [recipe.path for recipe in recipes if recipe.path]


def _is_about(recipe: Recipe, root: Path) -> bool:
    return not recipe.folder and recipe.locate(recipe.repo).resolve().is_relative_to(root)


def _with_diff(patch: LocalPatch, git: Repository, old: str, new: str) -> LocalPatch:
    diff = git.diff(old, new)
    return patch._replace(files=_sizes(git, [diff]), change=change_id(diff), diff=diff[:MAX_DIFF])


def _sizes(git: Repository, diffs: list[bytes]) -> list[FileChange]:
    files: dict[str, FileChange] = {}
    for diff in diffs:
        for line in os.fsdecode(git.execute("apply", "--numstat", stdin=diff).output).splitlines():
            added, removed, path = line.replace("-\t-\t", "0\t0\t", 1).split("\t", 2)
            known = files.get(path, FileChange(path))
            files[path] = FileChange(path, known.added + int(added), known.removed + int(removed))
    return list(files.values())


def _work(git: Repository, recipes: list[Recipe]) -> Iterator[LocalPatch]:
    users = _paths([r for r in recipes if any(patch.uncommitted for patch in r.patches)])
    # With no recipe it is tried as `verify` has it, which is with the branch's commits.
    start = "HEAD" if users else start_of_work(Refs(git)) or "HEAD"
    work = work_in_progress(git, start)
    if not work.is_empty:
        has_commits = git.trees_of(start) != git.trees_of("HEAD")
        detail = "It is tried with the branch's commits." if has_commits else "It is tried on HEAD."
        patch = LocalPatch(Kind.WORK, UNCOMMITTED, Fit.APPLIES, detail, recipes=users)
        yield _with_diff(patch, git, start, work.tree)


def _branch(refs: Refs, name: str, tip: str, onto: str) -> LocalPatch:
    git = refs.git
    patch = LocalPatch(Kind.BRANCH, name, Fit.LANDED, "The default branch has all of it.")
    if onto and git.is_ancestor(tip, onto):
        return patch
    fork = refs.default_base(name, tip)
    if (count := len(git.changes(fork, tip))) > MAX_FILES:
        return patch._replace(fit=Fit.NOT_TRIED, detail=f"It changes {count} files.")
    patch = _with_diff(patch, git, fork, tip)
    try:
        tree = merge(git, fork, tip, onto, name)
    except DoesNotApply as error:
        return patch._replace(fit=Fit.CONFLICTS, detail=f"On the default branch: {error.detail}")
    if [tree] == git.trees_of(onto):
        return patch
    return patch._replace(fit=Fit.APPLIES, detail=f"It applies to the default branch, {onto[:10]}.")


def _files(
    git: Repository | None,
    recipes: list[Recipe],
    folder: Path,
    resolve: Callable[[Recipe], Candidates],
) -> Iterator[LocalPatch]:
    """One that a recipe names is tried as that recipe has it, and any other on HEAD."""
    anchors = [start for recipe in recipes for start in (recipe.anchor, recipe.anchor.parent)]
    near = [start for start in anchors if start.is_relative_to(folder)]
    for path in find_patch_files([folder, *near, *([git.root] if git else [])]):
        patch = LocalPatch(Kind.FILE, str(path), Fit.NOT_TRIED, "There is no repository here.")
        try:
            reader = git or Repository.at(folder)
            pieces = read_series(reader, path)
            whole = b"".join(pieces)
            patch = patch._replace(
                files=_sizes(reader, pieces), change=change_id(whole), diff=whole[:MAX_DIFF]
            )
        except ConsoleError as error:
            yield patch._replace(fit=Fit.UNREADABLE, detail=str(error))
            continue
        users = [(r, s.name) for r in recipes for s in r.patches if _holds(r, s.file, path)]
        helpers = [r for r in recipes if any(_holds(r, file, path) for file in _aids_of(r))]
        try:
            if users:
                patch = patch._replace(recipes=_paths([recipe for recipe, _ in users]))
                recipe, name = users[0]
                patch = _as_in_recipe(patch, resolve(recipe), name)
            elif helpers:
                detail = "It is a trigger or a base patch."
                patch = patch._replace(detail=detail, recipes=_paths(helpers), is_a_candidate=False)
            elif git:
                changes.apply_file(git, path, "HEAD", path.stem)
                patch = patch._replace(fit=Fit.APPLIES, detail="It applies to HEAD.")
        except DoesNotApply as error:
            has_landed = error.reason is Reason.PATCH_ALREADY_APPLIED
            patch = patch._replace(
                fit=Fit.LANDED if has_landed else Fit.CONFLICTS, detail=error.detail
            )
        except ConsoleError as error:
            patch = patch._replace(detail=str(error))
        yield patch


def _aids_of(recipe: Recipe) -> list[str]:
    return [*recipe.base_patches, *(question.trigger for question in recipe.questions)]


def _holds(recipe: Recipe, file: str, path: Path) -> bool:
    """A recipe may name a folder of patch files."""
    return bool(file) and recipe.locate(file).resolve() in (path.resolve(), path.resolve().parent)


def _as_in_recipe(patch: LocalPatch, candidates: Candidates, name: str) -> LocalPatch:
    applied = candidates.by_name[name].patch
    if applied.problem:
        raise DoesNotApply(applied.problem, applied.detail)
    # In a folder of patch files, the whole series is what runs.
    return patch._replace(
        change=applied.change, fit=Fit.APPLIES, detail="It applies in its recipe."
    )


def _is_safe_to_resolve(recipe: Recipe, folder: Path) -> bool:
    """The recipe may have come with a clone, and nobody has asked to run it.

    A clone cannot bring a `.git`, whose settings could name a program for git to start.
    """
    if any(patch.uncommitted for patch in recipe.patches):
        return False
    if recipe.folder:
        return recipe.locate(recipe.folder).resolve().is_relative_to(folder.resolve())
    return not recipe.repo or (recipe.locate(recipe.repo) / ".git").exists()
