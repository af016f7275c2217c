"""Finds the repository's files for a test that a report names."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from console.authoring.known_tests import KnownTests, shared_ending
from console.authoring.reports.mentions import Mention
from console.model.test_ids import DEVICES

# What PyTorch and `parameterized` add to a function's name.
GENERATED = re.compile(
    rf"_({DEVICES}|true|false|\d+|b?float\d*|u?int\d+|bool)(_|$)|=", re.IGNORECASE
)


class Located(NamedTuple):
    mention: Mention
    files: frozenset[str] = frozenset()  # empty if the repository has no such test

    @property
    def entry(self) -> str:
        """Several files go by the ending that they share, or else by none."""
        if not self.files:
            return self.mention.entry()
        ending = shared_ending([path.split("/") for path in self.files])
        return replace(self.mention, path="").entry("/".join(ending))


def locate(mention: Mention, known: KnownTests, named_in_report: set[str]) -> Located:
    """`named_in_report` are the files that the report speaks of anywhere."""
    if not mention.function:
        files, is_sure = known.files_like(mention.path)
        if mention.classes:
            having = known.files_with_class(mention.class_name)
            files = (files & having or files) if mention.path else having
        elif not is_sure:
            files &= known.test_files
        return Located(mention, frozenset(files))
    defining = known.files_that_define(mention.function)
    if not (defining or mention.classes or mention.parameters) and (
        mention.is_module or not mention.path
    ):
        module = "/".join(filter(None, [mention.path.removesuffix(".py"), mention.function]))
        if files := known.files_like(f"{module}.py")[0]:  # the last word was a module
            return Located(Mention(path=f"{module}.py"), frozenset(files))

    with_class = known.files_with_class(mention.class_name)
    generating = known.files_that_may_generate(mention.function)
    files = _candidates(mention, known, named_in_report)
    for likelier in (with_class, defining, *generating, named_in_report):
        files = files & likelier or files
    return Located(mention, frozenset(files))


def _candidates(mention: Mention, known: KnownTests, named_in_report: set[str]) -> set[str]:
    with_class = known.files_with_class(mention.class_name)
    defining = known.files_that_define(mention.function)
    is_generated = bool(GENERATED.search(mention.function))
    if is_generated and not defining:
        defining = set().union(*known.files_that_may_generate(mention.function))

    named, is_sure = known.files_like(mention.path)
    if is_sure and (mention.is_whole or (is_generated and named <= known.test_files)):
        return named  # it may be inherited, imported or generated there
    if likely := named & (defining | with_class):
        return likely
    if mention.is_whole:  # another project's file, which one of ours may wrap, or a renamed one
        stem = PurePosixPath(mention.path).stem + "_"
        wrappers = {path for path in with_class if PurePosixPath(path).name.startswith(stem)}
        return wrappers or with_class & known.files_that_define(mention.function)
    if with_class:
        return with_class & defining or with_class
    if defining:
        return defining
    in_report = named_in_report & known.test_files
    return in_report if is_generated and len(in_report) == 1 else set()
