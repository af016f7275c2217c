"""Applies each kind of patch to a commit."""

import email.utils
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from console.base.git import PathChange, nul_joined
from console.base.text import listed
from console.errors import ConsoleError
from console.model.file_kinds import is_compiled
from console.trees.change_ids import change_id
from console.trees.merging import merge
from console.trees.patch_file import apply_series, is_mail, read_series
from console.trees.repository import Repository
from console.trees.settings import PROJECT_FILE
from console.trees.sources import exclusions

# They undo the user's own settings for `format-patch`.
_PLAIN_MAILS = [
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--no-signature",
    "--no-cover-letter",
    "--no-attach",
    "--no-notes",
    "--ignore-submodules=none",
]


class Applied(NamedTuple):
    tree: str
    series: bytes  # the same change, for `git am`
    subject: str = ""  # if it is a single commit
    change: str = ""


class WorkInProgress(NamedTuple):
    tree: str  # the work tree as it stands
    untracked: list[str]
    submodules: list[str]  # those with edits inside, which `tree` does not hold


def apply_file(git: Repository, path: Path, onto: str, name: str) -> Applied:
    as_read = read_series(git, path)
    tree, pieces = apply_series(git, as_read, onto, path.name)
    subject = _subject_of(pieces[0]) if len(pieces) == 1 and is_mail(pieces[0]) else ""
    suits = all(map(_suits_git_am, pieces))
    series = b"".join(pieces) if suits else _as_one_mail(git, onto, tree, name)
    return Applied(tree, series, subject, change=change_id(b"".join(as_read)))


def _subject_of(mail: bytes) -> str:
    from email import parser, policy  # slow to import

    headers = parser.BytesHeaderParser(policy=policy.default).parsebytes(mail.partition(b"\n\n")[0])
    return re.sub(r"^\[[^]]*PATCH[^]]*\] *", "", str(headers.get("Subject", "")))


def _suits_git_am(piece: bytes) -> bool:
    has_prefixes = b"\n--- a/" in piece or b"\n--- /dev/null\n+++ b/" in piece
    return is_mail(piece) and has_prefixes


def apply_commits(git: Repository, fork: str, tip: str, onto: str, name: str) -> Applied:
    tree = merge(git, fork, tip, onto, name)
    commits = f"{fork}..{tip}"
    fork_tree, onto_tree = git.trees_of(fork, onto)
    subjects = git.fields("log", "-2", "-z", "--no-merges", "--format=%s", commits, "--")
    subject = subjects[0] if len(subjects) == 1 else ""
    if fork_tree == onto_tree and not git("rev-list", "--merges", "-1", commits):
        series = git.raw("format-patch", "--stdout", *_PLAIN_MAILS, commits)
    else:
        author = git("log", "-1", "--format=%an <%ae>", tip, "--")
        message = git("log", "--reverse", "--no-merges", "--format=%B", commits, "--")
        series = _as_one_mail(git, onto, tree, message or name, author)
    return Applied(tree, series, subject, change=change_id(git.diff(fork, tip)))


def apply_work(git: Repository, work: WorkInProgress, onto: str, name: str) -> Applied:
    tree = merge(git, "HEAD", work.tree, onto, name)
    change = change_id(git.diff("HEAD", work.tree))
    return Applied(tree, series=_as_one_mail(git, onto, tree, name), change=change)


def work_in_progress(git: Repository, recipe: Path | None) -> WorkInProgress:
    if git("rev-parse", "--is-inside-work-tree") != "true":
        raise ConsoleError("uncommitted needs a `repo` that is a work tree on this machine.")
    if git("ls-files", "--unmerged"):
        raise ConsoleError(f"{git.root} is in the middle of a merge. Resolve the conflicts first.")
    paths = [".", *exclusions(git.root, recipe)]
    others = git.fields("ls-files", "-z", "--others", "--exclude-standard", "--", *paths)
    untracked = [path for path in others if not path.endswith("/")]  # not a nested repository
    users_index = git.root / git("rev-parse", "--git-path", "index")
    with git.index(None) as env:
        if os.path.exists(users_index):  # its record of file times saves reading every file
            shutil.copy2(users_index, env["GIT_INDEX_FILE"])
        else:
            git("read-tree", "HEAD", env=env)
        git("add", "--update", env=env)
        git("update-index", "--add", "-z", "--stdin", stdin=nul_joined(untracked), env=env)
        tree = git("write-tree", env=env)
    tree = _with_settings_of(git, "HEAD", tree)
    recorded = git.changes("HEAD", tree)
    submodules = [
        path
        for path, has_edits in _changed_submodules(git).items()
        if has_edits or path not in recorded
    ]
    return WorkInProgress(tree, untracked, submodules)


def is_a_patch(git: Repository, head: str, work: WorkInProgress) -> bool:
    """A stray log or an earlier summary is not."""
    for path in git.changes(head, work.tree):
        if path not in work.untracked or is_source(path):
            return True
    return False


def is_source(path: str) -> bool:
    return path.endswith(".py") or is_compiled(path)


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
    return {one[8]: one[2][2] == "M" for one in fields}


def on_changed_submodules(paths: list[str]) -> str:
    return (
        f"The changes in the submodule {listed(paths)} are not part of the patch. "
        "To try them, commit them there and here, and use `checkout`."
    )


def without_settings(git: Repository, applied: Applied, onto: str, name: str) -> Applied:
    """The project's settings are never part of a patch."""
    tree = _with_settings_of(git, onto, applied.tree)
    if tree == applied.tree:
        return applied
    return applied._replace(tree=tree, series=_as_one_mail(git, onto, tree, name))


def _with_settings_of(git: Repository, commit: str, tree: str) -> str:
    change = git.fields("diff-tree", "-z", commit, tree, "--", PROJECT_FILE)
    if not change:
        return tree
    was = PathChange.parse(change[0])
    entry = f"{was.old_mode} {was.old_blob}\t{PROJECT_FILE}"
    with git.index(tree) as env:
        git("update-index", "-z", "--index-info", stdin=nul_joined([entry]), env=env)
        return git("write-tree", env=env)


def _as_one_mail(git: Repository, old: str, new: str, message: str, author: str = "") -> bytes:
    if not author:
        with_date = git.attempt("var", "GIT_AUTHOR_IDENT") or "unknown <unknown>"
        author = with_date.partition(">")[0] + ">"
    subject, _, body = message.partition("\n")
    head = (
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"
        f"From: {author}\n"
        f"Date: {email.utils.formatdate(localtime=True)}\n"
        f"Subject: [PATCH] {subject}\n"
        "Content-Type: text/plain; charset=UTF-8\n\n"
        f"{body.strip()}\n---\n"
    )
    return head.encode(errors="replace") + git.diff(old, new) + b"\n"
