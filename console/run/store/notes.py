"""The author's notes on a run, such as the root cause. They may be written after the run."""

from console.base.files import read_json, write_json
from console.base.text import plain
from console.run.store.jobs import reporting_damage
from console.run.store.recall import known_secrets
from console.run.store.runs import StoredRun

_FILE = "notes.json"


def notes_of(run: StoredRun) -> str:
    """Those that were written afterwards take the place of the recipe's."""
    with reporting_damage(run.path / _FILE):
        return str(read_json(run.path / _FILE) or run.manifest.notes)


def record_notes(run: StoredRun, notes: str) -> None:
    run.refuse_if_bundle("change its author's notes")
    write_json(run.path / _FILE, known_secrets(run).mask(plain(notes).strip()))
