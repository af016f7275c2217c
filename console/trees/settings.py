"""Which version of the project's settings is the user's. They hold commands, so no other runs."""

import difflib
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from console import home
from console.trees.refs import Refs
from console.trees.repository import Repository

MAX_SHOWN_SIZE = 8 << 20
PROJECT_FILE = ".patch-console.toml"


def settings_at(git: Repository, commit: str) -> bytes:
    """Empty if it has none. A link is followed, since a patch may change where it leads."""
    asked = f"{commit}:./{PROJECT_FILE}\n".encode()
    header, _, text = git.raw("cat-file", "--batch", "--follow-symlinks", stdin=asked).partition(
        b"\n"
    )
    if header.startswith(b"symlink "):  # it leads out of the tree
        return b"# " + text
    return text if b" blob " in header else b""


class SettingsEdit(NamedTuple):
    """An uncommitted edit to tracked settings. It may have come with someone's patch."""

    path: Path
    old: bytes
    new: bytes

    @property
    def question(self) -> str:
        return f"{self.path} is edited, perhaps by a patch. It holds commands. Use it?"

    @property
    def diff(self) -> list[str]:
        old, new = (text.decode(errors="replace").splitlines() for text in (self.old, self.new))
        return list(difflib.unified_diff(old, new, "committed", "edited", lineterm=""))

    @property
    def is_approved(self) -> bool:
        return (home.data_dir() / "approved" / self._key).exists()

    def approve(self) -> None:
        (home.private_dir("approved") / self._key).touch()

    @property
    def _key(self) -> str:
        return hashlib.sha256(os.fsencode(self.path) + b"\0" + self.new).hexdigest()


def trusted_commit(git: Repository) -> str:
    """HEAD, unless its settings came with a checked-out branch."""
    shared = Refs(git).shared_with_default("HEAD")
    return shared if shared and settings_at(git, shared) != settings_at(git, "HEAD") else "HEAD"


def is_committed(git: Repository) -> bool:
    return git.attempt("cat-file", "-e", f"HEAD:./{PROJECT_FILE}") is not None


def find_edit(git: Repository) -> SettingsEdit | None:
    """Also a removal, a file that is only staged, and an edit to the file that a link leads to."""
    path = git.root / PROJECT_FILE
    watched = [
        str(spelling) for spelling in {path, path.resolve()} if spelling.is_relative_to(git.root)
    ]
    options = ["--porcelain", "-uno", "--no-renames"]
    if not git.attempt("--literal-pathspecs", "status", *options, "--", *watched):
        return None
    new = b""
    if path.is_file():
        with path.open("rb") as file:
            new = file.read(MAX_SHOWN_SIZE)
    return SettingsEdit(path, settings_at(git, trusted_commit(git)), new)


def differs_from_default_branch(root: Path, file: Path) -> bool:
    """For a file that the settings name. One that git does not track is the user's own."""
    git = Repository.at(root)
    spellings = {Path(os.path.normpath(file)), file.resolve()}
    paths = [str(path) for path in spellings if path.is_relative_to(root)]
    paths += [str(link) for link in file.parents if link.is_symlink() and link.is_relative_to(root)]
    if not paths or git.attempt("rev-parse", "HEAD") is None:
        return False
    base = Refs(git).shared_with_default("HEAD") or "HEAD"
    return git.attempt("--literal-pathspecs", "diff", "--quiet", base, "--", *paths) is None
