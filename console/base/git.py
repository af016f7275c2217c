"""What running git has in common on the controller and on a host."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

ABSENT = "000000"  # the mode of a path that a tree lacks
SUBMODULE = "160000"
NO_UPKEEP = ["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.hooksPath=/dev/null"]
# The same tree and parent then always give the same commit.
FIXED_IDENTITY = {
    "GIT_AUTHOR_NAME": "patch-console",
    "GIT_AUTHOR_EMAIL": "",
    "GIT_AUTHOR_DATE": "2000-01-01T00:00:00Z",
    "GIT_COMMITTER_NAME": "patch-console",
    "GIT_COMMITTER_EMAIL": "",
    "GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z",
}
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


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

    def fields(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [os.fsdecode(field) for field in self.raw(*args).split(b"\0") if field]

    def files(self, tree: str) -> list[str]:
        return self.fields("ls-tree", "-r", "-z", "--name-only", tree)

    def blob(self, name: str) -> bytes:
        return self.raw("cat-file", "blob", name)

    def changes(self, old: str, new: str) -> dict[str, PathChange]:
        fields = self.fields("diff-tree", "-r", "-z", "--no-renames", old, new)
        return {path: PathChange.parse(raw) for raw, path in zip(fields[::2], fields[1::2])}


def forget_callers_repository() -> None:
    """Inside a git hook, these variables would point every command at the user's own index."""
    for name in _LOCATORS:
        os.environ.pop(name, None)


def nul_joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def format_option(object_format: str) -> list[str]:
    """Git before 2.29 does not know the option, and needs it only for SHA-256."""
    if object_format == "sha1":
        return []
    return [f"--object-format={object_format}"]
