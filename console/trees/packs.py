"""Packs snapshots of commits, with no history and nothing that the receiver has."""

from collections.abc import Iterator

from console.trees.repository import Repository

MAX_RECENT_BASES = 4


def parents_of(git: Repository, commits: list[str]) -> dict[str, list[str]]:
    """As written in each commit: a shallow clone hides the parents of its oldest."""
    options = ["--no-walk=unsorted", "--format=raw", "--no-decorate", "--no-color", "--no-abbrev"]
    parents: dict[str, list[str]] = {}
    for line in git("log", *options, "--stdin", stdin=_lines(commits)).split("\n"):
        if line.startswith("commit "):
            current = parents.setdefault(line.split()[1], [])
        elif line.startswith("parent "):
            current.append(line.split()[1])
    return parents


def pack(git: Repository, commits: list[str], receiver_has: list[str]) -> Iterator[bytes]:
    """Git's `A ^B` assumes that the receiver has B's history, so the difference is taken here."""
    known = _known_here(git, receiver_has)
    bases = list(dict.fromkeys([*known[:1], *known[-MAX_RECENT_BASES:]]))
    held = {_hash_of(line) for line in _objects(git, bases)}
    wanted = [line for line in _objects(git, commits) if _hash_of(line) not in held]
    edges = [f"-{commit}".encode() for commit in bases]  # a changed file then travels as a delta
    request = b"\n".join(edges + wanted) + b"\n"
    return git.stream("pack-objects", "-q", "--stdout", "--delta-base-offset", stdin=request)


def fetch_absent(git: Repository, commits: list[str]) -> None:
    """Completes these snapshots in a partial clone."""
    listing = _listing(git, commits).splitlines()
    if absent := [line[1:] + b"\n" for line in listing if line.startswith(b"?")]:
        for _ in git.stream("pack-objects", "-q", "--stdout", "--window=0", stdin=b"".join(absent)):
            pass


def _known_here(git: Repository, commits: list[str]) -> list[str]:
    if not commits:
        return []
    env = {"GIT_NO_LAZY_FETCH": "1"}
    answers = git.execute("cat-file", "--batch-check", stdin=_lines(commits), env=env).output
    return [line.split()[0] for line in answers.decode().splitlines() if " commit " in line]


def _objects(git: Repository, commits: list[str]) -> list[bytes]:
    """A partial clone's absent blobs are listed too; pack-objects fetches them in one go."""
    if not commits:
        return []
    return _listing(git, commits).replace(b"\n?", b"\n").splitlines()


def _listing(git: Repository, commits: list[str]) -> bytes:
    """A line for each object of the snapshots. That of an absent one starts with `?`."""
    options = ["--objects", "--no-walk", "--missing=print", "--stdin"]
    return git.raw("rev-list", *options, stdin=_lines(commits))


def _hash_of(listed_object: bytes) -> bytes:
    return listed_object.partition(b" ")[0]


def _lines(commits: list[str]) -> bytes:
    return "\n".join(commits).encode()
