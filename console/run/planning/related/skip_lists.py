"""The tests that a patch adds to a list of skips, or takes off it."""

import posixpath
import re
from collections import defaultdict

from console.model.file_kinds import is_test_module
from console.trees.repository import Repository

_IS_A_LIST = re.compile(r"skip|xfail|disabled|blocklist|expected_fail", re.IGNORECASE)
_NAME = re.compile(r"\b(test_\w+)(\.py)?")


def relisted_tests(git: Repository, old: str, new: str, path: str) -> dict[str, list[str]]:
    """By the name of the test file that they stand under, or else by the empty string."""
    if is_test_module(path) or not _IS_A_LIST.search(posixpath.basename(path)):
        return {}
    found = defaultdict(list)
    for file, name in sorted(_listed(git, old, path) ^ _listed(git, new, path)):
        found[file].append(name)
    return found


def _listed(git: Repository, commit: str, path: str) -> set[tuple[str, str]]:
    text = (git.file_at(commit, path) or b"").decode(errors="replace")
    listed, file = set(), ""
    for name, suffix in _NAME.findall(re.sub("#.*", "", text)):
        if suffix:
            file = name + suffix
        else:
            listed.add((file, name))
    return listed
