"""Decides which trials a host gets, and makes the commit of each of their sides."""

import functools
import zlib
from pathlib import Path

from console.base.git import ABSENT
from console.base.text import listed
from console.errors import ConsoleError
from console.model.file_kinds import PathTest, is_test_module, matcher_of_tests
from console.model.job import ChangedCode, History, Host, Job, Lane, Patch, Question, Tag, Trial
from console.model.test_ids import parse_entry
from console.model.vocabulary import Experiment, Reason, Side
from console.questions.kind import PlannedChange
from console.questions.table import kind_of
from console.recipe.model import Recipe
from console.run.planning.candidates import Candidates
from console.run.planning.device_code import changed_kernels
from console.run.planning.history import find_history
from console.run.planning.own_files import files_run_by, plugins_of_conftests, scripts_of_measure
from console.run.planning.related.foreign import foreign_submodules, in_testpaths
from console.run.planning.related.planning import TiePlanner
from console.run.planning.silencers import silences_sanitizer
from console.run.planning.successors import successors_of
from console.trees.changed_code import changed_code
from console.trees.dependencies import changed_pins
from console.trees.edited_tests import EditedTests
from console.trees.patch_file import DoesNotApply, apply_series, read_series
from console.trees.tags import nearest_tags

Sides = dict[Side, str]


class Planner:
    """A patch that cannot be tried still gets its trials, each with the problem."""

    def __init__(self, recipe: Recipe, candidates: Candidates) -> None:
        self._recipe = recipe
        self._candidates = candidates
        self._git = candidates.git
        self._chosen = candidates.expand(recipe.options.patches) or list(candidates.by_name)
        self._with_trigger = functools.cache(self._apply_trigger)
        self._changed_code = functools.cache(self._find_changed_code)
        self._find_history = functools.cache(find_history)
        self._nearest_tags = functools.cache(functools.partial(nearest_tags, self._git))
        self._ties = TiePlanner(self._git)
        self._known_edits: dict[tuple[object, ...], EditedTests] = {}
        self._matchers: dict[Lane, PathTest] = {}
        self._known_sides: dict[tuple[object, ...], Sides] = {}

    def patches(self, host: Host) -> list[Patch]:
        """Which of a patch's files are tests depends on the host's settings."""
        is_test = self._test_matcher(host)
        patches = []
        for candidate in self._candidates.by_name.values():
            patch = candidate.patch
            if split := candidate.split:
                # One that holds the project's own tests is no library.
                patch = patch._replace(bumped=[p for p in patch.bumped if not is_test(f"{p}/_")])
                patch = patch._replace(files=split.files(is_test), deleted=split.deleted)
                key = (patch.name, *patch.files)
                if key not in self._known_edits:
                    self._known_edits[key] = split.edited_tests(is_test)
                edits = self._known_edits[key]
                patch = patch._replace(
                    pins=changed_pins(self._git, split.changes, patch),
                    edited_tests=edits.edited,
                    statement_ends=edits.statement_ends,
                    moved_tests={
                        "::".join([move.old_path, *move.old]): "::".join([move.new_path, *move.new])
                        for move in edits.moves()
                    },
                )
                if any(question.sanitizer for question in self._recipe.questions):
                    patch = patch._replace(changed_kernels=changed_kernels(self._git, patch))
                if host.reach is not False:
                    paths = [path for path in patch.code_files if not _is_skip_list(path, host)]
                    paths = [path for path in paths if not patch.is_aside(path)] or paths
                    changed = self._changed_code(patch.name, bool(host.environment.build), *paths)
                    changed = [c._replace(submodule=patch.bumped_around(c.path)) for c in changed]
                    patch = patch._replace(changed_code=changed)
            patches.append(patch)
        return patches

    def _find_changed_code(self, patch: str, has_build: bool, *paths: str) -> list[ChangedCode]:
        split = self._candidates.by_name[patch].split
        return (
            changed_code(self._git, {path: split.changes[path] for path in paths}, has_build)
            if split
            else []
        )

    def job(self, run_id: str, host: Host) -> Job:
        patches = {patch.name: patch for patch in self.patches(host)}
        questions = []
        trials = []
        own_tests = set(self._plugins)
        for question in self._recipe.questions:
            if kind_of(question).compares_runs(question):
                question = question._replace(
                    scripts=scripts_of_measure(question.command, self._files)
                )
            own_trials = self._trials(question, host, patches) if _runs_on(question, host) else []
            if not own_trials:
                continue
            own_files = files_run_by(question, host, self._has_doctests)
            tried = [patches[trial.patch] for trial in own_trials if trial.patch]
            if question.command:
                scripts = question.scripts or _changed_by(tried, own_files)
                question = question._replace(scripts=scripts)
            elif kind_of(question).is_about_a_bug:
                edits = [
                    self._known_edits[patch.name, *patch.files] for patch in tried if patch.files
                ]
                moves = [move for edit in edits for move in edit.moves()]
                question = question._replace(successors=successors_of(question, moves))
            questions.append(self._ties.with_ties(question, tried, self._foreign(question, host)))
            trials += own_trials
            own_tests.update(own_files)
        filler = self._candidates.filler
        return Job(
            run=run_id,
            project=self._git.source.project,
            host=host,
            origin=self._candidates.start,
            object_format=self._git.source.object_format,
            questions=questions,
            patches=[] if host.reproduce_only else list(patches.values()),
            trials=trials,
            own_tests=sorted(own_tests),
            submodules=sorted(filler.submodules),
            unshipped=sorted([*(f"{path}/" for path in filler.empty_submodules), *filler.pointers]),
            experiments=list(Experiment),
            seed=zlib.crc32(run_id.encode()),
            tags=self._tags(trials),
            starts_with_patch=self._recipe.options.is_verify,
            looks_for_releases=self._recipe.options.fetch,
        )

    def _foreign(self, question: Question, host: Host) -> list[str]:
        """Whoever edits a submodule in place works on it, and so on its tests."""
        if not (submodules := self._candidates.filler.submodules):
            return []
        named = [parse_entry(test).path for test in question.tests]
        named += [host.cwd, *host.args, *question.args, *self._testpaths]
        named += [path for one in self._candidates.by_name.values() for path in one.inside]
        return foreign_submodules(submodules, named, self._test_matcher(host))

    @functools.cached_property
    def _testpaths(self) -> list[str]:
        return in_testpaths(self._git, self._candidates.base)

    def _tags(self, trials: list[Trial]) -> dict[str, list[Tag]]:
        commits = {self._candidates.start: self._candidates.origin}  # by what the host gets
        for history in filter(None, (trial.history for trial in trials)):
            commits[history.on_host(history.commits[0])] = history.commits[0]
        tags = {on_host: self._nearest_tags(commit) for on_host, commit in commits.items()}
        return tags if any(tags.values()) else {}

    @functools.cached_property
    def _has_doctests(self) -> bool:
        entries = [
            parse_entry(test) for question in self._recipe.questions for test in question.tests
        ]
        if all(is_test_module(entry.path) for entry in entries if entry.path.endswith(".py")):
            return False  # it would change nothing
        search = ["grep", "-q", "-e", "--doctest-modules", self._candidates.base]
        return self._git.attempt(*search, "--", "*.toml", "*.ini", "*.cfg") is not None

    @functools.cached_property
    def _files(self) -> set[str]:
        """On any side."""
        splits = [
            candidate.split for candidate in self._candidates.by_name.values() if candidate.split
        ]
        changed = {path for split in splits for path in split.changes}
        return changed.union(self._git.files(self._candidates.base))

    @functools.cached_property
    def _plugins(self) -> list[str]:
        return plugins_of_conftests(self._git, self._candidates.base)

    def _test_matcher(self, host: Host) -> PathTest:
        if host.lane not in self._matchers:
            own = set(self._plugins)
            for question in self._recipe.questions:
                own.update(files_run_by(question, host, self._has_doctests))
            self._matchers[host.lane] = matcher_of_tests(host.test_files, own)
        return self._matchers[host.lane]

    def _trials(self, question: Question, host: Host, patches: dict[str, Patch]) -> list[Trial]:
        wanted = list(patches) if question.patches is None else question.patches
        tried = [patches[name] for name in self._candidates.expand(wanted) if name in self._chosen]
        if wanted and not tried:  # --patch has left them all out
            return []
        if question.find and not tried:
            raise ConsoleError(
                f"The item {question.name!r} has `find`, which needs a patch. "
                "Add a [[patch]], or give `tests`."
            )
        if question.find and host.reproduce_only:
            return []
        if host.reproduce_only or not tried:
            trials = [self._trial_of_base(question, host, tried)]
        else:
            trials = [self._trial_of_patch(question, host, patch) for patch in tried]
        return [self._complete(question, host, trial) for trial in trials]

    def _trial_of_base(self, question: Question, host: Host, untried: list[Patch]) -> Trial:
        """The test that shows the bug may come with a patch, even where none is tried."""
        sides = {Side.BASE: self._candidates.base}
        for patch in untried:
            if patch.changes_tests:
                sides[Side.CONTROL] = self._sides(patch, host).get(Side.CONTROL, patch.commit)
                break
        return Trial(question=question.key, patch=None, sides=sides)

    def _trial_of_patch(self, question: Question, host: Host, patch: Patch) -> Trial:
        trial = Trial(
            question=question.key,
            patch=patch.name,
            problem=patch.problem,
            detail=patch.detail,
            is_rival=patch.name not in (question.patches or []),
        )
        split = self._candidates.by_name[patch.name].split
        if split is None:
            return trial
        trial = trial._replace(sides=self._sides(patch, host))
        out_of_reach = split.out_of_reach(self._candidates.filler.pointers, patch.bumped)
        if out_of_reach and not host.machine.checkout:
            detail = (
                f"The patch changes {listed(out_of_reach)}, a submodule or LFS file "
                "that could not be had for both sides. Bring both versions into your clone."
            )
            return trial._replace(problem=Reason.SETUP_FAILED, detail=detail)
        if question.sanitizer and (
            detail := silences_sanitizer(self._git, patch, question.sanitizer)
        ):
            return trial._replace(problem=Reason.SANITIZER_OFF, detail=detail)

        def base_with(paths: list[str]) -> str:
            return split.only(paths, f"The scripts of {patch.name} alone") if paths else patch.base

        is_new = {path: change.old_mode == ABSENT for path, change in split.changes.items()}
        is_test = self._test_matcher(host)
        change = PlannedChange(patch, is_new, is_test, lambda: self._files, base_with)
        return kind_of(question).plan(question, trial, change)

    def _sides(self, patch: Patch, host: Host) -> Sides:
        key = (patch.name, *patch.files)
        if key not in self._known_sides:
            sides = {Side.BASE: patch.base, Side.PATCHED: patch.commit}
            split = self._candidates.by_name[patch.name].split
            if split and patch.changes_code and patch.changes_tests:
                is_test = self._test_matcher(host)
                sides[Side.CONTROL] = split.tests_alone(is_test, patch.name)
                sides[Side.ORIGINAL] = split.code_alone(is_test, patch.name)
            self._known_sides[key] = sides
        return self._known_sides[key]

    def _complete(self, question: Question, host: Host, trial: Trial) -> Trial:
        """Adds the question's trigger and history."""
        sides = dict(trial.sides)
        if not kind_of(question).runs_tests:
            sides.pop(Side.CONTROL, None)
        problem = self._candidates.base_problem
        if question.trigger and not problem:
            try:
                sides = self._triggered_sides(question.trigger, sides)
            except DoesNotApply as error:
                problem = error
        if problem:
            return trial._replace(sides={}, problem=Reason.PATCH_CONFLICT, detail=problem.detail)
        return trial._replace(sides=sides, history=self._history(question, host, trial))

    def _triggered_sides(self, trigger: str, sides: Sides) -> Sides:
        triggered = {side: self._with_trigger(trigger, commit) for side, commit in sides.items()}
        if Side.PATCHED in sides:
            triggered[Side.UNTRIGGERED] = sides[Side.PATCHED]
        return triggered

    def _apply_trigger(self, file: str, commit: str) -> str:
        pieces = read_series(self._git, self._recipe.locate(file))
        tree, _ = apply_series(self._git, pieces, commit, f"the trigger {Path(file).name}")
        return self._git.commit(tree, commit, "With the trigger")

    def _history(self, question: Question, host: Host, trial: Trial) -> History | None:
        revision = question.reported_at or question.fixed_by or question.worked_at
        if host.reproduce_only or not revision or question.bisected_package:
            return None
        if trial.patch and self._candidates.by_name[trial.patch].patch.on:
            return None  # the patch below may be the fix, which the base's history cannot show
        by_default = bool(question.worked_at) or not host.environment.build
        history = self._find_history(
            self._candidates.refs,
            base=self._candidates.origin,
            reported_at=question.reported_at,
            fixed_by=question.fixed_by,
            worked_at=question.worked_at,
            bisect=by_default if question.bisect is None else question.bisect,
        )
        return history._replace(filled=self._candidates.filler.commits(history.commits))


def _runs_on(question: Question, host: Host) -> bool:
    if question.hosts and host.name not in question.hosts:
        return False
    return kind_of(question).is_about_a_bug or not host.reproduce_only


def _changed_by(patches: list[Patch], test_files: list[str]) -> list[str]:
    changed = {file.path for patch in patches for file in patch.files if file.is_test}
    return [path for path in dict.fromkeys(test_files) if path in changed]


def _is_skip_list(path: str, host: Host) -> bool:
    """The `skip_list` command runs such a file, and no test does."""
    stem = path.rpartition("/")[2].removesuffix(".py")
    return "skip" in stem and stem in host.skip_list
