"""Applies each kind of patch to a commit."""

import email.utils
import re
from pathlib import Path
from typing import NamedTuple

from console.base.git import PathChange, nul_joined
from console.trees.change_ids import change_id
from console.trees.merging import merge
from console.trees.patch_file import apply_series, is_mail, read_series
from console.trees.repository import Repository
from console.trees.settings import PROJECT_FILE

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
    subject: str = ""  # of its first commit
    change: str = ""
    # Two filled trees that differ by edits inside submodules, which `tree` cannot hold.
    inside: tuple[str, str] | None = None


def apply_file(git: Repository, path: Path, onto: str, name: str) -> Applied:
    as_read = read_series(git, path)
    tree, pieces = apply_series(git, as_read, onto, path.name)
    subject = _subject_of(pieces[0]) if pieces and is_mail(pieces[0]) else ""
    suits = all(map(_suits_git_am, pieces))
    series = b"".join(pieces) if suits else as_one_mail(git, onto, tree, name)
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
    if fork_tree == onto_tree and not git("rev-list", "--merges", "-1", commits):
        series = git.raw("format-patch", "--stdout", *_PLAIN_MAILS, commits)
    else:
        author = git("log", "-1", "--format=%an <%ae>", tip, "--")
        message = git("log", "--reverse", "--no-merges", "--format=%B", commits, "--")
        series = as_one_mail(git, onto, tree, message or name, author)
    return Applied(tree, series, git.first_subject(fork, tip), change_id(git.diff(fork, tip)))


def apply_work(git: Repository, fork: str, work_tree: str, onto: str, name: str) -> Applied:
    """The commits from `fork` to HEAD, and the uncommitted work on top of them."""
    tree = merge(git, fork, work_tree, onto, name)
    fork_tree, onto_tree, head_tree = git.trees_of(fork, onto, "HEAD")
    if fork_tree == onto_tree != head_tree:
        series = apply_commits(git, fork, "HEAD", onto, name).series
        series += as_one_mail(git, head_tree, tree, "Uncommitted work")
    else:
        series = as_one_mail(git, onto, tree, name)
    subject = git.first_subject(fork, "HEAD")
    return Applied(tree, series, subject, change_id(git.diff(fork, work_tree)))


def without_settings(git: Repository, applied: Applied, onto: str, name: str) -> Applied:
    """The project's settings are never part of a patch."""
    tree = with_settings_of(git, onto, applied.tree)
    if tree == applied.tree:
        return applied
    return applied._replace(tree=tree, series=as_one_mail(git, onto, tree, name))


def with_settings_of(git: Repository, commit: str, tree: str) -> str:
    change = git.fields("diff-tree", "-z", commit, tree, "--", PROJECT_FILE)
    if not change:
        return tree
    was = PathChange.parse(change[0])
    entry = f"{was.old_mode} {was.old_blob}\t{PROJECT_FILE}"
    with git.index(tree) as env:
        git("update-index", "-z", "--index-info", stdin=nul_joined([entry]), env=env)
        return git("write-tree", env=env)


def as_one_mail(git: Repository, old: str, new: str, message: str, author: str = "") -> bytes:
    if not (diff := git.diff(old, new)):  # `git am` would stop at it
        return b""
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
    return head.encode(errors="replace") + diff + b"\n"
