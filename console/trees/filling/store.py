"""What the console keeps of a project's submodules and LFS files, beside its other objects."""

import functools
from pathlib import Path
from typing import Any

from console.base.files import read_json, write_json
from console.base.git import init_variables
from console.base.locks import locked
from console.trees.repository import Repository, borrowing


class Store:
    """It holds copies, so a run can be repeated or exported after a submodule is removed."""

    def __init__(self, git: Repository) -> None:
        self._project = git
        self.folder = Path(git.source.objects or git.root) / "filling"

    @functools.cached_property
    def git(self) -> Repository:
        """With the project's objects and none of its settings, so it never asks a remote."""
        root, source = self.folder / "git", self._project.source
        root.mkdir(parents=True, exist_ok=True)
        git = Repository(source._replace(root=str(root), objects=str(self._project.objects)))
        with locked(self.folder / "lock"):
            if not self.recall("is-made"):
                git("init", "-q", "--bare", "--template=", env=init_variables(source.object_format))
                self.note("is-made", True)
        return git

    def recall(self, name: str) -> Any:
        return read_json(self.folder / name)

    def note(self, name: str, value: object) -> None:
        self.folder.mkdir(exist_ok=True)
        write_json(self.folder / name, value)

    def copy(self, commit: str, repositories: list[Path]) -> str | None:
        """Takes in the commit's files, and returns its tree. None unless they have all of it."""
        env = borrowing([folder / "objects" for folder in repositories])
        options = ["--objects", "--no-object-names", f"{commit}^{{commit}}^{{tree}}", "--"]
        listing = self.git.execute("rev-list", *options, env=env)
        if listing.code:
            return None
        answers = self.git.raw("cat-file", "--batch-check", stdin=listing.output).splitlines()
        if absent := [line.split()[0] + b"\n" for line in answers if line.endswith(b" missing")]:
            target = str(self.git.objects / "pack/pack")
            self.git("pack-objects", "-q", "--window=0", target, stdin=b"".join(absent), env=env)
        return listing.output.split()[0].decode()
