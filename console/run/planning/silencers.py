"""Finds a patch that tells a sanitizer to look away. The tool is then on, and sees nothing."""

import re

from console.model.file_kinds import is_prose
from console.model.job import Patch
from console.model.vocabulary import Sanitizer
from console.trees.repository import Repository

_FOR_ANY_COMPILER = (
    r"no_sanitize|NO_SANITIZE|disable_sanitizer_instrumentation|-fno-sanitize=(?!vptr\b)"
    r"|-fsanitize-(ignore|black)list"
)
_SILENCERS = {
    Sanitizer.ASAN: (
        rf"{_FOR_ANY_COMPILER}|no_address_safety_analysis|__asan_default_\w+|ASAN_OPTIONS"
        r"|__asan_unpoison\w+|ASAN_UNPOISON\w+|__attribute_no_asan\w*"
    ),
    Sanitizer.UBSAN: rf"{_FOR_ANY_COMPILER}|__ubsan_(ignore|default)_\w+|UBSAN_OPTIONS",
    Sanitizer.VALGRIND: r"VALGRIND_(DISABLE_\w+|MAKE_MEM_(UN)?DEFINED)|--suppressions",
}


def silences_sanitizer(git: Repository, patch: Patch, tool: Sanitizer) -> str:
    """Says where, or is empty. A file counts only if it has more such words than before."""
    pattern = _SILENCERS.get(tool)
    paths = [file.path for file in patch.files if not is_prose(file.path)]
    if pattern is None or not paths:
        return ""
    diff = git.diff(patch.base, patch.commit).decode(errors="replace")
    for part in re.split(r"^diff --git ", diff, flags=re.MULTILINE):
        path = next((path for path in paths if part.startswith(f"a/{path} b/")), "")
        added, removed = (
            [
                word[0]
                for line in re.findall(rf"^[{sign}].*", part, re.MULTILINE)
                for word in re.finditer(pattern, line)
            ]
            for sign in "+-"
        )
        if path and len(added) > len(removed):
            return f"The patch adds `{added[-1]}` to `{path}`, which may hide a finding."
    return ""
