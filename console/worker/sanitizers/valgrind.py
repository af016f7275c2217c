"""Valgrind, which needs no rebuild."""

from __future__ import annotations

import html
import re
import shutil
from pathlib import Path

from ...model.events import Sanitized
from . import elf
from .tool import MAX_FRAMES, Env, Finding, Remains, Tool

# Each default of Memcheck's, and the start of the arguments that do away with it.
_MEMCHECK = {
    "--undef-value-errors=no": ("--track-origins",),  # Python reads such memory on purpose
    "--show-leak-kinds=none": ("--leak-check",),
    "--errors-for-leak-kinds=none": ("--leak-check",),
}
_HARMLESS_KINDS = ("Leak_PossiblyLost", "Leak_StillReachable")
# The loader and wmemcmp read whole words past a string's end, which older Valgrinds do not know.
_HARMLESS_PLACE = re.compile(r"/ld-(linux|\d)[^/]*$|^__wmemcmp_")
_FAULT = (
    r"unhandled instruction bytes|[Vv]algrind: (Unknown option|Bad option|Fatal error|the 'imp)"
)


class Valgrind(Tool):
    marks = _FAULT

    def lack(self, env: Env) -> str:
        if shutil.which("valgrind", path=env.get("PATH")):
            return ""
        return "The host has no `valgrind`. Install that package, as from apt or conda-forge."

    def variables(self, env: Env, arguments: list[str], folder: Path | None) -> Env:
        return {"PYTHONMALLOC": "malloc"}  # Python's own allocator hides overruns

    def prefix(self, env: Env, arguments: list[str], folder: Path) -> list[str]:
        is_memcheck = all(w == "--tool=memcheck" for w in arguments if w.startswith("--tool="))
        files = str(folder).replace("%", "%%") + "/%p.xml"
        own = [
            "--trace-children=yes",
            f"--num-callers={MAX_FRAMES}",
        ]
        for default, others in _MEMCHECK.items() if is_memcheck else ():
            if not any(word.startswith(others) for word in arguments):
                own.append(default)
        return ["valgrind", "-q", *own, *arguments, "--xml=yes", f"--xml-file={files}"]

    def fault_in(self, text: str) -> str:
        found = re.search(rf"({_FAULT}).*", text)
        return f"Valgrind could not run it: {found[0][:200]}" if found else ""

    def findings(self, remains: Remains) -> list[Finding]:
        """A process that dies leaves its file unfinished, so each error is read by itself."""
        errors = [error for text in remains.texts("*.xml") for error in _all("error", text)]
        return list(filter(None, map(_finding, errors)))

    def proof(self, remains: Remains) -> Sanitized:
        reports = [text for text in remains.texts("*.xml") if "<state>RUNNING" in text]
        fault = self.fault_in(remains.printed)
        for text in reports:
            program = remains.locate(_text("exe", "".join(_all("argv", text))))
            if program and remains.is_own(program) and elf.is_static(program):
                fault = (
                    f"Valgrind cannot see the heap of `{program.name}`. Link it without -static."
                )
        return Sanitized(doubt="" if reports else "Valgrind wrote no report.", fault=fault)


def _all(tag: str, xml: str) -> list[str]:
    return re.findall(rf"<{tag}>(.*?)</{tag}>", xml, re.DOTALL)


def _text(tag: str, xml: str) -> str:
    return html.unescape("".join(_all(tag, xml)[:1])).strip()


def _finding(error: str) -> Finding | None:
    frames = _all("frame", "".join(_all("stack", error)[:1]))
    own = next((frame for frame in frames if "vgpreload" not in _text("obj", frame)), "")
    is_harmless = any(_HARMLESS_PLACE.search(_text(tag, own)) for tag in ("obj", "fn"))
    if is_harmless or _text("kind", error) in _HARMLESS_KINDS:
        return None
    lines = []
    for tag, content in re.findall(r"<(what|auxwhat|text|frame)>(.*?)</\1>", error, re.DOTALL):
        if tag == "frame":
            line = _text("line", content)
            place = f"{_text('file', content)}:{line}" if line else _text("obj", content)
            lines.append(f"    {_text('fn', content) or '???'} ({place})")
        else:
            lines.append(html.unescape(content))
    kind = _text("what", error) or _text("kind", error)
    return Finding(kind, _text("fn", own), "\n".join(lines))
