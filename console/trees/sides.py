"""Splits a patch into its code and its tests, to make the control and original sides."""

import functools

from console.base.git import ABSENT, PathChange, nul_joined
from console.model.file_kinds import PathTest, SplitConfig, is_shared_config, split_config
from console.model.job import FileChange
from console.trees.repository import Repository


class PatchSplit:
    """Each change is code or a test. In a file such as pyproject.toml it can be both."""

    def __init__(self, git: Repository, base: str, patched: str) -> None:
        self._git = git
        self._base = base
        self._configs = functools.cache(self._read_configs)
        self.changes: dict[str, PathChange] = {}
        self._line_counts: dict[str, list[int]] = {}  # added and removed
        options = ["-r", "-z", "--no-renames", "--raw", "--numstat"]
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

    def out_of_reach(self, lfs_files: list[str]) -> list[str]:
        """Changed paths whose content a snapshot does not carry."""
        return [p for p, change in self.changes.items() if change.is_submodule or p in lfs_files]

    def _read_configs(self, path: str) -> tuple[SplitConfig, SplitConfig]:
        """Before and after."""
        change = self.changes[path]
        old = b"" if change.old_mode == ABSENT else self._git.blob(change.old_blob)
        new = b"" if change.new_mode == ABSENT else self._git.blob(change.new_blob)
        return split_config(old), split_config(new)

    def _is_only_tests(self, path: str, is_test: PathTest) -> bool:
        if is_test(path):
            return True
        if not is_shared_config(path):
            return False
        old, new = self._configs(path)
        return old.code == new.code

    def _is_both(self, path: str, is_test: PathTest) -> bool:
        """A change to pytest's section must not pass for code because a version was bumped too."""
        if not is_shared_config(path) or self._is_only_tests(path, is_test):
            return False
        old, new = self._configs(path)
        return old.pytest != new.pytest

    def _blend(self, is_test: PathTest, new_tests: bool, message: str) -> str:
        """The new tests with the old code, or the old tests with the new code."""
        git = self._git
        entries = []
        for path, change in self.changes.items():
            if self._is_both(path, is_test):
                old, new = self._configs(path)
                text = old.code + new.pytest if new_tests else new.code + old.pytest
                entries.append(f"100644 {git('hash-object', '-w', '--stdin', stdin=text)}\t{path}")
            elif self._is_only_tests(path, is_test) == new_tests:
                entries.append(f"{change.new_mode} {change.new_blob}\t{path}")
            else:
                entries.append(f"{change.old_mode} {change.old_blob}\t{path}")
        with git.index(self._base) as env:
            git("update-index", "-z", "--index-info", stdin=nul_joined(entries), env=env)
            return git.commit(git("write-tree", env=env), self._base, message)
