"""The tests that a project lists for sweeps to skip. Each side has its own list."""

from __future__ import annotations

import functools
import os
import re
import shlex
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from ....model.events import QuestionBlocked
from ....model.test_ids import Entry, file_of, parse_entry, parse_id, select, without_device
from ....model.vocabulary import Reason
from ...job.context import JobContext
from ..task import Task


class SkipList:
    """A line is a test in any spelling of a recipe's, or a glob on the end of a test's id."""

    def __init__(self, text: str = "", locate: Callable[[str], str] = str) -> None:
        """`locate` leads from a line's path to the one file or folder that it means, if any."""
        self._locate = functools.cache(locate)
        self._by_name: dict[str, list[Entry]] = {}
        self._globs: list[tuple[str, str, re.Pattern[str]]] = []  # a file, a piece, a pattern
        self._globs_for = functools.cache(self._find_globs)
        for line in map(str.strip, text.lstrip("\ufeff").splitlines()):
            if not line or line.startswith("#"):
                continue
            if "*" in line:
                self._add_glob(line)
            entry = parse_entry(line.removeprefix("./"))  # a star may be one in a parameter, too
            self._by_name.setdefault(entry.names[-1] if entry.names else "", []).append(entry)

    def _add_glob(self, glob: str) -> None:
        pieces = glob.split("*")
        file = file_of(pieces[0]) if ".py::" in pieces[0] else ""
        pattern = re.compile(f"(^|/|::){'.*'.join(map(re.escape, pieces))}$")
        self._globs.append((file, max(pieces[bool(file) :], key=len), pattern))

    def _find_globs(self, path: str) -> list[tuple[str, re.Pattern[str]]]:
        """A list can have thousands, and a sweep many more tests."""
        return [(piece, pattern) for file, piece, pattern in self._globs if self._is_at(path, file)]

    def _is_at(self, path: str, place: str) -> bool:
        return _lies_in(path, place and self._locate(place))

    def holds(
        self,
        test: str,
        generated_from: Mapping[str, str],
        names_defined_in: Callable[[str], set[str]],
    ) -> bool:
        if not self._by_name:
            return False
        path, parsed = file_of(test), parse_id(test)
        function = "".join(parsed.names[-1:])
        stems = [function[: cut.start()] for cut in re.finditer("_", function)]
        for name in {"", *parsed.names, *map(without_device, parsed.names), *stems}:
            for entry in self._by_name.get(name, ()):
                if not self._is_in_its_file(path, entry):
                    continue
                if select(entry, [parsed], generated_from, names_defined_in).tests:
                    return True
        return any(piece in test and glob.search(test) for piece, glob in self._globs_for(path))

    def _is_in_its_file(self, path: str, entry: Entry) -> bool:
        if entry.module:
            module = "/".join(entry.module) + ".py"
            return self._is_at(path, module) or _lies_in(module, path)
        return self._is_at(path, entry.path) and bool(entry.path or entry.names)


def whole_path(place: str, root: Path, cwd: Path, sources: list[str]) -> str:
    """From where pytest starts, or from the root, or else the namesake nearest to the top."""
    for start in (cwd, root):
        if (start / place).exists():
            return f"/{os.path.relpath(start / place, root)}"
    namesakes = [path for path in sources if path.endswith(f"/{place}")]
    depths = sorted(path.count("/") for path in namesakes)
    is_clear = len(set(depths[:2])) == 2
    return f"/{min(namesakes, key=lambda path: path.count('/'))}" if is_clear else place


def _lies_in(path: str, place: str) -> bool:
    """The place is a file or a folder. Without a slash before it, it may start in any folder."""
    if place.startswith("/"):
        return f"/{path}/".startswith(f"{place}/")
    return not place or f"/{place.rstrip('/')}/" in f"/{path}/"


class SkipLists:
    """Runs `skip_list` once for each tree, and keeps each tree's list."""

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._by_tree: dict[str, SkipList] = {}
        self._lock = threading.Lock()  # all slots ask at once

    def of(self, task: Task) -> SkipList | None:
        """None if the command fails. The question is then blocked: its tests may harm the host."""
        with self._lock:
            if task.request.question in self._context.journal.evidence.blocked:
                return None
            if task.tree.commit not in self._by_tree and (found := self._read(task)):
                self._by_tree[task.tree.commit] = found
            return self._by_tree.get(task.tree.commit)

    def _read(self, task: Task) -> SkipList | None:
        context = self._context
        names = context.folder.scratch / "skip-list"
        done = context.commands.run(
            f"exec >{shlex.quote(str(names))}\nset -eo pipefail\n{context.job.host.skip_list}",
            label=task.label,
            cwd=task.tree.root,
            env=context.commands.environment(task.tree, {}),
            seconds=context.job.host.timeout,
        )
        if done.ok:
            sources = task.git.fields("ls-files", "-z", "--", "*.py")
            return SkipList(
                names.read_text(encoding="utf-8", errors="replace"),
                functools.partial(whole_path, root=task.tree.root, cwd=task.cwd, sources=sources),
            )
        detail = f"Mend `skip_list`. On {task.request.label} it ended so: {done.summary(20)}"
        context.journal.emit(QuestionBlocked(task.request.question, Reason.SETUP_FAILED, detail))
        return None
