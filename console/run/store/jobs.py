"""The controller's copy of one job."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from console.base.codec import from_data, stored, to_data
from console.base.files import read_json, write_json
from console.errors import ConsoleError
from console.model.job import Job
from console.model.vocabulary import Reason
from console.protocol.layout import JobFolder
from console.questions.table import KINDS

T = TypeVar("T")


@stored(
    "Contact",
    "phase reason detail shipped_bytes is_connecting",
    is_submitted="submitted",
    is_complete="complete",
)
class Contact(NamedTuple):
    """The file `contact.json`: what only the controller knows of a job, and no journal says."""

    is_submitted: bool = False
    is_complete: bool = False  # all of the job's journal and artifacts are here
    reason: Reason | None = None  # why the controller gave up
    detail: str = ""
    # What the controller is doing. Empty while it only copies the journal.
    phase: str = ""
    shipped_bytes: int = 0
    is_connecting: bool = False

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
        job = read_record(Job, self.spec)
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
        raise ConsoleError(
            f"{path} is damaged ({error}). Run the recipe again, or remove that run's folder."
        ) from None
