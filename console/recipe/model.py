"""A recipe that has passed its checks."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from console.base.codec import stored
from console.base.secrets import Secrets
from console.model.job import Host, Question, Variant
from console.recipe.project import ProjectFile


@stored(
    "Options",
    "hosts items patches base runs fetch candidates timeout sanitizer takes_edited_tests "
    "env python args ranks launcher budget no_sweep packages variants",
    is_verify="reach",
)
class Options(NamedTuple):
    """What the command line or the app changes about a recipe."""

    hosts: list[str] = []
    items: list[str] = []
    patches: list[str] = []
    base: str = ""
    runs: int = 0
    fetch: bool = False
    candidates: list[dict[str, Any]] = []  # more [[patch]] tables
    timeout: float = 0  # in seconds, for every question
    # The patched side runs first, and `reach` is on where no file says otherwise.
    is_verify: bool = False
    sanitizer: str = ""  # for every item and sweep
    takes_edited_tests: bool = False  # the base gets the work tree's test files
    env: dict[str, str] = {}
    python: str = ""
    args: list[str] = []  # for pytest
    ranks: int = 0
    launcher: list[str] = []
    budget: float | None = None  # in seconds, for every sweep; 0 for none
    no_sweep: bool = False
    packages: list[str] = []  # more lines for every host
    variants: list[str] = []

    def as_flags(self) -> list[str]:
        """They must come last, since pytest's arguments end them."""
        words = []
        repeatable = {"--host": self.hosts, "--item": self.items, "--patch": self.patches}
        repeatable["--variant"] = self.variants
        for flag, names in repeatable.items():
            for name in names:
                words += [flag, name]
        for candidate in self.candidates:
            words += ["--try", word_for_patch(candidate)]
        if self.base:
            words += ["--base", self.base]
        if self.runs:
            words += ["--runs", str(self.runs)]
        if self.timeout:
            words += ["--timeout", f"{self.timeout:g}"]
        if self.sanitizer:
            words += ["--sanitizer", self.sanitizer]
        if self.fetch:
            words.append("--fetch")
        for name, value in self.env.items():
            words += ["--env", f"{name}={value}"]
        if self.python:
            words += ["--python", self.python]
        for line in self.packages:
            words += ["--with", line]
        if self.ranks:
            words += ["--ranks", str(self.ranks)]
        if self.launcher:
            words += ["--launcher", shlex.join(self.launcher)]
        if self.budget is not None:
            words += ["--budget", f"{self.budget:g}s" if self.budget else "none"]
        if self.no_sweep:
            words.append("--no-sweep")
        return [*words, "--", *self.args] if self.args else words


AS_WRITTEN = Options()


def word_for_patch(table: dict[str, Any]) -> str:
    """As `--try` takes it."""
    [(key, value)] = table.items()
    return f"#{value}" if key == "pr" else str(value)


@dataclass(frozen=True)
class PatchSpec:
    """A `[[patch]]` table."""

    name: str
    branch: str = ""
    file: str = ""
    commits: str = ""
    pr: int = 0
    uncommitted: bool = False
    stack: bool = False
    on: str | None = None


@dataclass(kw_only=True)
class Recipe:
    """Every value is valid, and every name refers to something. Git has not been asked yet."""

    path: Path | None  # None for a recipe that a command made up
    anchor: Path  # what local paths are relative to
    data: dict[str, Any]  # as written
    options: Options
    title: str
    issue: str
    notes: str
    repo: str
    folder: str
    base: str
    base_patches: list[str]
    hosts: list[Host]  # each once for each chosen variant
    plain_hosts: list[Host]  # each once, with no variant
    variants: list[Variant]  # as written, also those that the options leave out
    patches: list[PatchSpec]
    questions: list[Question]
    numbering: list[str]  # the keys of all questions, also of those that the options leave out
    secrets: Secrets
    project: ProjectFile
    inherited: list[str]  # what it takes from the project's file, such as `[run] build`

    def locate(self, path: str) -> Path:
        return self.anchor / os.path.expanduser(path)
