"""Tells one change from another, whatever branch or file holds it."""

import hashlib
import re

_START = re.compile(rb"^diff --git ", re.MULTILINE)
_NOT_OF_THE_CHANGE = re.compile(rb"^index .*\n|^-- \n\d.*\n*\Z", re.MULTILINE)
STACKED = "on-"  # starts the id of a patch that lies on another, and so was not tried alone


def change_id(diff: bytes) -> str:
    """Unlike `git patch-id`, white space and line numbers count: twin functions are common."""
    start = _START.search(diff)
    own = _NOT_OF_THE_CHANGE.sub(b"", diff[start.start() if start else 0 :])
    return hashlib.sha256(own).hexdigest()[:16] if own else ""
