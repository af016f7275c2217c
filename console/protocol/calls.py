"""The calls that an agent answers, each followed by its reply if it has one.

The controller uploads its own agent, so both ends always have the same version of this file.
A `job` is the name of a job's folder on the host.
"""

import typing
from typing import Any, NamedTuple, Optional, Union

from ..base.codec import from_data, to_data
from ..model.events import Device


class GetStatus(NamedTuple):
    job: str
    project: str
    commits: list[str]  # those that the job needs


class JobStatus(NamedTuple):
    path: str
    library: str  # the folder with the uploaded code
    is_submitted: bool
    is_alive: bool
    is_done: bool
    events_size: int
    output_size: int
    lacking_commits: list[str]
    recent_commits: list[str]  # the host has these, so a pack can build on them
    has_wheels: bool


class Ship(NamedTuple):
    """A pack of trees follows, in UPLOAD frames."""

    project: str
    object_format: str
    parents: dict[str, list[str]]  # of each commit in the pack


class ShipWheels(NamedTuple):
    """The zip of `hosts/wheels.py` follows, in UPLOAD frames."""


class Put(NamedTuple):
    """A file of the job's folder follows, in UPLOAD frames."""

    job: str
    file: str


class Start(NamedTuple):
    """How to start a worker: through a queue, or else directly in the agent's environment."""

    secrets: str = "{}"  # for a direct start, as JSON
    queue: str = ""  # the key of its scheduler
    options: list[str] = []
    script: str = ""  # activates the environment and becomes the worker


class Submit(NamedTuple):
    job: str
    spec: dict[str, Any]  # the Job as it is stored, with its secrets masked
    start: Optional[Start]  # None: the controller starts it by other means


class Cancel(NamedTuple):
    job: str


class Follow(NamedTuple):
    """Sends the journal and the log from these offsets, until the worker has ended."""

    job: str
    events_from: int
    output_from: int
    patience: float  # in seconds, with a queue that does not answer


class Ending(NamedTuple):
    is_done: bool  # False: the worker died, or never started
    cancelled_in: str  # the queue in which someone cancelled it, if any
    worker_log: str
    is_disk_full: bool


class Fetch(NamedTuple):
    """Sends a file of the job's folder, in FILE frames."""

    job: str
    path: str


class OfferScript(NamedTuple):
    """Hands a script to one reader through a pipe, since it may hold secrets."""

    job: str
    script: str


class Offered(NamedTuple):
    pipe: str


class Probe(NamedTuple):
    lock_dir: str
    checkout: str
    checks_devices: bool


class DeviceCheck(NamedTuple):
    """What torch saw when it was pinned to one device."""

    device: Device
    is_right: Optional[bool]  # None: it could not be told
    finding: str
    variables: dict[str, str] = {}
    torch: str = ""


class HostFacts(NamedTuple):
    hostname: str
    python: str
    executable: str
    pytest: Optional[str]
    devices: list[Device]
    inventory_problem: str
    checkout_is_borrowed: bool  # by a job that has died
    system: str
    checks: list[DeviceCheck]
    working: list[str]  # the jobs of all users, each as its holder's name
    waiting: list[str]


class Clean(NamedTuple):
    jobs: list[str]  # those whose results the controller has, or no longer wants
    dry_run: bool


class Cleaned(NamedTuple):
    sizes: dict[str, int]  # by path


Call = Union[
    GetStatus, Ship, ShipWheels, Put, Submit, Cancel, Follow, Fetch, OfferScript, Probe, Clean
]
_CALLS = {call.__name__: call for call in typing.get_args(Call)}


def encode_call(call: Call) -> dict[str, Any]:
    return {"name": type(call).__name__, "fields": to_data(call)}


def decode_call(body: dict[str, Any]) -> Call:
    call: Call = from_data(_CALLS[body["name"]], body["fields"])
    return call
