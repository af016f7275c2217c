"""The user's uncommitted work, as a tree."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from console.base.git import SUBMODULE, nul_joined
from console.errors import ConsoleError
from console.model.file_kinds import is_prose
from console.trees.changes import with_settings_of
from console.trees.checked_out import CheckedOut, checked_out
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.secret_files import start_of
from console.trees.settings import PROJECT_FILE
from console.trees.sources import exclusions
from console.trees.untracked import Untracked, choose_untracked


class WorkInProgress(NamedTuple):
    # The work tree as it stands, with only some of its untracked files. A submodule with edits
    # is at a commit that only the console's store has.
    tree: str
    outer_tree: str  # the same with each submodule at its HEAD, as `git commit -a` would have it
    is_empty: bool  # `tree` is HEAD's
    untracked: Untracked
    inside: list[str]  # the files that are edited in submodules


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
    _refuse_a_merge(git)
    paths = [".", *exclusions(git.root, recipe)]
    work = _read_work(git, paths, since, commands)
    outer_tree = with_settings_of(git, "HEAD", work.outer_tree)
    tree = outer_tree if work.tree == work.outer_tree else with_settings_of(git, "HEAD", work.tree)
    return work._replace(tree=tree, outer_tree=outer_tree, is_empty=not git.changes("HEAD", tree))


def _read_work(git: Repository, paths: list[str], since: str, commands: str) -> WorkInProgress:
    others = git.fields("ls-files", "-z", "--others", "--exclude-standard", "--", *paths)
    others = [path for path in others if not path.endswith("/")]  # not a nested repository
    submodules = checked_out(git)
    heads = [f"{SUBMODULE} {one.head}\t{one.path}" for one in submodules]
    users_index = git.root / git("rev-parse", "--git-path", "index")
    with git.index(None) as env:
        if os.path.exists(users_index):  # its record of file times saves reading every file
            shutil.copy2(users_index, env["GIT_INDEX_FILE"])
        else:
            git("read-tree", "HEAD", env=env)
        git("add", "--update", env=env)
        if heads:  # `add` may pass over those that the settings have git ignore
            git("update-index", "-z", "--index-info", stdin=nul_joined(heads), env=env)
        needs_lines = others or any(one.has_changes for one in submodules)
        added = _added_lines(git, since, git("write-tree", env=env)) if needs_lines else ""
        untracked = choose_untracked(git, others, added, commands)
        git("update-index", "--add", "-z", "--stdin", stdin=nul_joined(untracked.taken), env=env)
        tree = git("write-tree", env=env)
    if needs_lines:
        added += "".join(f"\n{start_of(git.root / p)}" for p in untracked.taken if not is_prose(p))
    work = WorkInProgress(tree, tree, False, untracked, [])
    return with_work_inside(git, work, submodules, f"{commands}\n{added}")


def with_work_inside(
    git: Repository, work: WorkInProgress, submodules: list[CheckedOut], commands: str
) -> WorkInProgress:
    """Adds the uncommitted work in these submodules, by the same rules."""
    entries = []
    untracked, inside = work.untracked, []
    for one in submodules:
        if not one.has_changes:
            continue
        _refuse_a_merge(one.git)
        inner = _read_work(one.git, [".", *exclusions(one.git.root)], "HEAD", commands)
        untracked = untracked.with_those_of(one.path, inner.untracked)
        if changed := [*one.git.changes("HEAD", inner.outer_tree), *inner.inside]:
            inside += [f"{one.path}/{path}" for path in changed]
            commit = one.git.commit(inner.tree, None, "Uncommitted work")
            entries.append(f"{SUBMODULE} {commit}\t{one.path}")
    work = work._replace(untracked=untracked, inside=inside)
    if not entries:
        return work
    with git.index(work.tree) as env:
        git("update-index", "-z", "--index-info", stdin=nul_joined(entries), env=env)
        return work._replace(tree=git("write-tree", env=env))


def _refuse_a_merge(git: Repository) -> None:
    if git("ls-files", "--unmerged"):
        raise ConsoleError(f"{git.root} is in the middle of a merge. Resolve the conflicts first.")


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
