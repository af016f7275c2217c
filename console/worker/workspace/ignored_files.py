"""The files of a checkout that git could not bring back: build products, data and checkpoints."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from ...base.files import remove
from ...base.text import listed
from ..job.stopping import StopSignal
from .listing import FileState, Listing, is_file, scan
from .safekeeping import Safekeeping

_PRODUCT = re.compile(r"(^|/)build/|\.(o|a|d|obj|so(\.[\d.]+)?|dylib|cubin)$")


def is_product(path: str, state: FileState) -> bool:
    """A guess at what a build has made."""
    is_program = stat.S_ISREG(state[2]) and state[2] & stat.S_IXUSR
    return bool(is_program or _PRODUCT.search(path))


def is_a_cache(path: str) -> bool:
    return bool({"__pycache__", ".pytest_cache"}.intersection(Path(path).parts))


class IgnoredFiles:
    """`folder` is the console's, in the checkout's git folder.

    `reach` makes the way to a path safe. `rescue` keeps a file that has no place, under a path.
    """

    def __init__(
        self,
        root: Path,
        folder: Path,
        reach: Callable[[str], Path],
        rescue: Callable[[Path, str], None],
        tell: Callable[[str], None],
    ) -> None:
        self._root = root
        self._store = folder / "kept"
        self._aside = folder / "binaries"
        self._reach = reach
        self._rescue = rescue
        self._tell = tell
        self._keeping: Safekeeping | None = None

    @property
    def are_guarded(self) -> bool:
        return self._keeping is not None

    def guard(self, files: Listing, job_mark: str, stop: StopSignal) -> list[str]:
        """Returns those that it has made read-only."""
        self._keeping = Safekeeping(self._root, self._store)
        order = sorted(files, key=lambda path: (is_product(path, files[path]), files[path][0]))
        # Copied at once, as a lease makes `truncate` and other opens that will not wait fail.
        copied = sum(not is_product(path, state) for path, state in files.items())
        self._keeping.begin({path: files[path] for path in order}, job_mark, stop, copied)
        self._keeping.make_read_only()
        return sorted(self._keeping.read_only)

    def put_back(self) -> list[str]:
        """Ends the guard, also that of a job which died. Returns the files whose mode it reset."""
        keeping = self._keeping or Safekeeping(self._root, self._store)
        keeping.stop()
        changes = keeping.changes()
        for path in changes:
            self._reach(path)
        lost = keeping.put_back(changes, self._move_away)
        for path, kept in keeping.displaced().items():  # its owner has written that path since
            self._rescue(kept, path)
        keeping.close()
        self._keeping = None
        if restored := [path for path in changes if path not in lost and not is_a_cache(path)]:
            self._tell(
                f"Changed in the checkout while tests ran, and put back: {listed(restored, 5)}."
            )
        if lost:
            self._tell(
                f"{listed(lost, 5)} changed in the checkout, and could not be put back. "
                "Another program may be writing there."
            )
        return sorted(keeping.read_only)

    def _move_away(self, path: str) -> None:
        if os.path.lexists(self._root / path):
            self._rescue(self._root / path, path)

    @contextlib.contextmanager
    def without(self, paths: list[str]) -> Iterator[None]:
        try:
            for path in paths:
                (self._aside / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(str(self._reach(path)), self._aside / path)
            yield
        finally:
            self.bring_binaries_back()

    def bring_binaries_back(self) -> None:
        for path, state in scan(self._aside).items():
            if is_file(state) and not os.path.lexists(self._root / path):
                self._reach(path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(str(self._aside / path), self._root / path)
        remove(self._aside)
