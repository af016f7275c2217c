"""Takes a diff apart into hunks, and leaves one out of a commit."""

import os
import re
from typing import NamedTuple

from console.trees.repository import Repository

WHOLE_FILE = "@@ whole file @@"  # the header of a change with no hunks, as to a binary file


class Hunk(NamedTuple):
    header: str
    diff: bytes  # applies by itself


def hunks_of(diff: bytes) -> list[Hunk]:
    """`diff` changes one file."""
    head, *bodies = re.split(rb"^(?=@@ )", diff, flags=re.MULTILINE)
    if not bodies:
        return [Hunk(WHOLE_FILE, diff)]
    if len(bodies) > 1:  # these lines hold only for all the hunks together
        head = re.sub(rb"(?m)^(index|old mode|new mode) .*\n", b"", head)
    return [Hunk(os.fsdecode(body.partition(b"\n")[0]), head + body) for body in bodies]


def commit_without(git: Repository, commit: str, hunk: Hunk) -> str | None:
    """None if the hunk cannot be taken out by itself."""
    with git.index(commit) as env:
        options = ["--cached", "--reverse", "--whitespace=nowarn"]
        if git.execute("apply", *options, stdin=hunk.diff, env=env).code:
            return None
        return git.commit(git("write-tree", env=env), commit, "One hunk left out")
