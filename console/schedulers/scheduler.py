"""What a scheduler provides. The agent, the worker and the controller know one only by this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from ..protocol.calls import Start
from ..protocol.layout import JobFolder


class SchedulerError(Exception):
    """The worker could not be started. The text names the cause and the next step."""


class QueueState(NamedTuple):
    is_over: bool
    waiting: str = ""  # for people: why the job is not running yet
    is_known: bool = True  # False: the queue did not answer


class Scheduler(ABC):
    """Looks after one job, inside the agent.

    The worker that it starts outlives the agent, and a later agent can find it again from the
    job's folder alone.
    """

    title: ClassVar[str]  # for people
    seconds_between_looks: ClassVar[float]

    def __init__(self, folder: JobFolder) -> None:
        self.folder = folder

    @abstractmethod
    def start(self, how: Start) -> None: ...

    @abstractmethod
    def is_alive(self) -> bool:
        """Whether a worker is running or waiting, so that no other must be started."""

    @abstractmethod
    def is_at_work(self) -> bool:
        """Whether a worker has started and is running. It then sees a cancel by itself."""

    @abstractmethod
    def look(self) -> QueueState:
        """Called again and again while the controller follows the job."""

    @abstractmethod
    def cancel(self) -> None:
        """Takes the job out of the queue, where it may no longer be.

        It is called before the worker starts or after it is done. In between, the worker sees the
        cancel and stops itself.
        """

    @abstractmethod
    def was_cancelled(self) -> bool:
        """Whether someone ended the job through the scheduler. It is then not started again."""


class Queue(Scheduler):
    """A cluster's scheduler. The agent is on the login host, and the worker on another machine.

    The queue chooses the job's GPUs, so the worker neither leases nor pins any.
    """

    key: ClassVar[str]  # a host's key in recipes. Giving it chooses this queue, with those options
    about: ClassVar[str]  # that key's line in the manual
    submit_program: ClassVar[str]
    submit_variables: ClassVar[list[str]]  # prefixes of the variables that this program reads
    job_variables: ClassVar[str]  # the prefix of those that differ from job to job
    job_id_variable: ClassVar[str]  # is set only inside a job
    seconds_between_looks = 2.0

    def __init__(self, folder: JobFolder) -> None:
        super().__init__(folder)
        self.id_file = folder.path / f"{self.key}-id"  # `start` must write it

    def is_alive(self) -> bool:
        return not self.look().is_over

    def is_at_work(self) -> bool:
        """Not by the job's lock: on some file systems, a lock shows only on its own node."""
        standing = self.look()
        is_running = not (standing.is_over or standing.waiting) or not standing.is_known
        return is_running and self.folder.started.exists()

    @staticmethod
    @abstractmethod
    def interactive_command(options: list[str]) -> str:
        """For `console shell`: bash that runs the words after it on a node, on this terminal."""
