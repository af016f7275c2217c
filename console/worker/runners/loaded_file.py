"""How a test's process reports a file that it has loaded. That process imports little else."""

from typing import TypedDict


class LoadedFile(TypedDict):
    name: str
    path: str
    sha256: str  # empty for a binary, which the worker hashes once for all processes
