"""The tests that a repository's sources define. Nothing is imported, so no GPU is needed."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable

from console.model.file_kinds import is_test_module
from console.model.test_ids import without_device
from console.trees.repository import Repository

# Definitions, and the classes that a wrapper imports from another project's tests.
_LINES = r"^\s*((async )?def test|class |from \S+ import .*Test|\w*Test\w*( as \w+)?,?\s*$)"
_DEFINITION = re.compile(r"\s*(?:async )?(def|class) (\w+)")
_CLASS = re.compile(r"\b(?=[A-Z])\w*Test\w*")


def shared_ending(paths: list[list[str]]) -> list[str]:
    """Of paths that are given as their parts."""
    from_the_end = zip(*map(reversed, paths), strict=False)
    shared = itertools.takewhile(lambda parts: len(set(parts)) == 1, from_the_end)
    return [parts[0] for parts in shared][::-1]


class KnownTests:
    """With no tree, as outside a repository, it knows none."""

    def __init__(self, git: Repository | None = None, trees: Iterable[str] = ()) -> None:
        self.functions: dict[str, set[str]] = defaultdict(set)  # the files that define each
        self.classes: dict[str, set[str]] = defaultdict(set)  # those that define or import each
        self.test_files: set[str] = set()
        self._by_base_name: dict[str, set[str]] = defaultdict(set)  # of all files
        if git:
            for tree in dict.fromkeys(trees):
                self._read(git, tree)

    def _read(self, git: Repository, tree: str) -> None:
        for path in git.files(tree):
            self._by_base_name[path.rpartition("/")[2]].add(path)
            if is_test_module(path):
                self.test_files.add(path)
        found = git.execute("grep", "-zIE", _LINES, tree, "--", ":(icase)*test*.py").output
        for line in os.fsdecode(found).split("\n"):
            place, _, text = line.partition("\0")
            path = place.removeprefix(f"{tree}:")
            if not (definition := _DEFINITION.match(text)):
                for name in _CLASS.findall(text):
                    self.classes[name].add(path)
            elif definition[1] == "class":
                self.classes[definition[2]].add(path)
            else:
                self.functions[definition[2]].add(path)

    def files_like(self, path: str) -> tuple[set[str], bool]:
        """Those that share the longest ending with it, and whether one path ends in the other."""
        given = [part for part in path.split("/") if part not in ("", ".", "..")]

        def likeness(known: str) -> tuple[bool, int]:
            parts = known.split("/")
            shared = len(shared_ending([given, parts]))
            return shared == min(len(given), len(parts)), shared

        alike = {
            known: likeness(known) for known in self._by_base_name.get("".join(given[-1:]), ())
        }
        if "/".join(given) in alike:
            return {"/".join(given)}, True
        best = max(alike.values(), key=lambda score: score[::-1], default=(False, 0))
        return {known for known in alike if alike[known] == best}, best[0]

    def files_that_define(self, function: str) -> set[str]:
        return self.functions.get(function, set())

    def files_that_may_generate(self, function: str) -> list[set[str]]:
        """Such as those with a `test_pad` for `test_pad_cuda`. The longest name comes first."""
        stems = [function[: cut.start()] for cut in re.finditer("_", function)][:0:-1]
        return [self.functions[stem] for stem in stems if stem in self.functions]

    def files_with_class(self, name: str) -> set[str]:
        return self.classes.get(name, set()) | self.classes.get(without_device(name), set())
