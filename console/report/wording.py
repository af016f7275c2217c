"""Marks and short phrases that every view shares."""

from console.base.text import counted
from console.judge.tally import is_failure
from console.model.events import Device, Result
from console.model.job import FileChange
from console.model.vocabulary import PASSES

# The marks of single runs, in the app and in HTML.
PASS = "●"
FAIL = "✗"
IDLE = "○"


def mark_of(result: Result) -> str:
    if result.status in PASSES:
        return PASS
    return FAIL if is_failure(result) else IDLE


def changed_lines(files: list[FileChange]) -> str:
    return f"+{sum(file.added for file in files)} −{sum(file.removed for file in files)}"


def describe_size(files: list[FileChange]) -> str:
    return f"{counted(len(files), 'file')}, {changed_lines(files)}"


def describe_device(device: Device) -> str:
    text = f"GPU {device.number}, {device.model}"
    if device.allowed_tiles:
        text += f", tile {device.allowed_tiles}"
    if device.driver:
        text += f", driver {device.driver}"
    return text
