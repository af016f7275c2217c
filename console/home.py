"""Where the console keeps its own files."""

import os
from pathlib import Path

from console.base.locks import Lock

APP = "patch-console"
_held: dict[Path, Lock] = {}


def override() -> Path | None:
    """CONSOLE_HOME, which stands in for all the usual places."""
    home = os.environ.get("CONSOLE_HOME")
    return Path(home).expanduser().absolute() if home else None


def config_dir() -> Path:
    if home := override():
        return home
    import platformdirs

    return platformdirs.user_config_path(APP)


def data_dir() -> Path:
    if home := override():
        return home
    import platformdirs

    return platformdirs.user_data_path(APP)


def run_folders() -> list[Path]:
    """In the order of their ids. A run that is still being written starts with a dot."""
    return sorted(data_dir().glob("runs/[0-9]*"))


def private_dir(name: str) -> Path:
    """A folder of the console's data that only its owner can read."""
    path = data_dir() / name
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def hold(file: Path) -> bool:
    """Keeps `clean` off the file's folder until this process ends. False if it has just gone."""
    if file in _held and _held[file].is_current():
        return True
    lock = _held[file] = Lock(file)
    try:
        lock.take_within(float("inf"), shared=True)
    except FileNotFoundError:
        return False
    except OSError:  # it is read-only, and so cannot be cleaned either
        return True
    return lock.is_current()


def let_go() -> None:
    """Of all that this process holds, which `clean` may then remove."""
    while _held:
        _held.popitem()[1].release()
