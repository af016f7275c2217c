"""Git on the host, and the bare repository that receives snapshots of the sides."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from ..evidence.paths import code_key, is_shared_config
from .files import remove
from .locks import locked
from .stop import SetupFailed, UnusableTree

NO_UPKEEP = ["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.hooksPath=/dev/null"]
# The same tree and parent then always give the same commit.
IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "patch-console"), ("EMAIL", ""), ("DATE", "2000-01-01T00:00:00Z"))
}
LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_OWN_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class GitFailed(SetupFailed):
    pass


class Git:
    def __init__(self, folder: Path, users_own: bool = False) -> None:
        self.folder = folder
        self._env = {"GIT_LITERAL_PATHSPECS": "1", **({} if users_own else {**_OWN_SETTINGS, **IDENTITY})}

    def raw(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        done = subprocess.run(
            ["git", *NO_UPKEEP, *args], cwd=self.folder, input=stdin, capture_output=True,
            env={**os.environ, **self._env, **(env or {})},
        )  # fmt: skip
        if done.returncode:
            raise GitFailed(f"git {args[0]} failed in {self.folder}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def __call__(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, env=env)).strip()

    def attempt(self, *args: str) -> str | None:
        try:
            return self(*args)
        except GitFailed:
            return None

    def paths(self, *args: str) -> list[str]:
        return [os.fsdecode(name) for name in self.raw(*args).split(b"\0") if name]

    def files(self, commit: str) -> list[str]:
        return self.paths("ls-tree", "-r", "-z", "--name-only", commit)

    def changes(self, old: str, new: str) -> dict[str, tuple[str, str]]:
        """Each path that differs, with its old and new mode."""
        fields = self.paths("diff-tree", "-r", "-z", "--no-renames", old, new)
        return {path: (about[1:7], about[8:14]) for about, path in zip(fields[::2], fields[1::2])}


def nul_joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path)
        self.lock_path = path.with_suffix(".lock")

    def commits(self) -> list[str]:
        """The commits that are here in full, oldest arrival first."""
        with contextlib.suppress(FileNotFoundError):
            return (self.path / "complete").read_text().split()
        return []

    def create(self, object_format: str) -> None:
        self.path.parent.mkdir(exist_ok=True)
        with locked(self.lock_path):
            if not (self.path / "complete").exists():
                remove(self.path)
                self.path.mkdir()
                self.git("init", "-q", "--bare", "--template=", *format_option(object_format))
                (self.path / "complete").touch()

    def receive(self, pack: Path, parents: dict[str, list[str]]) -> None:
        with locked(self.lock_path), open(pack, "rb") as file:
            done = subprocess.run(
                ["git", "index-pack", "--stdin", "--fix-thin"], cwd=self.path, stdin=file, capture_output=True
            )
            if done.returncode:
                raise GitFailed(f"The trees could not be stored: {done.stderr.decode(errors='replace').strip()}")
            here = {*self.commits(), *parents}
            with open(self.path / "shallow", "a") as shallow:
                shallow.writelines(f"{c}\n" for c, above in parents.items() if not here.issuperset(above))
            # A pack can lack objects and still be valid, so walk every tree.
            self.git("rev-list", "--objects", "--no-walk", "--quiet", "--stdin", stdin="\n".join(parents).encode())
            with open(self.path / "complete", "a") as complete:
                complete.writelines(f"{commit}\n" for commit in parents)

    def in_the_past(self, old: str, today: str, base: str, origin: str, is_test: Callable[[str], bool]) -> str:
        """An old commit's code with today's tests, and with what the recipe lays under every side."""
        index = self.path / f"index-{os.getpid()}"
        env = {"GIT_INDEX_FILE": str(index)}
        try:
            self.git("read-tree", old, env=env)
            below = [p for p in self.git.changes(origin, base) if not is_test(p) and not is_shared_config(p)]
            if below:
                diff = self.git.raw("diff-tree", "-p", "--binary", "--full-index", origin, base, "--", *below)
                try:
                    self.git("apply", "--cached", stdin=diff, env=env)
                except GitFailed as error:
                    raise UnusableTree("patch_conflict", error.detail) from None
            fields = self.git.paths("diff-tree", "-r", "-z", "--no-renames", old, today)
            entries = (f"{a.split()[1]} {a.split()[3]}\t{p}" for a, p in zip(fields[::2], fields[1::2]) if is_test(p))
            self.git("update-index", "-z", "--index-info", stdin=nul_joined(entries), env=env)
            return self.git("commit-tree", self.git("write-tree", env=env), "-p", old, "-m", "Today's tests")
        finally:
            remove(index)


def tree_code_key(git: Git, commit: str, test_files: list[str] | None) -> str:
    return code_key(git.raw("ls-tree", "-r", "-z", commit), test_files, lambda blob: git.raw("cat-file", "blob", blob))


def format_option(object_format: str) -> list[str]:
    """Git before 2.29 does not know the option, and needs it only for SHA-256."""
    return [] if object_format == "sha1" else [f"--object-format={object_format}"]
