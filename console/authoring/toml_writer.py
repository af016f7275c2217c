"""Writes a draft as TOML, with comments on what was left out and what is still to fill in."""

import json
import re
import textwrap
from typing import Any, NamedTuple

from console.base.text import one_line, plain
from console.recipe import keys
from console.recipe.checker import Table

MAX_LIST_WIDTH = 90


class Draft(NamedTuple):
    data: Table  # as a recipe has it
    remarks: list[str] = []  # on what was left out, or is in doubt
    cut_errors: dict[str, str] = {}  # by item: the error of which its `expect` is only a part


def to_toml(draft: Draft) -> str:
    data = draft.data
    lines = [line for remark in draft.remarks for line in _comment(remark)]
    lines += _pairs({key: data[key] for key in data if key not in (*keys.LISTS, "run")})
    if "hosts" not in data:
        lines.append('# hosts = ["my-gpu-box"]  # SSH destinations; default: this machine')
    if data.get("run"):
        lines += ["", "[run]", *_pairs(data["run"])]
    if not data.get("patch"):
        lines += ["", "# With no patch, a run shows whether the bug reproduces."]
        lines += ["# [[patch]]", '# branch = "my-fix"']
    for section in keys.LISTS:
        for table in data.get(section, []):
            lines += ["", f"[[{section}]]"]
            for key, pair in zip(table, _pairs(table), strict=True):
                error = key == "expect" and draft.cut_errors.get(table.get("name"))
                lines += [*_comment(f"This expect is cut from: {error}"), pair] if error else [pair]
    if not data.get("item"):
        lines += ["", "# [[item]]"]
        lines += ['# tests = ["test/test_nn.py::test_pad"]', '# expect = "the reported error"']
    return "\n".join(lines) + "\n"


def recipe_text(data: Table) -> str:
    """A whole recipe but for its hosts, with no comments."""
    lines = _pairs({key: data[key] for key in data if key not in (*keys.LISTS, "run")})
    if data.get("run"):
        lines += ["", "[run]", *_pairs(data["run"])]
    for section in keys.LISTS:
        for table in data.get(section, []):
            lines += ["", f"[[{section}]]", *_pairs(table)]
    return "\n".join(lines) + "\n"


def _comment(text: str) -> list[str]:
    wrapped = textwrap.wrap(
        one_line(plain(text)), MAX_LIST_WIDTH, break_long_words=False, break_on_hyphens=False
    )
    return [f"# {line}" for line in wrapped]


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
        one_row = f"[{', '.join(members)}]"
        if len(one_row) < MAX_LIST_WIDTH or len(members) == 1:
            return one_row
        return "[\n" + "".join(f"    {member},\n" for member in members) + "]"
    if isinstance(value, str) and "\n" in value and "'''" not in value and plain(value) == value:
        return f"'''\n{value}'''"  # a script stays readable
    # JSON's scalars are TOML's too, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
