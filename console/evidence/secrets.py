"""Keeps the values of secret-looking variables out of every stored file and report."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any

MINIMUM_LENGTH = 8
SHORTEST_END, LONGEST_END = 4, 120
_WORDS = {"TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "KEY"}
_ASSIGNMENT = re.compile(r"""\b([A-Za-z_]\w*)=(?:'([^']*)'|"([^"$`]*)"|([^\s;&|$`'"]+))""")


def is_secret_name(name: str) -> bool:
    words = re.split(r"[^A-Z]+", re.sub(r"([a-z])([A-Z])", r"\1_\2", name).upper())
    return any(word.removesuffix("S") in _WORDS for word in words)


def looks_secret(name: str, value: str) -> bool:
    return len(value) >= MINIMUM_LENGTH and is_secret_name(name)


def assignments_in(command: str) -> list[tuple[str, str]]:
    passwords = [("URL_PASSWORD", password) for password in re.findall(r"://[^/\s:@]*:([^/\s@]+)@", command)]
    return passwords + [(name, "".join(values)) for name, *values in _ASSIGNMENT.findall(command)]


class Secrets:
    """Swaps each value for a mask that names its variable, and back."""

    def __init__(self, by_mask: Mapping[str, str] | None = None) -> None:
        self.by_mask = dict(by_mask or {})

    def learn(self, variables: Iterable[tuple[str, str]]) -> None:
        for name, value in variables:
            if not looks_secret(name, value):
                continue
            # Output is handled by the line, and an error may quote the value with escapes.
            forms = [value, *value.splitlines(), repr(value)[1:-1]]
            for form in forms:
                if len(form) >= MINIMUM_LENGTH and form not in self.by_mask.values():
                    mask = f"***{name}***"
                    while mask in self.by_mask:
                        mask = mask[:-3] + "+***"
                    self.by_mask[mask] = form

    def mask(self, value: Any) -> Any:
        longest_first = sorted(self.by_mask.items(), key=lambda pair: -len(pair[1]))

        def mask_text(text: str) -> str:
            for mask, secret in longest_first:
                text = _mask_ends(text.replace(secret, mask), secret)
            return text

        return _each_text(value, mask_text) if longest_first else value

    def unmask(self, value: Any) -> Any:
        return _each_text(value, self._unmask_text) if self.by_mask else value

    def _unmask_text(self, text: str) -> str:
        for mask, secret in self.by_mask.items():
            text = text.replace(mask, secret)
        return text

    def blot(self, source: IO[bytes], target: IO[bytes]) -> None:
        """Copies a file of any size with stars in place of the values, so that no offset in it moves."""
        values = sorted((value.encode(errors="replace") for value in self.by_mask.values()), key=len, reverse=True)
        held, overlap = b"", len(values[0]) if values else 0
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
    if "..." in text and (secret[:SHORTEST_END] in text or secret[-SHORTEST_END:] in text):
        for size in range(min(len(secret), LONGEST_END), SHORTEST_END - 1, -1):
            text = text.replace(secret[:size] + "...", "***...").replace("..." + secret[-size:], "...***")
    return text


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_each_text(part, change) for part in value]
    if isinstance(value, dict):
        return {key: _each_text(part, change) for key, part in value.items()}
    return value
