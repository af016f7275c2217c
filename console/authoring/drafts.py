"""Makes up a recipe's data from a bug report and a branch."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from console.authoring import github
from console.authoring.known_tests import KnownTests
from console.authoring.reports.errors import Error
from console.authoring.reports.findings import read_report
from console.authoring.reports.launches import Launch
from console.authoring.reports.scripts import Reproducer
from console.authoring.toml_writer import Draft, to_toml
from console.base.files import write_whole
from console.base.secret_values import secrets_in_command, secrets_in_urls
from console.base.text import listed, shorten
from console.errors import ConsoleError
from console.model.file_kinds import is_test_module, matcher_of_tests
from console.model.test_ids import file_of, name_in_file
from console.model.titles import NAMES_BY_FIND
from console.model.vocabulary import Find
from console.recipe.checker import Table
from console.recipe.overrides import DEFAULT_BUDGET
from console.recipe.project import project_around
from console.run.planning.related.sources import Sources
from console.run.planning.related.ties import TieFinder, changes_only_prose, edited_functions
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.sites import PUBLIC_SITE, site_of_issue
from console.trees.sources import current_repository, remotes_around

_NO_TEST = "No failing test was found in that text."


class Change(NamedTuple):
    """The patch that a draft is for, if any."""

    branch: str = ""
    pr: int = 0
    base: str = ""
    stack: bool = False


_NO_CHANGE = Change()


def draft(report: str = "", change: Change = _NO_CHANGE, about: Table | None = None) -> Draft:
    """`about` has keys for the top of the recipe."""
    data = (about or {}) | ({"base": change.base} if change.base else {})
    if not (change.branch or change.pr):
        found = from_report(report, tests_known_at(change.base) if report else KnownTests())
        return found._replace(data=data | found.data)

    refs = Refs(current_repository())
    tip = refs.pull_request(change.pr) if change.pr else refs.branch(change.branch)
    name = change.branch or f"pr-{change.pr}"
    start = base_of(refs, name, tip, change.base)
    fork = refs.fork_point(name, tip, [start])
    known = KnownTests(refs.git, [start, tip] if report else [])
    found = from_report(report, known, may_be_empty=True)
    data |= found.data
    if change.stack:
        commits = f"{fork[:12]}..{change.branch or tip}"
        data.setdefault("base", start[:12])
        data["patch"] = [{"name": name, "commits": commits, "stack": True}]
        _add_tests_of_stack(data, refs.git, name, fork, tip)
    else:
        data["patch"] = [{"pr": change.pr} if change.pr else {"branch": change.branch}]
        add_tests_of_change(data, refs.git, fork, tip)
        found.remarks.extend(_on_tests_of_change(refs.git, fork, tip))
    return found._replace(data=data)


def tests_known_at(revision: str) -> KnownTests:
    """A recipe can be drafted far from its repository, too."""
    with contextlib.suppress(ConsoleError):
        git = current_repository()
        return KnownTests(git, [Refs(git).resolve(revision or "HEAD", "base")])
    return KnownTests()


def from_report(report: str, known: KnownTests, may_be_empty: bool = False) -> Draft:
    findings = read_report(report, known)
    remarks = findings.remarks
    namesakes = Counter(test.name for test in findings.tests)
    items: list[tuple[Table, Error | None]] = []
    for test in findings.tests:
        entry, keywords = test.located.entry, test.keywords
        name = test.name if namesakes[test.name] == 1 else f"{entry} {keywords}".strip()
        args = ["-k", keywords] if keywords else []
        item: Table = {"name": name, "tests": [entry], "args": args, "env": test.env}
        if test.launch:
            args += test.launch.needed_arguments
            item |= _keys_of_launch(test.launch, findings.uses_gpus)
        items.append((item, test.error))
    for reproducer in findings.reproducers:
        error = findings.error_of_reproducers
        if error and error.type in reproducer.quoted.good:  # the bug is that it is not raised
            error = None
        keys = _keys_on_output(reproducer, error, findings.is_of_a_crash)
        items.append((item_of(reproducer) | keys, error))
        if "bad_output" in keys and not reproducer.has_checks:
            remarks.append(
                f"The {reproducer.name} asserts nothing, so it is judged by what it prints. "
                "An `assert` would be surer."
            )
    if report.strip() and not items:
        if not may_be_empty:
            advice = "Paste the part that names it, such as a FAILED line, or a whole script."
            raise ConsoleError("\n".join([f"{_NO_TEST} {advice}", *remarks]))
        remarks.append(f"{_NO_TEST} The draft has only what the patch suggests.")

    tables: dict[str, Table] = {}
    cut_errors = {}
    for item, error in items:
        if error and not any(_secrets_in(str(error))):
            item["expect"] = error.expect
            if error.is_cut:
                cut_errors[item["name"]] = shorten(str(error), 300)
        filled = {key: value for key, value in item.items() if value or key.endswith("_output")}
        tables.setdefault(item["name"], filled)
    return Draft({"item": list(tables.values())}, remarks, cut_errors)


def _keys_of_launch(launch: Launch, uses_gpus: bool) -> Table:
    """A launcher gets executed, so it holds none of the report's own text."""
    if launch.program == "torchrun":
        return {"ranks": launch.ranks}
    keys: Table = {"launcher": f"{launch.program} -n {launch.ranks}"}
    return keys | ({"gpus": launch.ranks} if uses_gpus and launch.ranks > 1 else {})


def _keys_on_output(reproducer: Reproducer, error: Error | None, is_of_a_crash: bool) -> Table:
    """Where a script's exit code does not tell whether the bug shows."""
    quoted = reproducer.quoted
    bad, good = ("" if any(_secrets_in(text)) else text for text in (quoted.bad, quoted.good))
    if not reproducer.has_checks and ((bad and quoted.is_sure) or not (error or is_of_a_crash)):
        return {"bad_output": bad, "good_output": good}
    if error and error.expect and reproducer.swallows_errors and not any(_secrets_in(str(error))):
        return {"fail_regex": re.escape(error.expect)}
    if (
        reproducer.has_checks and bad and (quoted.is_sure or not error)
    ):  # they may check another thing
        lines = [
            r"[ \t]+".join(map(re.escape, line.split())) for line in bad.split("\n") if line.strip()
        ]
        return {"fail_regex": r"^\s*" + r"\s+".join(lines) + r"\s*$"}
    return {"good_output": good} if reproducer.swallows_errors and not error else {}


def _secrets_in(text: str) -> list[object]:
    return [*secrets_in_urls(text, is_prose=True), *secrets_in_command(text)]


def item_of(reproducer: Reproducer) -> Table:
    item: Table = {"name": reproducer.name, "command": reproducer.command}
    if reproducer.env:
        item["env"] = reproducer.env
    if reproducer.gpus > 1:
        item["gpus"] = reproducer.gpus
    return item


def issue_named(text: str) -> github.Issue | None:
    if github.parse_issue(text) is None:
        return None
    return github.locate(text, site_of_issue(text, remotes_around(Path.cwd())))


def draft_from_issue(issue: github.Issue, change: Change = _NO_CHANGE) -> Draft:
    title, text = github.read_issue(issue)
    sites = {issue.site, site_of_issue(issue.short, remotes_around(Path.cwd())) or PUBLIC_SITE}
    link = issue.short if sites == {PUBLIC_SITE} or not issue.repository else issue.url
    return draft(text, change, about={"title": title, "issue": link})


def save(draft: Draft, target: Path) -> None:
    """Half a recipe could be a valid one, with fewer tests."""
    text = to_toml(draft._replace(data=_with_repo(draft.data, target))).encode(errors="replace")
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists() and not target.is_file():  # such as /dev/stdout
        target.write_bytes(text)
    else:
        write_whole(target.resolve(), text)


def _with_repo(data: Table, target: Path) -> Table:
    """A recipe saved outside the current repository must say where that is."""
    try:
        root = current_repository().root
    except ConsoleError:
        return data
    if target.resolve().is_relative_to(root):
        return data
    return {"repo": str(root), **data}


def base_of(refs: Refs, branch: str, tip: str, given: str) -> str:
    if given:
        return refs.resolve(given, "base")
    return refs.default_base(branch, tip)


def add_tests_of_change(
    data: Table, git: Repository, old: str, new: str, patch: str = "", inside: Sequence[str] = ()
) -> None:
    """Items that find the patch's tests, and a sweep. With `patch`, they are for that one alone.

    `inside` are the files that it edits in submodules.
    """
    changed = [path + "/" * change.is_submodule for path, change in git.changes(old, new).items()]
    changed, project = [*changed, *inside], project_around(git.root).data
    items: list[Table] = []
    if any(map(matcher_of_tests(None), changed)) or "test_files" in str(project):
        name = _name_for(_edited_tests(git, old, new), data["item"])
        items.append({"name": name, "find": Find.CHANGED.value})
    sweeps: list[Table] = [{"name": "related tests", "related": True, "budget": DEFAULT_BUDGET}]
    if not changes_only_prose(changed):
        items.append({"name": NAMES_BY_FIND[Find.NEWLY_PASSING], "find": Find.NEWLY_PASSING.value})
    elif project.get("sweep"):
        sweeps = []
    else:  # minutes of tests would tell no more about it
        sweeps[0]["budget"] = "10s"
    for section, tables in (("item", items), ("sweep", sweeps)):
        for table in tables if patch else ():
            table |= {"name": f"{table['name']} ({patch})", "patches": [patch]}
        data.setdefault(section, []).extend(tables)


def _edited_tests(git: Repository, old: str, new: str) -> list[str]:
    """As far as the sources tell. Each is an entry with no class, since others may inherit it."""
    functions = edited_functions(git, old, new, filter(is_test_module, git.changes(old, new)))
    names = [(file_of(function), function.rpartition("::")[2]) for function in functions]
    return list(dict.fromkeys(f"{path}::{name}" for path, name in names if name.startswith("test")))


def _name_for(edited: list[str], items: list[Table]) -> str:
    name = name_in_file(edited[0]) if len(edited) == 1 else ""
    is_free = name and all(item["name"] != name for item in items)
    return name if is_free else NAMES_BY_FIND[Find.CHANGED]


def _on_tests_of_change(git: Repository, old: str, new: str) -> list[str]:
    """A draft names no tests, since pytest tells them on the host. Its reader gets a preview."""
    changed = list(git.changes(old, new))
    ties = TieFinder(git, old, new, changed, Sources(git, new, changed)).all_ties()
    direct = {tie.path: None for tie in ties if tie.is_direct and is_test_module(tie.path)}
    found = {
        "The patch adds or edits": _edited_tests(git, old, new),
        "These are directly related to the patch, and always run:": list(direct),
    }
    return [f"{start} {listed(names, 20)}." for start, names in found.items() if names]


def _add_tests_of_stack(data: Table, git: Repository, name: str, fork: str, tip: str) -> None:
    is_test = matcher_of_tests(None)
    for number, commit in enumerate(git.commits_between(fork, tip), 1):
        part, parent = f"{name}.{number}", f"{commit}^"
        is_a_test_first = commit != tip and all(map(is_test, git.changes(parent, commit)))
        if not is_a_test_first:
            add_tests_of_change(data, git, git("rev-parse", parent), commit, part)
        elif tests := _edited_tests(git, parent, commit):  # any part may fix them
            title = f"{_name_for(tests, data['item'])} ({part})"
            data["item"].append({"name": title, "tests": tests})
