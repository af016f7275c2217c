"""The events of a journal: one JSON value a line."""

import json
from typing import Any, NamedTuple, Optional, Union

from .codec import from_plain, to_plain


class Device(NamedTuple):
    vendor: str
    number: str
    model: str
    driver: str = ""
    uuid: str = ""
    busy: bool = False  # with processes that hold no lease
    holder: str = ""


class Module(NamedTuple):
    name: str
    path: str
    sha256: str
    source: str = ""  # the changed file that it stands for
    wrong: bool = False
    expected: str = ""  # that file in the side's tree


class Described(NamedTuple):
    hostname: str
    python: str
    executable: str
    pytest: str = ""
    system: str = ""
    workdir: str = ""
    tree: str = ""
    devices: list[Device] = []
    record: dict[str, str] = {}
    variables: dict[str, str] = {}
    fingerprint: str = ""


class Phase(NamedTuple):
    text: str
    at: float = 0


class Notice(NamedTuple):
    """Something that the summary must tell its reader."""

    text: str


class Planned(NamedTuple):
    """The work known to be left: a count of results, and runs of units not yet collected."""

    results: int
    unsized: dict[str, int] = {}


class Built(NamedTuple):
    tree: str
    label: str
    seconds: float
    cached: bool = False


class TreeFailed(NamedTuple):
    tree: str
    reason: str
    detail: str


class Launched(NamedTuple):
    """A process was given tests. Later events name it by number."""

    process: int
    unit: str
    tree: str
    label: str
    mode: str = ""
    device: str = ""


class Collected(NamedTuple):
    process: int
    tests: list[str]
    share: int = 0
    shares: int = 1
    broken: list[str] = []  # those of `tests` that are files which gave no tests
    named: list[str] = []  # those whose function an entry names
    unmatched: dict[str, str] = {}  # an entry that selects nothing: the nearest names
    blocked: dict[str, str] = {}  # such an entry: the broken file that it points into


class Began(NamedTuple):
    process: int
    test: str
    at: float = 0
    log_from: int = 0


class Result(NamedTuple):
    process: int
    test: str
    status: str
    ms: int = 0
    log_from: int = 0
    log_to: int = 0
    message: str = ""
    trace: str = ""
    shows: bool = False  # the item's `expect`
    shows_after: bool = False
    starved: bool = False  # the host may be to blame, as for a lack of memory or time
    rule: str = ""  # the flaky rule that it matches
    failed_parts: list[str] = []  # subtests
    skipped_parts: list[str] = []


class Loaded(NamedTuple):
    process: int
    modules: list[Module]


class Wedged(NamedTuple):
    process: int
    culprit: str
    message: str
    victim: str = ""


class Discarded(NamedTuple):
    """The unit starts over, on another device."""

    unit: str


class Blocked(NamedTuple):
    unit: str
    reason: str
    detail: str


class Interrupted(NamedTuple):
    """The worker started anew; these tests were running when the last one died."""

    tests: list[str]


class Kept(NamedTuple):
    """An artifact, by its path in the job's folder."""

    path: str
    size: int


class Halted(NamedTuple):
    """Whatever is not yet decided stays so, for this reason."""

    reason: str
    detail: str = ""


class Finished(NamedTuple):
    at: float = 0


Event = Union[
    Described, Phase, Notice, Planned, Built, TreeFailed, Launched, Collected, Began, Result, Loaded,
    Wedged, Discarded, Blocked, Interrupted, Kept, Halted, Finished,
]  # fmt: skip
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in Event.__args__}  # type: ignore[attr-defined]


_BARE_FIELDS = 6
_NO_EXTRAS = Result(0, "", "")[_BARE_FIELDS:]


def encode(event: Event) -> Any:
    """Nearly all events are passes. As bare lists they are half the size, and twice as quick to read."""
    if isinstance(event, Result) and event[_BARE_FIELDS:] == _NO_EXTRAS:
        return list(event[:_BARE_FIELDS])
    return {"event": type(event).__name__, **to_plain(event)}


def decode(plain: Any) -> Optional[Event]:
    """None for a kind of event that a later release has added."""
    if type(plain) is list:
        return tuple.__new__(Result, (*plain, *_NO_EXTRAS))
    kind = _KINDS.get(plain["event"])
    return from_plain(kind, plain) if kind else None


def decode_lines(data: bytes) -> list[Event]:
    """Decodes whole lines. One JSON call for them all is several times faster than one a line."""
    return list(filter(None, map(decode, json.loads(b"[" + data.rstrip(b"\n").replace(b"\n", b",") + b"]"))))


def holds_results(data: bytes) -> bool:
    return any(line.startswith((b"[", b'{"event":"Result"')) for line in data.splitlines())
