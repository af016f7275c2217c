"""A recipe that has passed its checks."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from console.evidence.job import Host, Unit
from console.evidence.secrets import Secrets


class Options(NamedTuple):
    """What the command line or the app changes about a recipe."""

    hosts: list[str] = []
    items: list[str] = []
    patches: list[str] = []
    base: str = ""
    runs: int = 0
    fetch: bool = False
    candidates: list[dict[str, str]] = []  # more [[patch]] tables


@dataclass(frozen=True)
class PatchSpec:
    name: str
    branch: str = ""
    file: str = ""
    commits: str = ""
    pr: int = 0
    uncommitted: bool = False
    stack: bool = False
    on: str | None = None


@dataclass
class Recipe:
    path: Path | None  # None for a recipe that `verify` made up
    anchor: Path  # what local paths are relative to
    data: dict[str, Any]
    options: Options
    title: str
    hosts: list[Host]
    patches: list[PatchSpec]
    units: list[Unit]
    secrets: Secrets
    numbering: list[str]  # the keys of all units, also of those that the options leave out
    issue: str = ""
    repo: str = ""
    folder: str = ""
    base: str = ""
    base_patches: list[str] = field(default_factory=list)
    notes: str = ""

    def locate(self, path: str) -> Path:
        return self.anchor / Path(path).expanduser()
