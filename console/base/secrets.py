"""Keeps the values of secrets out of every stored file and report."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any, TypeVar, cast
from urllib.parse import unquote

from .secret_values import (
    MIN_LENGTH,
    may_name_a_mask,
    secrets_in_variable,
    without_url_passwords,
)

T = TypeVar("T")
MIN_END_LENGTH = 4
MAX_END_LENGTH = 120
_MASK = re.compile(r"\*\*\*(\w+)\+*\*\*\*")


def masks_in(value: Any) -> dict[str, str]:
    """The masks in text or JSON data, each with the name of its variable."""
    found = {match[0]: match[1] for match in _MASK.finditer(str(value))}
    return {mask: name for mask, name in found.items() if may_name_a_mask(name)}


class Secrets:
    """Swaps each value for a mask that names its variable, and back.

    `mask` and `unmask` take text or any JSON data, and leave the keys of tables alone.
    """

    def __init__(self, by_mask: Mapping[str, str] | None = None) -> None:
        self.by_mask = dict(by_mask or {})

    def learn(self, variables: Iterable[tuple[str, str]]) -> None:
        for name, value in variables:
            self.add(secrets_in_variable(name, value))

    def add(self, found: Iterable[tuple[str, str]]) -> None:
        for name, value in found:
            if _MASK.search(value):  # a bundle's settings are masked already
                continue
            for form in _forms_of(value):
                if form not in self.by_mask.values():
                    mask = f"***{name}***"
                    while mask in self.by_mask:
                        mask = mask[:-3] + "+***"
                    self.by_mask[mask] = form

    def used_in(self, masked: object) -> Secrets:
        """Those whose masks it holds, each with its other forms."""
        values = [self.by_mask[mask] for mask in masks_in(masked) if mask in self.by_mask]
        values += map(unquote, list(values))  # a URL's password
        forms = {form for value in values for form in _forms_of(value)}
        return Secrets({mask: value for mask, value in self.by_mask.items() if value in forms})

    def mask(self, value: T) -> T:
        """For what is only shown. The ends of a shortened value cannot be unmasked."""

        def mask_text(text: str) -> str:
            text = self.mask_exactly(text)
            for secret in self.by_mask.values():
                text = _mask_ends(text, secret)
            return without_url_passwords(text)

        return _each_text(value, mask_text)

    def mask_exactly(self, text: str, which: Callable[[str], object] = bool) -> str:
        """`unmask` gives the text back. `which` chooses among the values."""
        masks = {value: mask for mask, value in self.by_mask.items() if value in text}
        values = sorted(filter(which, masks), key=len, reverse=True)
        if not values:
            return text
        # A mask that is there already stays, also if it happens to hold a value.
        pattern = "|".join(map(re.escape, [*self.by_mask, *values]))
        return re.sub(pattern, lambda found: masks.get(found[0], found[0]), text)

    def unmask(self, value: T) -> T:
        if not self.by_mask:
            return value
        return _each_text(value, self._unmask_text)

    def _unmask_text(self, text: str) -> str:
        return _MASK.sub(lambda found: self.by_mask.get(found[0], found[0]), text)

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


def _forms_of(value: str) -> list[str]:
    """Output is handled by the line, and an error may quote the value with escapes."""
    parts = [*value.splitlines(), repr(value)[1:-1]]
    return [value, *(part for part in parts if len(part) >= MIN_LENGTH)]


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
