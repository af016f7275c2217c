"""Gives each side its own copy of a cache that the tests turn out to keep outside the tree.

`kernel_caches.py` has the variables that are known in advance, but such a list always lags.
"""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from ...base.files import digest, remove, size_of
from ...base.text import listed
from ...model import events as ev
from ...model.vocabulary import PASSES, Reason
from .journal import Journal

MAX_CHANGES = 4  # each makes questions start over
MAX_SIZE = 64 << 20  # what is larger has been downloaded, as a rule
_NO_PRODUCTS = re.compile(r"download|huggingface|/hub/|/datasets?\b|/\.local/lib/|-packages/|conda")
# Matched against a variable's name and the path below it. A `build` under HOME is a checkout's.
_NAMED_AS_A_CACHE = re.compile(r"cache|/\.|^(?!HOME/).*(build|jit|kernel)", re.IGNORECASE)
_HASH = re.compile(r"(?=.*\d)[0-9a-fA-Z]{8,}")
_NO_ROOTS = re.compile(r"(OLD)?PWD|CONSOLE_\w+|\w*PATH")
_TEMPORARY = "TMPDIR"


def _roots_of(path: str, env: Mapping[str, str]) -> dict[str, Path]:
    """The variables through which a program may have come to that file, with their folders."""
    roots = {}
    for name, value in {_TEMPORARY: "/tmp", **env}.items():
        if value.startswith("/") and not _NO_ROOTS.fullmatch(name):
            folder = Path(os.path.realpath(value))
            if folder != folder.parent and folder in Path(path).parents:
                roots[name] = folder
    return {name: folder for name, folder in roots.items() if name != _TEMPORARY} or roots


def may_be_cached(path: str, env: Mapping[str, str], is_binary: bool) -> bool:
    """Whether the project's code may have made it, and could make it again."""
    if _NO_PRODUCTS.search(path) or (size_of(Path(path)) > MAX_SIZE and not is_binary):
        return False
    roots = _roots_of(path, env)
    names = [f"{name}/{os.path.relpath(path, folder)}" for name, folder in roots.items()]
    is_temporary = _TEMPORARY in roots and (is_binary or len(Path(names[0]).parts) <= 3)
    return is_temporary or any(map(_NAMED_AS_A_CACHE.search, names or [path]))


class OutsideCaches:
    """Nothing of the user's is moved. A side gets a view in place of a folder such as `HOME`.

    A view links to all that the real folder holds, except the cache. When a test has read such a
    cache, its question starts over with views. If the tests then fail and no side makes the file
    again, it was an input, and comes back. The state is in the journal, but for the views and for
    who has read what.
    """

    def __init__(self, journal: Journal, scratch: Path, envs: Mapping[str, dict[str, str]]) -> None:
        """`envs` has each question's variables."""
        self._journal = journal
        self._scratch = scratch
        self._envs = envs
        self._views: dict[tuple[str, Path], Path] = {}  # by tree and real folder
        self._readers: dict[str, set[str]] = {}  # questions, by file
        self._changes = 0

    def variables(self, tree: str, env: Mapping[str, str]) -> dict[str, str]:
        """Each names a view."""
        apart, shared = self._journal.evidence.caches
        hidden: dict[tuple[str, Path], set[Path]] = {}
        for file in apart:
            for name, root in _roots_of(file, env).items():
                hidden.setdefault((name, root), set()).add(_cache_around(Path(file), root))
        views = {}
        for (name, root), paths in hidden.items():
            if (tree, root) not in self._views:
                self._views[tree, root] = view = self._new_view(name, tree, root)
                _fill(view, root, paths, set(map(Path, shared)), links_rest=name != _TEMPORARY)
            views[name] = str(self._views[tree, root])
        return views

    def _new_view(self, name: str, tree: str, root: Path) -> Path:
        if name == _TEMPORARY:  # the path of a socket in it must be short
            return Path(tempfile.mkdtemp(prefix="pc", dir=root))
        view = self._scratch / "views" / digest(tree, str(root))
        remove(view)
        return view

    def close(self) -> None:
        while self._views:
            remove(self._views.popitem()[1])

    def review(self, open_questions: Collection[str]) -> bool:
        """Between two rounds. Returns whether any question has started over, or was blocked."""
        evidence = self._journal.evidence
        apart, shared = evidence.caches
        read: dict[str, set[str]] = {}
        for key, side in evidence.sides.items():
            for opened in side.opened if key.question not in evidence.blocked else ():
                for file in set(opened.caches).difference(shared):
                    read.setdefault(file, set()).add(key.question)
        inputs = [file for file in apart if self._is_an_input(file, open_questions)]
        if not (read or inputs):
            self._tell_of_shared_folders()
            return False
        readers = set().union(*read.values(), *(self._readers[file] for file in inputs))
        self._changes += 1
        fixed = [file for file in read if file in apart or not self._can_hide(file, read[file])]
        new = [file for file in read if file not in fixed]
        self._readers |= {file: read[file] for file in new}
        for file in fixed:
            self._block_if_shared(file, read[file])
        if new or inputs:
            for question in sorted(readers):
                self._journal.emit(ev.ResultsDiscarded(question))
            self.close()
        still_apart = [file for file in apart if file not in (*inputs, *fixed)]
        self._journal.emit(ev.CachesSet([*still_apart, *new], [*shared, *inputs, *fixed]))
        return True

    def _can_hide(self, file: str, questions: set[str]) -> bool:
        envs = [{**os.environ, **self._envs[question]} for question in questions]
        return self._changes <= MAX_CHANGES and all(_roots_of(file, env) for env in envs)

    def _block_if_shared(self, file: str, questions: set[str]) -> None:
        """Only for what is surely a cache, and was written by another side."""
        if not re.search(r"cache|\.so$", file, re.IGNORECASE):
            return
        detail = (
            f"Tests of one side read `{file}`, which another side wrote. No variable leads there, "
            "so the sides cannot be kept apart."
        )
        for key, side in self._journal.evidence.sides.copy().items():
            is_shared = any(os.path.dirname(file) in opened.shared for opened in side.opened)
            if key.question in questions and is_shared:
                self._journal.emit(ev.QuestionBlocked(key.question, Reason.SHARED_CACHE, detail))

    def _is_an_input(self, file: str, open_questions: Collection[str]) -> bool:
        readers = self._readers.get(file, set())
        if not readers or not readers.isdisjoint(open_questions):
            return False
        for (_, root), view in self._views.items():
            if root in Path(file).parents and (view / Path(file).relative_to(root)).exists():
                return False
        sides = [s for key, s in self._journal.evidence.sides.items() if key.question in readers]
        return any(r.status not in PASSES for side in sides for r in side.all_results())

    def _tell_of_shared_folders(self) -> None:
        sides = self._journal.evidence.sides.values()
        for folder in {path for side in sides for opened in side.opened for path in opened.shared}:
            self._journal.notice(
                f"The sides share `{folder}`: tests of one read a file there that was written "
                "while another ran. If it is a cache, point it into the tree with `env`."
            )

    def tell_of_own_caches(self) -> None:
        if apart := self._journal.evidence.caches.apart:
            folders = listed(sorted({f"`{os.path.dirname(file)}`" for file in apart}), 3)
            self._journal.notice(
                f"The tests keep a cache in {folders}. Each side ran with an empty one of its own."
            )


def _cache_around(file: Path, root: Path) -> Path:
    """Its folder. Where each product has one named by a hash, the folder above those."""
    cache = file.parent
    while cache != root and _HASH.fullmatch(cache.name):
        cache = cache.parent
    is_general = cache == root or cache.name == ".cache"
    return cache / file.relative_to(cache).parts[0] if is_general else cache


def _fill(view: Path, real: Path, hidden: set[Path], inputs: set[Path], links_rest: bool) -> None:
    view.mkdir(parents=True, exist_ok=True)
    is_in_a_cache = real in hidden or not hidden.isdisjoint(real.parents)
    on_the_way = {folder for path in (*hidden, *inputs) for folder in path.parents}
    # A database keeps its journal beside it, under a longer name.
    prefixes = tuple(path.name for path in hidden if path.parent == real and path.is_file())
    with contextlib.suppress(OSError):
        for entry in real.iterdir():
            is_download = _NO_PRODUCTS.search(f"/{entry.name}/")
            if entry in on_the_way or (entry in hidden and entry.is_dir()):
                _fill(view / entry.name, entry, hidden, inputs, links_rest)
            elif entry.name.startswith(prefixes):
                continue
            elif entry in inputs or (is_download if is_in_a_cache else links_rest):
                (view / entry.name).symlink_to(entry)
    with contextlib.suppress(OSError):  # some programs take an empty folder for a finished build
        if is_in_a_cache:
            view.rmdir()
