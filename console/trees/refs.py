"""Resolves revisions, and finds where a branch's own changes start."""

import functools
from typing import NamedTuple

from console.errors import ConsoleError, suggest
from console.trees.repository import GitError, Repository

_DEFAULT_NAMES = ("main", "master", "trunk")
_USUAL_REMOTES = ("origin", "upstream")
_REMOTE_HEADS = [f"{remote}/HEAD" for remote in _USUAL_REMOTES]


class Branch(NamedTuple):
    commit: str
    alias_of: str = ""  # as origin/HEAD is of origin/main


class Refs:
    """With `fetch`, branches are taken from their remotes. No ref of the user's ever moves."""

    def __init__(self, repository: Repository, fetch: bool = False) -> None:
        self.git = repository
        self.fetches = fetch
        self.not_on_remote: dict[str, str] = {}  # by each branch that could not be fetched

    @functools.cached_property
    def branches(self) -> dict[str, Branch]:
        """Local and remote, by their short names."""
        columns = "--format=%(refname:lstrip=2) %(objectname) %(symref:lstrip=2)"
        branches = {}
        for line in self.git("for-each-ref", columns, "refs/heads", "refs/remotes").splitlines():
            name, commit, *alias = line.split(" ")
            branches[name] = Branch(commit, alias_of="".join(alias))
        return branches

    @functools.cached_property
    def remotes(self) -> list[str]:
        return self.git("remote").split()

    def remote_urls(self) -> list[str]:
        """`upstream` first, as `gh` has it."""
        names = sorted(self.remotes, key=lambda name: (name != "upstream", name != "origin"))
        return [self.git.attempt("config", f"remote.{name}.url") or "" for name in names]

    def current_branch(self) -> str | None:
        return self.git.attempt("symbolic-ref", "-q", "--short", "HEAD")

    def resolve(self, revision: str, key: str) -> str:
        """`key` is the recipe's, for the error."""
        for name in (revision, f"origin/{revision}"):
            if name.startswith("-"):  # git would take it for an option
                continue
            if commit := self.git.attempt("rev-parse", "-q", "--verify", f"{name}^{{commit}}"):
                return commit
        if revision == "HEAD":
            raise ConsoleError(
                f"{self.git.root} has no commit yet. Commit the code without the patch first."
            )
        raise ConsoleError(
            f"{key}: {self.git.root} has no revision {revision!r}. "
            f"{suggest(revision, self.branches)} "
            f"If it is only on a remote, fetch it.{self._shallow_advice()}"
        )

    def _shallow_advice(self) -> str:
        if self.git.attempt("rev-parse", "--is-shallow-repository") == "true":
            return " This clone is shallow: `git fetch --deepen=100` brings more history."
        return ""

    def branch(self, name: str) -> str:
        if self.fetches and (commit := self._fetch_branch(name)):
            return commit
        if name in self.branches:
            return self.branches[name].commit
        return self.resolve(name, "branch")

    def _end_of_range(self, revision: str) -> str:
        is_fetched = self.fetches and revision in self.branches
        return self.branch(revision) if is_fetched else self.resolve(revision, "commits")

    def _fetch_branch(self, name: str) -> str | None:
        if name in self.branches and self.branches[name].alias_of:  # such as origin/HEAD
            name = self.branches[name].alias_of
        remote, _, name_there = name.partition("/")
        if remote not in self.remotes:
            remote = self.git.attempt("config", f"branch.{name}.remote") or "origin"
            name_there = name
        if remote not in self.remotes:
            return None
        commit = self._fetch(remote, f"refs/heads/{name_there}")
        if commit is None and self._was_on(remote, name_there, name):
            raise ConsoleError(
                f"{remote} no longer has the branch {name_there}, so your copy of it may be stale. "
                "Name the branch that took its place, or leave --fetch out to try your copy."
            )
        if commit is None:
            self.not_on_remote[name] = remote
        return commit

    def _was_on(self, remote: str, name_there: str, name: str) -> bool:
        upstream = self.git.attempt("config", f"branch.{name}.merge")
        return f"{remote}/{name_there}" in self.branches or upstream == f"refs/heads/{name_there}"

    def _fetch(self, remote: str, ref: str) -> str | None:
        """Brings a ref's objects into our store. None if the remote lacks it."""
        # A dry run brings the objects, and leaves even FETCH_HEAD as it is.
        no_refs = ["--dry-run", "--no-tags", "--no-recurse-submodules", "--refmap="]
        try:
            found = self.git("ls-remote", remote, ref).split()
            if not found:
                return None
            self.git("fetch", "-q", *no_refs, remote, ref)
        except GitError as error:
            raise ConsoleError(
                f"{ref} could not be fetched from {remote}. Check your access.\n{error.said}"
            ) from None
        return found[0]

    def is_pull_request_of(self, number: int, repository: str) -> bool:
        """Whether `pull_request` would take that of this `owner/name`, and no namesake."""
        for remote in (name for name in _USUAL_REMOTES if name in self.remotes):
            url = (self.git.attempt("config", f"remote.{remote}.url") or "").lower().rstrip("/")
            if f"/{url.removesuffix('.git').replace(':', '/')}".endswith(f"/{repository.lower()}"):
                return True
            if self._fetch(remote, f"refs/pull/{number}/head"):
                break
        return False

    def pull_request(self, number: int) -> str:
        remotes = [name for name in _USUAL_REMOTES if name in self.remotes]
        if not remotes:
            raise ConsoleError(
                f"pr: {self.git.root} has no remote origin. Add it, or give the patch as a branch."
            )
        for remote in remotes:
            if commit := self._fetch(remote, f"refs/pull/{number}/head"):
                # Our copy of the default branch may be older than where the pull request left it.
                if head := self._fetch(remote, "HEAD"):
                    self.branches["upstream/HEAD"] = Branch(head)
                return commit
        raise ConsoleError(
            f"pr: the remote origin has no pull request {number}. "
            "Check the number and `git remote -v`."
        )

    def _names_of_default(self, branch: str) -> list[str]:
        """What the default branch is called."""
        is_itself_a_default = _last_name(branch) in _DEFAULT_NAMES
        names = []
        for head in _REMOTE_HEADS:
            name = _last_name(self.branches[head].alias_of) if head in self.branches else ""
            # In a clone made of the patch's branch, HEAD points at that.
            if name and (is_itself_a_default or not branch.endswith(name)):
                names.append(name)
        if names:
            return names
        present = set(map(_last_name, self.branches))
        for name in _DEFAULT_NAMES:
            if name in present:
                return [name]
        return [self.git.attempt("config", "init.defaultBranch") or "develop"]

    def _tips_of_default(self, branch: str, with_itself: bool = False) -> list[str]:
        """A local copy of the default branch may be behind a remote's, or ahead of it."""
        copies = []
        for name in self._names_of_default(branch):
            copies += [name, *(f"{remote}/{name}" for remote in _USUAL_REMOTES)]
        for head in _REMOTE_HEADS:
            if head in self.branches and not self.branches[head].alias_of:
                copies.append(head)
        copies = [copy for copy in copies if with_itself or copy != branch]
        tips = [self.branches[copy].commit for copy in copies if copy in self.branches]
        return list(dict.fromkeys(tips))

    def local_branches(self) -> list[str]:
        """The one with the newest commit first."""
        options = ["--sort=-committerdate", "--format=%(refname:lstrip=2)"]
        return self.git("for-each-ref", *options, "refs/heads").split()

    def is_default(self, branch: str) -> bool:
        return branch in self._names_of_default(branch)

    def newest_default(self, branch: str) -> str | None:
        """Of the copies of the default branch, one that no other is ahead of."""
        tips = self._tips_of_default(branch)
        if len(tips) > 1:
            tips = self.git("merge-base", "--independent", *tips).split()
        return tips[0] if tips else None

    def _latest_shared(self, tip: str, others: list[str]) -> str | None:
        return self.git.attempt("merge-base", tip, *others) if others else None

    def shared_with_default(self, tip: str) -> str | None:
        """Its latest commit that the default branch has too."""
        tips = self._tips_of_default(self.current_branch() or tip, with_itself=True)
        return self._latest_shared(tip, tips)

    def left_default_at(self, branch: str, tip: str) -> str | None:
        return self._latest_shared(tip, self._tips_of_default(branch))

    def default_base(self, branch: str, tip: str) -> str:
        """Where the branch left the default one, for a branch that must have commits of its own."""
        fork = self.left_default_at(branch, tip)
        if fork == tip:
            raise ConsoleError(
                f"{branch} has no commit that the default branch lacks: it is already merged, "
                "or still empty. Set `base` to a revision from before the fix."
            )
        if fork is None:
            raise ConsoleError(
                f"Cannot tell where {branch} left the default branch. "
                f"Set `base` to that commit.{self._shallow_advice()}"
            )
        return fork

    def fork_point(self, branch: str, tip: str, bases: list[str]) -> str:
        """Where the branch's own changes start: where it left a base or the default branch."""
        fork = self._latest_shared(tip, bases + self._tips_of_default(branch))
        if fork in (tip, None):  # merged
            fork = self._latest_shared(tip, bases)
        if fork is None:
            raise ConsoleError(
                f"{branch} shares no history with the base. Check `base`.{self._shallow_advice()}"
            )
        return fork

    def commit_range(self, commits: str) -> tuple[str, str]:
        """The commit before the first, and the last."""
        old, dots, new = commits.replace("...", "..").partition("..")
        if not dots:
            tip = self._end_of_range(commits)
            return self.resolve(f"{tip}^", "commits"), tip
        start = self.resolve(old or "HEAD", "commits")
        if old.partition("/")[0] in self.remotes:  # as for a base, a local branch stays as it is
            start = self._end_of_range(old)
        tip = self._end_of_range(new or "HEAD")
        fork = self._latest_shared(tip, [start]) or start
        if fork == tip:
            raise ConsoleError(f"commits: {commits} holds no commit. Write it as OLDER..NEWER.")
        return fork, tip


def _last_name(branch: str) -> str:
    return branch.rpartition("/")[2]
