"""Completes the jobs and events that earlier releases stored, as they are read."""

from __future__ import annotations

import re
from typing import Any

from .error_texts import is_import_error

# Spelt out, since this list must not grow with `Experiment`.
_EXPERIMENTS_OF_FORMAT_2 = [
    *("confirm", "even_runs", "old_forms", "watch"),
    *("uncompilable", "yardstick", "other_failures", "slowdowns"),
]


def upgrade_job(data: dict[str, Any]) -> dict[str, Any]:
    """Format 2 has a number, `rules`, in place of the experiments. Format 1 made none."""
    if "rules" in data:
        return {**data, "experiments": _EXPERIMENTS_OF_FORMAT_2}
    return data


def upgrade_event(data: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept three facts only inside sentences. No other code may read a sentence."""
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
