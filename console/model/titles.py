"""Short names for headings. A question that has no `name` is named after all that it runs."""

import posixpath
import re

from ..base.text import one_line, shorten
from .test_ids import function_of, name_in_file
from .vocabulary import Find

MAX_WHOLE = 50
NAMES_BY_FIND = {
    Find.CHANGED: "tests that the patch adds or changes",
    Find.NEWLY_PASSING: "tests that the patch turns to passing",
}
_BEFORE_PROGRAM = re.compile(
    r"""\w+=.*|-.*|.*python[\d.]*["'}]*|env|bash|sh|torchrun|mpirun|\d+""", re.IGNORECASE
)


def title_of_command(command: str) -> str:
    """Its script or program, with any subcommand, such as `ruff check`."""
    words = command.split()
    if "-c" in words[:3]:
        return "inline script"
    start = next((n for n, word in enumerate(words) if not _BEFORE_PROGRAM.fullmatch(word)), 0)
    program = [posixpath.basename(word).strip("\"'") for word in words[start : start + 1]]
    subcommand = [word for word in words[start + 1 : start + 2] if word.isalpha()]
    return shorten(" ".join(program + subcommand), MAX_WHOLE)


def title_of_name(name: str, tests: list[str]) -> str:
    """An item that has found one test takes its name. A long test id loses its file."""
    if name in NAMES_BY_FIND.values() and len(functions := set(map(function_of, tests))) == 1:
        return name_in_file(functions.pop()) or name
    name = one_line(name)
    return name if len(name) <= MAX_WHOLE else name_in_file(name) or name
