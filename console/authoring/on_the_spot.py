"""The recipes that `verify`, `reproduce` and `bisect` make up, and never write down."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from console.authoring import drafts
from console.authoring.known_tests import KnownTests
from console.authoring.reports.locating import locate
from console.authoring.reports.mentions import mentions_in
from console.authoring.reports.scripts import of_script
from console.authoring.toml_writer import Draft
from console.base.text import listed
from console.errors import ConsoleError
from console.recipe.checker import MAX_FILE_SIZE, Table
from console.recipe.load import read_recipe
from console.recipe.model import Options
from console.run.planning.candidates import Candidates
from console.run.planning.plan import Plan, make_plan
from console.saved_text import read_text
from console.trees import changes
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.sources import open_repository

_REPORT_SUFFIXES = (".txt", ".log", ".md", ".xml")


class Work(NamedTuple):
    """The user's work in progress."""

    data: Table  # a recipe's title and patch
    old: str
    new: str


def plan(words: list[str], data: Table, options: Options, remarks: Sequence[str] = ()) -> Plan:
    """`words` are the command's name and arguments."""
    recipe = read_recipe(data, Path.cwd(), options._replace(reach=words[0] == "verify"))
    made = make_plan(recipe, shlex.join(["console", *words, *options.as_flags()]))
    made.manifest = made.manifest._replace(notices=[*remarks, *made.manifest.notices])
    return made


def pasted_commands(draft: Draft, targets: Sequence[str]) -> list[str]:
    """What a report would have run, as opposed to a script that the user has named."""
    own_scripts = {Path(target).name for target in targets}
    lines = []
    for item in draft.data["item"]:
        if "command" in item and Path(item["name"]).name not in own_scripts:
            lines += [f"{name}={value}" for name, value in item.get("env", {}).items()]
            lines.append(item["command"])
    return lines


def for_verify(tests: list[str], options: Options) -> Table:
    git = open_repository(Path.cwd())
    items = [{"name": t, "tests": [_from_root(t, git.root)]} for t in dict.fromkeys(tests)]
    work = find_work(git, options, "verify", changes.work_in_progress(git, recipe=None))
    if work is None:
        return for_candidates(items, options)
    data = work.data | {"item": items}
    if not tests:
        drafts.add_tests_of_change(data, git, work.old, work.new)
    return data


def find_work(
    git: Repository, options: Options, verb: str, work: changes.WorkInProgress | None
) -> Work | None:
    """The uncommitted work against HEAD or, with none, the current branch against its base.

    None if there is neither, and `--try` names patches.
    """
    refs = Refs(git)
    head = refs.resolve("HEAD", "base")
    if work and changes.is_a_patch(git, head, work):
        data = {"title": "Uncommitted work", "patch": [{"uncommitted": True}]}
        return Work(data, head, work.tree)
    branch = refs.current_branch() or head[:12]
    try:
        start = drafts.base_of(refs, branch, head, options.base)
    except ConsoleError as error:
        if options.candidates:
            return None
        if work and work.submodules:
            raise ConsoleError(changes.on_changed_submodules(work.submodules)) from None
        raise ConsoleError(f"There is no uncommitted work to {verb}. {error}") from None
    data = {"title": git.subject(head) or verb.capitalize(), "patch": [{"branch": branch}]}
    return Work(data, refs.fork_point(branch, head, [start]), head)


def title_of_candidates(options: Options) -> str:
    return ", ".join(
        Path(name).name if "file" in one else name
        for one in options.candidates
        for name in one.values()
    )


def for_candidates(items: list[Table], options: Options) -> Table:
    """The work tree has no patch of its own, so those of `--try` are all."""
    data: Table = {"title": title_of_candidates(options), "item": items}
    if not items:
        only_patches = options._replace(items=[])
        candidates = Candidates(read_recipe({"sweep": [{}]}, Path.cwd(), only_patches))
        for name, candidate in candidates.by_name.items():
            patch = candidate.patch
            drafts.add_tests_of_change(
                data, candidates.git, patch.base, patch.commit or patch.base, name
            )
    return data


def for_reproduce(targets: list[str], base: str, read_report: Callable[[str], str]) -> Draft:
    """Each target is a test, a script, a report's file, or an issue."""
    git = open_repository(Path.cwd())
    commit = Refs(git).resolve(base or "HEAD", "base")
    known = KnownTests(git, [commit])
    data: Table = {}
    items: dict[str, Table] = {}
    remarks = []
    for target in dict.fromkeys(targets):
        if not os.path.exists(target) and (issue := drafts.issue_named(target)):
            found = drafts.draft_from_issue(issue, drafts.Change(base=base))
        elif _is_a_report(target, git, commit):
            found = drafts.from_report(read_report(target) or ".", known)
        else:
            found = Draft({"item": [_item_for(target, git, commit, known)]})
        data = found.data | data
        remarks += found.remarks
        for item in found.data["item"]:
            while items.setdefault(item["name"], item) != item:
                item = item | {"name": f"{item['name']} ({target})"}
    if len(items) > 1:
        data.setdefault("title", f"{next(iter(items))} and {len(items) - 1} more")
    if not base and (edited := changes.edited_paths(git)):
        remarks.append(
            f"This ran on HEAD, without the uncommitted edits to {listed(edited, 5)}. "
            "`console verify` tries those."
        )
    return Draft(data | {"item": list(items.values())}, remarks)


def _is_a_report(target: str, git: Repository, commit: str) -> bool:
    """One that is absent is a report too, so that the error says so."""
    if target.endswith(".toml"):
        raise ConsoleError(f"{target} is no test or report. Run a recipe with `console run`.")
    if target.endswith(".py") or os.path.isdir(target) or "::" in target:
        return False
    tracked = git.file_at(commit, _from_root(target, git.root)) or b""
    has_doctests = b"\n>>> " in tracked.replace(b"    ", b"")
    is_a_file = target == "-" or os.path.exists(target) or target.endswith(_REPORT_SUFFIXES)
    return is_a_file and not has_doctests


def _item_for(target: str, git: Repository, commit: str, known: KnownTests) -> Table:
    entry = _from_root(target, git.root)
    if target.endswith(".py") and os.path.isfile(target):
        tracked = git.file_at(commit, entry)
        if tracked is None:  # no side has it, so it goes along in the command
            source = read_text(Path(target), "script", MAX_FILE_SIZE)
            return drafts.item_of(of_script(source, Path(target).name))
        if entry not in known.test_files and b"def test" not in tracked:
            command = f'"$CONSOLE_PYTHON" "$CONSOLE_TREE"/{shlex.quote(entry)}'
            return {"name": entry, "command": command}
    mentions = mentions_in(entry)
    is_one_name = len(mentions) == 1 and (mentions[0].start, mentions[0].end) == (0, len(entry))
    if is_one_name and "/" in entry and (located := locate(mentions[0], known, set())).files:
        entry = located.entry  # as pasted from a log, its path may start anywhere
    return {"name": target, "tests": [entry]}


def _from_root(test: str, root: Path) -> str:
    """On a command line, paths start at the current folder."""
    path, separator, rest = test.partition("::")
    if not os.path.exists(path):
        return test
    return os.path.relpath(Path(path).parent.resolve() / Path(path).name, root) + separator + rest
