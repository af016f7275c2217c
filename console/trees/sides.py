"""Splits a patch into its code and its tests, to make the control and original sides."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from console.base.git import ABSENT, EVERY_CHANGE, SUBMODULE, PathChange, nul_joined
from console.model.file_kinds import PathTest, is_shared_config, is_source, split_config
from console.model.job import FileChange
from console.trees import doctests
from console.trees.edited_tests import EditedTests
from console.trees.repository import Repository
from console.trees.tolerances import split_off_tolerances


class _Mixed(NamedTuple):
    """A change to a file that holds tests beside code."""

    changes_code: bool
    changes_tests: bool
    tests_alone: bytes = b""
    code_alone: bytes = b""


class PatchSplit:
    """Each change is code or a test. In pyproject.toml, or beside doctests or tolerances, both."""

    def __init__(
        self, git: Repository, base: str, patched: str, runs_doctests: Callable[[], bool] = bool
    ) -> None:
        self._runs_doctests = runs_doctests
        self._git = git
        self._base = base
        self._patched = patched
        self._mixed = functools.cache(self._read_mixed)
        self.changes: dict[str, PathChange] = {}
        self._line_counts: dict[str, list[int]] = {}  # added and removed
        options = ["-r", "-z", *EVERY_CHANGE, "--raw", "--numstat"]
        # Two fields for each file in the raw format, and then one for each with its counts.
        fields = git.fields("diff-tree", *options, base, patched)
        count = len(fields) // 3
        for number in range(count):
            raw, path = fields[2 * number], fields[2 * number + 1]
            lines = fields[2 * count + number].split("\t")[:2]  # `-` for a binary file
            self.changes[path] = PathChange.parse(raw)
            self._line_counts[path] = [int(n) if n.isdigit() else 0 for n in lines]

    def files(self, is_test: PathTest) -> list[FileChange]:
        """A file that is both comes twice."""
        files = []
        for path, (added, removed) in self._line_counts.items():
            only_tests = self._is_only_tests(path, is_test)
            files.append(FileChange(path, added=added, removed=removed, is_test=only_tests))
            if self._is_both(path, is_test):
                files.append(FileChange(path, is_test=True))
        return files

    def tests_alone(self, is_test: PathTest, patch_name: str) -> str:
        """The commit of the control side."""
        return self._blend(is_test, new_tests=True, message=f"The tests of {patch_name} alone")

    def code_alone(self, is_test: PathTest, patch_name: str) -> str:
        """The commit of the original side."""
        return self._blend(is_test, new_tests=False, message=f"The code of {patch_name} alone")

    def only(self, paths: list[str], message: str) -> str:
        """The commit of the base with the changes to these files."""
        changes = {path: self.changes[path] for path in paths}
        return self._commit(
            [f"{c.new_mode} {c.new_blob}\t{p}" for p, c in changes.items()], message
        )

    def edited_tests(self, is_test: PathTest) -> EditedTests:
        paths = [file.path for file in self.files(is_test) if file.is_test]
        return EditedTests(self._git, self._base, {path: self.changes[path] for path in paths})

    @property
    def deleted(self) -> list[str]:
        return [path for path, change in self.changes.items() if change.new_mode == ABSENT]

    def out_of_reach(self, pointers: dict[str, set[str]], bumped: list[str]) -> list[str]:
        """Changed paths whose content a side lacks. `pointers` has the blobs of LFS, by path.

        What neither side has does not count in the manual, or in a `bumped` submodule whose code
        changes too. Those are as a rule a theme, or a library's own test data.
        """
        lacks = {
            path: [
                mode == SUBMODULE or blob in pointers.get(path, ())
                for mode, blob in ((c.old_mode, c.old_blob), (c.new_mode, c.new_blob))
                if mode != ABSENT
            ]
            for path, c in self.changes.items()
        }
        had = [path for path in lacks if not any(lacks[path])]

        def is_idle(path: str) -> bool:
            if not all(lacks[path]) or any(other.startswith(f"{path}/") for other in had):
                return False
            around = tuple(f"{folder}/" for folder in bumped if path.startswith(f"{folder}/"))
            return path.startswith(("doc/", "docs/")) or any(
                other.startswith(around) and is_source(other) for other in had
            )

        return [path for path in lacks if any(lacks[path]) and not is_idle(path)]

    def _read_mixed(self, path: str, is_test: PathTest) -> _Mixed:
        change = self.changes[path]
        is_edited_python = path.endswith(".py") and ABSENT not in (change.old_mode, change.new_mode)
        if change.is_submodule or not (is_edited_python or is_shared_config(path)):
            return _Mixed(changes_code=True, changes_tests=False)
        old = b"" if change.old_mode == ABSENT else self._git.blob(change.old_blob)
        new = b"" if change.new_mode == ABSENT else self._git.blob(change.new_blob)
        if is_shared_config(path):
            before, after = split_config(old), split_config(new)
            return _Mixed(
                changes_code=before.code != after.code,
                changes_tests=before.pytest != after.pytest,
                tests_alone=before.code + after.pytest,
                code_alone=after.code + before.pytest,
            )
        if blends := split_off_tolerances(self._git, self._patched, old, new, is_test):
            return _Mixed(blends.changes_code, True, blends.tests_alone, blends.code_alone)
        has_examples = b">>>" in old or b">>>" in new
        tests_alone = doctests.with_doctests_of(new, old) if has_examples else old
        if tests_alone == old or not self._runs_doctests():
            return _Mixed(changes_code=True, changes_tests=False)
        return _Mixed(
            changes_code=not doctests.differ_only_in_doctests(old, new),
            changes_tests=True,
            tests_alone=tests_alone,
            code_alone=doctests.with_doctests_of(old, new),
        )

    def _is_only_tests(self, path: str, is_test: PathTest) -> bool:
        return is_test(path) or not self._mixed(path, is_test).changes_code

    def _is_both(self, path: str, is_test: PathTest) -> bool:
        """A change to pytest's section must not pass for code because a version was bumped too."""
        return not self._is_only_tests(path, is_test) and self._mixed(path, is_test).changes_tests

    def _blend(self, is_test: PathTest, new_tests: bool, message: str) -> str:
        """The new tests with the old code, or the old tests with the new code."""
        git = self._git
        entries = []
        for path, change in self.changes.items():
            if self._is_both(path, is_test):
                mixed = self._mixed(path, is_test)
                text = mixed.tests_alone if new_tests else mixed.code_alone
                mode = change.old_mode if change.new_mode == ABSENT else change.new_mode
                entries.append(f"{mode} {git('hash-object', '-w', '--stdin', stdin=text)}\t{path}")
            elif self._is_only_tests(path, is_test) == new_tests:
                entries.append(f"{change.new_mode} {change.new_blob}\t{path}")
            else:
                entries.append(f"{change.old_mode} {change.old_blob}\t{path}")
        return self._commit(entries, message)

    def _commit(self, entries: list[str], message: str) -> str:
        git = self._git
        with git.index(self._base) as env:
            git("update-index", "-z", "--index-info", stdin=nul_joined(entries), env=env)
            return git.commit(git("write-tree", env=env), self._base, message)
