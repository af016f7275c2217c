"""A line of `packages` such as `-e .` may have to be installed again for each side."""

import contextlib
import os

from console.model.job import ONLY_INSTALL, Host
from console.model.requirements import METADATA_FILES, Requirements, WrongLine, path_in
from console.trees.dependencies import compiles
from console.trees.repository import Repository


def with_implied_build(host: Host, git: Repository, base: str) -> Host:
    if host.environment.build or not host.environment.packages:
        return host
    with contextlib.suppress(WrongLine):  # the worker says so
        lines = Requirements(host.environment.packages, lambda p: git.file_at(base, p) or b"")
        for line in lines.wanted:
            folder = path_in(line)
            paths = [os.path.normpath(f"{folder}/{name}") for name in METADATA_FILES]
            is_a_project = folder and any(git.file_at(base, path) is not None for path in paths)
            if is_a_project and (not line.startswith("--editable") or compiles(git, base, folder)):
                return host.with_environment(build=ONLY_INSTALL)
    return host
