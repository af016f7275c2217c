"""Stored runs. docs/architecture.md describes the format."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from console import home
from console.errors import ConsoleError
from console.evidence.codec import from_plain, to_plain
from console.evidence.job import Job, Patch
from console.evidence.secrets import Secrets
from console.recipe.checker import suggest
from console.recipe.model import Options
from console.trees.repository import Source
from console.worker.files import read_json, write_json
from console.worker.layout import JobFolder
from console.worker.locks import Lock

FORMAT = 1
T = TypeVar("T")


class Manifest(NamedTuple):
    format: int
    id: str
    created: float
    title: str
    base: str
    base_subject: str
    source: Source
    command: str  # runs it again
    recipe: dict[str, Any]
    recipe_path: str
    anchor: str
    options: Options
    units: list[str]
    patches: list[Patch] = []
    base_patches: list[str] = []
    issue: str = ""
    notes: str = ""
    notices: list[str] = []
    numbering: list[str] = []  # all of the recipe's units, so that a sub-item keeps its number
    left_out: list[str] = []  # units that a rerun did not repeat
    is_partial: bool = False  # those were green with an earlier version of a patch
    repeats: str = ""  # the run in the bundle that this one came from


class Contact(NamedTuple):
    """What only the controller knows of a job."""

    phase: str = ""
    submitted: bool = False
    complete: bool = False  # all of the job's journal and artifacts are here
    reason: str = ""  # why it gave up
    detail: str = ""

    @property
    def over(self) -> bool:
        return self.complete or bool(self.reason)


class PartFolder(JobFolder):
    """The copy of one job. A host has one, or one for each shard."""

    @property
    def job_name(self) -> str:
        return f"{self.job().run}-{self.path.name}"

    def job(self) -> Job:
        return _read(Job, self.spec)

    def contact(self) -> Contact:
        return from_plain(Contact, read_json(self.path / "contact.json") or {})

    def update(self, **changes: Any) -> None:
        write_json(self.path / "contact.json", to_plain(self.contact()._replace(**changes)))


def _read(kind: type[T], path: Path) -> T:
    try:
        return from_plain(kind, json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ConsoleError(f"{path} is damaged ({error}). Run the recipe again, or remove that run's folder.") from None


class StoredRun:
    def __init__(self, path: Path, is_bundle: bool = False) -> None:
        self.path, self.is_bundle = path, is_bundle
        about = read_json(path / "run.json")
        if isinstance(about, dict) and isinstance(about.get("format"), int) and about["format"] > FORMAT:
            raise ConsoleError(f"{path} has format {about['format']}, from a newer console. Upgrade patch-console.")
        self.manifest: Manifest = _read(Manifest, path / "run.json")
        self.id = self.manifest.id

    def parts(self) -> list[PartFolder]:
        return [PartFolder(spec.parent) for spec in sorted(self.path.glob("parts/*/job.json"))]

    def add_part(self, job: Job, secrets: Secrets) -> PartFolder:
        slug = re.sub(r"[^A-Za-z0-9]+", "-", job.host.name)[:40]
        part = PartFolder(self.path / "parts" / f"{len(self.parts()):03}-{slug}")
        part.path.mkdir(parents=True, exist_ok=True)
        write_json(part.spec, secrets.mask(to_plain(job)))
        return part

    def patch_file(self, name: str | None, suffix: str) -> Path:
        """`diff` or `mbox`. None stands for the base patches."""
        names = [patch.name for patch in self.manifest.patches]
        return self.path / "patches" / f"{'base' if name is None else names.index(name)}.{suffix}"

    def diff(self, name: str | None) -> str:
        path = self.patch_file(name, "diff")
        return path.read_bytes().decode(errors="replace") if path.exists() else ""

    @property
    def outcome(self) -> dict[str, Any] | None:
        """A finished run's verdict in brief, kept so that listing runs need not read them."""
        found: dict[str, Any] | None = read_json(self.path / "outcome.json")
        return found

    @property
    def status(self) -> str:
        if outcome := self.outcome:
            return str(outcome["status"])
        return "running" if any(Lock(part.lock).is_held() for part in self.parts()) else "detached"

    @property
    def brief(self) -> str:
        counts = [f"{number} {name}" for name, number in (self.outcome or {}).get("outcomes", {}).items()]
        return ", ".join(counts + ["in part"] * self.manifest.is_partial)

    def require_own(self, action: str) -> None:
        if self.is_bundle:
            raise ConsoleError(f"A bundle cannot be used to {action}. Repeat it first, with `console rerun`.")


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M')}-{os.urandom(2).hex()}"


def create(
    manifest: Manifest, jobs: list[Job], texts: dict[tuple[str | None, str], bytes], secrets: Secrets
) -> StoredRun:
    """A run appears whole or not at all."""
    draft = home.private_dir("runs") / f".{manifest.id}"
    (draft / "patches").mkdir(parents=True)
    write_json(draft / "run.json", secrets.mask(to_plain(manifest)))
    run = StoredRun(draft)
    for job in jobs:
        run.add_part(job, secrets)
    for (name, suffix), data in texts.items():
        masked = os.fsencode(secrets.mask(os.fsdecode(data)))
        if masked == data or suffix == "diff":  # a masked series would apply, and be wrong
            run.patch_file(secrets.mask(name), suffix).write_bytes(masked)
    return StoredRun(draft.rename(draft.with_name(manifest.id)))


def all_runs() -> list[StoredRun]:
    """Newest first. One that cannot be read is left out here, and says why when it is named."""
    runs = []
    for path in home.data_dir().glob("runs/[0-9]*"):
        try:
            runs.append(StoredRun(path))
        except ConsoleError:
            continue
    return sorted(runs, key=lambda run: -run.manifest.created)


def find(name: str) -> StoredRun:
    ids = sorted(path.name for path in home.data_dir().glob("runs/[0-9]*"))
    matches = [one for one in ids if one.startswith(name)]
    if name == "last" and (runs := all_runs()):
        return runs[0]
    if len(matches) == 1:
        return StoredRun(home.data_dir() / "runs" / matches[0])
    if matches:
        raise ConsoleError(f"{name} starts several runs: {', '.join(matches[-10:])}. Give more of the id.")
    advice = (
        f"{suggest(name, ids[::-1])} `console runs` lists them."
        if ids
        else "Start one with `console run` or `console demo`."
    )
    raise ConsoleError(f"There is no run {name!r}. {advice}")
