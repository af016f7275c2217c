"""Virtual environments over the host's Python, which see all of its packages."""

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
from ..job.interpreter import HOSTS_PYTHON, Interpreter, site_packages
from . import installed
from .replaced import replaced_files

_INTERPRETER = re.compile(rb"""#!(?:/bin/sh\n'{3}exec' )?\s*["']?(/[^\n"']*)/python[\w.]*""")


class Layer:
    """The one in which a tree's builds and tests run. What is installed in it comes first.

    It is kept beside its tree, so a build installs its dependencies once.
    """

    def __init__(self, folder: Path) -> None:
        self._real_parent = parent = folder.parent
        if re.search(r"[\s:*?\[]", str(parent)):  # recipes write $CONSOLE_PYTHON with no quotes
            parent = Path(f"/tmp/patch-console-link-{digest(os.getuid(), str(parent))}")
        self.folder = parent / folder.name
        self.python = Interpreter(self.folder)
        self._about = folder / "about.json"  # absent while a build may be half way
        self._made_for = ""
        self._pip: Path | None = None

    def prepare(self, made_for: str, below: tuple[Path, ...] = (), pip: Path | None = None) -> None:
        """`made_for` covers the host's toolchain and packages, and those `below`."""
        if self.folder.parent != self._real_parent:
            self.close()
            self.folder.parent.symlink_to(self._real_parent)  # fails on another user's link
        self.python, self._made_for, self._pip = Interpreter(self.folder, below), made_for, pip
        if read_json(self._about) != self._state():
            self.empty()

    def empty(self) -> None:
        create_layer(self.python, self._pip)
        _add_scripts(self.python)
        write_json(self._about, self._state())

    def _state(self) -> str:
        """What a test or a person in a shell has installed must not outlast its job."""
        return digest(self._made_for, installed.versions(site_packages(self.folder)))

    def close(self) -> None:
        if self.folder.parent != self._real_parent:
            with contextlib.suppress(OSError):
                self.folder.parent.unlink()

    @contextlib.contextmanager
    def being_changed(self) -> Iterator[None]:
        """If the block raises, the next job makes the layer anew."""
        remove(self._about)
        yield
        write_json(self._about, self._state())


def create_layer(python: Interpreter, pip: Path | None = None) -> None:
    """An empty one, in place of any that is there. The folder `pip` serves if the host has none."""
    import venv

    assert python.layer
    remove(python.layer)
    # A virtual environment is always made from the base interpreter, and inherits only from it.
    is_virtual = sys.prefix != sys.base_prefix
    sees_base = not is_virtual or sys.base_prefix in site.PREFIXES
    venv.EnvBuilder(system_site_packages=sees_base, symlinks=True).create(python.layer)
    own, *below = python.layer_folders
    folders = [*map(str, below), *(site.getsitepackages([sys.prefix]) if is_virtual else [])]
    if pip and not HOSTS_PYTHON.find("pip"):
        folders.append(str(pip))
    hidden = replaced_files(below, HOSTS_PYTHON.install_folders)
    source = Path(__file__).with_name("layer_start.py").read_text(encoding="utf-8")
    source += f"\ninherit({list(filter(os.path.isdir, folders))!r}, {hidden!r})\n"
    (own / "_console_layer.py").write_text(source, encoding="utf-8")
    (own / "~console-layer.pth").write_text("import _console_layer\n")
    if (settings := Path(sys.prefix, "pip.conf")).is_file():  # pip looks beside its Python
        (python.layer / settings.name).symlink_to(settings)


def _add_scripts(python: Interpreter) -> None:
    """Those below and the host's name their own interpreter, so `pip` would install there."""
    own = shlex.quote(python.executable)
    calls = dict.fromkeys(("pip", "pip3", f"pip3.{sys.version_info[1]}"), f"{own} -m pip")
    for script in (path for layer in python.below for path in layer.glob("bin/*")):
        if script.is_file() and os.access(script, os.X_OK):
            start = f"{own} " if _folder_of_interpreter(script) else ""
            calls.setdefault(script.name, start + shlex.quote(str(script)))
    folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.executable)]
    for folder in dict.fromkeys([*folders, f"{site.getuserbase()}/bin"]):
        for script in Path(folder).glob("*"):
            if _is_of_hosts_python(script):
                calls.setdefault(script.name, f"{own} {shlex.quote(str(script))}")
    for name, call in calls.items():
        if not os.path.lexists(script := Path(python.executable).with_name(name)):
            script.write_text(f'#!/bin/sh\nexec {call} "$@"\n')
            script.chmod(0o755)


def _folder_of_interpreter(script: Path) -> bytes:
    """Empty for a program that is no Python."""
    with script.open("rb") as file:
        found = _INTERPRETER.match(file.read(1000))
    return found[1] if found else b""


def _is_of_hosts_python(script: Path) -> bool:
    try:
        folder = _folder_of_interpreter(script)
        if not (folder and os.path.samefile(folder, os.path.dirname(sys.executable))):
            return False
        return script.samefile(shutil.which(script.name) or "")
    except OSError:
        return False
