"""Which copies of the patches' modules the Python processes of a command have loaded."""

from __future__ import annotations

import json

from ...base.files import file_sha256
from ..job.memory_file import MemoryFile
from .file_watch import at_python_start, sitecustomize
from .loaded_file import LoadedFile


def noting_modules(env: dict[str, str], names: list[str], notes: MemoryFile) -> dict[str, str]:
    orders = json.dumps({"notes": notes.path, "names": names})
    return env | at_python_start(env, sitecustomize.MODULES_VARIABLE, orders)


def noted_modules(notes: MemoryFile) -> list[LoadedFile]:
    found = [json.loads(line) for line in dict.fromkeys(notes.lines())]
    return [
        LoadedFile(name=name, path="", sha256="", version=version)
        if version
        else LoadedFile(name=name, path=path, sha256=file_sha256(path))
        for name, path, version in found
    ]
