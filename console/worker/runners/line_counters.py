"""Which changed lines of C, C++ and CUDA a task's processes execute, by `--coverage`."""

from __future__ import annotations

import functools
import os
import re
import tempfile
from pathlib import Path

from ...base.files import file_sha256, remove
from ...base.text import listed
from ...model.events import LineCounts
from ...model.job import ChangedCode, Environment
from ..sanitizers import elf
from ..workspace.binaries import holds
from ..workspace.worktree import Worktree
from . import gcov
from .file_watch import console_counters
from .loaded_binaries import LoadedBinaries, has_glibc

_FLAG = re.compile(r"-coverage\b")
_HEADER = re.compile(r"\.(h|hh|hpp|hxx|cuh|inc|inl)$", re.IGNORECASE)


class LineCounters:
    """For one task. Its processes write their counters into a folder of its own, as they end.

    So those of the build, of other runs and of other sides never count. The state is what the
    compiler's notes have said so far, and why some could not be read.
    """

    def __init__(
        self,
        code: list[ChangedCode],
        settings: Environment,
        binaries: LoadedBinaries,
        worktree: Worktree,
        scratch: Path,
    ) -> None:
        self._code = {one.path: one for one in code if one.functions is not None and has_glibc()}
        self._binaries = binaries
        self._root = worktree.root
        built = binaries.built if self._code else []
        self._counting = [path for path in built if elf.has(path, (b".rodata",), b"GCOV_PREFIX\0")]
        listing = worktree.listing if self._counting or (self._code and not built) else {}
        self._notes = [self._root / path for path in listing if path.endswith(gcov.NOTES)]
        has_flag = _FLAG.search(" ".join([settings.build, *settings.env.values()]))
        self.are_expected = bool(self._counting or (self._code and not built and has_flag))
        # What is built outside the tree shows only by its counters that it has any.
        self.are_sought = bool(self._counting or (self._code and not built))
        self._folder = Path(tempfile.mkdtemp(dir=scratch)) if self.are_sought else scratch
        self._with_code: dict[str, set[int]] = {}
        self._read: set[Path] = set()  # notes
        self._settled: set[str] = set()  # the ids of processes
        self._problem = ""
        self._source_of = functools.cache(self._find_source)
        self._is_relevant = functools.cache(lambda notes: any(holds(notes, p) for p in self._code))
        self.notices: list[str] = []

    def variables(self, is_pytest: bool) -> dict[str, str]:
        if not self.are_sought:
            return {}
        (self._folder / "processes").mkdir(exist_ok=True)
        return {
            "GCOV_PREFIX": str(self._folder / "counters"),
            "GCOV_PREFIX_STRIP": "0",
            console_counters.VARIABLE: str(self._folder / "processes"),
            console_counters.PYTEST_VARIABLE: "1" if is_pytest else "",
        }

    def forget(self) -> None:
        if self.are_sought:
            remove(self._folder / "counters")

    def take(self, env: dict[str, str]) -> LineCounts:
        """What has been written since the last call."""
        folder = self._folder / "counters"
        objects: dict[Path, Path | None] = {n: None for n in self._notes if n not in self._read}
        for counters in folder.rglob(f"*{gcov.COUNTERS}"):
            if not counters.stem.endswith("_dlink"):  # nvcc's own, whose notes it removes
                objects[Path("/", counters.relative_to(folder)).with_suffix(gcov.NOTES)] = counters
        self.are_expected |= any(objects.values())
        ran: dict[str, set[int]] = {}
        for notes, counted in objects.items() if self.are_expected else ():
            for path, lines in self._lines_of(notes, counted, env).items():
                self._with_code.setdefault(path, set()).update(lines)
                ran.setdefault(path, set()).update(n for n, has_run in lines.items() if has_run)
        self.forget()
        followed = list(filter(self._can_follow, self._code)) if self.are_expected else []
        has_lost = bool(followed) and self._has_lost_counters()
        self._explain([path for path in self._code if path not in followed], has_lost)
        return LineCounts(
            with_code={path: sorted(self._with_code.get(path, ())) for path in followed},
            ran={path: sorted(lines) for path, lines in ran.items() if lines},
            is_partial=has_lost or bool(self._problem),
        )

    def _lines_of(self, notes: Path, counters: Path | None, env: dict[str, str]) -> gcov.Lines:
        """By path in the tree, and only in and around the change."""
        self._read.add(notes)
        if not notes.is_file():
            self._problem = (
                f"the build has not kept {notes.name}. Have it compile in a folder that stays"
            )
            return {}
        try:
            found = self._is_relevant(notes) and gcov.read_lines(notes, counters, self._folder, env)
        except gcov.Unreadable as error:
            self._problem = str(error)
            return {}
        own: gcov.Lines = {}
        for file, lines in (found or {}).items():
            path = self._source_of(file, notes.parent)
            # Unused notes may be left from another build, whose lines had other numbers.
            if path and (counters or notes.stat().st_mtime >= (self._root / path).stat().st_mtime):
                known = own.setdefault(path, {})
                for function in self._code[path].functions or ():
                    wanted = {*function.lines, *range(function.first, function.last + 1)}
                    known.update({n: lines[n] or known.get(n, False) for n in wanted & set(lines)})
        return own

    def _find_source(self, file: str, folder: Path) -> str:
        """The changed source that the compiler's `file` is, or is a copy of."""
        paths = [path for path in self._code if os.path.basename(path) == os.path.basename(file)]
        places = [start / file for start in (folder, *folder.parents, self._root) if paths]
        real = next((place.resolve() for place in places if place.is_file()), None)
        if real is None:
            if paths:
                self._problem = f"{file}, which the build compiled, is gone"
            return ""
        same = [path for path in paths if (self._root / path).resolve() == real]
        copied = [path for path in paths if file_sha256(self._root / path) == file_sha256(real)]
        return (same or copied or [""])[0]

    def _can_follow(self, path: str) -> bool:
        """No notes name a header of which nothing is used, and none are known of unused objects
        outside the tree."""
        may_be_unused = bool(_HEADER.search(path)) or not self._notes
        return path in self._with_code or (may_be_unused and not self._problem)

    def _has_lost_counters(self) -> bool:
        """Whether a process that may have counted was killed, or has left by `_exit`."""
        owes = dict.fromkeys(self._binaries.unfinished(self._counting), True)
        for note in (self._folder / "processes").iterdir():
            owes[note.name] = note.read_bytes() == console_counters.OWES
        lost = {process for process in owes if owes[process]} - self._settled
        self._settled |= lost
        return bool(lost)

    def _explain(self, not_followed: list[str], has_lost: bool) -> None:
        self.notices = []
        if self.are_expected and not_followed:
            names = listed([f"`{path}`" for path in not_followed], 5)
            why = self._problem or "nothing that was compiled with `--coverage` names it"
            self.notices.append(f"Reach cannot follow {names} line by line: {why}.")
        elif self._problem:
            self.notices.append(f"Reach lacks some of gcov's counters: {self._problem}.")
        if has_lost:
            self.notices.append(
                "A process of a traced test was killed or left by `_exit`, and wrote no counters "
                "for gcov. So compiled lines that were not seen to run are not measured."
            )
