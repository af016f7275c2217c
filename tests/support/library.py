"""The code that travels to hosts, compiled once for all tests.

A new work folder costs a second to compile it, and nearly every test has a new one.
"""

import atexit
import functools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from console.hosts.bootstrap import library
from console.protocol.layout import ROOT_NAME


@functools.cache
def _compiled_for(python):
    folder = Path(tempfile.mkdtemp(prefix="console-library-"))
    atexit.register(shutil.rmtree, folder)
    for name, text in json.loads(library().files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run([python, "-m", "compileall", "-q", folder], check=True)
    return folder


def upload_to(workdir, python):
    """Leaves the work folder as an earlier connection would have."""
    target = workdir / ROOT_NAME / "lib" / library().hash
    if not target.exists():
        for folder in (workdir, workdir / ROOT_NAME, target.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        shutil.copytree(_compiled_for(python), target)
