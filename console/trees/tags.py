"""The tags that `git describe` could name for a commit."""

import re

from console.model.job import Tag
from console.trees.repository import Repository

# Annotated tags, any tag, and the patterns that tools for versions give.
_WAYS_TO_DESCRIBE = {
    ("--tags",): "",
    ("--tags", "--match", "*[0-9]*"): r".*\d",
    ("--tags", "--match", "v[0-9]*"): r"v\d",
}


def nearest_tags(git: Repository, commit: str) -> list[Tag]:
    tags: list[Tag] = []
    for options, pattern in _WAYS_TO_DESCRIBE.items():
        if any(re.match(pattern, tag.name) for tag in tags):  # a long history is slow to walk
            continue
        if not (tag := _describe(git, commit, *options)):
            break
        tags.append(tag)
    if tags and not any(tag.is_annotated for tag in tags) and (tag := _describe(git, commit)):
        tags.append(tag)
    return tags


def _describe(git: Repository, commit: str, *options: str) -> Tag | None:
    described = git.attempt("describe", "--long", *options, commit)
    if not described:
        return None
    name, distance, _ = described.rsplit("-", 2)
    return Tag(name, int(distance), git.attempt("cat-file", "-t", f"refs/tags/{name}") == "tag")
