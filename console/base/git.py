"""What running git has in common on the controller and on a host."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

ABSENT = "000000"  # the mode of a path that a tree lacks
SUBMODULE = "160000"
LFS_POINTER = b"version https://git-lfs"  # how one starts
EVERY_CHANGE = ["--no-renames", "--ignore-submodules=none"]  # whatever .gitmodules says
MIN_VERSION = (2, 25)
# A user's own values of these would change a result, or write to their repository.
_SETTINGS = [
    "gc.auto=0",
    "maintenance.auto=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "safe.bareRepository=all",
    "submodule.recurse=false",
    "rerere.enabled=false",
    "color.ui=false",
    "color.diff=false",
    "color.grep=false",
    "grep.patternType=basic",
    "grep.lineNumber=false",
    "grep.column=false",
    "diff.autoRefreshIndex=true",
    "diff.suppressBlankEmpty=false",
    "diff.orderFile=/dev/null",
    "diff.relative=false",
    "diff.submodule=short",
    "apply.ignoreWhitespace=no",
    "apply.whitespace=nowarn",
]
# The same tree and parent then always give the same commit.
FIXED_IDENTITY = {
    "GIT_AUTHOR_NAME": "patch-console",
    "GIT_AUTHOR_EMAIL": "",
    "GIT_AUTHOR_DATE": "2000-01-01T00:00:00Z",
    "GIT_COMMITTER_NAME": "patch-console",
    "GIT_COMMITTER_EMAIL": "",
    "GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z",
}
_CALLERS_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
)


class GitReply(NamedTuple):
    code: int
    output: bytes
    errors: str


class PathChange(NamedTuple):
    """How one path differs between two trees."""

    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str

    @classmethod
    def parse(cls, raw: str) -> PathChange:
        """From git's raw format, such as `:100644 100644 OLD NEW M`."""
        old_mode, new_mode, old_blob, new_blob, _ = raw[1:].split()
        return cls(old_mode=old_mode, new_mode=new_mode, old_blob=old_blob, new_blob=new_blob)

    @property
    def is_submodule(self) -> bool:
        return SUBMODULE in (self.old_mode, self.new_mode)


class Git(ABC):
    """Git in one repository. Calling it runs a command and returns the output as text.

    A command that fails raises, except through `execute` and `attempt`.
    """

    @abstractmethod
    def execute(
        self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None
    ) -> GitReply: ...

    @abstractmethod
    def failure(self, command: str, errors: str) -> Exception: ...

    def raw(
        self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None
    ) -> bytes:
        reply = self.execute(*args, stdin=stdin, env=env)
        if reply.code:
            raise self.failure(args[0], reply.errors)
        return reply.output

    def __call__(
        self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None
    ) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, env=env)).strip()

    def attempt(self, *args: str) -> str | None:
        reply = self.execute(*args)
        if reply.code:
            return None
        return os.fsdecode(reply.output).strip()

    def fields(self, *args: str, env: dict[str, str] | None = None) -> list[str]:
        """The output of a command that was given `-z`."""
        return [os.fsdecode(field) for field in self.raw(*args, env=env).split(b"\0") if field]

    def files(self, tree: str) -> list[str]:
        return self.fields("ls-tree", "-r", "-z", "--name-only", tree)

    def submodules(self, tree: str) -> list[str]:
        entries = self.fields("ls-tree", "-r", "-z", tree)
        return [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]

    def blob(self, name: str) -> bytes:
        return self.raw("cat-file", "blob", name)

    def changes(self, old: str, new: str) -> dict[str, PathChange]:
        fields = self.fields("diff-tree", "-r", "-z", *EVERY_CHANGE, old, new)
        return {path: PathChange.parse(raw) for raw, path in zip(fields[::2], fields[1::2])}


def forget_callers_repository() -> None:
    """Inside a git hook, these variables would point every command at the user's own index."""
    for name in _CALLERS_VARIABLES:
        os.environ.pop(name, None)


def git_command(*settings: str) -> list[str]:
    return ["git", *(word for setting in (*_SETTINGS, *settings) for word in ("-c", setting))]


def version_problem(version: str) -> str:
    """Empty if this output of `git version` is that of a git that will do."""
    found = re.search(r"(\d+)\.(\d+)", version)
    if not found or (int(found[1]), int(found[2])) >= MIN_VERSION:
        return ""
    return f"git {found[0]} is too old. Install git {MIN_VERSION[0]}.{MIN_VERSION[1]} or later."


def nul_joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def init_variables(object_format: str) -> dict[str, str]:
    """For `git init`. They overrule the user's defaults, and an old git ignores them."""
    return {"GIT_DEFAULT_HASH": object_format, "GIT_DEFAULT_REF_FORMAT": "files"}
