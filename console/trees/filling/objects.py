"""Reads and writes trees with no process for each, since a bisection has thousands of commits."""

import contextlib
import hashlib
import os
import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from console.base.files import write_whole
from console.base.git import SUBMODULE
from console.trees.repository import Repository

FOLDER = "40000"
_WHO = "patch-console <> 946684800 +0000"
_SPECIAL_MODES = (FOLDER.encode(), SUBMODULE.encode())
_SPECIAL_NAMES = (b".gitattributes", b".gitmodules")


class Entry(NamedTuple):
    mode: str
    id: str


Entries = dict[str, Entry]  # by path


class Objects:
    def __init__(self, git: Repository) -> None:
        self._git = git
        self._format = git.source.object_format
        size = hashlib.new(self._format, usedforsecurity=False).digest_size
        self._entry = re.compile(rb"0*(\d+) ([^\0]+)\0(.{%d})" % size, re.DOTALL)
        self._special: dict[str, Entries] = {}
        self._read: Callable[[str], tuple[str, bytes]] | None = None

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """One process serves all that is read in the block."""
        if self._read:
            yield
            return
        with self._git.reader() as self._read:
            try:
                yield
            finally:
                self._read = None

    def read(self, name: str) -> tuple[str, bytes]:
        """Its id and its content."""
        assert self._read
        return self._read(name)

    def tree_of(self, revision: str) -> str:
        return self.read(f"{revision}^{{tree}}")[0]

    def special(self, tree: str) -> Entries:
        """Its submodules, and its files `.gitmodules` and `.gitattributes`, in any folder."""
        if tree not in self._special:
            found: Entries = {}
            for mode, name, id in self._entry.findall(self.read(tree)[1]):
                if mode in _SPECIAL_MODES or name in _SPECIAL_NAMES:
                    path, entry = os.fsdecode(name), Entry(mode.decode(), id.hex())
                    if entry.mode == FOLDER:
                        found |= {f"{path}/{p}": e for p, e in self.special(entry.id).items()}
                    else:
                        found[path] = entry
            self._special[tree] = found
        return self._special[tree]

    def replace(self, tree: str, new: Entries) -> str:
        """The tree with these entries, each at a path that it has."""
        if not new:
            return tree
        entries = {
            os.fsdecode(name): Entry(mode.decode(), id.hex())
            for mode, name, id in self._entry.findall(self.read(tree)[1])
        }
        below: dict[str, Entries] = {}
        for path, entry in new.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = entry
            else:
                entries[name] = entry
        for name, inner in below.items():
            entries[name] = Entry(FOLDER, self.replace(entries[name].id, inner))
        in_order = sorted(entries, key=lambda n: os.fsencode(n + "/" * (entries[n].mode == FOLDER)))
        lines = [
            os.fsencode(f"{entries[name].mode} {name}\0") + bytes.fromhex(entries[name].id)
            for name in in_order
        ]
        return self._write("tree", b"".join(lines))

    def blob(self, content: bytes) -> str:
        return self._write("blob", content)

    def commit(self, tree: str, parent: str, message: str) -> str:
        head = f"tree {tree}\nparent {parent}\nauthor {_WHO}\ncommitter {_WHO}"
        return self._write("commit", f"{head}\n\n{message}\n".encode())

    def _write(self, kind: str, content: bytes) -> str:
        whole = f"{kind} {len(content)}\0".encode() + content
        id = hashlib.new(self._format, whole, usedforsecurity=False).hexdigest()
        file = self._git.objects / id[:2] / id[2:]
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            write_whole(file, zlib.compress(whole))
        return id
