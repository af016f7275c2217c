"""Resolves a recipe's repository, base and patches to commits."""

import functools
from dataclasses import dataclass, field, replace
from pathlib import Path

from console.base.files import digest
from console.base.git import SUBMODULE
from console.base.text import listed
from console.errors import ConsoleError, suggest
from console.model.file_kinds import matcher_of_tests
from console.model.job import Patch
from console.model.vocabulary import Reason
from console.recipe.model import PatchSpec, Recipe
from console.recipe.project import ProjectFile, project_at
from console.run.planning.own_files import files_run_by, files_that_commands_need
from console.trees import changes, sources
from console.trees.chain import Chain
from console.trees.change_ids import STACKED, change_id
from console.trees.checked_out import checked_out_at
from console.trees.filling.filler import Filler, Unfilled
from console.trees.patch_file import MAX_PATCH_SIZE, DoesNotApply
from console.trees.refs import Refs
from console.trees.settings import PROJECT_FILE
from console.trees.sides import PatchSplit
from console.trees.untracked import Untracked, on_secrets
from console.trees.work import (
    WorkInProgress,
    edited_paths,
    is_work_tree,
    with_work_inside,
    work_in_progress,
)


@dataclass
class Candidate:
    patch: Patch
    tip: str = ""  # its own last commit, or that of the patch below it
    split: PatchSplit | None = None  # None if it does not apply
    series: bytes = b""  # for `git am`
    diff: bytes = b""
    inside: list[str] = field(default_factory=list)  # what it edits in submodules, by no commit


class Candidates:
    """Every patch of a recipe, applied. One that does not apply has a problem, and raises nothing.

    `origin` is the recipe's base. `start` is that as a host gets it, with the files of submodules
    and of LFS, unless it is `for_checkout`. `base` is `start` with the base patches.
    """

    def __init__(
        self, recipe: Recipe, fetches_submodules: bool = False, for_checkout: bool = False
    ) -> None:
        self.for_checkout = for_checkout or all(host.machine.checkout for host in recipe.hosts)
        self.notices: list[str] = []
        self.by_name: dict[str, Candidate] = {}
        self.base_problem: DoesNotApply | None = None
        self._recipe = recipe
        self._tip_of = functools.cache(self._find_tip)
        self._stacks: dict[str, list[str]] = {}  # the names of each one's parts
        self._specs: dict[str, PatchSpec] = {}
        self._settings_in_patches: set[str | None] = set()  # blobs; None where one deletes them

        if recipe.folder:
            self.git, self.origin, secrets = sources.import_folder(recipe.locate(recipe.folder))
            if secrets:
                self.notices.append(on_secrets(secrets))
        else:
            self.git = sources.open_repository(recipe.anchor, recipe.repo)
        self.refs = Refs(self.git, recipe.options.fetch)
        for spec in recipe.patches:
            if spec.stack:
                self._add_stack(spec)
            else:
                self._specs[spec.name] = spec
        if not recipe.folder:
            self.origin = self._find_base()
        elif recipe.base:
            raise ConsoleError("A plain folder is its own base. Leave `base` out.")
        root = recipe.locate(recipe.folder).resolve() if recipe.folder else self.git.root
        self.filler = Unfilled()
        if not self.for_checkout:
            self.filler = Filler(self.git, root, fetches_submodules, recipe.options.fetch)
        self._chain = Chain(self.git, self.filler)
        if recipe.folder and not self.for_checkout:
            self._take_nested_repositories(root)
        self.base = self.start = self._chain.start_at(self.origin)
        self.base_series = b""
        self._apply_base_patches()
        if recipe.options.takes_edited_tests and is_work_tree(self.git):
            self._take_edited_tests()
        for name in self._specs:
            self._resolve(name)
        for name, remote in self.refs.not_on_remote.items():
            self.notices.append(f"{remote} has no branch {name}, so your own copy was used.")

    def expand(self, names: list[str]) -> list[str]:
        """The patches that these names stand for. A stack stands for all of its parts."""
        expanded = []
        for name in names:
            if name not in self._specs and name not in self._stacks:
                raise ConsoleError(f"There is no patch {name!r}. {suggest(name, self._specs)}")
            expanded += self._stacks.get(name, [name])
        return list(dict.fromkeys(expanded))

    def project_of_base(self) -> ProjectFile | None:
        """The base's settings, if a patch that is in the work tree brought those that were read."""
        own = self._recipe.project
        if own.commit or not (own.root and self._settings_in_patches):
            return None
        if self.git.attempt("hash-object", "--", str(own.path)) not in self._settings_in_patches:
            return None
        # The base itself may have been fetched, and what HEAD shares with it was not.
        shared = self.git.attempt("merge-base", "HEAD", self.origin)
        return project_at(self.git, shared) if shared else own._replace(data={})

    def _settings_at(self, revision: str) -> str | None:
        return self.git.attempt("rev-parse", "-q", "--verify", f"{revision}:{PROJECT_FILE}")

    def _add_stack(self, stack: PatchSpec) -> None:
        fork, tip = self.refs.commit_range(stack.commits)
        self._stacks[stack.name] = []
        below = stack.on
        for number, commit in enumerate(self.git.commits_between(fork, tip), 1):
            name = f"{stack.name}.{number}"
            self._stacks[stack.name].append(name)
            self._specs[name] = replace(stack, name=name, commits=commit, on=below)
            below = name

    def _find_tip(self, spec: PatchSpec) -> str:
        if spec.pr:
            return self.refs.pull_request(spec.pr)
        if self._has_work_tree(spec) and edited_paths(self.git):  # they lie on no fetched commit
            return self.refs.resolve("HEAD", "branch")
        return self.refs.branch(spec.branch)

    def _has_work_tree(self, spec: PatchSpec) -> bool:
        """Whether it takes the uncommitted work. With `branch`, that must be checked out."""
        return spec.uncommitted and spec.branch in ("", "HEAD", self.refs.current_branch())

    def _find_base(self) -> str:
        if base := self._recipe.base:
            if self._recipe.options.fetch and base.partition("/")[0] in self.refs.remotes:
                return self.refs.branch(base)
            return self.refs.resolve(base, "base")
        for spec in self._specs.values():
            if spec.branch and spec.uncommitted:  # it needs no commit of its own
                tip = self._tip_of(spec)
                return self.refs.left_default_at(spec.branch, tip) or tip
            if spec.branch or spec.pr:
                return self.refs.default_base(spec.branch or spec.name, self._tip_of(spec))
        head = self.refs.resolve("HEAD", "base")
        ranges = [self.refs.commit_range(s.commits) for s in self._recipe.patches if s.commits]
        are_held = [self.git.is_ancestor(tip, head) for _, tip in ranges]
        if ranges and len(ranges) == len(self._recipe.patches) and all(are_held):
            start = self.git("merge-base", "--octopus", *(start for start, _ in ranges))
            if head not in (tip for _, tip in ranges):
                self.notices.append(
                    "HEAD already holds these commits, so the base is where they start. "
                    "The commits after them were not tested."
                )
            return start
        return head

    def _take_nested_repositories(self, folder: Path) -> None:
        """Git makes submodules of them, and a folder is meant as it stands."""
        if nested := checked_out_at(self.git, folder, self.git.submodules(self.origin)):
            [tree] = self.git.trees_of(self.origin)
            work = WorkInProgress(tree, tree, False, Untracked([], [], []), [])
            work = with_work_inside(self.git, work, nested, files_that_commands_need(self._recipe))
            self.notices += work.untracked.notices("the folder")
            self.origin = self.git.commit(work.tree, None, self.git.subject(self.origin))

    def _apply_base_patches(self) -> None:
        for file in self._recipe.base_patches:
            path, name = self._recipe.locate(file), Path(file).stem
            message = "The base, with its base patches"
            try:
                applied = self._chain.apply_file(path, self.base, name)
                self.base = self._chain.commit(applied, self.base, self.start, name, message)
            except DoesNotApply as error:
                if error.reason is Reason.PATCH_ALREADY_APPLIED:
                    self.notices.append(f"The base already has the base patch {file}.")
                    continue
                self.base_problem = error
                return
            self.base_series += self._chain.series(applied)

    def _take_edited_tests(self) -> None:
        """The user asks about the tests that they see, and about the code without their fix."""
        work = work_in_progress(self.git, "HEAD", files_that_commands_need(self._recipe))
        host = self._recipe.hosts[0]
        own = [path for q in self._recipe.questions for path in files_run_by(q, host, False)]
        is_test = matcher_of_tests(host.test_files, own)
        tree = work.outer_tree if self.for_checkout else self.filler.tree(work.tree)
        split = PatchSplit(self.git, self.base, tree)
        edited = {*edited_paths(self.git), *work.inside}
        edited -= {str(folder) for path in work.inside for folder in Path(path).parents}
        tests = [file.path for file in split.files(is_test) if file.is_test]
        if tests:
            tree = split.tests_alone(is_test, "the work tree")
            self.base = self._chain.with_tree(
                f"{tree}^{{tree}}", self.base, self.start, "The base, with the edited tests"
            )
            self.notices.append(f"This ran with your uncommitted edits to {listed(tests, 5)}.")
        if code := sorted(edited.difference(tests)):
            self.notices.append(
                f"This ran on HEAD, without the uncommitted edits to {listed(code, 5)}. "
                "`console verify` tries those."
            )

    def _resolve(self, name: str) -> Candidate:
        if name in self.by_name:
            return self.by_name[name]
        spec = self._specs[name]
        candidate = Candidate(Patch(name=name, source=_describe(spec), base=self.base))
        try:
            if spec.on:
                self._put_on(candidate, below=self._resolve(self.expand([spec.on])[-1]))
            self._commit(candidate, spec)
        except DoesNotApply as error:
            candidate.patch = candidate.patch._replace(problem=error.reason, detail=error.detail)
        self.by_name[name] = candidate
        return candidate

    def _put_on(self, candidate: Candidate, below: Candidate) -> None:
        # A patch that the base has already is no obstacle to those above it.
        onto = below.patch.commit or below.patch.base
        candidate.patch = candidate.patch._replace(base=onto, on=below.patch.name)
        if below.patch.problem and below.patch.problem is not Reason.PATCH_ALREADY_APPLIED:
            detail = f"It lies on {below.patch.name}. {below.patch.detail}"
            raise DoesNotApply(below.patch.problem, detail)
        candidate.tip = below.tip

    def _commit(self, candidate: Candidate, spec: PatchSpec) -> None:
        onto = candidate.patch.base
        whole = self._apply(candidate, spec)
        applied = changes.without_settings(self.git, whole, self._chain.plain(onto), spec.name)
        if applied != whole:
            versions = filter(None, [whole.tree, candidate.tip])
            self._settings_in_patches.update(map(self._settings_at, versions))
            self.notices.append(f"`{PROJECT_FILE}` is left out of {spec.name}.")
        commit = self._chain.commit(applied, onto, onto, spec.name, f"The patch {spec.name}")
        if len(set(self.git.trees_of(onto, commit))) == 1:
            advice = "Choose a `base` from before it."
            if spec.uncommitted and not spec.branch:
                advice = "There is no uncommitted work."
            elif applied != whole:
                advice = f"It changes only `{PROJECT_FILE}`, which is never part of a patch."
            detail = f"{spec.name} changes nothing in the base. {advice}"
            raise DoesNotApply(Reason.PATCH_ALREADY_APPLIED, detail)
        series = self._chain.series(applied)
        if len(series) > MAX_PATCH_SIZE:
            raise ConsoleError(
                f"{spec.name} is over the limit of {MAX_PATCH_SIZE >> 20} MiB. "
                "Have git ignore its large files."
            )
        change, stack_change = applied.change, ""
        if below := candidate.patch.on:
            change = STACKED + digest(self.by_name[below].patch.change, change)
            stack_change = change_id(self._chain.diff(applied, self.base))
        candidate.inside = list(self.git.changes(*applied.inside)) if applied.inside else []
        bumped = self._chain.bumped(applied, onto)
        candidate.patch = candidate.patch._replace(
            commit=commit,
            subject=applied.subject,
            change=change,
            stack_change=stack_change,
            bumped=[p for p in bumped if not any(e.startswith(f"{p}/") for e in candidate.inside)],
        )
        candidate.split = PatchSplit(self.git, onto, commit, lambda: self._runs_doctests(commit))
        candidate.series, candidate.diff = series, self._chain.diff(applied, onto)

    def _runs_doctests(self, commit: str) -> bool:
        """Whether the recipe, the project's settings or its tests so much as speak of them."""
        words = [word for host in self._recipe.hosts for word in host.args]
        for question in self._recipe.questions:
            words += [question.command, *question.args, *question.env.values()]
        if any("doctest" in word for word in words):
            return True
        places = ["*.toml", "*.ini", "*.cfg", "*test*.py"]
        return self.git.attempt("grep", "-q", "doctest", commit, "--", *places) is not None

    def _apply(self, candidate: Candidate, spec: PatchSpec) -> changes.Applied:
        onto = candidate.patch.base
        if spec.file:
            return self._chain.apply_file(self._recipe.locate(spec.file), onto, spec.name)
        if spec.commits:
            fork, tip = self.refs.commit_range(spec.commits)
        elif spec.branch or spec.pr:
            tip = self._tip_of(spec)
            bases = [self.origin, candidate.tip] if candidate.tip else [self.origin]
            fork = self.refs.fork_point(spec.branch or spec.name, tip, bases)
        else:
            work = self._work(spec, since="HEAD")
            return self._chain.apply_work("HEAD", work, onto, spec.name)
        candidate.tip = tip
        source = f"{candidate.patch.source} ({fork[:10]}..{tip[:10]})"
        if remote := self.refs.not_on_remote.get(spec.branch):
            source += f", your own copy, as {remote} has none"
        candidate.patch = candidate.patch._replace(source=source)
        if self._has_work_tree(spec) and tip == self.refs.resolve("HEAD", "branch"):
            work = self._work(spec, since=fork)
            if not work.is_empty:
                source = f"{source} and uncommitted work" if fork != tip else "uncommitted work"
                candidate.patch = candidate.patch._replace(source=source)
                return self._chain.apply_work(fork, work, onto, spec.name)
        elif spec.branch:
            self._note_uncommitted_edits(spec.branch)
        return changes.apply_commits(self.git, fork, tip, self._chain.plain(onto), spec.name)

    def _work(self, spec: PatchSpec, since: str) -> WorkInProgress:
        commands = files_that_commands_need(self._recipe)
        work = work_in_progress(self.git, since, commands, self._recipe.path)
        self.notices += work.untracked.notices(spec.name)
        changed = self.git.changes("HEAD", work.outer_tree)
        if moved := [
            p for p, change in changed.items() if change.old_mode == change.new_mode == SUBMODULE
        ]:
            self.notices.append(
                f"The submodule {listed(moved)} is at another commit than HEAD names, which is "
                f"part of {spec.name}. If you did not mean that, run `git submodule update`."
            )
        if not (work.inside and self.for_checkout):
            return work
        said = (
            f"The edits inside submodules do not reach a `checkout`: {listed(work.inside, 5)}. "
            "To try them there, commit them in the submodule and push."
        )
        if not self.git.changes(since, work.outer_tree):
            raise DoesNotApply(Reason.SETUP_FAILED, said)
        self.notices.append(said)
        return work._replace(tree=work.outer_tree)

    def _note_uncommitted_edits(self, branch: str) -> None:
        is_checked_out = self.refs.current_branch() == branch
        if is_checked_out and (edited := edited_paths(self.git)):
            self.notices.append(
                f"{branch} has uncommitted edits, which are not part of the patch: "
                f"{listed(edited, 5)}."
            )


def _describe(spec: PatchSpec) -> str:
    if spec.file:
        return f"file {Path(spec.file).name}"
    if spec.pr:
        return f"pull request {spec.pr}"
    if spec.branch:
        return f"branch {spec.branch}"
    if spec.commits:
        return "commits"
    return "uncommitted work"
