"""Resolves revisions, and finds where a branch's own changes start."""

import functools

from console.errors import ConsoleError
from console.recipe.checker import suggest
from console.trees.repository import GitError, Repository

_DEFAULT_NAMES = ("main", "master", "trunk")


class Refs:
    def __init__(self, repository: Repository, fetch: bool = False) -> None:
        self.git, self._fetch = repository, fetch

    @functools.cached_property
    def branches(self) -> dict[str, tuple[str, str]]:
        """Each local and remote branch by its short name: its commit, and what it is an alias of."""
        listing = self.git(
            "for-each-ref",
            "--format=%(refname:lstrip=2) %(objectname) %(symref:lstrip=2)",
            "refs/heads",
            "refs/remotes",
        )
        rows = (line.split(" ") for line in listing.splitlines())
        return {row[0]: (row[1], row[2] if len(row) > 2 else "") for row in rows}

    def resolve(self, revision: str, what: str) -> str:
        for name in (revision, f"origin/{revision}"):
            if commit := self.git.attempt("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}"):
                return commit
        if revision == "HEAD":
            raise ConsoleError(f"{self.git.root} has no commit yet. Commit the base, or use `folder`.")
        advice = f"{suggest(revision, self.branches)} If it is only on a remote, fetch it.{self._shallow_advice()}"
        raise ConsoleError(f"{what}: {self.git.root} has no revision {revision!r}. {advice}")

    def _shallow_advice(self) -> str:
        shallow = self.git.attempt("rev-parse", "--is-shallow-repository") == "true"
        return " This clone is shallow: `git fetch --deepen=100` brings more history." if shallow else ""

    def branch(self, name: str) -> str:
        if self._fetch:
            remote, _, rest = name.partition("/")
            if remote not in self.git("remote").split():
                remote = self.git.attempt("config", f"branch.{name}.remote") or "origin"
                rest = name
            if remote in self.git("remote").split() and (commit := self.fetch(remote, f"refs/heads/{rest}")):
                return commit
        return self.branches[name][0] if name in self.branches else self.resolve(name, "branch")

    def fetch(self, remote: str, ref: str) -> str | None:
        """Brings a ref's objects into our store. No ref of the user's moves."""
        try:
            found = self.git("ls-remote", remote, ref).split()
            if found:
                quiet = ["-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="]
                self.git("fetch", *quiet, remote, ref)
        except GitError as error:
            raise ConsoleError(f"{ref} could not be fetched from {remote}. Check your access.\n{error.said}") from None
        return found[0] if found else None

    def pull_request(self, number: int) -> str:
        remotes = [name for name in ("origin", "upstream") if name in self.git("remote").split()]
        if not remotes:
            raise ConsoleError(f"pr: {self.git.root} has no remote origin. Add it, or give the patch as a branch.")
        for remote in remotes:
            if commit := self.fetch(remote, f"refs/pull/{number}/head"):
                # Our copy of the default branch may be older than where the pull request left it.
                if head := self.fetch(remote, "HEAD"):
                    self.branches["upstream/HEAD"] = (head, "")
                return commit
        raise ConsoleError(f"pr: the remote origin has no pull request {number}. Check the number and `git remote -v`.")

    def _defaults(self, branch: str) -> list[str]:
        """The tips of the default branch. A local copy may be behind a remote's, or ahead of it."""
        heads = [f"{remote}/HEAD" for remote in ("origin", "upstream")]
        targets = [self.branches[head][1].rpartition("/")[2] for head in heads if head in self.branches]
        is_default = branch.rpartition("/")[2] in _DEFAULT_NAMES
        names = [name for name in targets if name and (is_default or not branch.endswith(name))]
        names = names or [n for n in _DEFAULT_NAMES if any(b.rpartition("/")[2] == n for b in self.branches)][:1]
        names = names or [self.git.attempt("config", "init.defaultBranch") or "develop"]
        copies = [f"{prefix}{name}" for name in names for prefix in ("", "origin/", "upstream/")]
        copies += [head for head in heads if head in self.branches and not self.branches[head][1]]
        return list(dict.fromkeys(self.branches[c][0] for c in copies if c in self.branches and c != branch))

    def _latest_shared(self, tip: str, others: list[str]) -> str | None:
        return self.git.attempt("merge-base", tip, *others) if others else None

    def default_base(self, branch: str, tip: str) -> str:
        defaults = self._defaults(branch)
        fork = self._latest_shared(tip, defaults)
        if fork == tip:
            raise ConsoleError(
                f"{branch} has no commit that the default branch lacks: it is already merged, or still empty. "
                "Give `base` (or --base): a revision from before the fix."
            )
        if fork is None:
            raise ConsoleError(
                f"Cannot tell where {branch} left the default branch. Give `base` (or --base).{self._shallow_advice()}"
            )
        return fork

    def fork_point(self, branch: str, tip: str, bases: list[str]) -> str:
        fork = self._latest_shared(tip, bases + self._defaults(branch))
        if fork in (tip, None):  # merged
            fork = self._latest_shared(tip, bases)
        if fork is None:
            raise ConsoleError(f"{branch} shares no history with the base. Check `base`.{self._shallow_advice()}")
        return fork

    def commit_range(self, commits: str) -> tuple[str, str]:
        old, dots, new = commits.replace("...", "..").partition("..")
        if not dots:
            tip = self.resolve(commits, "commits")
            return self.resolve(f"{tip}^", "commits"), tip
        start, tip = self.resolve(old or "HEAD", "commits"), self.resolve(new or "HEAD", "commits")
        fork = self._latest_shared(tip, [start]) or start
        if fork == tip:
            raise ConsoleError(f"commits: {commits} holds no commit. Write it as OLDER..NEWER.")
        return fork, tip
