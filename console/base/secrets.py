"""Keeps the values of secret-looking variables out of every stored file and report."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any, TypeVar, cast

T = TypeVar("T")
MIN_LENGTH = 8
MIN_END_LENGTH = 4
MAX_END_LENGTH = 120
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_WORDS = {"TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "KEY"}
_ASSIGNMENT = re.compile(r"""\b([A-Za-z_]\w*)=(?:'([^']*)'|"([^"$`]*)"|([^\s;&|$`'"]+))""")


def is_secret_name(name: str) -> bool:
    words = re.split(r"[^A-Z]+", re.sub(r"([a-z])([A-Z])", r"\1_\2", name).upper())
    return any(word.removesuffix("S") in _WORDS for word in words)


def looks_secret(name: str, value: str) -> bool:
    return len(value) >= MIN_LENGTH and is_secret_name(name)


def assignments_in(command: str) -> list[tuple[str, str]]:
    found = [("URL_PASSWORD", password) for password in _URL_PASSWORD.findall(command)]
    for name, single_quoted, double_quoted, bare in _ASSIGNMENT.findall(command):
        found.append((name, single_quoted or double_quoted or bare))
    return found


class Secrets:
    """Swaps each value for a mask that names its variable, and back.

    `mask` and `unmask` take text or any JSON data, and leave the keys of tables alone.
    """

    def __init__(self, by_mask: Mapping[str, str] | None = None) -> None:
        self.by_mask = dict(by_mask or {})

    def learn(self, variables: Iterable[tuple[str, str]]) -> None:
        for name, value in variables:
            if not looks_secret(name, value):
                continue
            # Output is handled by the line, and an error may quote the value with escapes.
            forms = [value, *value.splitlines(), repr(value)[1:-1]]
            for form in forms:
                if len(form) >= MIN_LENGTH and form not in self.by_mask.values():
                    mask = f"***{name}***"
                    while mask in self.by_mask:
                        mask = mask[:-3] + "+***"
                    self.by_mask[mask] = form

    def mask(self, value: T) -> T:
        if not self.by_mask:
            return value
        longest_first = sorted(self.by_mask.items(), key=lambda pair: -len(pair[1]))

        def mask_text(text: str) -> str:
            for mask, secret in longest_first:
                text = _mask_ends(text.replace(secret, mask), secret)
            return text

        return _each_text(value, mask_text)

    def unmask(self, value: T) -> T:
        if not self.by_mask:
            return value
        return _each_text(value, self._unmask_text)

    def _unmask_text(self, text: str) -> str:
        for mask, secret in self.by_mask.items():
            text = text.replace(mask, secret)
        return text

    def blot(self, source: IO[bytes], target: IO[bytes]) -> None:
        """Copies a file of any size with stars in place of the values, so that no offset moves."""
        values = [value.encode(errors="replace") for value in self.by_mask.values()]
        values.sort(key=len, reverse=True)
        overlap = max(map(len, values), default=0)  # a value may straddle two blocks
        held = b""
        while block := source.read(1 << 20):
            block = held + block
            for value in values:
                block = block.replace(value, b"*" * len(value))
            cut = max(0, len(block) - overlap)
            target.write(block[:cut])
            held = block[cut:]
        target.write(held)

    def unfinished_tail(self, text: str) -> int:
        """How many characters at the end of the text could be the start of a secret."""
        longest = 0
        for value in self.by_mask.values():
            for size in range(min(len(value) - 1, len(text)), longest, -1):
                if text.endswith(value[:size]):
                    longest = size
                    break
        return longest


def _mask_ends(text: str, secret: str) -> str:
    """pytest shortens long values, and shows their two ends."""
    if "..." in text and (secret[:MIN_END_LENGTH] in text or secret[-MIN_END_LENGTH:] in text):
        for size in range(min(len(secret), MAX_END_LENGTH), MIN_END_LENGTH - 1, -1):
            text = text.replace(secret[:size] + "...", "***...")
            text = text.replace("..." + secret[-size:], "...***")
    return text


def _each_text(value: T, change: Callable[[str], str]) -> T:
    changed: Any = value
    if type(value) is str:  # not a member of an enum, which is never a user's text
        changed = change(str(value))
    elif isinstance(value, list):
        changed = [_each_text(member, change) for member in value]
    elif isinstance(value, dict):
        changed = {key: _each_text(member, change) for key, member in value.items()}
    return cast(T, changed)
