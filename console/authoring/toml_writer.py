"""Writes a draft as TOML, with comments on what its author still has to fill in."""

import json
import re
from typing import Any

from console.recipe import keys
from console.recipe.checker import Table

MAX_LIST_WIDTH = 90


def to_toml(data: Table) -> str:
    lines = _pairs({key: value for key, value in data.items() if key not in keys.LISTS})
    if "hosts" not in data:
        lines.append('# hosts = ["my-gpu-box"]  # SSH destinations; default: this machine')
    if not data.get("patch"):
        lines += ["", "# With no patch, a run shows whether the bug reproduces."]
        lines += ["# [[patch]]", '# branch = "my-fix"']
    for section in keys.LISTS:
        for table in data.get(section, []):
            lines += ["", f"[[{section}]]", *_pairs(table)]
    if not data.get("item"):
        lines += ["", "# [[item]]"]
        lines += ['# tests = ["test/test_nn.py::test_pad"]', '# expect = "the reported error"']
    return "\n".join(lines) + "\n"


def _pairs(table: Table) -> list[str]:
    pairs = []
    for key, value in table.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", key):
            key = _value(key)
        pairs.append(f"{key} = {_value(value)}")
    return pairs


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_pairs(value)) + " }"
    if isinstance(value, list):
        members = [_value(member) for member in value]
        one_line = f"[{', '.join(members)}]"
        if len(one_line) < MAX_LIST_WIDTH or len(members) == 1:
            return one_line
        return "[\n" + "".join(f"    {member},\n" for member in members) + "]"
    # JSON's scalars are TOML's too, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
