"""What `packages` asks for on one side, and the files on which the answer depends."""

from __future__ import annotations

import functools
import os
import posixpath
import re
from pathlib import Path

from ...base.files import digest
from ...base.git import Git
from ...model.file_kinds import is_compiled, is_prose, is_requirements_file, matcher_of_tests
from ...model.job import Job
from ...model.requirements import METADATA_FILES, Requirements, WrongLine, path_in
from ...model.vocabulary import Reason
from ..errors import UnusableTree
from ..workspace import installed


class SideRequirements:
    """Read from git, so the side need not be in place. Raises UnusableTree."""

    def __init__(self, job: Job, git: Git, commit: str) -> None:
        self._job, self._git, self.commit = job, git, commit
        try:
            self.lines = Requirements(job.host.environment.packages, self._read)
        except WrongLine as error:
            raise UnusableTree(Reason.SETUP_FAILED, f"`packages`: {error}") from None
        paths = {line: path_in(os.path.expandvars(line)) for line in self.lines.wanted}
        # The lines that install a folder of the tree, each with that folder.
        self.projects = {line: path for line, path in paths.items() if self._is_project(path)}
        if self.projects and job.host.machine.checkout:
            raise UnusableTree(
                Reason.SETUP_FAILED,
                f"`packages` has `{next(iter(self.projects))}`, which would leave a patch's files "
                "in the checkout. Install it with `build` instead. `packages = []` in the host's "
                "table drops the project's lines.",
            )
        others = [path for line, path in paths.items() if path and line not in self.projects]
        self._paths = [*others, *self.lines.link_folders]

    @functools.cached_property
    def blobs(self) -> dict[str, str]:
        """By path."""
        entries = (e.partition("\t") for e in self._git.fields("ls-tree", "-rz", self.commit))
        return {path: about.split()[2] for about, _, path in entries}

    def _read(self, path: str) -> bytes:
        if path in self.blobs:
            asked = os.fsencode(f"{self.commit}:{path}\n")
            found = self._git.raw("cat-file", "--batch", "--follow-symlinks", stdin=asked)
            return found.partition(b"\n")[2][:-1]
        if os.path.isabs(path) and os.path.isfile(path):
            return Path(path).read_bytes()
        others = [self._job.origin, *(patch.commit for patch in self._job.patches if patch.commit)]
        if any(self._git.attempt("cat-file", "-e", f"{c}:{path}") is not None for c in others):
            return b""  # a patch adds it or takes it away
        raise WrongLine(
            f"There is no file {path}. A path starts in the tree, so git must have the file."
        )

    def _is_project(self, path: str) -> bool:
        if not path or os.path.isabs(path):
            return False
        return any(_inside(path, name) in self.blobs for name in METADATA_FILES)

    @property
    def needs_tree(self) -> bool:
        """Whether pip must see the side's files."""
        has_own_paths = not all(map(os.path.isabs, self._paths))
        return bool(self.projects) or has_own_paths or "--group" in self.lines.flags

    @functools.cached_property
    def metadata(self) -> dict[str, str]:
        """The blobs from which a build backend may work out what the projects need."""
        folders = [*self.projects.values(), *(["."] if "--group" in self.lines.flags else [])]
        if not folders:
            return {}
        own = [_inside(folder, name) for folder in folders for name in METADATA_FILES]
        own = [path for path in own if path in self.blobs]
        named = set()
        for path in own:
            text = os.fsdecode(self._git.blob(self.blobs[path]))
            words = set(map(posixpath.basename, re.findall(r"[\w./-]+", text)))
            if path.endswith(".py"):
                modules = re.findall(r"(?:import|from) (?:\w+\.)*(\w+)", text)
                named |= words | {f"{module}.py" for module in modules}
            else:  # the modules that it names are as a rule in a linter's settings
                named |= {word for word in words if not word.endswith(".py")}
        named -= {"__init__.py", *METADATA_FILES}
        has_code, is_test = any(p.endswith(".py") for p in own), matcher_of_tests(None)

        def is_read(path: str) -> bool:
            is_named = posixpath.basename(path) in named and not is_compiled(path)
            # Code can put a path together.
            may_be_listed = has_code and path.endswith((".txt", ".in")) and not is_test(path)
            return is_requirements_file(path) or (
                (is_named or may_be_listed) and not is_prose(path)
            )

        return {path: blob for path, blob in self.blobs.items() if path in own or is_read(path)}

    @functools.cached_property
    def key(self) -> str:
        """Equal for two sides that ask for the same."""
        lines = self.lines
        texts = [lines.wanted, lines.constraints, lines.options, lines.flags]
        expanded = [list(map(os.path.expandvars, part)) for part in texts]
        return digest(expanded, self.metadata, list(map(self._state_of, self._paths)))

    def _state_of(self, path: str) -> object:
        if os.path.isabs(path):
            return installed.state_of_path(Path(path))
        start = _inside(path, "")
        return [blob for name, blob in self.blobs.items() if name == path or name.startswith(start)]


def _inside(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"
