"""A private copy of an installed package. Copying torch takes seconds, so it is kept and mended."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path
from typing import TypedDict

from ...base.files import digest, read_json, remove, write_json
from ..devices.table import VENDORS
from .listing import BYTECODE, Listing, drop_cut_bytecode, scan

LINKED_FROM_SIZE = 1 << 20
_LIBRARY_PACKAGES = [name for vendor in VENDORS.values() for name in vendor.library_packages]


class _About(TypedDict):
    """The file `about.json`, which is there only while the copy is whole."""

    original: str  # a hash of how the installed package stood
    listing: Listing  # of the copy, with no change


class PackageCopy:
    """The caller holds the folder's lock. The installed package is only read."""

    def __init__(self, original: Path, folder: Path) -> None:
        self.files = folder / "overlay"  # goes on PYTHONPATH
        self.original = original
        self._about = folder / "about.json"

    def reset(self) -> bool:
        """Undoes what patches and tests did to it. Returns whether it was copied anew."""
        original = digest(self._libraries(), _times_in(self.original))
        about: _About | None = read_json(self._about)
        if about and about["original"] == original:
            with contextlib.suppress(OSError):
                self._mend(about["listing"])
                return False
        remove(self._about)
        remove(self.files)
        self.files.mkdir(parents=True)
        for name in [self.original.name, *self._libraries()]:
            self._copy(name)
        write_json(self._about, _About(original=original, listing=scan(self.files)))
        return True

    def forget_bytecode(self, path: str) -> None:
        """Python trusts a .pyc whose source has the same size and the same second."""
        source = self.files / path
        cache = source.parent / BYTECODE
        if path.endswith(".py") and cache.is_dir() and not cache.is_symlink():
            for cached in cache.iterdir():
                if cached.name.startswith(f"{source.stem}."):
                    cached.unlink()

    def _libraries(self) -> list[str]:
        """The package's own libraries look for these beside it."""
        names = sorted(os.listdir(self.original.parent))
        return [name for name in names if name in _LIBRARY_PACKAGES or name.endswith(".libs")]

    def _mend(self, listing: Listing) -> None:
        def enter(folder: str) -> None:
            if os.path.basename(folder) == BYTECODE:
                drop_cut_bytecode(self.files / folder)

        now = scan(self.files, enter)
        changed = sorted(path for path in {*now, *listing} if now.get(path) != listing.get(path))
        for path in changed:  # a folder comes before what is in it, and may have become a link
            remove(self.files / path)
            self.forget_bytecode(path)
            if path in listing:
                self._copy(path)

    def _copy(self, path: str) -> None:
        source, target = self.original.parent / path, self.files / path
        if path.partition("/")[0] != self.original.name:
            target.symlink_to(source)
        elif source.is_dir():
            shutil.copytree(source, target, copy_function=_copy_or_link)
        else:
            _copy_or_link(str(source), str(target))


def _copy_or_link(source: str, target: str) -> None:
    if ".so" in os.path.basename(source) and os.path.getsize(source) >= LINKED_FROM_SIZE:
        os.symlink(source, target)
    else:
        shutil.copy2(source, target)


def _times_in(original: Path) -> dict[str, int]:
    """When each file last changed. An installer may set the other time to anything."""
    times = {"": 0 if original.is_dir() else original.stat().st_ctime_ns}
    for parent, folders, names in os.walk(original, followlinks=True):
        folders[:] = [name for name in folders if name != BYTECODE]
        for name in names:
            times[f"{parent}/{name}"] = os.stat(f"{parent}/{name}").st_ctime_ns
    return times
