"""A line of `packages` such as `-e .` may have to be installed again for each side."""

import contextlib
import os

from console.errors import ConsoleError
from console.model.job import Host
from console.model.requirements import METADATA_FILES, Requirements, WrongLine, path_in
from console.trees.dependencies import compiles
from console.trees.repository import Repository

# The worker puts pip's command before any build. The judges need to know that there is one.
ONLY_INSTALL = "# pip installs the project, as `packages` says"


def with_implied_build(host: Host, git: Repository, base: str) -> Host:
    if not host.environment.packages:
        return host
    with contextlib.suppress(WrongLine):  # the worker says so
        lines = Requirements(host.environment.packages, lambda p: git.file_at(base, p) or b"")
        for line in lines.wanted:
            folder = path_in(line)
            paths = [os.path.normpath(f"{folder}/{name}") for name in METADATA_FILES]
            is_a_project = folder and any(git.file_at(base, path) is not None for path in paths)
            if is_a_project and (not line.startswith("--editable") or compiles(git, base, folder)):
                if host.machine.checkout:
                    raise ConsoleError(
                        f"`packages` would build {line!r} in the checkout of {host.name}, and "
                        "leave the patch's binaries there. Install it with `build` instead."
                    )
                return host.with_environment(build=host.environment.build or ONLY_INSTALL)
    return host
