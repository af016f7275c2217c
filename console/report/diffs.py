"""A stored diff, by file."""

import re
from typing import NamedTuple

from console.run.store.state import RunState
from console.trees.secret_files import without_secrets


class FileDiff(NamedTuple):
    path: str
    is_test: bool
    text: str


def by_file(state: RunState, patch_name: str) -> list[FileDiff]:
    patch = next(patch for patch in state.manifest.patches if patch.name == patch_name)
    is_test = {file.path: file.is_test for file in patch.files}
    texts: dict[str, str] = {}  # by their first line: a file that changes its type has two pieces
    for piece in re.split(r"(?m)^(?=diff --git )", state.run.diff(patch_name))[1:]:
        first_line = piece.partition("\n")[0]
        piece = re.sub(r"(?s)\nGIT binary patch\n.*", "\nBinary file\n", piece)
        piece = re.sub(r"(?m)^index .*\n", "", piece, count=1)
        texts[first_line] = texts.get(first_line, "") + piece
    in_order = zip(is_test, texts.values(), strict=False)
    return [FileDiff(path=path, is_test=is_test[path], text=text) for path, text in in_order]


def to_publish(files: list[FileDiff], room: int) -> tuple[str, int]:
    """As many whole lines as fit, and the number of the others.

    Markdown gets posted, and a patch may hold a token that no setting names.
    """
    shown, left_out = "", 0
    for file in files:
        end = 0 if left_out else file.text.rfind("\n", 0, max(0, room - len(shown))) + 1
        shown += without_secrets(file.path, file.text[:end])
        left_out += file.text.count("\n", end)
    return shown, left_out
