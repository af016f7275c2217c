"""Finds a patch's changes to CUDA kernels. A sanitizer for the CPU sees none of them."""

import re

from console.model.job import Patch
from console.trees.repository import Repository

_NO_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
_DEVICE_FUNCTION = re.compile(r"(__host__\s+)?\b__(?:global|device)__\b([^;{]*)\{")


def changed_kernels(git: Repository, patch: Patch) -> list[str]:
    """The files in which they lie. ASan can check ROCm's, in `.hip` files."""

    def kernels_at(commit: str, path: str) -> set[str]:
        return device_functions((git.file_at(commit, path) or b"").decode(errors="replace"))

    return [
        path
        for path in patch.compiled_sources
        if not path.endswith(".hip")
        if kernels_at(patch.commit, path) - kernels_at(patch.base, path)
    ]


def device_functions(source: str) -> set[str]:
    """The code of those that run only on a GPU, less comments and layout."""
    source = _NO_CODE.sub(" ", source)
    found = set()
    for head in _DEVICE_FUNCTION.finditer(source):
        if head[1] or "__host__" in head[2]:
            continue
        depth = 1
        for brace in re.compile("[{}]").finditer(source, head.end()):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                found.add("".join(source[head.start() : brace.end()].split()))
                break
    return found
