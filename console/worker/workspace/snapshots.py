"""The bare repository on a host that receives the sides, without their history."""

from __future__ import annotations

import os
from pathlib import Path

from ...base.files import remove, write_whole
from ...base.git import init_variables, nul_joined, version_problem
from ...base.locks import Lock, locked
from ...model.file_kinds import PathTest, is_shared_config
from ...model.job import EditedTree, OldTree
from ...model.spoiling import UNCOMPILABLE, is_a_line, with_spoilt_lines
from ...model.vocabulary import Reason
from ..errors import SetupFailed, UnusableTree
from .git import GitFailed, HostGit

_HASH_LENGTHS = (40, 64)


class SnapshotStore:
    """One for each project. A commit is listed only once all of its objects are here."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = HostGit(path)
        self._lock_path = path.with_suffix(".lock")
        self._list = path / "complete"

    def commits(self) -> list[str]:
        """In the order of their arrival."""
        return _commits_in(self._list)

    def in_use(self) -> Lock:
        """Whoever is about to use the store shares this lock, which keeps `clean` off it."""
        self.path.parent.mkdir(exist_ok=True)
        return Lock(self.path.with_suffix(".use"))

    def create(self, object_format: str) -> None:
        self.path.parent.mkdir(exist_ok=True)
        with locked(self._lock_path):
            if not self._list.exists():
                remove(self.path)
                self.path.mkdir()
                if problem := version_problem(self.git("version")):
                    raise SetupFailed(f"On the host, {problem}")
                self.git("init", "-q", "--bare", "--template=", env=init_variables(object_format))
                self._list.touch()

    def receive(self, pack: Path, parents: dict[str, list[str]]) -> None:
        """`parents` has each commit in the pack, with its parents."""
        with locked(self._lock_path):
            self._index(pack)
            here = {*self.commits(), *parents}
            lack_parents = [commit for commit in parents if not here.issuperset(parents[commit])]
            _add_commits(self.path / "shallow", lack_parents)
            # A pack can lack objects and still be valid, so walk every tree.
            commits = "\n".join(parents).encode()
            self.git("rev-list", "--objects", "--no-walk", "--quiet", "--stdin", stdin=commits)
            _add_commits(self._list, list(parents))

    def _index(self, pack: Path) -> None:
        with open(pack, "rb") as file:
            reply = self.git.execute_on(file, "index-pack", "--stdin", "--fix-thin")
        if reply.code:
            for leftover in self.path.glob("objects/pack/tmp_*"):
                remove(leftover)
            raise self.git.failure("index-pack", reply.errors)

    def commit_old_tree(self, tree: OldTree, origin: str, is_test: PathTest) -> str:
        """An old commit's code with today's tests, and with the recipe's base patches."""
        index = self.path / f"index-{os.getpid()}"
        env = {"GIT_INDEX_FILE": str(index)}
        try:
            self.git("read-tree", tree.code, env=env)
            self._apply_base_patches(origin, tree.base, is_test, env)
            entries = []
            for path, change in self.git.changes(tree.code, tree.tests).items():
                if is_test(path):
                    entries.append(f"{change.new_mode} {change.new_blob}\t{path}")
            self.git("update-index", "-z", "--index-info", stdin=nul_joined(entries), env=env)
            written = self.git("write-tree", env=env)
            return self.git("commit-tree", written, "-p", tree.code, "-m", "Today's tests")
        finally:
            remove(index)

    def commit_edited_tree(self, tree: EditedTree) -> str:
        index = self.path / f"index-{os.getpid()}"
        env = {"GIT_INDEX_FILE": str(index)}
        if tree.taken_from:
            changes = self.git.changes(tree.commit, tree.taken_from)
            taken = {path: changes[path] for path in tree.paths if path in changes}
            entries = [
                f"{state.new_mode} {state.new_blob}\t{path}" for path, state in taken.items()
            ]
        else:
            entries = [
                f"100644 {self.git('hash-object', '-w', '--stdin', stdin=text)}\t{path}"
                for path, text in self._spoilt_files(tree).items()
            ]
        try:
            self.git("read-tree", tree.commit, env=env)
            self.git("update-index", "-z", "--index-info", stdin=nul_joined(entries), env=env)
            written = self.git("write-tree", env=env)
            return self.git("commit-tree", written, "-p", tree.commit, "-m", "Some files replaced")
        finally:
            remove(index)

    def _spoilt_files(self, tree: EditedTree) -> dict[str, bytes]:
        files = {place: UNCOMPILABLE for place in tree.paths if not is_a_line(place)}
        lines: dict[str, list[int]] = {}
        for path, _, line in (place.rpartition(":") for place in filter(is_a_line, tree.paths)):
            lines.setdefault(path, []).append(int(line))
        for path, numbers in lines.items():
            files[path] = with_spoilt_lines(path, self.git.blob(f"{tree.commit}:{path}"), numbers)
        return files

    def _apply_base_patches(
        self, origin: str, base: str, is_test: PathTest, env: dict[str, str]
    ) -> None:
        changed = self.git.changes(origin, base)
        code = [path for path in changed if not (is_test(path) or is_shared_config(path))]
        if not code:
            return
        diff = self.git.raw(
            "diff-tree", "-p", "--binary", "--full-index", origin, base, "--", *code
        )
        try:
            self.git("apply", "--cached", stdin=diff, env=env)
        except GitFailed as error:
            raise UnusableTree(Reason.PATCH_CONFLICT, error.detail) from None


def _commits_in(listing: Path) -> list[str]:
    try:
        return [line for line in listing.read_text().split() if len(line) in _HASH_LENGTHS]
    except FileNotFoundError:
        return []


def _add_commits(listing: Path, commits: list[str]) -> None:
    """Not appended: git refuses a repository whose list ends in half a line."""
    write_whole(
        listing, "".join(f"{commit}\n" for commit in _commits_in(listing) + commits).encode()
    )
