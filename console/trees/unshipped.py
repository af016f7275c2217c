"""The paths of a commit whose content does not travel to a host."""

import os
from typing import NamedTuple

from console.base.git import SUBMODULE, nul_joined
from console.trees.repository import Repository


class Unshipped(NamedTuple):
    submodules: list[str]
    lfs_files: list[str]


def find_unshipped(git: Repository, commit: str) -> Unshipped:
    listing = git.raw("ls-tree", "-r", "-z", commit)
    if b"160000 commit" not in listing and b".gitattributes" not in listing:  # quick, and usual
        return Unshipped(submodules=[], lfs_files=[])
    paths = []
    submodules = []
    uses_lfs = False
    for entry in filter(None, os.fsdecode(listing).split("\0")):
        about, _, path = entry.partition("\t")
        mode, _type, blob = about.split()
        paths.append(path)
        if mode == SUBMODULE:
            submodules.append(path)
        elif path.endswith(".gitattributes") and not uses_lfs:
            uses_lfs = b"filter=lfs" in git.blob(blob)
    lfs_files = _lfs_pointers(git, commit, paths) if uses_lfs else []
    return Unshipped(submodules=submodules, lfs_files=lfs_files)


def _lfs_pointers(git: Repository, commit: str, paths: list[str]) -> list[str]:
    """A file may be marked for LFS and still be committed in full."""
    with git.index(commit) as env:
        options = ["--cached", "-z", "--stdin"]
        answers = git.raw("check-attr", *options, "filter", stdin=nul_joined(paths), env=env)
    filters = os.fsdecode(answers).split("\0")[2::3]  # each is: path, attribute, value
    marked = [path for path, name in zip(paths, filters, strict=True) if name == "lfs"]
    pointers = git.attempt("grep", "-lz", "-e", "^version https://git-lfs", commit) or ""
    return [path for path in marked if f"{commit}:{path}\0" in pointers]
