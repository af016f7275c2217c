"""The user's uncommitted work, as a tree."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from console.base.git import nul_joined
from console.base.text import listed
from console.errors import ConsoleError
from console.model.file_kinds import is_prose
from console.trees.changes import with_settings_of
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.settings import PROJECT_FILE
from console.trees.sources import exclusions
from console.trees.untracked import Untracked, choose_untracked


class WorkInProgress(NamedTuple):
    tree: str  # the work tree as it stands, with only some of its untracked files
    is_empty: bool  # the tree is HEAD's
    untracked: Untracked
    submodules: list[str]  # those with edits inside, which `tree` does not hold


def start_of_work(refs: Refs, base: str = "") -> str | None:
    """Where HEAD's own commits start. None on the default branch, or if that cannot be told."""
    head, branch = refs.resolve("HEAD", "base"), refs.current_branch() or "HEAD"
    if refs.is_default(branch):
        return None
    if base:
        return refs.fork_point(branch, head, [refs.resolve(base, "base")])
    return refs.left_default_at(branch, head)


def is_work_tree(git: Repository) -> bool:
    """And in no merge."""
    return git("rev-parse", "--is-inside-work-tree") == "true" and not git("ls-files", "--unmerged")


def work_in_progress(
    git: Repository, since: str = "HEAD", commands: str = "", recipe: Path | None = None
) -> WorkInProgress:
    """A line that was added `since` that commit may name an untracked file. So may `commands`."""
    if git("rev-parse", "--is-inside-work-tree") != "true":
        raise ConsoleError("uncommitted needs a `repo` that is a work tree on this machine.")
    if git("ls-files", "--unmerged"):
        raise ConsoleError(f"{git.root} is in the middle of a merge. Resolve the conflicts first.")
    paths = [".", *exclusions(git.root, recipe)]
    others = git.fields("ls-files", "-z", "--others", "--exclude-standard", "--", *paths)
    others = [path for path in others if not path.endswith("/")]  # not a nested repository
    users_index = git.root / git("rev-parse", "--git-path", "index")
    with git.index(None) as env:
        if os.path.exists(users_index):  # its record of file times saves reading every file
            shutil.copy2(users_index, env["GIT_INDEX_FILE"])
        else:
            git("read-tree", "HEAD", env=env)
        git("add", "--update", env=env)
        added = _added_lines(git, since, git("write-tree", env=env)) if others else ""
        untracked = choose_untracked(git, others, added, commands)
        git("update-index", "--add", "-z", "--stdin", stdin=nul_joined(untracked.taken), env=env)
        tree = git("write-tree", env=env)
    tree = with_settings_of(git, "HEAD", tree)
    recorded = git.changes("HEAD", tree)
    submodules = [
        path
        for path, has_edits in _changed_submodules(git).items()
        if has_edits or path not in recorded
    ]
    return WorkInProgress(tree, not recorded, untracked, submodules)


def _added_lines(git: Repository, old: str, new: str) -> str:
    """Less those of prose, which may well name a file that must stay private."""
    diff = git("diff-tree", "-p", "-U0", "--no-renames", old, new)
    _, *pieces = re.split(r'^\+\+\+ "?b/(.*?)"?\t?\n(?=@@)', diff, flags=re.MULTILINE)
    code = "".join(
        hunks for path, hunks in zip(pieces[::2], pieces[1::2], strict=True) if not is_prose(path)
    )
    return "\n".join(re.findall(r"^\+(.*)", code, re.MULTILINE))


def edited_paths(git: Repository) -> list[str]:
    """The tracked files and the submodules that are not as HEAD has them."""
    options = ["--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules=untracked"]
    entries = git.execute("status", *options).output.split(b"\0")  # a bare repository has none
    return [path for entry in entries if (path := os.fsdecode(entry[3:])) not in ("", PROJECT_FILE)]


def _changed_submodules(git: Repository) -> dict[str, bool]:
    """For each, whether files in it are edited. Otherwise it is only at another commit."""
    paths = git.submodules("HEAD") if (git.root / ".gitmodules").exists() else []
    if not paths:
        return {}
    options = ["--porcelain=v2", "-z", "--no-renames", "-uno", "--ignore-submodules=untracked"]
    entries = git.fields("--literal-pathspecs", "status", *options, "--", *paths)
    fields = [entry.split(" ", 8) for entry in entries if entry.startswith("1 ")]
    return {field[8]: field[2][2] == "M" for field in fields}


def on_changed_submodules(paths: list[str]) -> str:
    return (
        f"The changes in the submodule {listed(paths)} are not part of the patch. "
        "To try them, commit them there and here, and use `checkout`."
    )
