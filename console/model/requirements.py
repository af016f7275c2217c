"""The lines of a requirements file, as `packages` holds them."""

from __future__ import annotations

import re

_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:[<>=!~@(;#]|--|$)")
_ARCHIVE = re.compile(r"\.(whl|zip|tar\.\w+|tgz)$")


def normal_name(name: str) -> str:
    """`Foo_bar` and `foo-bar` are one package."""
    return re.sub(r"[-_.]+", "-", name).lower()


def package_of(line: str) -> str:
    """Empty for an option, a path or a URL."""
    found = _NAMED.match(line)
    return normal_name(found[1]) if found and not _ARCHIVE.search(found[1]) else ""


def with_more_lines(lines: list[str], more: list[str]) -> list[str]:
    """A line of `more` takes the place of those for the same package."""
    replaced = set(map(package_of, more)) - {""}
    kept = [line for line in lines if package_of(line) not in replaced]
    return list(dict.fromkeys(kept + more))
