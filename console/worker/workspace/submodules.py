"""The submodules of a borrowed checkout, at any depth. Paths start at the checkout's root."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote, unquote

from ...base.files import remove
from ...base.git import nul_joined
from ..errors import SetupFailed
from .git import HostGit
from .loan import Position

_FROM_STDIN = ["--pathspec-from-file=-", "--pathspec-file-nul"]


def edited_files(git: HostGit) -> list[str]:
    return git.fields("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules", "HEAD")


def untracked_files(git: HostGit) -> list[str]:
    return [path.rstrip("/") for path in git.fields("ls-files", "-oz", "--exclude-standard")]


def position_of(git: HostGit) -> Position:
    head, branch = git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
    return Position(head, branch=None if branch == "HEAD" else branch)


class Submodules:
    """Knows the commit at which each should stand, and puts files back as that commit has them."""

    def __init__(self, root: Path, aside: Path, rescue: Callable[[Path, str], None]) -> None:
        self.positions: dict[str, Position] = {}  # each comes before those inside it
        self.left_empty: set[str] = set()  # those that the user has not initialised
        self._git_dirs: dict[str, str] = {}
        self._root = root
        self._aside = aside
        self._rescue = rescue  # keeps a folder that has no place, under a path
        self._files: dict[tuple[str, str], list[str]] = {}  # by path and commit

    def git_in(self, path: str) -> HostGit:
        return HostGit(self._root / path, is_users=True)

    def is_present(self, path: str) -> bool:
        return (self._root / path / ".git").exists() and not (self._root / path).is_symlink()

    def find(self, paths: Iterable[str]) -> None:
        """Takes these, and those inside them, as they stand now."""
        for path in paths:
            for known in [
                position for position in self.positions if f"{position}/".startswith(f"{path}/")
            ]:
                del self.positions[known]
            git = self.git_in(path)
            if self.is_present(path) and git.attempt("rev-parse", "-q", "--verify", "HEAD"):
                self.positions[path] = position_of(git)
                self._git_dirs[path] = git("rev-parse", "--absolute-git-dir")
                self.find(f"{path}/{inner}" for inner in git.submodules("HEAD"))

    def take_stock(self) -> None:
        """At the start of a loan."""
        self.positions = {}
        self.find(self.git_in("").submodules("HEAD"))
        named = [
            posixpath.join(path, name)
            for path in ["", *self.positions]
            for name in self.git_in(path).submodules("HEAD")
        ]
        self.left_empty = set(named).difference(self.positions)

    def leave_branches(self) -> None:
        """So that a commit made by a test or a build moves none of them."""
        for path, (head, branch) in self.positions.items():
            if branch:
                self.git_in(path)("update-ref", "--no-deref", "HEAD", head)

    def files(self) -> set[str]:
        for path, (head, _) in self.positions.items():
            if (path, head) not in self._files and self.is_present(path):
                git = self.git_in(path)
                names = set(git.files(head)).difference(git.submodules(head))
                self._files[path, head] = [f"{path}/{name}" for name in names]
        known = (self._files.get((path, head), []) for path, (head, _) in self.positions.items())
        return {file for files in known for file in files}

    def owner_of(self, path: str) -> str:
        """Empty for a file of the checkout itself."""
        return max(
            (position for position in self.positions if path.startswith(f"{position}/")), default=""
        )

    def edited(self) -> list[str]:
        present = filter(self.is_present, self.positions)
        return [f"{path}/{name}" for path in present for name in edited_files(self.git_in(path))]

    def untracked(self) -> list[str]:
        present = filter(self.is_present, self.positions)
        return [f"{path}/{name}" for path in present for name in untracked_files(self.git_in(path))]

    def write(self, paths: list[str]) -> None:
        by_owner: dict[str, list[str]] = {}
        for path in paths:
            by_owner.setdefault(self.owner_of(path), []).append(path)
        for owner, own_paths in by_owner.items():
            if not self.is_present(owner):  # git would take the checkout around it
                self._link_again(owner)
            names = nul_joined(path.removeprefix(f"{owner}/") for path in own_paths)
            self.git_in(owner)(
                "checkout", "-q", self.positions[owner].head, *_FROM_STDIN, stdin=names
            )

    def left_by(self, sides: list[str], positions: dict[str, Position]) -> dict[str, Position]:
        """Those of the positions whose submodule, or one around it, is at a side's commit."""
        moved = []
        for path in filter(self.is_present, positions):
            now = position_of(self.git_in(path))
            of_sides = [self.git_in("").attempt("rev-parse", f"{side}:{path}") for side in sides]
            if now.head != positions[path].head and not now.branch and now.head in of_sides:
                moved.append(f"{path}/")
        return {path: at for path, at in positions.items() if f"{path}/".startswith(tuple(moved))}

    def undo_moves(self, users_files: list[str]) -> None:
        """What a test or a build did to HEAD, the index or `.git`. Files then show as edited."""
        for path, position in self.positions.items():
            git = self.git_in(path)
            if not self.is_present(path):
                self._link_again(path)
            if git.attempt("rev-parse", "HEAD") != position.head:
                git("update-ref", "--no-deref", "HEAD", position.head)
            staged = git.fields("diff-index", "--cached", "--name-only", "-z", "HEAD")
            if names := [name for name in staged if f"{path}/{name}" not in users_files]:
                git("reset", "-q", *_FROM_STDIN, stdin=nul_joined(names))

    def _link_again(self, path: str) -> None:
        folder = self._root / path
        if not os.path.isdir(self._git_dirs[path]):
            raise SetupFailed(f"The submodule {path} was removed. Run `git submodule update`.")
        if folder.is_symlink() or folder.is_file():
            self._rescue(folder, path)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".git").write_text(f"gitdir: {os.path.relpath(self._git_dirs[path], folder)}\n")

    def unlock(self) -> None:
        """After a kill."""
        for path in self.positions:
            remove(Path(self._git_dirs[path], "index.lock"))

    def rejoin_branches(self, positions: dict[str, Position]) -> None:
        """Where that moves no file."""
        for path, (head, branch) in positions.items():
            git = self.git_in(path)
            is_at_it = branch and self.is_present(path) and position_of(git) == Position(head)
            if branch and is_at_it and git.attempt("rev-parse", branch) == head:
                git("symbolic-ref", "HEAD", branch)

    def return_to(self, positions: dict[str, Position]) -> None:
        """To their commits. One that is on a branch stays, since only a person puts it there."""
        for path, (head, _) in positions.items():
            if self.is_present(path):
                now = position_of(self.git_in(path))
                if now.head != head and not now.branch:
                    self.git_in(path)("checkout", "-q", "--detach", head, "--")
        self.find(
            path for path in positions if not any(path.startswith(f"{p}/") for p in positions)
        )

    # One that a side lacks waits in the checkout's git folder, with all that was built in it.

    def _place_aside(self, path: str) -> Path:
        return self._aside / quote(path, safe="")

    def set_aside(self, path: str) -> None:
        folder, place = self._root / path, self._place_aside(path)
        if self.is_present(path):
            self._aside.mkdir(exist_ok=True)
            if place.exists():
                self._rescue(place, path)
            shutil.move(str(folder), place)
        elif folder.is_dir() and not os.listdir(folder):
            folder.rmdir()
        self.find([path])

    def bring_all_back(self, but: list[str]) -> None:
        for path in sorted({unquote(place.name) for place in self._aside.glob("*")} - set(but)):
            self.bring_back(path)

    def bring_back(self, path: str) -> None:
        folder, place = self._root / path, self._place_aside(path)
        folder.mkdir(parents=True, exist_ok=True)
        if place.exists() and os.listdir(folder):
            self._rescue(place, path)
        elif place.exists():
            folder.rmdir()
            shutil.move(str(place), folder)

    # Those that the console has cloned for a side.

    def drop(self, path: str, is_ours: bool) -> None:
        folder, place = self._root / path, self._place_aside(path)
        for copy in (folder, place):
            if (copy / ".git").exists() and not copy.is_symlink():
                if not is_ours:
                    self._rescue(copy, path)
                remove(copy)
                if copy is folder:
                    folder.mkdir()
        self.find([path])

    def settings(self) -> list[str]:
        options = ["--local", "-z", "--name-only", "--get-regexp", r"^submodule\..*\."]
        return list(filter(None, (self.git_in("").attempt("config", *options) or "").split("\0")))

    def unregister(self, but: list[str]) -> None:
        for key in set(self.settings()).difference(but):
            self.git_in("").attempt("config", "--local", "--unset-all", key)
