"""Completes the events that release 0.1.0 stored, as they are read.

That release kept three facts only inside sentences. Those sentences lie on users' disks and cannot
change, so this is the one place that may read a fact out of one.
"""

from __future__ import annotations

import re
from typing import Any

from .error_texts import is_import_error


def upgrade_event(data: dict[str, Any]) -> dict[str, Any]:
    name = data["event"]
    if name == "Launched" and "slot" not in data:
        with_slot = re.fullmatch(r"(.*) #(\d+)", data["label"], re.DOTALL)
        if with_slot:
            return {**data, "side_label": with_slot[1], "slot": int(with_slot[2]) - 1}
        return {**data, "side_label": data["label"], "slot": 0}
    if name == "Collected" and "unmatched" in data and "without_file" not in data:
        entries = [entry for entry, hint in data["unmatched"].items() if hint.startswith("no file")]
        return {**data, "without_file": entries}
    if name == "Result" and "message" in data and "is_import_error" not in data:
        return {**data, "is_import_error": is_import_error(data["message"])}
    return data
