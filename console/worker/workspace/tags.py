"""Makes `git describe` say in a tree what it says in the user's clone, since builds ask it.

A host has no history. So the tagged commits, and those since, are stood in for by empty ones.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

from ...base.files import remove
from ...base.git import Git
from ...model.job import Tag

MAX_DISTANCE = 1_000_000
_WHO = "patch-console <> 946684800 +0000"
_CHAIN = "refs/console/history"


def set_tags(git: Git, folder: Path, commit: str, tags: list[Tag]) -> None:
    """`folder` is the tree's `.git`. The tags are those of the commit that its side lies on."""
    tags = [tag for tag in tags if re.fullmatch(r"\S+", tag.name) and tag.distance < MAX_DISTANCE]
    wanted = json.dumps([commit, tags]) if tags else ""
    marker = folder / "console-tags"
    if wanted != (marker.read_text() if marker.exists() else ""):
        for name in (marker.name, "refs/tags", "refs/replace", "refs/console", "packed-refs"):
            remove(folder / name)
        if tags:
            _write_history(git, commit, tags)
            marker.write_text(wanted)
    if any(tag.distance for tag in tags):  # a shallow commit has no parent, even if it is replaced
        shallow = folder / "shallow"
        shallow.write_text(shallow.read_text().replace(f"{commit}\n", ""))


def _write_history(git: Git, commit: str, tags: list[Tag]) -> None:
    depth = max(tag.distance for tag in tags)
    tree = git("rev-parse", f"{commit}^{{tree}}")
    lines = []
    for distance in range(depth, 0, -1):
        lines += [f"commit {_CHAIN}", f"mark :{distance}", f"committer {_WHO}", "data 0"]
        if distance == depth:
            lines.append(f'M 040000 {tree} ""')
    for tag in tags:
        target = f":{tag.distance}" if tag.distance else commit
        if tag.is_annotated:
            lines += [f"tag {tag.name}", f"from {target}", f"tagger {_WHO}", "data 0"]
        else:
            lines += [f"reset refs/tags/{tag.name}", f"from {target}"]
    git("fast-import", "--quiet", stdin="\n".join([*lines, ""]).encode(errors="surrogateescape"))
    if depth:
        git("replace", "-f", "--graft", commit, _CHAIN)
