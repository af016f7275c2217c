"""Reads patch files, and applies them exactly or not at all."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from console.errors import ConsoleError
from console.model.vocabulary import Reason
from console.saved_text import as_utf8, read_bytes
from console.trees.repository import Repository

MAX_PATCH_SIZE = 256 << 20
_HAS_DIFF = re.compile(rb"^(diff --git |--- .*\r?\n\+\+\+ )", re.MULTILINE)
_MAIL = re.compile(rb"From [0-9a-f]{40}")
_NO_PREFIX = re.compile(
    rb"^diff --git (\S+) \1\r?$|^--- ([^\t\r\n]+)[^\n]*\n\+\+\+ \2[\t\r\n]", re.MULTILINE
)
_SAVED_WITH_CRLF = re.compile(rb"^(@@ |diff --git |\+\+\+ ).*\r$", re.MULTILINE)
_HEADER_WITH_CR = re.compile(
    rb"^((?:@@ |diff |index |--- |\+\+\+ |new |old |deleted |rename |similarity ).*)\r$",
    re.MULTILINE,
)
_DAMAGED = re.compile(
    r"corrupt patch|No valid patches|without full index|lacks filename|fragment without"
)


class DoesNotApply(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class _Attempt(NamedTuple):
    applied: bytes | None  # the spelling of the piece that git took, if any
    said: str

    @property
    def has_moved(self) -> bool:
        """Whether a hunk fitted at other lines than it names."""
        return "(offset" in self.said


def read_series(git: Repository, path: Path) -> list[bytes]:
    """One piece for each commit. Given two at once, git mishandles a file that both change."""
    pieces = []
    for file in _files_in(path):
        data = _with_line_ends(as_utf8(read_bytes(file, "patch", MAX_PATCH_SIZE)))
        if is_mail(data.lstrip()):
            pieces += _split_mails(git, data.lstrip())
        else:
            pieces.append(data)
    pieces = [piece for piece in pieces if _HAS_DIFF.search(piece)]
    if not pieces:
        raise ConsoleError(
            f"{path} holds no patch. Make one with `git diff --no-color` or `git format-patch`."
        )
    return pieces


def _files_in(path: Path) -> list[Path]:
    def by_number(file: Path) -> list[str]:
        return [piece.zfill(9) for piece in re.split(r"(\d+)", file.name)]  # 2 before 10

    if not path.is_dir():
        return [path]
    files = [file for file in path.iterdir() if file.suffix in (".patch", ".diff", ".mbox")]
    return sorted(files, key=by_number)


def _with_line_ends(data: bytes) -> bytes:
    """Git needs every line to end in a newline, also the last."""
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if data.endswith(b"\n"):
        return data
    first_line = data.partition(b"\n")[0]
    return data + (b"\r\n" if first_line.endswith(b"\r") else b"\n")


def is_mail(piece: bytes) -> bool:
    return bool(_MAIL.match(piece))


def _split_mails(git: Repository, data: bytes) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        git("mailsplit", "--keep-cr", f"-o{folder}", stdin=data)
        return [mail.read_bytes() for mail in sorted(Path(folder).iterdir())]


def apply_series(
    git: Repository, pieces: list[bytes], onto: str, name: str
) -> tuple[str, list[bytes]]:
    """The resulting tree, and the pieces as they applied."""
    applied = []
    has_moved = False
    with git.index(onto) as env:
        for piece in pieces:
            attempt = _apply(git, piece, env)
            if attempt.applied is None:
                break
            applied.append(attempt.applied)
            has_moved = has_moved or attempt.has_moved
        tree = git("write-tree", env=env)
    is_complete = len(applied) == len(pieces)
    # A hunk that is in already may fit a second, similar place.
    if (has_moved or not is_complete) and _is_in(git, pieces, onto, exactly=is_complete):
        raise DoesNotApply(
            Reason.PATCH_ALREADY_APPLIED,
            f"The base already has {name}. Choose a `base` from before it.",
        )
    if is_complete:
        return tree, applied
    errors = "; ".join(line for line in git_errors(attempt.said) if "searching" not in line)
    if _DAMAGED.search(errors):
        raise ConsoleError(
            f"{name} is damaged: {errors}. "
            "Make it again with `git diff --binary` or `git format-patch`."
        )
    raise DoesNotApply(
        Reason.PATCH_CONFLICT,
        f"{name} does not apply: {errors}. Rebase it, or choose another `base`.",
    )


def git_errors(said: str) -> list[str]:
    lines = said.splitlines()
    return [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]


def _spellings(piece: bytes) -> list[bytes]:
    """A patch that was saved with CRLF may be meant for files with either line ending."""
    if not _SAVED_WITH_CRLF.search(piece):
        return [piece]
    return [piece.replace(b"\r\n", b"\n"), _HEADER_WITH_CR.sub(rb"\1", piece)]


def _apply(git: Repository, piece: bytes, env: dict[str, str], *flags: str) -> _Attempt:
    first_said = ""
    for spelling in _spellings(piece):
        strip = "-p0" if _NO_PREFIX.search(spelling) else "-p1"
        options = ["--cached", "-v", "--whitespace=nowarn", strip, *flags]
        reply = git.execute("apply", *options, stdin=spelling, env=env)
        if not reply.code:
            return _Attempt(applied=spelling, said=reply.errors)
        first_said = first_said or reply.errors
    return _Attempt(applied=None, said=first_said)


def _is_in(git: Repository, pieces: list[bytes], onto: str, exactly: bool) -> bool:
    """Whether the series can be taken back out."""
    with git.index(onto) as env:
        for piece in reversed(pieces):
            attempt = _apply(git, piece, env, "--reverse")
            if attempt.applied is None or (exactly and attempt.has_moved):
                return False
    return True
