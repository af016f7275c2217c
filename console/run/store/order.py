"""The order in which runs and batches were started. The clock cannot tell: it may be set back."""

import contextlib
import time
from pathlib import Path

from console import home
from console.base.files import read_json, write_json
from console.base.locks import locked

MAX_REMEMBERED = 20
STEP = 0.001


def next_order(name: str) -> float:
    """The time, unless that would not be later than all that has been started."""
    with locked(home.private_dir("order") / "lock"):
        started = _started()
        latest = max(started.values()) if started else _latest_by_the_clock()
        order = max(time.time(), latest + STEP)
        newest = [*started.items(), (name, order)][-MAX_REMEMBERED:]
        write_json(_file(), dict(newest))
    return order


def may_be_last(paths: list[Path], prefix: str = "") -> list[Path]:
    """Of paths that are named by their ids, the few that may have been started last.

    An id starts with the local date, which a change of time zone can set back by a day.
    """
    started = _started()
    days = sorted({path.name.removeprefix(prefix)[:8] for path in paths})[-3:]
    return [
        path for path in paths if path.name.removeprefix(prefix)[:8] in days or path.stem in started
    ]


def last_started() -> str:
    return next(reversed(_started()), "")


def _file() -> Path:
    return home.data_dir() / "order" / "started.json"


def _started() -> dict[str, float]:
    """The latest ids, the oldest first."""
    found = read_json(_file())
    is_sound = isinstance(found, dict) and all(isinstance(entry, float) for entry in found.values())
    return found if is_sound else {}


def _latest_by_the_clock() -> float:
    latest = 0.0
    for folder in may_be_last(home.run_folders()):
        with contextlib.suppress(TypeError, KeyError):
            manifest = read_json(folder / "run.json")
            latest = max(latest, manifest["created"], manifest.get("sequence", 0))
    return latest
