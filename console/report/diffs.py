"""A stored diff, by file."""

import re
from typing import NamedTuple

from console.run.store.state import RunState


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
