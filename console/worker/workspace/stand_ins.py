"""Gives each submodule of a tree a repository, since builds look for its `.git` or run git there.

The tree's own repository tracks a submodule's files like any others, so `git submodule update`
finds nothing to do.
"""

from __future__ import annotations

import glob
import json
import os
from pathlib import Path

from ...base.files import digest, read_json, remove, write_json
from ...base.git import init_variables
from ...model.test_ids import covers
from .git import HostGit
from .worktree import Worktree

_NO_CONVERSION = "!text !eol !crlf !ident !filter !working-tree-encoding"


class StandIns:
    """Each has one commit, with the submodule's files. `paths` are the job's submodules."""

    def __init__(self, tree: Worktree, objects: Path, object_format: str, paths: list[str]) -> None:
        self._tree = tree
        self._objects = objects
        self._object_format = object_format
        self._paths = set(paths)
        self._folder = tree.root / ".git/stand-ins"
        self._record = self._folder / "trees.json"

    def _wanted(self, commit: str) -> dict[str, str]:
        """The tree of each submodule that this side has."""
        entries = self._tree.git.fields("ls-tree", "-rdz", commit) if self._paths else []
        folders = [entry.split("\t", 1) for entry in entries if entry.startswith("040000")]
        return {path: about.split()[2] for about, path in folders if path in self._paths}

    def remove_those_not_in(self, commit: str) -> None:
        """Or the folder would stay, and still import as a namespace package."""
        if made := read_json(self._record):
            for path in made.keys() - self._wanted(commit).keys():
                if os.path.isdir(self._tree.root / path):
                    remove(self._tree.reach(f"{path}/.git"))

    def shield(self, commit: str) -> None:
        """Before files are written: the attributes of the tree must not reach into a submodule.

        These rules would overrule one's own too, so one that has any gets none.
        """
        own = [f"{path}/.gitattributes" for path in self._paths]
        listing = self._tree.git.fields("ls-tree", "-z", "--name-only", commit, *own) if own else []
        folders = {path.rpartition("/")[0] for path in listing}
        plain = [
            p for p in sorted(self._paths) if not any(covers(p, f) or covers(f, p) for f in folders)
        ]
        patterns = (json.dumps(f"/{glob.escape(path)}/**", ensure_ascii=False) for path in plain)
        file = self._tree.root / ".git/info/attributes"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(os.fsencode("".join(f"{one} {_NO_CONVERSION}\n" for one in patterns)))

    def place(self) -> None:
        made, wanted = read_json(self._record) or {}, self._wanted(self._tree.commit)
        for path, tree in wanted.items():
            is_there = os.path.isfile(self._tree.root / path / ".git")
            if made.get(path) != tree or not is_there:
                self._make(path, tree)
        if made != wanted:
            write_json(self._record, wanted)
        self._tree.restore_modes()

    def _make(self, path: str, tree: str) -> None:
        repository, link = self._folder / digest(path), self._tree.reach(f"{path}/.git")
        remove(repository)
        remove(link)
        self._folder.mkdir(exist_ok=True)
        link.parent.mkdir(parents=True, exist_ok=True)
        git, env = HostGit(link.parent), init_variables(self._object_format)
        git("init", "-q", "--template=", f"--separate-git-dir={repository}", env=env)
        (repository / "objects/info/alternates").write_text(f"{self._objects}\n")
        (repository / "HEAD").write_text(git("commit-tree", tree, "-m", "A submodule") + "\n")
        git("read-tree", tree)
