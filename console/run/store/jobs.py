"""The controller's copy of one job."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from console.base.codec import from_data, stored, to_data
from console.base.files import last_line, read_json, size_of, write_json
from console.errors import ConsoleError
from console.model.events import JobFinished
from console.model.job import Job
from console.model.journal_format import is_event
from console.model.upgrades import upgrade_job
from console.model.vocabulary import Reason
from console.protocol.layout import JobFolder
from console.questions.table import KINDS

T = TypeVar("T")


class Damaged(ConsoleError):
    def __init__(self, path: Path, why: str) -> None:
        super().__init__(
            f"{path} is damaged ({why}). Run the recipe again, or ask for a new bundle."
        )


@stored(
    "Contact",
    "phase reason detail shipped_bytes is_connecting sizes lacked_space machine",
    is_submitted="submitted",
    is_complete="complete",
)
class Contact(NamedTuple):
    """The file `contact.json`: what only the controller knows of a job, and no journal says."""

    is_submitted: bool = False
    is_complete: bool = False  # all of the job's journal and artifacts are here
    reason: Reason | None = None  # why the controller gave up
    detail: str = ""
    lacked_space: bool = False  # on the host, so a later try may get further
    # What the controller is doing. Empty while it only copies the journal.
    phase: str = ""
    shipped_bytes: int = 0
    is_connecting: bool = False
    sizes: dict[str, int] = {}  # of the journal and the log, by name, once it is complete
    machine: str = ""  # the name of the rented one that has the job

    @property
    def is_over(self) -> bool:
        return self.is_complete or self.reason is not None

    def in_phase(
        self, phase: str, shipped_bytes: int = 0, is_connecting: bool = False
    ) -> "Contact":
        return self._replace(phase=phase, shipped_bytes=shipped_bytes, is_connecting=is_connecting)


class StoredJob(JobFolder):
    """Its journal and log are always a start of the host's. Its job has its secrets masked."""

    def name_on_host(self, run_id: str) -> str:
        return f"{run_id}-{self.path.name}"

    def job(self) -> Job:
        with reporting_damage(self.spec):
            job = from_data(Job, upgrade_job(json.loads(self.spec.read_bytes())))
        for question in job.questions:
            if question.kind not in KINDS:
                raise ConsoleError(
                    f"{self.spec} has a [[{question.kind}]], from a newer console. "
                    "Upgrade patch-console."
                )
        return job

    def contact(self) -> Contact:
        path = self.path / "contact.json"
        with reporting_damage(path):
            return from_data(Contact, read_json(path) or {})

    def refuse_if_cut(self) -> None:
        """The events that a journal has lost may be those that made it red."""
        if not last_line(self.spec, limit=8).rstrip().endswith(b"}"):
            raise Damaged(self.spec, "it is cut short")
        contact = self.contact()
        if not contact.is_complete:
            return
        for file in (self.events, self.output):
            if not file.exists() or size_of(file) < contact.sizes.get(file.name, 0):
                raise Damaged(file, "it is cut short or absent")
        end = last_line(self.events)
        if not (is_event(end, JobFinished) and end.endswith(b"\n")):
            raise Damaged(self.events, "it is cut short")

    def save_contact(self, contact: Contact) -> None:
        write_json(self.path / "contact.json", to_data(contact))


def read_record(record_type: type[T], path: Path) -> T:
    with reporting_damage(path):
        return from_data(record_type, json.loads(path.read_bytes()))


@contextlib.contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise Damaged(path, str(error)) from None
