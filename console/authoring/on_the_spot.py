"""The recipes that `verify`, `reproduce` and `bisect` make up, and never write down."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from console.authoring import drafts
from console.authoring.branch_or_test import may_be_a_test, names_a_branch
from console.authoring.known_tests import KnownTests
from console.authoring.reports.locating import locate
from console.authoring.reports.mentions import mentions_in
from console.authoring.reports.scripts import Reproducer, of_script, of_tracked_script
from console.authoring.toml_writer import Draft
from console.base.text import listed
from console.errors import ConsoleError
from console.model.error_texts import NO_GPU
from console.model.file_kinds import is_test_module
from console.model.test_ids import file_of
from console.recipe.checker import MAX_FILE_SIZE, Table
from console.recipe.load import read_recipe
from console.recipe.model import Options, word_for_patch
from console.run.planning.candidates import Candidates
from console.run.planning.earlier_results import go_on_from_last_verify
from console.run.planning.plan import Plan, command_line, make_plan
from console.saved_text import read_text
from console.trees.filling.filler import Filler
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.sources import current_repository
from console.trees.work import is_work_tree, start_of_work, work_in_progress

_REPORT_SUFFIXES = (".txt", ".log", ".md", ".xml")
_PLAIN_VALUE = re.compile(r"(?!-)[\w.,:+=-]*")


class Work(NamedTuple):
    """The user's work in progress."""

    data: Table  # a recipe's title and patch
    old: str
    new: str
    secrets: list[str]  # untracked files that were left out for that reason
    remarks: list[str] = []
    inside: list[str] = []  # the files that are edited in submodules


def plan(words: list[str], data: Table, options: Options, remarks: Sequence[str] = ()) -> Plan:
    """`words` are the command's name and arguments."""
    is_verify = words[0] == "verify"
    options = options._replace(
        is_verify=is_verify, takes_edited_tests=not (is_verify or options.base)
    )
    recipe = read_recipe(data, Path.cwd(), options)
    made = make_plan(recipe, command_line([*words, *options.as_flags()], recipe))
    made.manifest = made.manifest._replace(notices=[*remarks, *made.manifest.notices])
    if recipe.options.is_verify:
        go_on_from_last_verify(made)
    return made


def for_verify(words: list[str], options: Options) -> Draft:
    """`words` are tests, of which the first may be a branch."""
    git = current_repository()
    refs = Refs(git, options.fetch)
    branch = words[0] if words and names_a_branch(words[0], refs) else ""
    tests = words[1:] if branch else words
    items = [{"name": t, "tests": [_from_root(t, git.root)]} for t in dict.fromkeys(tests)]
    if branch in ("", "HEAD", refs.current_branch()):
        work = find_work(git, options, "verify")
    else:
        work = _work_on(branch, refs, options)
    if work is None:
        return Draft(for_candidates(items, options))
    data = work.data | {"item": items}
    if not tests:
        _add_tests_of(work, data, git)
    return Draft(data, work.remarks)


def _add_tests_of(work: Work, data: Table, git: Repository) -> None:
    if withheld := list(filter(is_test_module, work.secrets)):
        raise ConsoleError(
            f"{listed(withheld)} seems to hold a secret, so its tests cannot be sent along. "
            "If it holds none, `git add` it. Else have git ignore it, or name the tests to run."
        )
    drafts.add_tests_of_change(data, git, work.old, work.new, inside=work.inside)


def plan_for_patch(patch: Table, options: Options, bug: Table) -> Plan:
    """As `verify` does. It also runs the tests that `bug`, an earlier run's recipe, names."""
    git = current_repository()
    items = [item for item in bug.get("item", []) if not item.keys() & {"find", "patches"}]
    about = {key: bug[key] for key in ("title", "issue") if key in bug and "issue" in bug}
    options = options._replace(candidates=[], patches=[], items=[])
    words, remarks = ["verify"], []
    if "branch" in patch:
        work: Work | None = _work_on(patch["branch"], Refs(git), options)
        words.append(patch["branch"])
    else:
        work = find_work(git, options, "verify") if "uncommitted" in patch else None
    if work:
        data, remarks = work.data | {"item": list(items)}, work.remarks
        _add_tests_of(work, data, git)
    else:
        options = options._replace(candidates=[patch])
        data = for_candidates([], options)
        data["item"] = items + data["item"]
    made = plan(words, data | about, options, remarks)
    if items:  # no one command does the same. The summary has the recipe
        made.manifest = made.manifest._replace(command="console tui")
    return made


def _work_on(branch: str, refs: Refs, options: Options) -> Work:
    tip = refs.branch(branch)
    start = drafts.base_of(refs, branch, tip, options.base)
    fork = refs.fork_point(branch, tip, [start])
    data = {"title": refs.git.first_subject(fork, tip) or branch, "patch": [{"branch": branch}]}
    return Work(data, fork, tip, secrets=[])


def find_work(
    git: Repository, options: Options, verb: str, commands: str = "", only_commits: bool = False
) -> Work | None:
    """The current branch's commits with the uncommitted work. On the default branch, either.

    None if there is neither, and `--try` names patches.
    """
    refs = Refs(git)
    head = refs.resolve("HEAD", "base")
    branch = refs.current_branch() or "HEAD"
    fork = start_of_work(refs, options.base)
    work = work_in_progress(git, fork or head, commands)
    secrets = work.untracked.secrets
    patch: Table = {"branch": branch, "uncommitted": not only_commits}
    if branch == "HEAD":
        patch["name"] = head[:12]
    if work.is_empty or only_commits:
        try:
            start = drafts.base_of(refs, patch.get("name", branch), head, options.base)
        except ConsoleError as error:
            if options.candidates:
                return None
            lines = [f"There is no uncommitted work to {verb}. {error}"]
            raise ConsoleError("\n".join(lines + work.untracked.notices("the work"))) from None
        fork = refs.fork_point(branch, head, [start])
        data = {"title": git.first_subject(fork, head) or verb.capitalize(), "patch": [patch]}
        return Work(data, fork, head, secrets)
    if fork and fork != head:
        title = f"{git.first_subject(fork, head) or branch}, and uncommitted work"
        return Work({"title": title, "patch": [patch]}, fork, work.tree, secrets, [], work.inside)
    # A branch that is named has its later commits tried too, when the run is repeated.
    patch = patch | {"name": "uncommitted"} if fork else {"uncommitted": True}
    remarks = [] if fork else _on_untried_commits(refs, branch, head)
    data = {"title": "Uncommitted work", "patch": [patch]}
    return Work(data, head, work.tree, secrets, remarks, work.inside)


def _on_untried_commits(refs: Refs, branch: str, head: str) -> list[str]:
    if not refs.is_default(branch):
        return [f"It is unknown where {branch} began, so its commits were not tried. Set `--base`."]
    if refs.left_default_at(branch, head) not in (None, head):
        return [f"The unpushed commits on {branch} are part of the base, and were not tried."]
    return []


def title_of_candidates(options: Options) -> str:
    return ", ".join(
        Path(table["file"]).name if "file" in table else word_for_patch(table)
        for table in options.candidates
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


def for_reproduce(
    targets: list[str], base: str, read_report: Callable[[str], str]
) -> tuple[Draft, list[str]]:
    """Each target is a test, a script, a report's file, or an issue.

    Also returns the lines that reports would have run, which need the user's yes.
    """
    git = current_repository()
    commit = Refs(git).resolve(base or "HEAD", "base")
    work = [] if base or not is_work_tree(git) else [work_in_progress(git).tree]
    known = KnownTests(git, [commit, *work])
    commit = Filler(git, git.root).tree(commit)  # a target may lie in a submodule
    data: Table = {}
    items: dict[str, Table] = {}
    remarks = []
    pasted = []
    for target in dict.fromkeys(targets):
        if not os.path.exists(target) and (issue := drafts.issue_named(target)):
            found = drafts.draft_from_issue(issue, drafts.Change(base=base))
            pasted += _code_in(found)
        elif _is_a_report(target, git, commit):
            found = drafts.from_report(read_report(target) or ".", known)
            pasted += _code_in(found)
        else:
            found = Draft({"item": [_item_for(target, git, commit, known)]})
        data = found.data | data
        remarks += found.remarks
        for item in found.data["item"]:
            while items.setdefault(item["name"], item) != item:
                item = item | {"name": f"{item['name']} ({target})"}
    if len(items) > 1:
        data.setdefault("title", f"{next(iter(items))} and {len(items) - 1} more")
    return Draft(data | {"item": list(items.values())}, remarks), pasted


def plan_for_pasted(text: str, options: Options) -> tuple[Plan, list[str]]:
    """As `reproduce` does. Also returns the lines that need the user's yes."""
    word = text.strip() if len(text.split()) == 1 else ""
    is_target = word and (
        drafts.issue_named(word) or may_be_a_test(word, Refs(current_repository()))
    )
    target = word if is_target else "-"

    def read_report(source: str) -> str:
        return text if source == "-" else read_text(Path(source), "report", MAX_FILE_SIZE)

    draft, commands = for_reproduce([target], "", read_report)
    data = draft.data | {"item": list(map(to_show_absence, draft.data["item"]))}
    return plan(["reproduce", target], data, options, draft.remarks), commands


def to_show_absence(item: Table) -> Table:
    """A test may need its neighbours, and a script may pass over the bug where it finds no GPU."""
    if "tests" in item:
        return item | {"try_in_order": True}
    if re.search(NO_GPU, item["command"]):  # it says so, and exits with 0
        item = {"fail_regex": NO_GPU} | item
    if found := re.search(r"torch\.(cuda|xpu)\.is_available", item["command"]):
        lack = (
            "No CUDA GPUs are available" if found[1] == "cuda" else "No XPU devices are available"
        )
        check = shlex.quote(f"import torch; assert {found[0]}(), {lack!r}")
        return item | {"command": f'{item["command"]} && "$CONSOLE_PYTHON" -c {check}'}
    return item


def _code_in(report: Draft) -> list[str]:
    """Its commands, and any variable with more than a plain word, as that can hold one too."""
    lines = []
    for item in report.data["item"]:
        for name, value in item.get("env", {}).items():
            if "command" in item or not _PLAIN_VALUE.fullmatch(value):
                lines.append(f"{name}={value}")
        if "command" in item:
            lines.append(item["command"])
    return lines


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
            return _item_of_script(of_script(source, Path(target).name))
        if entry not in known.test_files and b"def test" not in tracked:
            return _item_of_script(
                of_tracked_script(entry, read_text(Path(target), "script", MAX_FILE_SIZE))
            )
    mentions = mentions_in(entry)
    is_one_name = len(mentions) == 1 and (mentions[0].start, mentions[0].end) == (0, len(entry))
    may_be_pasted = is_one_name and "/" in entry and git.file_at(commit, file_of(entry)) is None
    if may_be_pasted and (located := locate(mentions[0], known, set())).files:
        entry = located.entry  # as pasted from a log, its path may start anywhere
    return {"name": target, "tests": [entry]}


def _item_of_script(script: Reproducer) -> Table:
    """One that checks nothing can show the bug, but not that it is gone."""
    return drafts.item_of(script) | ({} if script.has_checks else {"good_output": ""})


def _from_root(test: str, root: Path) -> str:
    """On a command line, paths start at the current folder."""
    path, separator, rest = test.partition("::")
    if not os.path.exists(path):
        return test
    return os.path.relpath(Path(path).parent.resolve() / Path(path).name, root) + separator + rest
