"""Gives each side its own copy of a cache that the tests turn out to keep outside the tree.

`kernel_caches.py` has the variables that are known in advance, but such a list always lags.
"""

from __future__ import annotations

import os
import re
import tempfile
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ...base.files import digest, remove, size_of
from ...base.text import listed
from ...judge.job_evidence import JobEvidence
from ...judge.tally import is_same_error
from ...model import events as ev
from ...model.test_ids import file_of
from ...model.vocabulary import PASSES, Bucket, Reason
from .journal import Journal

MAX_FRESH_STARTS = 4  # of one question
MAX_SIZE = 64 << 20  # what is larger has been downloaded, as a rule
_NO_PRODUCTS = re.compile(
    r"download|huggingface|/hub/|/datasets?\b|-packages/|conda|/(bin|shims|\.local/lib)/"
)
# Matched against a variable's name and the path below it. A `build` under HOME is a checkout's.
_NAMED_AS_A_CACHE = re.compile(r"cache|/\.|^(?!HOME/).*(build|jit|kernel)", re.IGNORECASE)
_HASH = re.compile(r"(?=.*\d)[0-9a-fA-Z]{8,}")
_NO_ROOTS = re.compile(r"(OLD)?PWD|CONSOLE_\w+|\w*PATH")
_TEMPORARY = "TMPDIR"


class View(NamedTuple):
    path: Path
    real: Path


def _roots_of(path: str, env: Mapping[str, str]) -> dict[str, Path]:
    """The variables through which a program may have come to that file, with their folders."""
    roots = {}
    for name, value in {_TEMPORARY: "/tmp", **env}.items():
        if value.startswith("/") and not _NO_ROOTS.fullmatch(name):
            for folder in map(Path, (os.path.realpath(value), os.path.normpath(value))):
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

    A view links to all that the real folder holds, except the cache's folder. When a test has read
    such a cache, its question starts over with views.

    That folder may hold inputs too, for want of which a test then fails alike on all sides. The
    question starts over once more, and only the files that the tests have made again are hidden. If
    that fails too, it is blocked. The state is in the journal, but for the views.
    """

    def __init__(self, journal: Journal, scratch: Path, envs: Mapping[str, dict[str, str]]) -> None:
        """`envs` has each question's variables."""
        self._journal = journal
        self._scratch = scratch
        self._envs = envs
        self._views: dict[tuple[str, Path], Path] = {}  # by tree and real folder
        self._lock = threading.Lock()  # all slots ask at once
        self._sound: set[tuple[str, int]] = set()  # questions, each with its count of fresh starts

    def views(self, tree: str, env: Mapping[str, str]) -> dict[str, View]:
        """By the variable that is to name each."""
        caches = self._journal.evidence.caches
        hidden: dict[tuple[str, Path], set[Path]] = {}
        for file in map(Path, caches.apart):
            for name, root in _roots_of(str(file), env).items():
                path = file if caches.hides_only_files else _cache_around(file, root)
                hidden.setdefault((name, root), set()).add(path)
        views = {}
        with self._lock:
            for (name, root), paths in hidden.items():
                if (tree, root) not in self._views:
                    self._views[tree, root] = view = self._new_view(name, tree, root)
                    _fill(view, root, paths, name != _TEMPORARY or caches.hides_only_files)
                views[name] = View(self._views[tree, root], root)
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
        """Between two rounds. Returns whether anything has changed."""
        if self._set_new_caches_apart() or self._bring_inputs_back(open_questions):
            return True
        self._tell_of_shared_folders()
        return False

    def _set_new_caches_apart(self) -> bool:
        evidence = self._journal.evidence
        caches = evidence.caches
        read: dict[str, set[str]] = {}  # questions, by file
        for key, side in evidence.sides.items():
            for opened in side.opened if key.question not in evidence.blocked else ():
                for file in opened.caches:
                    read.setdefault(file, set()).add(key.question)
        for file in read.keys() & caches.shared:
            if self._block_readers(file, read[file]):
                return True
        files = sorted(read.keys() - caches.shared)
        new = [file for file in files if self._can_hide(file, read[file])]
        stuck = [file for file in files if file not in new]
        readers = sorted({question for file in new for question in read[file]})
        if files:
            apart = [file for file in caches.apart if file not in stuck] + new
            questions = sorted({*caches.questions, *readers})
            changed = caches._replace(
                apart=apart, shared=caches.shared + stuck, questions=questions
            )
            self._start_over(readers, changed)
        return bool(files)

    def _can_hide(self, file: str, questions: set[str]) -> bool:
        """One that is read although it is hidden has a fixed path."""
        evidence = self._journal.evidence
        if file in evidence.caches.apart:
            return False
        return all(
            _roots_of(file, {**os.environ, **self._envs[question]})
            and evidence.fresh_starts[question] < MAX_FRESH_STARTS
            for question in questions
        )

    def _start_over(self, questions: list[str], caches: ev.CachesSet) -> None:
        for question in questions:
            self._journal.emit(ev.ResultsDiscarded(question))
        self._journal.emit(caches)
        if questions:
            self.close()

    def _block_readers(self, file: str, questions: set[str]) -> bool:
        """Only for what is surely a product: another side's, or a library in a cache."""
        evidence, folder = self._journal.evidence, os.path.dirname(file)
        is_named, is_a_library = "cache" in file.lower(), file.endswith(".so")
        if file in evidence.caches.inputs or not (is_named or is_a_library):
            return False
        blocked = {
            key.question
            for key, side in evidence.sides.items()
            if key.question in questions
            if (is_named and is_a_library) or any(folder in o.shared for o in side.opened)
        }
        detail = f"The sides share `{file}`. No variable leads there, so it cannot be kept apart."
        for question in sorted(blocked):
            self._journal.emit(ev.QuestionBlocked(question, Reason.SHARED_CACHE, detail))
        return bool(blocked)

    def _bring_inputs_back(self, open_questions: Collection[str]) -> bool:
        evidence = self._journal.evidence
        caches = evidence.caches
        for question in caches.questions if caches.apart else ():
            state = question, evidence.fresh_starts[question]
            if question in open_questions or question in evidence.blocked or state in self._sound:
                continue
            failures = _failures_due_to_views(evidence, question)
            if not failures:
                self._sound.add(state)
                continue
            # With one side alone, the patch may as well have broken what makes the file.
            if caches.hides_only_files or len(failures) == 1:
                detail = (
                    f"{failures[0].test} does not pass with an empty cache in "
                    f"`{os.path.dirname(caches.apart[0])}`: {failures[0].message}"
                )
                self._journal.emit(ev.QuestionBlocked(question, Reason.SHARED_CACHE, detail))
                return True
            made = list(filter(self._was_made_again, caches.apart))
            inputs = [file for file in caches.apart if file not in made]
            self._start_over(
                caches.questions,
                caches._replace(
                    apart=made,
                    shared=caches.shared + inputs,
                    inputs=inputs,
                    hides_only_files=True,
                ),
            )
            return True
        return False

    def _was_made_again(self, file: str) -> bool:
        return any(
            root in Path(file).parents and (view / Path(file).relative_to(root)).exists()
            for (_, root), view in self._views.items()
        )

    def _tell_of_shared_folders(self) -> None:
        sides = self._journal.evidence.sides.values()
        for folder in {path for side in sides for opened in side.opened for path in opened.shared}:
            self._journal.notice(
                f"The sides share `{folder}`: tests of one read a file there that was written "
                "while another ran. If it is a cache, point it into the tree with `env`."
            )

    def tell_of_caches(self) -> None:
        caches = self._journal.evidence.caches
        if caches.apart:
            folders = listed(sorted({f"`{os.path.dirname(file)}`" for file in caches.apart}), 3)
            self._journal.notice(
                f"The tests keep a cache in {folders}. Each side ran with an empty one of its own."
            )
        if caches.shared:
            self._journal.notice(
                f"All sides used {listed([f'`{file}`' for file in caches.shared], 3)}. If the "
                "patch bears on how that is made, remove it, and run this again."
            )


def _failures_due_to_views(evidence: JobEvidence, question: str) -> list[ev.Result]:
    """Of one test that now goes wrong alike on all its sides, and did not go so without views."""
    now: dict[str, list[ev.Result]] = {}
    for key, side in evidence.sides.items():
        if (key.question, key.bucket) == (question, Bucket.MAIN):
            for test, results in side.results.items():
                now.setdefault(test, []).append(results[0])
    seen = set()
    for first in evidence.results:  # those that were discarded too
        if evidence.launches[first.process].question != question or first.test in seen:
            continue
        seen.add(first.test)
        results = now.get(first.test) or now.get(file_of(first.test), [])
        if not results or any(result.status in PASSES for result in results):
            continue
        are_alike = all(is_same_error(results[0], result) for result in results)
        if are_alike and (first.status in PASSES or not is_same_error(first, results[0])):
            return results
    return []


def _cache_around(file: Path, root: Path) -> Path:
    """Its folder. Where each product has one named by a hash, the folder above those."""
    cache = file.parent
    while cache != root and _HASH.fullmatch(cache.name):
        cache = cache.parent
    is_general = cache == root or cache.name == ".cache"
    return cache / file.relative_to(cache).parts[0] if is_general else cache


def _fill(view: Path, real: Path, hidden: set[Path], links_rest: bool) -> None:
    view.mkdir(parents=True, exist_ok=True)
    is_the_cache = real in hidden
    on_the_way = {folder for path in hidden for folder in path.parents}
    # A database keeps its journal beside it, under a longer name.
    prefixes = tuple(path.name for path in hidden if path.parent == real and path.is_file())
    for entry in real.iterdir() if os.access(real, os.R_OK | os.X_OK) else ():
        if entry.name.startswith(prefixes):
            continue
        if entry in on_the_way or entry in hidden:
            _fill(view / entry.name, entry, hidden, links_rest)
        elif _is_no_product(entry) if is_the_cache else links_rest:
            (view / entry.name).symlink_to(entry)
    if is_the_cache and not any(view.iterdir()):  # it could be taken for a finished build
        view.rmdir()


def _is_no_product(entry: Path) -> bool:
    is_large = entry.is_file() and size_of(entry) > MAX_SIZE and ".so" not in entry.name
    return is_large or bool(_NO_PRODUCTS.search(f"/{entry.name}/"))
