"""Spoils changed code for one run. If a test that passed then fails on it, that code runs.

It needs nothing of the compiler that reads the code. A place is a whole file, or PATH:LINE of
Python. There a `raise` is put, which Numba and TorchScript compile, and Triton refuses at a launch.
"""

from __future__ import annotations

import ast
import zlib

# No language takes the second line.
UNCOMPILABLE = b"#error patch-console made this file uncompilable for one run\n)]} @ ({[ {% ${\n"


def is_a_line(place: str) -> bool:
    return place.rpartition(":")[0].endswith(".py")


def mark_of(place: str) -> str:
    """What an error from that place holds."""
    return f"patch-console spoilt {zlib.crc32(place.encode(errors='replace')):08x}"


def with_spoilt_lines(path: str, source: bytes, lines: list[int]) -> bytes:
    """Unchanged if this Python cannot parse it."""
    try:
        # TorchScript reads a function's type comment. Elsewhere one may not be valid.
        tree = ast.parse(source, type_comments=b"# type: (" in source)
    except (SyntaxError, ValueError):
        return source
    blocks = [
        block
        for node in ast.walk(tree)  # the outer ones come first
        for block in (getattr(node, name, None) for name in ("body", "orelse", "finalbody"))
        if isinstance(block, list)
    ]
    around = {
        line: (block, node)
        for block in blocks
        for node in block
        for line in lines
        if node.lineno <= line <= node.end_lineno
    }
    for line, (block, node) in around.items():
        poison = ast.parse(f"raise RuntimeError({mark_of(f'{path}:{line}')!r})").body[0]
        block.insert(block.index(node), poison)
    return ast.unparse(tree).encode()
