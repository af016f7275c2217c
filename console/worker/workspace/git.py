"""Git on the host."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from ...base.git import FIXED_IDENTITY, NO_UPKEEP, Git, GitReply
from ..errors import SetupFailed


class GitFailed(SetupFailed):
    pass


class HostGit(Git):
    """The user's git settings count only in a repository that is the user's own."""

    def __init__(self, folder: Path, is_users: bool = False) -> None:
        self._folder = folder
        self._env = {"GIT_LITERAL_PATHSPECS": "1"}
        if not is_users:
            self._env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
            self._env |= FIXED_IDENTITY

    def execute(
        self, *args: str, stdin: bytes | None = None, env: dict[str, str] | None = None
    ) -> GitReply:
        done = subprocess.run(
            ["git", *NO_UPKEEP, *args],
            cwd=self._folder,
            env={**os.environ, **self._env, **(env or {})},
            input=stdin or b"",
            capture_output=True,
        )
        return GitReply(done.returncode, done.stdout, done.stderr.decode(errors="replace").strip())

    def failure(self, command: str, errors: str) -> GitFailed:
        return GitFailed(f"git {command} failed in {self._folder}: {errors}")
