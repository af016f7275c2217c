"""The recipe that `measure` makes up."""

import os
import shlex
from pathlib import Path

from console.authoring.on_the_spot import find_work, title_of_candidates
from console.base.text import one_line
from console.errors import ConsoleError
from console.model.file_kinds import is_source, matcher_of_benchmarks
from console.recipe.checker import Table
from console.recipe.model import Options
from console.run.planning.own_files import scripts_of_measure
from console.trees.repository import Repository
from console.trees.sources import current_repository
from console.trees.work import WorkInProgress, work_in_progress

_SCRATCH = "untracked-benchmark"


def for_measure(words: list[str], keys: Table, options: Options) -> tuple[Table, Options]:
    git = current_repository()
    command = words[0] if len(words) == 1 else " ".join(_in_tree(word, git) for word in words)
    table = {"name": one_line(command), "command": command, **keys}
    if (here := os.path.relpath(Path.cwd().resolve(), git.root)) != ".":
        table["command"] = f"cd {shlex.quote(here)} && {command}"
    if "results" in keys and not keys["results"].startswith("~"):
        results = Path(os.path.normpath(git.root / here / keys["results"]))
        is_in_tree = results.is_relative_to(git.root)
        table["results"] = str(results.relative_to(git.root) if is_in_tree else results)
    options = options._replace(items=[table["name"]])  # the project's sweeps are for `verify`

    uncommitted = work_in_progress(git, commands=table["command"])
    is_scratch = "benchmark_files" not in keys and _is_only_a_script(git, uncommitted, table)
    try:
        work = find_work(git, options, "measure", table["command"], only_commits=is_scratch)
    except ConsoleError as error:
        if not is_scratch:
            raise
        raise ConsoleError(f"{error} The untracked benchmark is no patch by itself.") from None
    data = (work.data if work else {"title": title_of_candidates(options)}) | {"measure": [table]}
    if not is_scratch:
        return data, options

    # Every side needs the script, so each patch is put on top of it.
    patches = [*data.get("patch", []), *options.candidates]
    patches = [
        {"name": patch.get("branch") or Path(patch["file"]).stem, **patch, "on": _SCRATCH}
        for patch in patches
    ]
    data["patch"] = [{"name": _SCRATCH, "uncommitted": True}, *patches]
    names = [patch["name"] for patch in patches]
    return data, options._replace(candidates=[], patches=names)


def _is_only_a_script(git: Repository, work: WorkInProgress, table: Table) -> bool:
    """Whether all that is uncommitted is a benchmark that was never added to git."""
    scripts = scripts_of_measure(table["command"], work.untracked.taken)
    is_benchmark = matcher_of_benchmarks(None, scripts, is_test=lambda path: False)
    return bool(scripts) and all(
        path in work.untracked.taken and (is_benchmark(path) or not is_source(path))
        for path in git.changes("HEAD", work.tree)
    )


def _in_tree(word: str, git: Repository) -> str:
    """A whole path into the work tree would lead both sides to the same code."""
    if word == "$CONSOLE_PYTHON":
        return f'"{word}"'
    is_in_tree = os.path.isabs(word) and Path(word).is_relative_to(git.root)
    # A virtual environment may lie there too, and git ignores that.
    if is_in_tree and git.attempt("check-ignore", "-q", "--", word) is None:
        return f'"$CONSOLE_TREE"/{shlex.quote(os.path.relpath(word, git.root))}'
    return shlex.quote(word)
