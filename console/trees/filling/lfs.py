"""Finds a tree's LFS pointers, and the files that they stand for. It needs no git-lfs."""

import contextlib
import os
import posixpath
import re
from typing import NamedTuple

from console.base.files import file_sha256
from console.base.git import LFS_POINTER, nul_joined
from console.trees.filling.clone import Clone
from console.trees.filling.objects import Entries, Entry, Objects
from console.trees.filling.store import Store
from console.trees.packs import fetch_absent
from console.trees.repository import Repository

MAX_POINTER_SIZE = 1024
_FIELDS = re.compile(rb"^oid sha256:([0-9a-f]{64})\r?\nsize (\d+)", re.MULTILINE)


class Pointer(NamedTuple):
    sha256: str = ""  # empty if it is damaged
    size: int = 0


class LfsFiles:
    def __init__(self, git: Repository, objects: Objects, store: Store, clone: Clone) -> None:
        self._git, self._objects, self._store, self._clone = git, objects, store, clone
        self._is_marked: dict[frozenset[object], dict[str, bool]] = {}  # by the attributes' files
        self._pointers: dict[str, Pointer | None] = {}  # by blob

    def of(self, tree: str, special: Entries, owner: str) -> tuple[Entries, Entries]:
        """The files that can be had, and the other pointers. `owner` is the tree's own path."""
        attributes = {p: entry for p, entry in special.items() if p.endswith(".gitattributes")}
        files = [entry.id for entry in attributes.values() if entry.mode.startswith("100")]
        if not any(b"filter=lfs" in self._objects.read(blob)[1] for blob in files):
            return {}, {}
        marked = self._marked(tree, frozenset(attributes.items()))
        self._read_pointers(tree, {entry.id for entry in marked.values()} - self._pointers.keys())
        found, pointers = {}, {}
        for path, entry in marked.items():
            if pointer := self._pointers[entry.id]:
                if blob := self._blob(pointer, owner, path):
                    found[path] = entry._replace(id=blob)
                else:
                    pointers[path] = entry
        return found, pointers

    def _marked(self, tree: str, attributes: frozenset[object]) -> Entries:
        git, is_marked = self._store.git, self._is_marked.setdefault(attributes, {})
        files = {}
        for line in git.fields("ls-tree", "-r", "-z", tree):
            about, _, path = line.partition("\t")
            if about.startswith("100"):
                files[path] = Entry(about[:6], about.rpartition(" ")[2])
        if new := [path for path in files if path not in is_marked]:
            with git.index(tree) as env:
                options = ["--cached", "-z", "--stdin", "filter"]
                answers = git.raw("check-attr", *options, stdin=nul_joined(new), env=env)
            filters = answers.split(b"\0")[2::3]  # each is: path, attribute, value
            is_marked |= {path: name == b"lfs" for path, name in zip(new, filters, strict=True)}
        return {path: entry for path, entry in files.items() if is_marked[path]}

    def _read_pointers(self, tree: str, blobs: set[str]) -> None:
        """A file may be marked for LFS and still be committed in full."""
        if not blobs:
            return
        fetch_absent(self._git, [tree])  # or a partial clone would fetch them one by one
        sizes = self._git("cat-file", "--batch-check", stdin="\n".join(blobs).encode())
        for blob, _, size in map(str.split, sizes.splitlines()):
            text = self._objects.read(blob)[1] if int(size) <= MAX_POINTER_SIZE else b""
            self._pointers[blob] = None
            if text.startswith(LFS_POINTER):
                found = _FIELDS.search(text)
                pointer = Pointer(found[1].decode(), int(found[2])) if found else Pointer()
                self._pointers[blob] = pointer

    def _blob(self, pointer: Pointer, owner: str, path: str) -> str | None:
        sha256, note = pointer.sha256, f"lfs-{pointer.sha256}"
        if not sha256:
            return None
        if known := self._store.recall(note):
            return str(known)
        files = [f"{f}/{sha256[:2]}/{sha256[2:4]}/{sha256}" for f in self._clone.lfs_folders(owner)]
        files += [posixpath.join(root, owner, path) for root in self._clone.work_trees]
        for file in files:
            with contextlib.suppress(OSError):
                before = os.stat(file)
                if before.st_size == pointer.size and file_sha256(file) == sha256:
                    blob = self._store.git("hash-object", "-w", "--no-filters", "--", file)
                    if os.stat(file).st_ctime_ns == before.st_ctime_ns:  # not saved meanwhile
                        self._store.note(note, blob)
                        return blob
        return None
