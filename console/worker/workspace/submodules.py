"""The submodules of a borrowed checkout, at any depth. Paths start at the checkout's root."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote, unquote

from ...base.files import remove
from ...base.git import SUBMODULE, nul_joined
from .git import GitFailed, HostGit
from .loan import Position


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
        self._root = root
        self._aside = aside
        self._rescue = rescue  # keeps a folder that has no place, under a path
        self._files: dict[tuple[str, str], list[str]] = {}  # by path and commit

    def _git(self, path: str) -> HostGit:
        return HostGit(self._root / path, is_users=True)

    def is_present(self, path: str) -> bool:
        return (self._root / path / ".git").exists() and not (self._root / path).is_symlink()

    def find(self, paths: Iterable[str]) -> None:
        """Takes these, and those inside them, as they stand now."""
        for path in paths:
            for known in [one for one in self.positions if f"{one}/".startswith(f"{path}/")]:
                del self.positions[known]
            git = self._git(path)
            if self.is_present(path) and git.attempt("rev-parse", "-q", "--verify", "HEAD"):
                self.positions[path] = position_of(git)
                self.find(f"{path}/{inner}" for inner in git.submodules("HEAD"))

    def files(self) -> set[str]:
        for path, (head, _) in self.positions.items():
            if (path, head) not in self._files and self.is_present(path):
                git = self._git(path)
                names = set(git.files(head)).difference(git.submodules(head))
                self._files[path, head] = [f"{path}/{name}" for name in names]
        known = (self._files.get((path, head), []) for path, (head, _) in self.positions.items())
        return {file for files in known for file in files}

    def owner_of(self, path: str) -> str:
        """Empty for a file of the checkout itself."""
        return max((one for one in self.positions if path.startswith(f"{one}/")), default="")

    def edited(self) -> list[str]:
        present = filter(self.is_present, self.positions)
        return [f"{path}/{name}" for path in present for name in edited_files(self._git(path))]

    def untracked(self) -> list[str]:
        present = filter(self.is_present, self.positions)
        return [f"{path}/{name}" for path in present for name in untracked_files(self._git(path))]

    def write(self, paths: list[str]) -> None:
        by_owner: dict[str, list[str]] = {}
        for path in paths:
            by_owner.setdefault(self.owner_of(path), []).append(path)
        for owner, own_paths in by_owner.items():
            if not self.is_present(owner):  # git would take the checkout around it
                raise OSError(f"The submodule {owner} was removed. Run `git submodule update`")
            names = nul_joined(path.removeprefix(f"{owner}/") for path in own_paths)
            from_stdin = ["--pathspec-from-file=-", "--pathspec-file-nul"]
            self._git(owner)("checkout", "-q", self.positions[owner].head, *from_stdin, stdin=names)

    def update(self, paths: list[str], before_cloning: Callable[[str], None]) -> None:
        """To the commits that the checkout's HEAD names."""
        try:
            for path in paths:
                self._update("", path, before_cloning)
        finally:
            self.find(paths)

    def _update(self, parent: str, name: str, before_cloning: Callable[[str], None]) -> None:
        """Not by `git submodule update`, which overwrites ignored files and moves remote refs."""
        path = posixpath.join(parent, name)
        self.bring_back(path)
        if not self.is_present(path):
            before_cloning(path)
            self._git(parent)(
                "submodule", "update", "--init", "--checkout", "--recursive", "--", name
            )
            return
        git, commit = self._git(path), self._git(parent)("rev-parse", f"HEAD:{name}")
        for wanted in ([commit], []):  # some servers give only what their branches lead to
            if git.attempt("cat-file", "-e", commit) is None:
                remote = min(
                    git("remote").split(), key=lambda one: one != "origin", default="origin"
                )
                git.attempt("fetch", "-q", "--dry-run", "--no-recurse-submodules", remote, *wanted)
        if git.attempt("cat-file", "-e", commit) is None:
            raise GitFailed(
                f"The remote of the submodule {path} gave no commit {commit}. Push it there."
            )
        inner = {one: c for one, c in git.changes("HEAD", commit).items() if c.is_submodule}
        for gone in [one for one in inner if inner[one].new_mode != SUBMODULE]:
            self.set_aside(f"{path}/{gone}")
        git("checkout", "-q", "--detach", "--no-overwrite-ignore", commit, "--")
        for staying in [one for one in inner if inner[one].new_mode == SUBMODULE]:
            self._update(path, staying, before_cloning)

    def left_by(self, sides: list[str], positions: dict[str, Position]) -> dict[str, Position]:
        """Those of the positions whose submodule, or one around it, is at a side's commit."""
        moved = []
        for path in filter(self.is_present, positions):
            now = position_of(self._git(path))
            of_sides = [self._git("").attempt("rev-parse", f"{side}:{path}") for side in sides]
            if now != positions[path] and not now.branch and now.head in of_sides:
                moved.append(f"{path}/")
        return {path: at for path, at in positions.items() if f"{path}/".startswith(tuple(moved))}

    def undo_moves(self) -> None:
        """Where a test or a build has moved HEAD. The files then show as edited."""
        for path, position in self.positions.items():
            git = self._git(path)
            if self.is_present(path) and git.attempt("rev-parse", "HEAD") != position.head:
                git("update-ref", "--no-deref", "HEAD", position.head)
                git("read-tree", "--reset", position.head)

    def unlock(self) -> None:
        """After a kill."""
        for path in self.positions:
            remove(Path(self._git(path)("rev-parse", "--absolute-git-dir")) / "index.lock")

    def return_to(self, positions: dict[str, Position]) -> None:
        for path, (head, branch) in positions.items():
            git = self._git(path)
            if not self.is_present(path) or (now := position_of(git)) == (head, branch):
                continue
            if now.branch:  # the console leaves a branch, and never goes onto one
                continue
            is_still_there = branch and git.attempt("rev-parse", branch) == head
            target = (
                [branch.removeprefix("refs/heads/")]
                if branch and is_still_there
                else ["--detach", head]
            )
            git("checkout", "-q", *target, "--")
        self.positions = {}
        self.find(
            path for path in positions if not any(path.startswith(f"{p}/") for p in positions)
        )

    # One that a side lacks waits in the checkout's git folder, with all that was built in it.

    def set_aside(self, path: str) -> None:
        folder, place = self._root / path, self._aside / quote(path, safe="")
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
        folder, place = self._root / path, self._aside / quote(path, safe="")
        folder.mkdir(parents=True, exist_ok=True)
        if place.exists() and os.listdir(folder):
            self._rescue(place, path)
        elif place.exists():
            folder.rmdir()
            shutil.move(str(place), folder)

    # Those that the console has cloned for a side.

    def drop(self, path: str, is_ours: bool) -> None:
        folder = self._root / path
        remove(self._aside / quote(path, safe=""))
        if self.is_present(path):
            if not is_ours:
                self._rescue(folder, path)
            remove(folder)
            folder.mkdir()
        self.find([path])

    def settings(self) -> list[str]:
        options = ["--local", "-z", "--name-only", "--get-regexp", r"^submodule\..*\."]
        return list(filter(None, (self._git("").attempt("config", *options) or "").split("\0")))

    def unregister(self, but: list[str]) -> None:
        for key in set(self.settings()).difference(but):
            self._git("").attempt("config", "--local", "--unset-all", key)
