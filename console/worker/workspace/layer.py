"""A virtual environment over the host's Python, into which builds install."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from ...base.files import digest, read_json, remove, write_json
from ..job.interpreter import Interpreter

# Python runs it as it starts, after the layer's own `.pth` files.
_INHERITING = """\
import site
import sys

own = [finder for finder in sys.meta_path if not finder.__module__.startswith("_frozen")]
for folder in {folders!r}:
    site.addsitedir(folder)
# An editable install here must win over the host's copy of the same package.
sys.meta_path[:] = own + [finder for finder in sys.meta_path if finder not in own]
"""
_INTERPRETER = re.compile(rb"""#!(?:/bin/sh\n'{3}exec' )?\s*["']?(/[^\n"']*)/python[\w.]*""")


class Layer:
    """It sees all of the host's packages, and what is installed in it comes first.

    It is kept beside its tree, so a build installs its dependencies once.
    """

    def __init__(self, folder: Path) -> None:
        self._real_parent = parent = folder.parent
        if re.search(r"[\s:*?\[]", str(parent)):  # recipes write $CONSOLE_PYTHON with no quotes
            parent = Path(f"/tmp/patch-console-link-{digest(os.getuid(), str(parent))}")
        self.folder = parent / folder.name
        self._scripts = self.folder / "bin"
        self._about = folder / "about.json"  # absent while a build may be half way

    @property
    def python(self) -> Interpreter:
        return Interpreter(layer=self.folder)

    def prepare(self, made_for: str) -> None:
        """`made_for` covers the host's toolchain and packages."""
        if self.folder.parent != self._real_parent:
            self.close()
            self.folder.parent.symlink_to(self._real_parent)  # fails on another user's link
        if read_json(self._about) != made_for:
            remove(self.folder)
            self._create()
            self._add_scripts()
            write_json(self._about, made_for)

    def close(self) -> None:
        if self.folder.parent != self._real_parent:
            with contextlib.suppress(OSError):
                self.folder.parent.unlink()

    @contextlib.contextmanager
    def being_changed(self) -> Iterator[None]:
        """If the block raises, the next job makes the layer anew."""
        unsure = self._about.with_suffix(".unsure")
        with contextlib.suppress(FileNotFoundError):
            self._about.rename(unsure)
        yield
        with contextlib.suppress(FileNotFoundError):
            unsure.rename(self._about)

    def _create(self) -> None:
        import venv

        # A virtual environment is always made from the base interpreter, and inherits only from it.
        is_virtual = sys.prefix != sys.base_prefix
        sees_base = not is_virtual or sys.base_prefix in site.PREFIXES
        venv.EnvBuilder(system_site_packages=sees_base, symlinks=True).create(self.folder)
        folders = site.getsitepackages([sys.prefix]) if is_virtual else []
        source = _INHERITING.format(folders=list(filter(os.path.isdir, folders)))
        [packages] = self.python.layer_folders
        (packages / "_console_layer.py").write_text(source, encoding="utf-8")
        (packages / "~console-layer.pth").write_text("import _console_layer\n")

    def _add_scripts(self) -> None:
        """The host's own name its interpreter, so `pip` would install there."""
        calls = dict.fromkeys(("pip", "pip3", f"pip3.{sys.version_info[1]}"), "-m pip")
        folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.executable)]
        for folder in dict.fromkeys([*folders, f"{site.getuserbase()}/bin"]):
            for script in Path(folder).glob("*"):
                if _is_of_hosts_python(script):
                    calls.setdefault(script.name, shlex.quote(str(script)))
        python = shlex.quote(str(self._scripts / "python"))
        for name, call in calls.items():
            if not os.path.lexists(self._scripts / name):
                (self._scripts / name).write_text(f'#!/bin/sh\nexec {python} {call} "$@"\n')
                (self._scripts / name).chmod(0o755)


def _is_of_hosts_python(script: Path) -> bool:
    try:
        with script.open("rb") as file:
            found = _INTERPRETER.match(file.read(1000))
        if not (found and os.path.samefile(found[1], os.path.dirname(sys.executable))):
            return False
        return script.samefile(shutil.which(script.name) or "")
    except OSError:
        return False
