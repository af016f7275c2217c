"""A run in one file, with its sides' trees, that someone else can open or repeat."""

import contextlib
import json
import os
import re
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import IO

from console import home
from console.base.files import file_sha256, remove
from console.errors import ConsoleError
from console.model.job import Job
from console.run.store.jobs import reporting_damage
from console.run.store.runs import StoredRun, find_by_id
from console.trees import packs
from console.trees.repository import GitError, Repository
from console.trees.sources import own_repository

MAX_UNPACKED_SIZE = 32 * 1024**3
_PACK = "trees.pack"
_PARENTS = "trees.json"
_CONTENTS = "contents.json"  # lists the run's files, so that a lost one shows
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, RuntimeError)


def find_run(name: str) -> StoredRun:
    """What a command's RUN stands for."""
    if Path(name).is_file():
        return open_bundle(Path(name))
    return find_by_id(name)


def write_bundle(run: StoredRun, target: IO[bytes]) -> str:
    """Returns a warning if the trees could not be included."""
    left_out = {path for job in run.jobs() for path in (job.lock, job.cancel)}
    left_out.add(run.path / _CONTENTS)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(run.path.rglob("*")):
            if path.is_file() and path not in left_out:
                archive.write(path, path.relative_to(run.path))
        archive.writestr(_CONTENTS, json.dumps(archive.namelist()))
        if run.is_bundle:  # its trees were among those files
            return ""
        commits = list(dict.fromkeys(c for folder in run.jobs() for c in folder.job().commits()))
        try:
            git = Repository(run.manifest.source)
            parents = packs.parents_of(git, commits)
            with archive.open(_PACK, "w", force_zip64=True) as pack:
                pack.writelines(packs.pack(git, commits, receiver_has=[]))
        except ConsoleError as error:
            return f"The bundle can be opened but not repeated, because the trees are gone: {error}"
        archive.writestr(_PARENTS, json.dumps(parents))
    return ""


def open_bundle(path: Path) -> StoredRun:
    folder = home.private_dir("bundles") / file_sha256(path)[:16]
    while not ((folder / "run.json").exists() and home.hold(folder / "run.json")):
        try:
            _unpack(path, folder)
        except _UNREADABLE as error:
            raise ConsoleError(
                f"{path} is damaged, or is not a whole bundle ({error}). "
                "Make one with `console export RUN --format bundle`."
            ) from None
    with contextlib.suppress(OSError):
        os.utime(folder)  # `clean` goes by this
    return StoredRun(folder, bundle=path)


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        names = {*archive.namelist()}
        listed = json.loads(archive.read(_CONTENTS)) if _CONTENTS in names else ["run.json"]
        if absent := [name for name in listed if name not in names]:
            raise ValueError(f"it lacks {absent[0]}")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_SIZE:
            raise ConsoleError(
                f"{path} unpacks to more than {MAX_UNPACKED_SIZE >> 30} GiB. "
                "Ask for a smaller bundle."
            )
        unpacked = Path(draft, "run")
        archive.extractall(unpacked)
        try:
            StoredRun(unpacked).refuse_if_damaged()
        except ConsoleError as error:
            raise ConsoleError(str(error).replace(str(unpacked), str(path))) from None
        if not (folder / "run.json").exists():  # another console may have been quicker
            remove(folder)
            unpacked.rename(folder)


def import_trees(bundle: StoredRun, job: Job) -> Repository:
    """A repository with the commits of the bundle's jobs."""
    if not all((bundle.path / name).exists() for name in (_PACK, _PARENTS)):
        raise ConsoleError("This bundle has no trees, so it cannot be repeated. Ask for a new one.")
    with reporting_damage(bundle.path / _PARENTS):
        commits = [*json.loads((bundle.path / _PARENTS).read_bytes()), *job.commits()]
    if not all(re.fullmatch("[0-9a-f]{40,64}", commit) for commit in commits):
        raise ConsoleError("This bundle is damaged. Ask for a new one.")
    object_format = "sha256" if len(job.origin) == 64 else "sha1"
    git = own_repository("bundle", bundle.path.name, object_format)
    try:
        git("index-pack", "--stdin", stdin=(bundle.path / _PACK).read_bytes())
    except GitError as error:
        raise ConsoleError(
            f"This bundle's trees are damaged ({error.said}). Ask for a new one."
        ) from None
    return git
