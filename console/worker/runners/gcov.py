"""Asks the host's gcov which lines of one object file have code, and which of them ran."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

NOTES, COUNTERS = ".gcno", ".gcda"  # the compiler writes the first, and a program the second
SECONDS = 300
_VERSIONS_OF_CLANG = ("402*", "408*", "B11*")

Lines = dict[str, dict[int, bool]]  # by a source's path and a line with code: whether it ran


class Unreadable(Exception):
    """Says why, for people."""


def read_lines(notes: Path, counters: Path | None, scratch: Path, env: dict[str, str]) -> Lines:
    """A path is relative if the notes do not say where the compiler ran, as clang's do not."""
    with notes.open("rb") as file:
        version = file.read(8)[:3:-1].decode("latin-1")  # such as B22* for GCC 12.2
    major = _major(version)
    tools = [[name] for name in (env.get("GCOV"), "gcov", f"gcov-{major}") if name]
    if version in _VERSIONS_OF_CLANG:
        tools.append(["llvm-cov", "gcov"])
    complaints = []
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        # gcov wants the two side by side, and may write where it runs.
        Path(folder, f"object{NOTES}").symlink_to(notes)
        if counters:
            Path(folder, f"object{COUNTERS}").symlink_to(counters)
        for name, *arguments in tools:
            if program := shutil.which(name, path=env.get("PATH")):
                try:
                    return _run([program, *arguments], Path(folder), env)
                except Unreadable as error:
                    complaints.append(f"`{name}` cannot read {notes.name} ({error})")
    wanted = "`llvm-cov`" if version in _VERSIONS_OF_CLANG else f"`gcov` of GCC {major}"
    raise Unreadable(complaints[-1] if complaints else f"the host has no {wanted}")


def _major(version: str) -> int:
    with contextlib.suppress(ValueError, IndexError):
        return (ord(version[0]) - ord("A")) * 10 + int(version[1])
    return 0


def _run(tool: list[str], folder: Path, env: dict[str, str]) -> Lines:
    is_llvm = len(tool) > 1  # it has no JSON
    options = ["-i"] if is_llvm else ["--json-format", "--stdout"]
    try:
        done = subprocess.run(
            [*tool, *options, f"object{NOTES}"],
            cwd=folder,
            env={**env, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS,
        )
        # With files of another version or another build it complains, but may go on.
        said = os.fsdecode(done.stderr).splitlines()
        said = [line for line in said if "assuming not executed" not in line]
        said = [line for line in said if "no functions found" not in line]
        if said or done.returncode:
            raise Unreadable(said[0].rpartition(":")[2].strip() if said else "it failed")
        return _from_llvm(folder) if is_llvm else _from_json(os.fsdecode(done.stdout))
    except (OSError, subprocess.TimeoutExpired, ValueError, KeyError) as error:
        raise Unreadable(type(error).__name__) from error


def _from_json(text: str) -> Lines:
    report = json.loads(text)
    found: Lines = {}
    for file in report["files"]:
        path = os.path.join(report.get("current_working_directory", ""), file["file"])
        lines = found.setdefault(path, {})
        for line in file["lines"]:  # one for each instance of a template
            number = line["line_number"]
            lines[number] = lines.get(number, False) or line["count"] > 0
    return found


def _from_llvm(folder: Path) -> Lines:
    found: Lines = {}
    lines: dict[int, bool] = {}
    for report in folder.glob("*.gcov"):
        for row in os.fsdecode(report.read_bytes()).splitlines():
            kind, _, rest = row.partition(":")
            if kind == "file":
                lines = found.setdefault(rest, {})
            elif kind == "lcount":
                number, count = map(int, rest.split(",")[:2])
                lines[number] = lines.get(number, False) or count > 0
    return found
