"""Which version of the project's settings is the user's. They hold commands, so no other runs."""

from console.trees.refs import Refs
from console.trees.repository import Repository

PROJECT_FILE = ".patch-console.toml"


def settings_at(git: Repository, commit: str) -> bytes:
    """Empty if it has none. A link is followed, since a patch may change where it leads."""
    asked = f"{commit}:{PROJECT_FILE}\n".encode()
    header, _, text = git.raw("cat-file", "--batch", "--follow-symlinks", stdin=asked).partition(
        b"\n"
    )
    if header.startswith(b"symlink "):  # it leads out of the tree
        return b"# " + text
    return text if b" blob " in header else b""


def trusted_commit(git: Repository) -> str | None:
    """The commit to read them from, if the work tree's came with a checked-out branch."""
    is_tracked = git.attempt("cat-file", "-e", f"HEAD:{PROJECT_FILE}") is not None
    if not is_tracked or git.attempt("diff", "--quiet", "HEAD", "--", PROJECT_FILE) is None:
        return None
    shared = Refs(git).shared_with_default("HEAD")
    return shared if shared and settings_at(git, shared) != settings_at(git, "HEAD") else None
