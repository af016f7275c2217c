"""What a list of runs shows of each. It needs the journal only of another release's run."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from console import home
from console.errors import ConsoleError
from console.model.job import Lane
from console.model.vocabulary import Colour
from console.run.store.index.database import with_index
from console.run.store.runs import RUN_ID, Manifest, StoredRun, Unfinished
from console.run.store.state import RunState

CHUNK_SECONDS = 0.3  # other consoles can write in between


class Listed(NamedTuple):
    """Its fields are plain JSON, which thousands of runs need in order to load quickly."""

    id: str
    created: float
    order: float
    title: str
    heading: str
    recipe: str  # equal for the runs of one recipe; its real path, if it has a file
    root: str  # of the repository
    anchor: str  # the recipe's folder, or that of the command
    batch: str
    base: str
    hosts: list[str]
    variants: list[str]  # those that it ran
    all_variants: list[str]
    patches: dict[str, str]  # each one's `change_id`
    stacks: dict[str, list[str]]  # the parts of each, by the `change_id` of all of them together
    questions: list[str]  # those that it ran
    all_questions: list[str]
    other_flags: list[str]
    has_fetched: bool
    status: str  # a Colour or an Unfinished
    exit_code: int | None
    outcomes: dict[str, int]
    outcomes_in_words: str
    stands_for: str  # such a run has no results, and is not listed

    @property
    def colour(self) -> Colour | None:
        """None if it has no verdict that can be trusted."""
        return Colour(self.status) if self.status in Colour.__members__.values() else None

    @property
    def lanes(self) -> list[Lane]:
        return [Lane(host, variant) for host in self.hosts for variant in self.variants or [""]]

    @property
    def changes(self) -> dict[str, list[str]]:
        """The patches that make up each change that it tried."""
        alone = {change: [name] for name, change in self.patches.items() if change}
        return self.stacks | alone

    @property
    def has_verdict(self) -> bool:
        return self.colour in (Colour.GREEN, Colour.RED, Colour.UNDECIDED)

    @property
    def is_unfinished(self) -> bool:
        return self.status in (Unfinished.RUNNING, Unfinished.DETACHED)

    @property
    def recipe_path(self) -> str | None:
        return self.recipe if self.recipe.startswith("/") else None

    @property
    def path(self) -> Path:
        return home.data_dir() / "runs" / self.id


class Listing(NamedTuple):
    runs: list[Listed]  # the newest first
    unreadable: list[str]  # why, for each
    is_complete: bool


def list_runs(thorough: bool = False, seconds: float = float("inf")) -> Listing:
    """`thorough` also notices files that were damaged since. It reads new runs for `seconds`."""
    return with_index(lambda db: list_in(db, thorough, seconds))


def list_in(db: sqlite3.Connection, thorough: bool, seconds: float = float("inf")) -> Listing:
    unreadable, is_complete = _catch_up(db, thorough, time.monotonic() + seconds)
    rows = db.execute("SELECT listing FROM runs ORDER BY sequence DESC, id DESC")
    runs = map(Listed._make, json.loads(f"[{','.join(text for (text,) in rows)}]"))
    return Listing([run for run in runs if not run.stands_for], unreadable, is_complete)


def recipe_key(manifest: Manifest) -> str:
    if manifest.recipe_path:
        return os.path.realpath(manifest.recipe_path)
    patches = sorted(patch.name for patch in manifest.patches)
    return json.dumps([manifest.source.project, patches])


def _catch_up(db: sqlite3.Connection, thorough: bool, deadline: float) -> tuple[list[str], bool]:
    columns = "id, folder_stamp, files_stamp, is_settled"
    known = {row[0]: row[1:] for row in db.execute(f"SELECT {columns} FROM runs")}
    present = dict(_folder_stamps())
    gone = [run_id for run_id in known if run_id not in present]
    parent = home.data_dir() / "runs"
    unreadable = []
    fresh: list[tuple[Listed, str, str]] = []
    is_complete = True
    next_write = time.monotonic() + CHUNK_SECONDS
    for run_id in sorted(present, reverse=True):
        folder_stamp, files_stamp, is_settled = known.get(run_id, ("", "", False))
        is_unchanged = is_settled and folder_stamp == present[run_id]
        if is_unchanged and (not thorough or files_stamp == _files_stamp(f"{parent}/{run_id}")):
            continue
        if time.monotonic() > deadline and run_id not in known:
            is_complete = False
            continue
        stamp = _files_stamp(f"{parent}/{run_id}")  # first, so that a later change shows
        try:
            fresh.append((listed(StoredRun(parent / run_id)), present[run_id], stamp))
        except ConsoleError as error:
            if run_id in known:
                gone.append(run_id)
            if RUN_ID.fullmatch(run_id):
                unreadable.append(str(error))
        if time.monotonic() > next_write:
            write_listings(db, fresh)
            fresh, next_write = [], time.monotonic() + CHUNK_SECONDS
    write_listings(db, fresh)
    _forget(db, gone)
    return unreadable, is_complete


def _folder_stamps() -> Iterator[tuple[str, str]]:
    """A run's brief is renamed into place, so its folder's time changes with its verdict."""
    try:
        entries = list(os.scandir(home.data_dir() / "runs"))
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        if entry.name[0].isdecimal() and entry.name.isascii():
            yield entry.name, _stamp(entry.path)


def _stamp(path: str) -> str:
    try:
        found = os.stat(path)
    except OSError:
        return ""
    return f"{found.st_size}:{found.st_mtime_ns}"


def _files_stamp(run: str) -> str:
    paths = [f"{run}/run.json", f"{run}/outcome.json", f"{run}/patches"]
    try:
        jobs = sorted(os.listdir(f"{run}/parts"))
    except OSError:
        jobs = []
    for job in jobs:
        names = ("job.json", "contact.json", "events.jsonl", "output.log")
        paths += [f"{run}/parts/{job}/{name}" for name in names]
    return " ".join(map(_stamp, paths))


def stamped(run: StoredRun) -> tuple[Listed, str, str]:
    stamps = _stamp(str(run.path)), _files_stamp(str(run.path))
    return listed(run), *stamps


def listed(run: StoredRun) -> Listed:
    manifest, status = run.manifest, run.status
    brief = None if status is Unfinished.DAMAGED else run.brief
    if brief and not brief.is_current:  # a listing must agree with the summary
        brief = RunState(run).brief
        status = brief.status
    hosts = [] if status is Unfinished.DAMAGED else run.host_names()
    return Listed(
        id=run.path.name,
        created=manifest.created,
        order=manifest.order,
        title=manifest.title,
        heading=manifest.heading,
        recipe=recipe_key(manifest),
        root=manifest.source.root,
        anchor=manifest.anchor,
        batch=manifest.batch,
        base=manifest.base,
        hosts=hosts,
        variants=manifest.chosen_variants,
        all_variants=manifest.variants,
        patches={patch.name: run.change_of(patch) for patch in manifest.patches},
        stacks={
            p.stack_change: manifest.stack_up_to(p.name) for p in manifest.patches if p.stack_change
        },
        questions=[key for key in manifest.questions if not (brief and key in brief.left_out)],
        all_questions=manifest.all_questions,
        other_flags=manifest.other_flags,
        has_fetched=manifest.options.fetch,
        status=status,
        exit_code=brief.exit_code if brief else None,
        outcomes=brief.outcomes if brief else {},
        outcomes_in_words=run.in_words(brief),
        stands_for=brief.stands_for if brief else "",
    )


def write_listings(db: sqlite3.Connection, fresh: list[tuple[Listed, str, str]]) -> None:
    """A run whose files have changed loses its results, which are read again when needed."""
    with db:
        for run, folder_stamp, files_stamp in fresh:
            listing = json.dumps(run)
            row = (run.id, folder_stamp, files_stamp, listing)
            same = "id = ? AND folder_stamp = ? AND files_stamp = ? AND listing = ?"
            if not db.execute(f"SELECT 1 FROM runs WHERE {same}", row).fetchone():
                db.execute("DELETE FROM runs WHERE id = ?", (run.id,))
                db.execute(
                    "INSERT INTO runs (id, folder_stamp, files_stamp, listing, sequence, "
                    "is_settled, is_judged) VALUES (?, ?, ?, ?, ?, ?, 0)",
                    (*row, run.order, run.colour is not None),
                )


def _forget(db: sqlite3.Connection, run_ids: list[str]) -> None:
    if not run_ids:
        return
    with db:
        db.executemany("DELETE FROM runs WHERE id = ?", [(run_id,) for run_id in run_ids])
        db.execute("DELETE FROM result_sets WHERE id NOT IN (SELECT result_set FROM sides)")
        db.execute("DELETE FROM results WHERE result_set NOT IN (SELECT id FROM result_sets)")
        db.execute("DELETE FROM tests WHERE id NOT IN (SELECT test FROM results)")
