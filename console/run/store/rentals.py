"""The record of each machine that the console has asked for, until it has been given back."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from console import home
from console.base.codec import stored, to_data
from console.base.files import remove_whole, write_json
from console.base.locks import Lock
from console.base.text import local_time
from console.errors import ConsoleError
from console.model.job import Host
from console.providers.table import provider_of
from console.run.store.jobs import StoredJob, read_record

_RECORD = "rental.json"


@stored("Rental", "key name host owner run jobs since destination losses exhaustions problem")
class Rental(NamedTuple):
    """It is written before the machine is asked for, so no machine is ever without one."""

    key: str  # names its folder. Jobs with the same one share the machine
    name: str  # the machine's. One that replaces it has another
    host: Host  # with its secrets masked
    owner: str  # the id of the run or batch
    run: str  # one that can tell the secrets again
    jobs: list[str]  # the folders of all that use it, below `runs`
    since: float
    destination: str = ""  # for SSH, once it is known
    losses: list[str] = []  # what became of each machine before this one
    exhaustions: list[str] = []  # the names of those that their jobs may have brought down
    problem: str = ""  # why it could not be given back

    @property
    def folder(self) -> Path:
        return folder_of(self.key)

    @property
    def runs(self) -> set[str]:
        return {self.run, *(job.partition("/")[0] for job in self.jobs)}

    @property
    def deadline(self) -> float:
        return self.since + self.host.machine.max_time

    @property
    def title(self) -> str:
        """Such as `pod console-3f9a01c2d4`."""
        provider = provider_of(self.host.machine)
        title = f"{provider.noun if provider else 'machine'} {self.name}"
        return f"{title} ({self.destination})" if self.destination else title

    def describe(self) -> str:
        return f"{self.title}, held since {local_time(self.since)} for {self.owner}"

    @property
    def job_folders(self) -> list[StoredJob]:
        return [StoredJob(home.data_dir() / "runs" / name) for name in self.jobs]

    def open_jobs(self) -> Iterator[StoredJob]:
        """Those whose results are still to be copied. A damaged one never will be."""
        for job in self.job_folders:
            with contextlib.suppress(ConsoleError):
                if job.spec.exists() and not job.contact().is_over:
                    yield job

    @property
    def shell_lock(self) -> Lock:
        """`console shell` has no stored job, and holds this instead."""
        return Lock(self.folder / "shell.lock")

    @property
    def is_needed(self) -> bool:
        return any(self.open_jobs()) or self.shell_lock.is_held()

    def save(self) -> None:
        self.folder.mkdir(exist_ok=True)
        write_json(self.folder / _RECORD, to_data(self), durable=True)

    def forget(self) -> None:
        remove_whole(self.folder)


def folder_of(key: str) -> Path:
    return home.data_dir() / "machines" / key


def name_of_job(job: StoredJob) -> str:
    return "/".join(job.path.parts[-3:])


def find_rental(key: str) -> Rental | None:
    path = folder_of(key) / _RECORD
    try:
        return read_record(Rental, path)._replace(key=key)
    except ConsoleError:
        if not path.exists():
            return None
        raise ConsoleError(
            f"{path} is damaged, so a machine may still be up. "
            "End it at its provider, and then remove that folder."
        ) from None


def _keys() -> list[str]:
    names = (path.parent.name for path in home.data_dir().glob(f"machines/*/{_RECORD}"))
    return sorted(name for name in names if re.fullmatch("[0-9a-f]+", name))


def all_rentals() -> list[Rental]:
    """Oldest first. `damaged_rentals` tells of those that are left out."""
    rentals: list[Rental] = []
    for key in _keys():
        with contextlib.suppress(ConsoleError):
            rentals += filter(None, [find_rental(key)])
    return sorted(rentals, key=lambda rental: rental.since)


def damaged_rentals() -> list[str]:
    errors = []
    for key in _keys():
        try:
            find_rental(key)
        except ConsoleError as error:
            errors.append(str(error))
    return errors


@contextlib.contextmanager
def alone_with(name: str) -> Iterator[None]:
    """Keeps other threads and consoles off a machine. It leaves no file behind."""
    lock = Lock(home.private_dir("machines") / f"{name}.lock")
    while not lock.is_current():  # the holder before may have removed the file
        lock.release()
        with contextlib.suppress(FileNotFoundError):
            lock.take_within(float("inf"))
    try:
        yield
    finally:
        lock.path.unlink(missing_ok=True)
        lock.release()
