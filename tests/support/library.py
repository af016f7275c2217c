"""What nearly every test's host needs, made once: a Python with pytest, and the console's code."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import tempfile
import venv
from importlib.metadata import distribution
from pathlib import Path

from console.hosts.bootstrap import library
from console.hosts.wheels import packed_wheels
from console.protocol.layout import ROOT_NAME
from console.worker.agent import unpack_wheels


def _temporary_folder():
    folder = Path(tempfile.mkdtemp(prefix="console-tests-"))
    atexit.register(shutil.rmtree, folder)
    folder.chmod(0o755)
    return folder


def python_with_only_pytest():
    """Each job looks at every installed file, and each build guards them all."""
    home = _temporary_folder()
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        installed = distribution(name)
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            source = installed.locate_file(top)
            (shutil.copytree if source.is_dir() else shutil.copy2)(source, packages / top)
    return str(home / "bin/python")


@functools.cache
def _compiled_for(python):
    """A new work folder would take a second to compile it."""
    folder = _temporary_folder()
    for name, text in json.loads(library().files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run([python, "-m", "compileall", "-q", folder], check=True)
    return folder


@functools.cache
def unpacked_wheels():
    """Shared, so that pip is compiled once."""
    folder = _temporary_folder() / "wheels"
    unpack_wheels(packed_wheels(), folder)
    return folder


def upload_to(workdir, python):
    """Leaves the work folder as an earlier connection would have."""
    target = workdir / ROOT_NAME / "lib" / library().hash
    if not target.exists():
        for folder in (workdir, workdir / ROOT_NAME, target.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        same_disk = target.parent.stat().st_dev == _compiled_for(python).stat().st_dev
        shutil.copytree(
            _compiled_for(python), target, copy_function=os.link if same_disk else shutil.copy2
        )
