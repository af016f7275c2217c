"""How events are written in a journal: one JSON value a line."""

from __future__ import annotations

import json
import typing
from typing import Any

from ..base.codec import STORED_NAMES, from_data, to_data
from .events import Event, Result
from .upgrades import upgrade_event
from .vocabulary import Status

_EVENT_TYPES = {STORED_NAMES[event].record: event for event in typing.get_args(Event)}
_STATUSES = {status.value: status for status in Status}  # quicker than calling Status
_LISTED_FIELDS = 6
_OTHER_FIELDS = Result(process=0, test="", status=Status.PASSED)[_LISTED_FIELDS:]


def encode(event: Event) -> Any:
    # Nearly all events are passes. As lists they are half the size, and twice as quick to read.
    if isinstance(event, Result) and event[_LISTED_FIELDS:] == _OTHER_FIELDS:
        return list(event[:_LISTED_FIELDS])
    return {"event": STORED_NAMES[type(event)].record, **to_data(event)}


def encode_line(event: Event) -> bytes:
    return json.dumps(encode(event), separators=(",", ":")).encode() + b"\n"


def decode(data: Any) -> Event | None:
    """None for a type of event that a later release has added."""
    if type(data) is list:
        process, test, status, ms, log_from, log_to = data
        listed = (process, test, _STATUSES[status], ms, log_from, log_to)
        return tuple.__new__(Result, listed + _OTHER_FIELDS)
    if data["event"] not in _EVENT_TYPES:
        return None
    event: Event = from_data(_EVENT_TYPES[data["event"]], upgrade_event(data))
    return event


def is_event(line: bytes, event_type: type[Event]) -> bool:
    """Tells a line's type without decoding it, so a damaged line is no error."""
    if line.startswith(b"["):
        return event_type is Result
    return line.startswith(f'{{"event":"{STORED_NAMES[event_type].record}"'.encode())


def decode_lines(lines: bytes) -> list[Event]:
    """Decodes whole lines. One JSON call for them all is several times faster than one a line."""
    as_one_list = b"[" + lines.rstrip(b"\n").replace(b"\n", b",") + b"]"
    return list(filter(None, map(decode, json.loads(as_one_list))))
