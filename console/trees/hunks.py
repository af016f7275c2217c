"""Takes a diff apart into hunks, and leaves one out of a commit."""

import os
import re
from typing import NamedTuple

from console.trees.repository import Repository

WHOLE_FILE = "@@ whole file @@"


class Hunk(NamedTuple):
    header: str
    diff: bytes  # applies by itself


def hunks_of(diff: bytes) -> list[Hunk]:
    """`diff` changes one file."""
    head, *bodies = re.split(rb"^(?=@@ )", diff, flags=re.MULTILINE)
    if len(bodies) > 1:
        head = re.sub(rb"(?m)^(index|old mode|new mode) .*\n", b"", head)
    headers = [os.fsdecode(body.partition(b"\n")[0]) for body in bodies]
    return [Hunk(header, head + body) for header, body in zip(headers, bodies, strict=True)] or [Hunk(WHOLE_FILE, diff)]


def without(git: Repository, commit: str, hunk: Hunk) -> str | None:
    with git.index(commit) as env:
        if git.execute("apply", "--cached", "--reverse", "--whitespace=nowarn", stdin=hunk.diff, env=env)[0]:
            return None
        return git.commit(git("write-tree", env=env), commit, "One hunk left out")
