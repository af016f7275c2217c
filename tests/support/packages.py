"""For the tests of `packages`, which use the real pip and wheels that are made here."""

import os
import venv
import zipfile

import pytest

from tests.support.project import OTHER_PYTHON

USES_KIT = "import kit\n\ndef area(w, h):\n    return kit.times(w, h)\n"
GOOD, BAD = (f"def times(a, b):\n    return a {sign} b\n" for sign in "*+")
PASSWORD = "s3cr3t-Pa55w0rd"


def forget_pip_settings(project):
    """Those of the machine that runs the tests."""
    project.env = {name: text for name, text in project.env.items() if name[:4] != "PIP_"}
    project.env["PIP_CONFIG_FILE"] = os.devnull


def offline(project, *lines):
    return f"packages = {['--no-index', f'-f {project.root}/wheels', *lines]!r}\n"


def python_with(project, *wheels):
    venv.create(project.root / "python", symlinks=True)
    [packages] = project.root.glob("python/lib/*/site-packages")
    for wheel in wheels:
        zipfile.ZipFile(wheel).extractall(packages)
    return f'python = "{project.root}/python/bin/python"\n'


def files_in(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


def layers(project):
    return sorted(project.root.glob("work dir/*/hosts/*/builds/packages-*/whole"))


needs_controllers_wheels = pytest.mark.skipif(
    bool(OTHER_PYTHON), reason="that Python may be too old for the controller's wheels"
)
