"""Which copies of the patches' modules the Python processes of a command have loaded."""

from __future__ import annotations

import json
import os

from ...base.files import file_sha256
from ..job.memory_file import MemoryFile
from .file_watch import sitecustomize
from .loaded_file import LoadedFile


def noting_modules(env: dict[str, str], names: list[str], notes: MemoryFile) -> dict[str, str]:
    paths = [os.path.dirname(sitecustomize.__file__), *env.get("PYTHONPATH", "").split(os.pathsep)]
    return env | {
        "PYTHONPATH": os.pathsep.join(filter(None, dict.fromkeys(paths))),
        sitecustomize.MODULES_VARIABLE: json.dumps({"notes": notes.path, "names": names}),
    }


def noted_modules(notes: MemoryFile) -> list[LoadedFile]:
    found = [json.loads(line) for line in dict.fromkeys(notes.lines())]
    return [
        LoadedFile(name=name, path="", sha256="", version=version)
        if version
        else LoadedFile(name=name, path=path, sha256=file_sha256(path))
        for name, path, version in found
    ]
