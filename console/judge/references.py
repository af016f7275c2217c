"""Finds the tests that record their own reference, and so compare a value with itself."""

from __future__ import annotations

import posixpath

from ..model.test_ids import name_in_file
from .job_evidence import SideResults


def recorded_references(before: SideResults, after: SideResults) -> dict[str, str]:
    """By test: a file that it writes only after, in place of a tracked one that was read before.

    It is that very file, or a new one beside it while the old one is no longer read.
    """
    written = {path: tests for opened in after.opened for path, tests in opened.written.items()}
    if not written:
        return {}
    written_before = {path for opened in before.opened for path in opened.written}
    read_before = _references(before) - written_before
    abandoned = set(map(_kind_of, read_before - _references(after)))
    by_name = {
        name: path
        for path, names in written.items()
        if path in read_before or (_kind_of(path) in abandoned and path not in written_before)
        for name in names
    }
    if "" in by_name:  # outside any test, as in a script or while a file is imported
        return dict.fromkeys(after.tests, by_name[""])
    return {test: path for test in after.tests if (path := by_name.get(name_in_file(test)))}


def _references(side: SideResults) -> set[str]:
    return {path for opened in side.opened for path in opened.references}


def _kind_of(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]
