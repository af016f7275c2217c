"""Tells one change from another, wherever it is applied."""

import hashlib
import re

_PLACE = re.compile(r"^(index |@@ ).*\n", re.MULTILINE)


def change_id(diff: str) -> str:
    """Like `git patch-id`, but white space counts, as it does in Python. Empty for no change."""
    return hashlib.sha256(_PLACE.sub("@\n", diff).encode()).hexdigest()[:16] if diff else ""
