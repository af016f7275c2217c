"""The old commits at which an item with `reported_at` or `fixed_by` may be tried."""

from console.errors import ConsoleError
from console.model.job import History
from console.trees.refs import Refs


def find_history(
    refs: Refs, *, base: str, reported_at: str, fixed_by: str, bisect: bool
) -> History:
    if fixed_by:
        return _around_fix(refs, base, fixed_by)
    git = refs.git
    reported = refs.resolve(reported_at, "reported_at")
    if reported != base and git.is_ancestor(base, reported):
        raise ConsoleError(
            f"reported_at: {reported_at} is newer than the base. Choose a later `base`."
        )
    if reported == base or not bisect:
        return History(commits=[reported], subjects=[""], bisect=False)

    commits = [reported]
    # A release is often tagged on a side branch, and the bug may be on that branch only.
    fork = git.attempt("merge-base", reported, base)
    if fork and fork != reported:
        commits.append(fork)
    first_suspect = len(commits)
    subjects = [""] * first_suspect
    log = git(
        "log", "--reverse", "--first-parent", "--format=%H %s", f"{commits[-1]}..{base}", "--"
    )
    for line in filter(None, log.split("\n")):
        commit, _, subject = line.partition(" ")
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
