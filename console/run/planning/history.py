"""The old commits at which an item with `reported_at`, `fixed_by` or `worked_at` may be tried."""

import re

from console.errors import ConsoleError
from console.model.job import History
from console.trees.refs import Refs


def find_history(
    refs: Refs, *, base: str, reported_at: str, fixed_by: str, worked_at: str, bisect: bool
) -> History:
    if fixed_by:
        return _around_fix(refs, base, fixed_by)
    git = refs.git
    key, revision = ("worked_at", worked_at) if worked_at else ("reported_at", reported_at)
    if (
        worked_at
        and re.fullmatch(r"\d+(\.\d+)+", revision)
        and not git.attempt("rev-parse", "-q", "--verify", revision)
    ):
        raise ConsoleError(
            f"{key}: there is no revision {revision}. Give a tag as it is written, such as "
            f"v{revision}. For a package's release, add `--package NAME`."
        )
    reported = refs.resolve(revision, key)
    if reported != base and git.is_ancestor(base, reported):
        raise ConsoleError(f"{key}: {revision} is newer than the base. Choose a later `base`.")
    if worked_at and reported == base:
        raise ConsoleError(f"{key}: {revision} is the base itself. Choose an older revision.")
    if reported == base or not bisect:
        return History(commits=[reported], subjects=[""], bisect=False)

    commits = [reported]
    # A release is often tagged on a side branch, and the bug may be on that branch only.
    fork = git.attempt("merge-base", reported, base)
    if fork and fork != reported:
        commits.append(fork)
    first_suspect = len(commits)
    subjects = [""] * first_suspect
    since = f"{commits[-1]}..{base}"
    # If it was merged from a side branch, the commits before that merge never had its state.
    descendants = set(git("rev-list", "--ancestry-path", since, "--").split())
    log = git("log", "--reverse", "--first-parent", "--format=%H %s", since, "--")
    for line in log.split("\n"):
        commit, _, subject = line.partition(" ")
        if commit in descendants:
            commits.append(commit)
            subjects.append(subject)
    return History(commits=commits, subjects=subjects, first_suspect=first_suspect)


def _around_fix(refs: Refs, base: str, fixed_by: str) -> History:
    fix = refs.resolve(fixed_by, "fixed_by")
    if not refs.git.is_ancestor(fix, base):
        raise ConsoleError(
            f"fixed_by: the base does not have {fixed_by}. Try it as a patch, with `commits`."
        )
    parent = refs.resolve(f"{fix}^", "fixed_by")
    return History(commits=[parent, fix], subjects=["", refs.git.subject(fix)], ends_at_base=False)
