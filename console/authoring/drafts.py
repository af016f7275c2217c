"""Makes up a recipe's data from a bug report, a branch, or the work in progress."""

import os
from collections import Counter
from pathlib import Path

from console.authoring import github
from console.authoring.bug_reports import failing_tests
from console.authoring.mentions import Mention
from console.authoring.toml_writer import to_toml
from console.authoring.touched_tests import changed_tests, related_test_files
from console.base.files import write_whole
from console.base.secret_values import is_secret_name, secrets_in_urls
from console.errors import ConsoleError
from console.model.file_kinds import is_compiled
from console.model.test_ids import parse_entry
from console.recipe.checker import Table
from console.trees.changes import WorkInProgress, work_in_progress
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.sources import open_repository


def draft(
    report: str = "",
    *,
    branch: str = "",
    pr: int = 0,
    base: str = "",
    title: str = "",
    issue: str = "",
) -> Table:
    given = {"title": title, "issue": issue, "base": base}
    data: Table = {key: value for key, value in given.items() if value}
    data["item"] = items_for(failing_tests(report))
    if branch or pr:
        refs = Refs(open_repository(Path.cwd()))
        tip = refs.pull_request(pr) if pr else refs.branch(branch)
        name = branch or f"pr-{pr}"
        fork = refs.fork_point(name, tip, [_base_of(refs, name, tip, base)])
        data["patch"] = [{"pr": pr} if pr else {"branch": branch}]
        _add_tests_of_change(data, refs.git, fork, tip)
    if report.strip() and not data["item"]:
        raise ConsoleError(
            "No failing test was found in that text. "
            "Paste the part that names it, such as a FAILED line."
        )
    return data


def issue_named(text: str) -> github.Issue | None:
    if github.parse_issue(text) is None:
        return None
    try:
        remotes = Refs(open_repository(Path.cwd())).remote_urls()
    except ConsoleError:
        remotes = []
    return github.locate(text, remotes)


def draft_from_issue(
    issue: github.Issue, *, branch: str = "", pr: int = 0, base: str = ""
) -> Table:
    title, text = github.read_issue(issue)
    link = issue.short if issue.site == github.PUBLIC_SITE else issue.url
    return draft(text, branch=branch, pr=pr, base=base, title=title, issue=link)


def items_for(mentions: list[Mention]) -> list[Table]:
    namesakes = Counter(mention.name for mention in mentions)
    items = []
    for mention in mentions:
        is_unique = namesakes[mention.name] == 1
        item: Table = {"name": mention.name if is_unique else mention.entry}
        item["tests"] = [mention.entry]
        if mention.keywords:
            item["args"] = ["-k", mention.keywords]
        if mention.error:
            item["expect"] = mention.expect
        if env := {name: value for name, value in mention.env.items() if _is_public(name, value)}:
            item["env"] = env
        items.append(item)
    return items


def _is_public(variable: str, value: str) -> bool:
    return not (is_secret_name(variable) or secrets_in_urls(value))


def save(data: Table, target: Path) -> None:
    """Half a recipe could be a valid one, with fewer tests."""
    text = to_toml(_with_repo(data, target)).encode()
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists() and not target.is_file():  # such as /dev/stdout
        target.write_bytes(text)
    else:
        write_whole(target.resolve(), text)


def _with_repo(data: Table, target: Path) -> Table:
    """A recipe saved outside the current repository must say where that is."""
    try:
        root = open_repository(Path.cwd()).root
    except ConsoleError:
        return data
    if target.resolve().is_relative_to(root):
        return data
    return {"repo": str(root), **data}


def for_verify(tests: list[str], base: str) -> Table:
    """The uncommitted work against HEAD or, with none, the current branch against its base."""
    git = open_repository(Path.cwd())
    refs = Refs(git)
    head = refs.resolve("HEAD", "base")
    work = work_in_progress(git, recipe=None)
    data: Table
    if _is_a_patch(git, head, work):
        data = {"title": "Uncommitted work", "patch": [{"uncommitted": True}]}
        old, new = head, work.tree
    else:
        branch = refs.current_branch() or head[:12]
        try:
            start = _base_of(refs, branch, head, base)
        except ConsoleError as error:
            raise ConsoleError(f"There is no uncommitted work to verify. {error}") from None
        data = {"title": git.subject(head) or "Verify", "patch": [{"branch": branch}]}
        old, new = refs.fork_point(branch, head, [start]), head

    data["item"] = [{"name": t, "tests": [_from_root(t, git.root)]} for t in dict.fromkeys(tests)]
    if not tests:
        _add_tests_of_change(data, git, old, new)
    if not data["item"]:
        raise ConsoleError(
            "The patch adds or changes no test. "
            "Name the test that shows the bug: console verify TEST"
        )
    return data


def _is_a_patch(git: Repository, head: str, work: WorkInProgress) -> bool:
    """A stray log or an earlier summary is not."""
    for path in git.changes(head, work.tree):
        if path not in work.untracked or path.endswith(".py") or is_compiled(path):
            return True
    return False


def _base_of(refs: Refs, branch: str, tip: str, given: str) -> str:
    if given:
        return refs.resolve(given, "base")
    return refs.default_base(branch, tip)


def _add_tests_of_change(data: Table, git: Repository, old: str, new: str) -> None:
    def function_of(entry: str) -> tuple[str, ...]:
        return parse_entry(entry).names[-1:]

    known = {function_of(entry) for item in data["item"] for entry in item["tests"]}
    changed = [entry for entry in changed_tests(git, old, new) if function_of(entry) not in known]
    # One item, as a change often edits tests that never failed beside the one that shows the bug.
    if len(changed) == 1:
        data["item"].append({"name": changed[0].rpartition("::")[2], "tests": changed})
    elif changed:
        data["item"].append({"name": "tests that the patch adds or changes", "tests": changed})
    data["sweep"] = []
    if files := related_test_files(git, old, new):
        data["sweep"].append({"name": "related tests", "tests": files})


def _from_root(test: str, root: Path) -> str:
    """On a command line, paths start at the current folder."""
    path, separator, rest = test.partition("::")
    if not os.path.exists(path):
        return test
    return os.path.relpath(Path(path).parent.resolve() / Path(path).name, root) + separator + rest
