"""Splits a patch into its code and its tests, to make the control and original sides."""

import functools
import os
from collections.abc import Callable
from typing import NamedTuple

from console.evidence.job import FileChange
from console.evidence.paths import is_shared_config, split_config
from console.trees.repository import Repository
from console.worker.gitstore import nul_joined
from console.worker.worktree import ABSENT, SUBMODULE


class Difference(NamedTuple):
    path: str
    modes: tuple[str, str]
    blobs: tuple[str, str]
    added: int
    removed: int


class Split:
    def __init__(self, git: Repository, base: str, patched: str) -> None:
        self.git, self.base, self.patched = git, base, patched
        fields = git.fields("diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", base, patched)
        size = len(fields) // 3
        self.differences = []
        for about, path, counts in zip(
            fields[: 2 * size : 2], fields[1 : 2 * size : 2], fields[2 * size :], strict=True
        ):
            old_mode, new_mode, old, new, _ = about[1:].split()
            added, removed = (int(n) if n.isdigit() else 0 for n in counts.split("\t")[:2])
            self.differences.append(Difference(path, (old_mode, new_mode), (old, new), added, removed))

    @functools.cache  # noqa: B019 - a Split lives only while a plan is made
    def _config_parts(self, change: Difference) -> list[tuple[bytes, bytes]]:
        sides = zip(change.modes, change.blobs, strict=True)
        return [split_config(b"" if mode == ABSENT else self.git.raw("cat-file", "blob", blob)) for mode, blob in sides]

    def _is_test(self, change: Difference, is_test: Callable[[str], bool]) -> bool:
        if is_test(change.path) or not is_shared_config(change.path):
            return is_test(change.path)
        old, new = self._config_parts(change)
        return old[0] == new[0]

    def files(self, is_test: Callable[[str], bool]) -> list[FileChange]:
        files = []
        for change in self.differences:
            files.append(FileChange(change.path, change.added, change.removed, self._is_test(change, is_test)))
            if self._is_both(change, is_test):
                files.append(FileChange(change.path, is_test=True))
        return files

    def _is_both(self, change: Difference, is_test: Callable[[str], bool]) -> bool:
        """A change to pytest's section must not pass for code because the version was bumped beside it."""
        if not is_shared_config(change.path) or self._is_test(change, is_test):
            return False
        old, new = self._config_parts(change)
        return old[1] != new[1]

    def blend(self, is_test: Callable[[str], bool], tests_from: int, name: str) -> str:
        """The commit with the tests of one side (0: base, 1: patched) and the code of the other."""
        entries = []
        for change in self.differences:
            side = tests_from if self._is_test(change, is_test) else 1 - tests_from
            mode, blob = change.modes[side], change.blobs[side]
            if self._is_both(change, is_test):
                parts = self._config_parts(change)
                mode, blob = (
                    "100644",
                    self.git("hash-object", "-w", "--stdin", stdin=parts[side][0] + parts[tests_from][1]),
                )
            entries.append(f"{mode} {blob}\t{change.path}")
        with self.git.index(self.base) as env:
            self.git("update-index", "-z", "--index-info", stdin=nul_joined(entries), env=env)
            return self.git.commit(self.git("write-tree", env=env), self.base, name)

    def out_of_reach(self, lfs_files: list[str]) -> list[str]:
        """Changed paths whose content a snapshot does not carry."""
        return [c.path for c in self.differences if SUBMODULE in c.modes or c.path in lfs_files]


def unshipped(git: Repository, commit: str) -> tuple[list[str], list[str]]:
    """A commit's submodules and LFS files."""
    listing = git.raw("ls-tree", "-r", "-z", commit)
    if b"160000 commit" not in listing and b".gitattributes" not in listing:
        return [], []
    entries = [os.fsdecode(entry).partition("\t") for entry in listing.split(b"\0") if entry]
    submodules = [path for about, _, path in entries if about.startswith(SUBMODULE)]
    attributes = [about.split()[2] for about, _, path in entries if path.endswith(".gitattributes")]
    if not any(b"filter=lfs" in git.raw("cat-file", "blob", blob) for blob in attributes):
        return submodules, []
    with git.index(commit) as env:
        answers = git.raw(
            "check-attr", "--cached", "-z", "--stdin", "filter", stdin=nul_joined(e[2] for e in entries), env=env
        )
    fields = os.fsdecode(answers).split("\0")
    found = [path for path, value in zip(fields[::3], fields[2::3], strict=False) if value == "lfs"]
    pointers = git.attempt("grep", "-lz", "-e", "^version https://git-lfs", commit) or ""
    return submodules, [path for path in found if f"{commit}:{path}\0" in pointers]
