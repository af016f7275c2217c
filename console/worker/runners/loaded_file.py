"""How a test's process reports what it has loaded. That process imports little else."""

from typing import TypedDict


class _File(TypedDict):
    name: str
    path: str
    sha256: str  # empty for a binary, which the worker hashes once for all processes


class LoadedFile(_File, total=False):
    version: str  # only of a framework, which has no path or hash
