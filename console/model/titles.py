"""Short names for headings. A question that has no `name` is named after all that it runs."""

import posixpath
import re

from ..base.text import one_line, shorten
from .test_ids import name_in_file

MAX_WHOLE = 50
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh)\b")
_BEFORE_PROGRAM = re.compile(r"""\w+=.*|-.*|.*python[\d.]*["'}]*|env|bash|sh""", re.IGNORECASE)


def title_of_command(command: str) -> str:
    """Its script, or else its program with any subcommand, such as `ruff check`."""
    words = command.split()
    if script := next(filter(None, (_SCRIPT.search(word) for word in words[:8])), None):
        return posixpath.basename(script[0])
    if "-c" in words[:3]:
        return "inline script"
    rest = words[next((n for n, w in enumerate(words) if not _BEFORE_PROGRAM.fullmatch(w)), 0) :]
    subcommand = [word for word in rest[1:2] if word.isalpha()]
    return shorten(" ".join([*map(posixpath.basename, rest[:1]), *subcommand]), MAX_WHOLE)


def title_of_name(name: str) -> str:
    """A long test id loses its file."""
    name = one_line(name)
    return name if len(name) <= MAX_WHOLE else name_in_file(name) or name
