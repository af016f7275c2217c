"""Advice is written for a shell. In the app it names the key that does the same."""

import re

from console.report.advice import with_places
from console.run.store.state import RunState

_KEYS = {
    "rerun": "r",
    "attach": "ctrl+r",
    "cancel": "c",
    "logs": "2",
    "shell": "!",
    "setup": "S",
    "verify": "v",
    "export": "E",
    "compare": "=",
    "hosts": "3 on Home",
}
_COMMAND = re.compile(rf"(?:\b([Rr])un )?`console ({'|'.join(_KEYS)})\b(?![^`]*--)[^`]*`")
_OTHERS = {
    "which `console init` drafts": "which W writes",
    "or choose with --format": "or choose another format",
    " If the branch is only on a remote, give --fetch.": "",
}


def with_keys(text: str) -> str:
    """What the app cannot do, such as `console bisect`, stays a command."""

    def key_for(found: re.Match[str]) -> str:
        starts_sentence = found.string[: found.start()].rstrip()[-1:] in ("", ".")
        verb = {"r": "press", "R": "Press"}.get(
            found[1], "The key" if starts_sentence else "the key"
        )
        return f"{verb} {_KEYS[found[2]]}"

    for words, in_app in _OTHERS.items():
        text = text.replace(words, in_app)
    return _COMMAND.sub(key_for, text)


def for_run(state: RunState, step: str) -> str:
    return with_keys(with_places(state, step, has_flags=False))
