"""Git on the host."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from typing import IO

from ...base.git import FIXED_IDENTITY, Git, GitReply, git_command
from ..errors import SetupFailed, raise_if_disk_was_full

# With no home, git finds neither the user's settings nor their attributes and ignore rules.
_NO_SETTINGS = {
    "HOME": os.devnull,
    "XDG_CONFIG_HOME": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}


class GitFailed(SetupFailed):
    pass


class HostGit(Git):
    """The user's git settings count only in a repository that is the user's own."""

    def __init__(self, folder: Path, is_users: bool = False) -> None:
        self._folder = folder
        self._is_users = is_users

    def execute(
        self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None
    ) -> GitReply:
        return self._run(args, env or {}, data=stdin or b"")

    def execute_on(self, file: IO[bytes], *args: str) -> GitReply:
        """For an input that may be too large to hold in memory."""
        return self._run(args, {}, file=file)

    def _run(
        self,
        args: tuple[str, ...],
        env: dict[str, str],
        data: bytes | None = None,
        file: IO[bytes] | None = None,
    ) -> GitReply:
        done = subprocess.run(
            [*git_command(), *args],
            cwd=self._folder,
            env={**self._environment(), "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C", **env},
            input=data,
            stdin=file,
            capture_output=True,
        )
        return GitReply(done.returncode, done.stdout, done.stderr.decode(errors="replace").strip())

    def _environment(self) -> dict[str, str]:
        if self._is_users:
            return dict(os.environ)
        names = [n for n in os.environ if not n.startswith("GIT_") or n == "GIT_EXEC_PATH"]
        return {name: os.environ[name] for name in names} | _NO_SETTINGS | FIXED_IDENTITY

    def failure(self, command: str, errors: str) -> GitFailed:
        raise_if_disk_was_full(errors, self._folder)
        return GitFailed(f"git {command} failed in {self._folder}: {errors}")
