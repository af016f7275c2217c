"""Runs a vendor's tool, and reads what such tools print."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from ...base.text import one_line, shorten

TOOL_SECONDS = 60.0  # without persistence mode, nvidia-smi can take half a minute
PCI_DEVICES = Path("/sys/bus/pci/devices")
_ACCELERATOR_CLASSES = ("0x03", "0x12")  # display controllers, and those that only compute
_SELECTOR = re.compile(r"^(CUDA|HIP|ROCR)_VISIBLE_DEVICES$|^ZE_AFFINITY_MASK$")


class ToolFailed(Exception):
    """A tool is installed, but would not say which devices there are."""


class ToolReply(NamedTuple):
    code: int
    text: str
    program: str

    def failure(self) -> ToolFailed:
        said = shorten(one_line(self.text), 300) or "no output"
        return ToolFailed(f"{self.program} listed no GPU, and exited with code {self.code}: {said}")


def ask(*argv: str, env: dict[str, str] | None = None, seconds: float = 0) -> ToolReply:
    """A tool stuck in the driver cannot be killed, so it is left behind rather than waited for."""
    seconds = seconds or TOOL_SECONDS
    if env is None:  # some tools heed the runtime's selectors, and would count only what is left
        env = {name: value for name, value in os.environ.items() if not _SELECTOR.search(name)}
    with tempfile.TemporaryFile() as output:
        tool = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=env,
            preexec_fn=os.setpgrp,
        )
        try:
            code = tool.wait(seconds)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(OSError):
                os.killpg(tool.pid, signal.SIGKILL)
            raise ToolFailed(f"{argv[0]} gave no answer in {seconds:g} s") from None
        output.seek(0)
        return ToolReply(code, output.read().decode(errors="replace"), argv[0])


def ask_for_details(*argv: str) -> str:
    """For what the inventory can do without."""
    try:
        return ask(*argv).text
    except (ToolFailed, OSError):
        return ""


def megahertz(text: str) -> int:
    """From `1980 MHz` or `(300Mhz)`. 0 if there is no number."""
    found = re.search(r"\d+", text)
    return int(found[0]) if found else 0


def is_on_the_bus(pci_vendor: str) -> bool:
    """Where a tool finds no driver, this tells a broken host from one that has no such card."""
    for device in PCI_DEVICES.glob("*"):
        with contextlib.suppress(OSError):
            is_gpu = (device / "class").read_text().startswith(_ACCELERATOR_CLASSES)
            if is_gpu and (device / "vendor").read_text().strip() == pci_vendor:
                return True
    return False


def pci_address(text: str) -> str:
    """In one spelling. Empty if the text is none."""
    found = re.fullmatch(r"(?:([\da-f]+):)?([\da-f]{2}:[\da-f]{2}\.\d)", text.lower())
    return f"{int(found[1] or '0', 16):04x}:{found[2]}" if found else ""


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
