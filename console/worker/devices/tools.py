"""Runs a vendor's tool, and reads what such tools print."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from typing import Any, NamedTuple

TOOL_SECONDS = 15.0


class ToolFailed(Exception):
    """A tool is installed, but would not say which devices there are."""


class ToolReply(NamedTuple):
    code: int
    text: str


def ask(*argv: str) -> ToolReply:
    """A tool stuck in the driver cannot be killed, so it is left behind rather than waited for."""
    with tempfile.TemporaryFile() as output:
        tool = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, preexec_fn=os.setpgrp
        )
        try:
            code = tool.wait(TOOL_SECONDS)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(OSError):
                os.killpg(tool.pid, signal.SIGKILL)
            raise ToolFailed(f"{argv[0]} gave no answer in {TOOL_SECONDS:g} s") from None
        output.seek(0)
        return ToolReply(code, output.read().decode(errors="replace"))


def json_in(text: str) -> Any:
    """Warnings may come before the JSON, or in its place. None if there is none."""
    for start in re.finditer(r"^\s*[\[{]", text, re.MULTILINE):
        with contextlib.suppress(ValueError):
            return json.JSONDecoder().raw_decode(text[start.end() - 1 :])[0]
    return None


def cell(data: Any, *keys: str) -> str:
    """The value under these keys. Empty if it is absent, or says `N/A`, `[Not Supported]` or so."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    if data is None:
        return ""
    text = str(data).strip()
    if text.startswith("[") or text == "N/A":
        return ""
    return text
