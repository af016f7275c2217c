"""Writes a recipe's data as TOML, for a person to finish."""

import json
import re
from typing import Any

from console.evidence.secrets import is_secret_name
from console.recipe.reports import Mention

Table = dict[str, Any]


def items_for(mentions: list[Mention]) -> list[Table]:
    names = [mention.name for mention in mentions]
    items = []
    for mention in mentions:
        item: Table = {
            "name": mention.name if names.count(mention.name) == 1 else mention.entry,
            "tests": [mention.entry],
        }
        if mention.keywords:
            item["args"] = ["-k", mention.keywords]
        if mention.error:
            item["expect"] = mention.expect
        if env := {name: value for name, value in mention.env.items() if not is_secret_name(name)}:
            item["env"] = env
        items.append(item)
    return items


def _value(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _value(key)} = {_value(v)}" for key, v in value.items()
        )
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        parts = [_value(part) for part in value]
        one_line = f"[{', '.join(parts)}]"
        return (
            one_line if len(one_line) < 90 or len(parts) == 1 else "[\n" + "".join(f"    {p},\n" for p in parts) + "]"
        )
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # JSON's scalars are TOML's too


def to_toml(data: Table) -> str:
    sections = ("patch", "item", "sweep")
    lines = [f"{key} = {_value(value)}" for key, value in data.items() if key not in sections]
    if "hosts" not in data:
        lines.append('# hosts = ["my-gpu-box"]  # SSH destinations; default: this machine')
    if not data.get("patch"):
        lines += ["", "# With no patch, a run shows whether the bug reproduces.", "# [[patch]]", '# branch = "my-fix"']
    for section in sections:
        for table in data.get(section, []):
            lines += ["", f"[[{section}]]", *(f"{key} = {_value(value)}" for key, value in table.items())]
    if not data.get("item"):
        lines += ["", "# [[item]]", '# tests = ["test/test_nn.py::test_pad"]', '# expect = "the reported error"']
    return "\n".join(lines) + "\n"
