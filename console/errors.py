"""The errors that reach users as a message, with no traceback."""

from collections.abc import Iterable


class ConsoleError(Exception):
    """Bad input. The text names the cause and the next step."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The next step, for a name that is not one of the choices."""
    import difflib

    names = list(choices)
    near = difflib.get_close_matches(word, names, n=1, cutoff=0.5)
    near += [name for name in names if name.lower() == word.lower()]
    if near:
        return f"Did you mean {near[0]!r}?"
    if names:
        return f"Choose from: {', '.join(names[:30])}."
    return "There is none."
