"""The files that an item runs.

They are tests wherever they lie. Otherwise a patch could loosen one, and pass for a fix.
"""

import posixpath
import re

from console.model.job import Host, Question
from console.model.test_ids import parse_entry
from console.questions.table import kind_of

_SCRIPT = re.compile(
    r"([\w./-]+\.(?:py|sh))\b"  # any word with such an ending
    r"|(?:^|[;&|]|\b(?:bash|sh|source|python[\d.]*) )\s*([\w.][\w./-]*)",  # whatever is run
    re.MULTILINE,
)
_MODULE = re.compile(r"\s-m\s*([\w.]+)")


def files_run_by(question: Question, host: Host, has_doctests: bool = False) -> list[str]:
    """Paths from the tree's root. Not all of them need exist.

    `has_doctests`: the project's settings have pytest collect them from its modules.
    """
    if not kind_of(question).is_about_a_bug or host.test_files is not None:
        return []
    names = [by_ending or by_place for by_ending, by_place in _SCRIPT.findall(question.command)]
    if "doctest" in question.command:
        names = [name for name in names if not name.endswith(".py")]
    for module in _MODULE.findall(question.command):
        path = module.replace(".", "/")
        names += [f"{path}.py", f"{path}/__main__.py"]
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
