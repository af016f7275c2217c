"""Packs snapshots of commits, with no history and nothing that the receiver has."""

from collections.abc import Iterator

from console.trees.repository import Repository

MOST_BASES = 4


def parents_of(git: Repository, commits: list[str]) -> dict[str, list[str]]:
    """As written in each commit: a shallow clone hides the parents of its oldest."""
    listing = git(
        "log",
        "--no-walk=unsorted",
        "--format=raw",
        "--no-decorate",
        "--no-color",
        "--no-abbrev",
        "--stdin",
        stdin="\n".join(commits).encode(),
    )
    parents: dict[str, list[str]] = {}
    for line in listing.split("\n"):
        if line.startswith("commit "):
            current = parents.setdefault(line.split()[1], [])
        elif line.startswith("parent "):
            current.append(line.split()[1])
    return parents


def _objects(git: Repository, commits: list[str]) -> bytes:
    """A partial clone's absent blobs are listed too; pack-objects fetches them in one go."""
    arguments = ["rev-list", "--objects", "--no-walk", "--missing=print", "--stdin"]
    return git.raw(*arguments, stdin="\n".join(commits).encode()).replace(b"\n?", b"\n")


def pack(git: Repository, commits: list[str], theirs: list[str]) -> Iterator[bytes]:
    """Git's own `A ^B` assumes that the receiver has B's history, so the difference is taken here."""
    known = []
    if theirs:
        asked = "\n".join(theirs).encode()
        _, answers, _ = git.execute("cat-file", "--batch-check", stdin=asked, env={"GIT_NO_LAZY_FETCH": "1"})
        known = [line.split()[0] for line in answers.decode().splitlines() if " commit " in line]
    bases = list(dict.fromkeys([*known[:1], *known[-MOST_BASES:]]))
    held = {line.partition(b" ")[0] for line in _objects(git, bases).splitlines()} if bases else set()
    wanted = [line for line in _objects(git, commits).splitlines() if line.partition(b" ")[0] not in held]
    edges = [f"-{commit}".encode() for commit in bases]  # a changed file then travels as a delta
    return git.stream("pack-objects", "-q", "--stdout", "--delta-base-offset", stdin=b"\n".join(edges + wanted) + b"\n")
