"""The errors that reach users as a message, with no traceback."""

from collections.abc import Iterable

from console.base.exit_codes import ExitCode


class ConsoleError(Exception):
    """Bad input. The text names the cause and the next step."""

    exit_code = ExitCode.BAD_USAGE


class Interrupted(ConsoleError):
    """A run has begun, and cannot be followed to its end for now."""

    exit_code = ExitCode.UNDECIDED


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
