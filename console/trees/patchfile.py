"""Reads patch files, and applies them exactly or not at all."""

import re
import tempfile
from pathlib import Path

from console.errors import ConsoleError
from console.recipe.text import as_utf8, read_bytes
from console.trees.repository import Repository

SIZE_LIMIT = 256 << 20
_HAS_DIFF = re.compile(rb"^(diff --git |--- .*\r?\n\+\+\+ )", re.MULTILINE)
_MAIL = re.compile(rb"From [0-9a-f]{40}")
_NO_PREFIX = re.compile(rb"^diff --git (\S+) \1\r?$|^--- ([^\t\r\n]+)[^\n]*\n\+\+\+ \2[\t\r\n]", re.MULTILINE)


class DoesNotApply(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


def read_series(git: Repository, path: Path) -> list[bytes]:
    """One piece for each commit: git mishandles a file that two of them change, if given both at once."""
    files = [path]
    if path.is_dir():
        found = (file for file in path.iterdir() if file.suffix in (".patch", ".diff", ".mbox"))
        files = sorted(found, key=lambda file: [part.zfill(9) for part in re.split(r"(\d+)", file.name)])
    pieces = []
    for file in files:
        data = as_utf8(read_bytes(file, "patch", SIZE_LIMIT))
        if b"\n" not in data:
            data = data.replace(b"\r", b"\n")
        if not data.endswith(b"\n"):
            data += b"\r\n" if b"\r\n" in data.partition(b"\n")[0] + b"\n" else b"\n"
        pieces += _split_mails(git, data.lstrip()) if is_mail(data.lstrip()) else [data]
    pieces = [piece for piece in pieces if _HAS_DIFF.search(piece)]
    if not pieces:
        raise ConsoleError(f"{path} holds no patch. Make one with `git diff --no-color` or `git format-patch`.")
    return pieces


def is_mail(piece: bytes) -> bool:
    return bool(_MAIL.match(piece))


def _split_mails(git: Repository, data: bytes) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        git("mailsplit", "--keep-cr", f"-o{folder}", stdin=data)
        return [mail.read_bytes() for mail in sorted(Path(folder).iterdir())]


def _spellings(piece: bytes) -> list[bytes]:
    """A patch saved with CRLF has them on its own header lines too; a patch to a CRLF file does not."""
    if not re.search(rb"^(@@ |diff --git |\+\+\+ ).*\r$", piece, re.MULTILINE):
        return [piece]
    for_crlf_files = re.sub(
        rb"(?m)^((?:@@ |diff |index |--- |\+\+\+ |new |old |deleted |rename |similarity ).*)\r$", rb"\1", piece
    )
    return [piece.replace(b"\r\n", b"\n"), for_crlf_files]


def _apply(git: Repository, piece: bytes, env: dict[str, str], *flags: str) -> tuple[bytes | None, str]:
    """The spelling that applied, if any, and what git said."""
    said = ""
    for spelling in _spellings(piece):
        strip = "-p0" if _NO_PREFIX.search(spelling) else "-p1"
        code, _, now = git.execute(
            "apply", "--cached", "-v", "--whitespace=nowarn", strip, *flags, stdin=spelling, env=env
        )
        if not code:
            return spelling, now
        said = said or now
    return None, said


def apply_series(git: Repository, pieces: list[bytes], onto: str, name: str) -> tuple[str, list[bytes]]:
    """The resulting tree, and the pieces as they applied."""
    applied, moved = [], False
    with git.index(onto) as env:
        for piece in pieces:
            spelling, said = _apply(git, piece, env)
            if spelling is None:
                break
            applied.append(spelling)
            moved = moved or "(offset" in said
        tree = git("write-tree", env=env)
    complete = len(applied) == len(pieces)
    # A hunk that is in already may fit a second, similar place.
    if (moved or not complete) and _is_in(git, pieces, onto, exactly=complete):
        raise DoesNotApply("patch_already_applied", f"The base already has {name}. Choose a `base` from before it.")
    if complete:
        return tree, applied
    errors = "; ".join(line[7:] for line in said.splitlines() if line.startswith("error: ") and "searching" not in line)
    if re.search(r"corrupt patch|No valid patches|without full index|lacks filename|fragment without", errors):
        raise ConsoleError(
            f"{name} is damaged: {errors}. Make it again with `git diff --binary` or `git format-patch`."
        )
    raise DoesNotApply("patch_conflict", f"{name} does not apply: {errors}. Rebase it, or choose another `base`.")


def _is_in(git: Repository, pieces: list[bytes], onto: str, exactly: bool) -> bool:
    with git.index(onto) as env:
        tries = (_apply(git, piece, env, "--reverse") for piece in reversed(pieces))
        return all(spelling is not None and not (exactly and "(offset" in said) for spelling, said in tries)
