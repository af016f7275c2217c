"""The files that an item runs, and the plugins that a `conftest.py` loads.

They are tests wherever they lie. Otherwise a patch could loosen one, and pass for a fix.
"""

import contextlib
import posixpath
import re
import shlex
from collections.abc import Collection

from console.model.job import Host, Question
from console.model.test_ids import parse_entry
from console.questions.table import kind_of
from console.recipe.model import Recipe
from console.trees.repository import Repository

_SCRIPT = re.compile(
    r"([\w./-]+\.(?:py|sh))\b"  # any word with such an ending
    r"|(?:^|[;&|]|\b(?:bash|sh|source|python[\d.]*) )\s*([\w.][\w./-]*)",  # whatever is run
    re.MULTILINE,
)
END_OF_SCRIPT = "END_OF_SCRIPT"  # of the here-document in which a draft carries a script
# A report's script is Python. A file that it speaks of is no more a test for that.
_DRAFTED_SCRIPT = re.compile(rf"<<'({END_OF_SCRIPT}_*)'\n.*?\n\1\n", re.DOTALL)
_MODULE = re.compile(r"\s-m\s*([\w.]+)")
_TREE = re.compile(r"""["']?\$\{?CONSOLE_TREE\}?["']?/""")
_ENTERED = re.compile(r"""(?:\bcd|\bpushd|\s-C)\s+["']?([\w./-]+)""")
_PLUGINS = re.compile(r"^pytest_plugins\b[^=\n]*=\s*(\[[^\]]*|\([^)]*|.*)", re.MULTILINE)
_QUOTED = re.compile(r"""["']([\w.]+)["']""")


def plugins_setting(source: str) -> str:
    """What a Python file assigns to `pytest_plugins`, as it is written."""
    return " ".join(_PLUGINS.findall(source))


def plugins_of_conftests(git: Repository, commit: str) -> list[str]:
    """Paths from the tree's root. Not all of them need exist."""
    paths = []
    # pytest takes the setting only from a conftest.py near the root.
    places = ["conftest.py", ":(glob)*/conftest.py"]
    listing = git.attempt("grep", "-lz", "^pytest_plugins", commit, "--", *places) or ""
    for conftest in filter(None, listing.split("\0")):
        text = git.raw("cat-file", "blob", conftest).decode(errors="replace")
        folders = {"", "src", posixpath.dirname(conftest.partition(":")[2])}
        for module in _QUOTED.findall(plugins_setting(text)):
            paths += [
                posixpath.join(folder, module.replace(".", "/") + ".py") for folder in folders
            ]
    return sorted(paths)


def _scripts_in(command: str) -> list[str]:
    without_drafts = _DRAFTED_SCRIPT.sub("", command)
    names = [by_ending or by_place for by_ending, by_place in _SCRIPT.findall(without_drafts)]
    if "doctest" in command:
        names = [name for name in names if not name.endswith(".py")]
    for module in _MODULE.findall(without_drafts):
        path = module.replace(".", "/")
        names += [f"{path}.py", f"{path}/__main__.py"]
    return names


def files_that_commands_need(recipe: Recipe) -> str:
    """Words that name them. Not an item's data, which only the patched side would get."""
    words = [name for host in recipe.hosts for name in _scripts_in(host.environment.build)]
    for question in recipe.questions:
        if kind_of(question).is_timed:
            words.append(question.command)
        words += _scripts_in(question.command)
    return "\n".join(f"./{word}" for word in words)


def scripts_of_measure(command: str, files: Collection[str]) -> list[str]:
    """Those of the tree's `files` that the command runs, from whichever folder it enters."""
    command = _TREE.sub("./", command)
    names = _scripts_in(command)
    with contextlib.suppress(ValueError):  # a name with a space is in quotes
        names += [word for word in shlex.split(command) if word.endswith((".py", ".sh"))]
    folders = ["", "src", *_ENTERED.findall(command)]
    paths = [
        posixpath.normpath(posixpath.join(folder, name)) for folder in folders for name in names
    ]
    return [path for path in dict.fromkeys(paths) if path in files]


def files_run_by(question: Question, host: Host, has_doctests: bool = False) -> list[str]:
    """Paths from the tree's root. Not all of them need exist.

    `has_doctests`: the project's settings have pytest collect them from its modules.
    """
    if not kind_of(question).is_about_a_bug or host.test_files is not None:
        return []
    names = _scripts_in(question.command)
    # A doctest lies in the code that it tests. `trees/doctests.py` tells the two apart.
    has_doctests = has_doctests or any("doctest" in word for word in (*host.args, *question.args))
    for entry in map(parse_entry, question.tests):
        is_doctest = has_doctests or any("." in name for name in entry.names)
        if entry.path.endswith(".py") and not is_doctest:
            names.append(entry.path)
    paths = []
    for name in names:
        paths += [posixpath.normpath(posixpath.join(host.cwd, name)), posixpath.normpath(name)]
    return paths
