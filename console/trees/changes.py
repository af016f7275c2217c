"""Lays each kind of patch on a commit."""

import email.utils
import shutil
from pathlib import Path
from typing import NamedTuple

from console.errors import ConsoleError
from console.trees.patchfile import DoesNotApply, apply_series, is_mail, read_series
from console.trees.repository import JUNK, Repository, own_files


class Laid(NamedTuple):
    tree: str
    series: bytes  # the same change, for `git am`


def lay_file(git: Repository, path: Path, onto: str, name: str) -> Laid:
    tree, applied = apply_series(git, read_series(git, path), onto, path.name)
    is_series = all(
        is_mail(piece) and b"\n--- a/" in piece.replace(b"--- /dev/null\n+++ b/", b"--- a/") for piece in applied
    )
    return Laid(tree, b"".join(applied) if is_series else _as_one_mail(git, onto, tree, name))


def lay_commits(git: Repository, fork: str, tip: str, onto: str, name: str) -> Laid:
    tree = lay_difference(git, fork, tip, onto, name)
    starts_there = len(set(git("rev-parse", f"{fork}^{{tree}}", f"{onto}^{{tree}}").split())) == 1
    if starts_there and not git("rev-list", "--merges", "-1", f"{fork}..{tip}"):
        plain = ["--no-signature", "--no-cover-letter", "--no-base", "--no-attach", "--no-notes", "--no-signoff"]
        return Laid(
            tree, git.raw("format-patch", "--stdout", "--src-prefix=a/", "--dst-prefix=b/", *plain, f"{fork}..{tip}")
        )
    author = git("log", "-1", "--format=%an <%ae>", tip, "--")
    message = git("log", "--reverse", "--no-merges", "--format=%B", f"{fork}..{tip}", "--")
    return Laid(tree, _as_one_mail(git, onto, tree, message or name, author))


def lay_difference(git: Repository, old: str, new: str, onto: str, name: str) -> str:
    """A three-way merge: unlike a search for context, it cannot land in the wrong place."""
    old_tree, new_tree, onto_tree = git("rev-parse", *(f"{rev}^{{tree}}" for rev in (old, new, onto))).split()
    if old_tree == onto_tree:
        return new_tree
    if old_tree == new_tree:
        return onto_tree
    to_do = set(git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", onto, new))
    own = git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
    if to_do.isdisjoint(own):
        return onto_tree
    diff = git.diff(old, new, *(() if to_do.issuperset(own) else to_do.intersection(own)))
    with git.index(onto) as env:
        code, _, said = git.execute("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=diff, env=env)
        if code:
            lines = said.splitlines()
            where = [line[2:] for line in lines if line.startswith("U ")] or [
                line[7:] for line in lines if line.startswith("error: ")
            ]
            raise DoesNotApply(
                "patch_conflict",
                f"{name} conflicts with the base: {', '.join(where)}. Rebase it, or choose another `base`.",
            )
        return git("write-tree", env=env)


def work_in_progress(git: Repository, recipe: Path | None) -> tuple[str, list[str]]:
    """The work tree as a tree object, and the untracked files in it."""
    if git("rev-parse", "--is-inside-work-tree") != "true":
        raise ConsoleError("uncommitted needs a `repo` that is a work tree on this machine.")
    if git("ls-files", "--unmerged"):
        raise ConsoleError(f"{git.root} is in the middle of a merge. Resolve the conflicts first.")
    own_index = git.root / git("rev-parse", "--git-path", "index")
    left_out = [*JUNK, *own_files(git.root, recipe)]
    untracked = [
        p for p in git.fields("ls-files", "-z", "--others", "--exclude-standard", "--", ".", *left_out) if p[-1] != "/"
    ]
    with git.index(None if own_index.exists() else "HEAD") as env:
        if own_index.exists():  # its record of file times saves reading every file
            shutil.copy2(own_index, env["GIT_INDEX_FILE"])
        git("add", "--update", env=env)
        git(
            "update-index",
            "--add",
            "-z",
            "--stdin",
            stdin="".join(p + "\0" for p in untracked).encode(errors="surrogateescape"),
            env=env,
        )
        return git("write-tree", env=env), untracked


def lay_work(git: Repository, work: str, onto: str, name: str) -> Laid:
    tree = lay_difference(git, "HEAD", work, onto, name)
    return Laid(tree, _as_one_mail(git, onto, tree, name))


def _as_one_mail(git: Repository, old: str, new: str, message: str, author: str = "") -> bytes:
    author = author or (git.attempt("var", "GIT_AUTHOR_IDENT") or "unknown <unknown>").partition(">")[0] + ">"
    subject, _, body = message.partition("\n")
    head = (
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001\nFrom: {author}\nDate: {email.utils.formatdate(localtime=True)}\n"
        f"Subject: [PATCH] {subject}\nContent-Type: text/plain; charset=UTF-8\n\n{body.strip()}\n---\n"
    )
    return head.encode(errors="replace") + git.diff(old, new) + b"\n"
