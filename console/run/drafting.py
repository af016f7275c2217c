"""Makes up a recipe's data from a bug report, a branch, or the work in progress."""

import os
from pathlib import Path
from typing import Any

from console.errors import ConsoleError
from console.evidence.naming import parse_entry
from console.evidence.paths import is_compiled
from console.recipe.draft import items_for
from console.recipe.reports import failing_tests
from console.run import github
from console.run.candidates import open_repository
from console.trees import touched
from console.trees.changes import work_in_progress
from console.trees.refs import Refs
from console.trees.repository import Repository

Table = dict[str, Any]


def _proposals(git: Repository, old: str, new: str, known: list[Table]) -> Table:
    named = [parse_entry(test).names[-1:] for item in known for test in item["tests"]]
    added = [test for test in touched.changed_tests(git, old, new) if parse_entry(test).names[-1:] not in named]
    # One item, since a change often edits tests that never failed beside the one that shows the bug.
    name = added[0].rpartition("::")[2] if len(added) == 1 else "tests that the patch adds or changes"
    files = touched.related_test_files(git, old, new)
    return {
        "item": known + ([{"name": name, "tests": added}] if added else []),
        "sweep": [{"name": "related tests", "tests": files}] if files else [],
    }


def draft(text: str = "", branch: str = "", pr: int = 0, base: str = "", title: str = "", issue: str = "") -> Table:
    data: Table = {key: value for key, value in (("title", title), ("issue", issue), ("base", base)) if value}
    data["item"] = items_for(failing_tests(text))
    if branch or pr:
        refs = Refs(open_repository(Path.cwd()))
        tip = refs.pull_request(pr) if pr else refs.branch(branch)
        name = branch or f"pr-{pr}"
        start = refs.resolve(base, "base") if base else refs.default_base(name, tip)
        data["patch"] = [{"pr": pr} if pr else {"branch": branch}]
        data |= _proposals(refs.git, refs.fork_point(name, tip, [start]), tip, data["item"])
    if text.strip() and not data["item"]:
        raise ConsoleError(
            "No failing test was found in that text. Paste the part that names it, such as a FAILED line."
        )
    return data


def draft_from_issue(issue: github.Issue, branch: str = "", pr: int = 0, base: str = "") -> Table:
    title, text = github.read_issue(issue)
    return draft(text, branch, pr, base, title, issue.short if issue.site == "github.com" else issue.url)


def with_repo(data: Table, target: Path) -> Table:
    """A recipe saved outside the current repository must say where that is."""
    try:
        root = open_repository(Path.cwd()).root
    except ConsoleError:
        return data
    return data if target.resolve().is_relative_to(root) else {"repo": str(root), **data}


def for_verify(tests: list[str], base: str) -> Table:
    git = open_repository(Path.cwd())
    refs = Refs(git)
    head = refs.resolve("HEAD", "base")
    work, untracked = work_in_progress(git, None)
    changed = git.fields("diff-tree", "-r", "-z", "--name-only", head, work)
    # A stray log or an earlier summary is not the patch.
    if any(path not in untracked or path.endswith(".py") or is_compiled(path) for path in changed):
        patch: Table = {"uncommitted": True}
        old, new, title = head, work, "Uncommitted work"
    else:
        branch = git.attempt("symbolic-ref", "-q", "--short", "HEAD") or head[:12]
        try:
            start = refs.resolve(base, "base") if base else refs.default_base(branch, head)
        except ConsoleError as error:
            raise ConsoleError(f"There is no uncommitted work to verify. {error}") from None
        patch, old, new, title = {"branch": branch}, refs.fork_point(branch, head, [start]), head, git.subject(head)
    data: Table = {"title": title or "Verify", "patch": [patch]}
    if tests:
        return data | {"item": [{"name": test, "tests": [_from_root(test, git.root)]} for test in dict.fromkeys(tests)]}
    data |= _proposals(git, old, new, [])
    if not data["item"]:
        raise ConsoleError("The patch adds or changes no test. Name the test that shows the bug: console verify TEST")
    return data


def _from_root(test: str, root: Path) -> str:
    """On a command line, paths start at the current folder."""
    path, separator, rest = test.partition("::")
    if os.path.exists(path):
        return os.path.relpath(Path(path).parent.resolve() / Path(path).name, root) + separator + rest
    return test
