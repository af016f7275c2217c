"""A stored diff, by file."""

import re

from console.run.state import RunState


def by_file(state: RunState, patch_name: str) -> list[tuple[str, bool, str]]:
    """Each file's path, whether it is a test, and its part of the diff."""
    patch = next(patch for patch in state.manifest.patches if patch.name == patch_name)
    is_test = {file.path: file.is_test for file in patch.files}
    sections: dict[str, str] = {}
    for piece in re.split(r"^(?=diff --git )", state.run.diff(patch_name), flags=re.MULTILINE)[1:]:
        head = piece.partition("\n")[0]  # a file that changes its type has two pieces
        body = re.sub(r"(?m)^index .*\n", "", re.sub(r"(?s)\nGIT binary patch\n.*", "\nBinary file\n", piece), count=1)
        sections[head] = sections.get(head, "") + body
    return [(path, test, text) for (path, test), text in zip(is_test.items(), sections.values(), strict=False)]
