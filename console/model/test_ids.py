"""The ways to name a test, and which collected tests each one selects.

An *id* is pytest's, from the tree's root: `a/test_x.py::TestA::test_b[p]`. An *entry* is what a
recipe's `tests` holds, in any of the spellings in docs/reference/recipe.md.
"""

from __future__ import annotations

import difflib
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

_UNITTEST = re.compile(r"(\S+) \(([\w.=+-]+)\)")
_CASES_LINE = re.compile(r"[\w-]*,([\w./-]+),(.+)", re.DOTALL)
_DOTTED = re.compile(r"([\w.=+-]+(?:::[\w.=+-]+)*)(\[.*)?", re.DOTALL)
DOT = r"(?:(?<!\d)\.|\.(?!\d))"  # between two names, and not in a number as in `test_lr=0.5`
_XDIST_GROUP = re.compile(r"(?<=[\w\]])@[^/\[\]:@]+$")
_REPEAT = re.compile(r"#\d+$")
DEVICES = "CPU|CUDA|XPU|MPS|HPU|NPU|XLA|MTIA|HIP|LAZY|META|OPENREG|PRIVATEUSE1"  # as a pattern
_DEVICE_SUFFIX = re.compile(f"(?:{DEVICES})$", re.IGNORECASE)


class Entry(NamedTuple):
    """An entry of `tests`, taken apart."""

    text: str
    path: str = ""
    module: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # classes, then the function
    parameters: str = ""


class ParsedId(NamedTuple):
    id: str
    names: tuple[str, ...]  # classes, then the function
    parameters: str


class Match(NamedTuple):
    tests: list[str]
    names_function: bool  # as opposed to a class or a file


def covers(outer: str, test: str) -> bool:
    """Whether a test is, or lies in, a folder, a file or a class."""
    return outer in (".", test) or test.startswith((outer + "::", outer + "/"))


def file_of(test: str) -> str:
    return test.partition("::")[0]


def name_in_file(test: str) -> str:
    return test.partition("::")[2]


def function_of(test: str) -> str:
    """The id without its parameters."""
    path, separator, names = pytests_id(test).partition("::")
    return path + separator + names.partition("[")[0]


def with_other_last_parameter(old: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """Each old id's new one, where the parameters before the last tell its case from all others."""
    before, after = _by_leading_parameters(old), _by_leading_parameters(new)
    return {
        before[start][0]: after[start][0]
        for start in before.keys() & after.keys()
        if len(before[start]) == len(after[start]) == 1 and before[start] != after[start]
    }


def _by_leading_parameters(tests: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for test in tests:
        start = test.rpartition("-")[0].rstrip("-")  # the last one may be negative
        if start.startswith(function_of(test) + "["):
            found.setdefault(start, []).append(test)
    return found


def repeated_id(test: str, number: int) -> str:
    """pytest can give several tests one id. The second is ID#2, and so on."""
    return f"{test}#{number}"


def pytests_id(test: str) -> str:
    return _REPEAT.sub("", test)


def without_group(test: str) -> str:
    """With `--dist loadgroup`, pytest-xdist prints ID@GROUP."""
    if "/" in test and "::" not in test:  # a path
        return test
    return _XDIST_GROUP.sub("", test)


def _split_names(text: str) -> tuple[tuple[str, ...], str]:
    """Parameters may hold `::`, so they come off first."""
    names, bracket, parameters = text.partition("[")
    return tuple(filter(None, names.split("::"))), bracket + parameters


def parse_id(test: str) -> ParsedId:
    names, parameters = _split_names(name_in_file(pytests_id(test)))
    return ParsedId(id=test, names=names, parameters=parameters)


def parse_entry(text: str) -> Entry:
    stripped = pytests_id(without_group(text.strip()))
    if found := _CASES_LINE.fullmatch(stripped):
        return _from_dotted(text, f"{found[1].replace('/', '.')}.{found[2].strip()}")
    if found := _UNITTEST.fullmatch(stripped):
        owner = found[2].removesuffix("." + found[1]).removeprefix("__main__.")
        return _from_dotted(text, f"{owner}.{found[1]}")
    head, _, rest = stripped.partition("::")
    script, is_script_line, dotted = head.partition(".py ")
    if is_script_line and "[" not in script:  # test_x.py TestA.test_b
        head = script + ".py"
        start, bracket, parameters = dotted.strip().partition("[")
        rest = re.sub(DOT, "::", start) + bracket + parameters
    if _is_path(head) or not _DOTTED.fullmatch(stripped):
        names, parameters = _split_names(rest)
        return Entry(text, path=head.replace("\\", "/"), names=names, parameters=parameters)
    return _from_dotted(text, stripped)


def _is_path(text: str) -> bool:
    if text.endswith((".py", ".txt", ".rst", ".md")) or text in (".", ".."):
        return True
    return bool(re.search(r"[/\\]", text.partition("[")[0]))


def _from_dotted(text: str, dotted: str) -> Entry:
    head, bracket, parameters = dotted.partition("[")
    *module, function = re.split(f"{DOT}|::", head)
    names = [function]
    while module and module[-1].lstrip("_")[:1].isupper():  # a class
        names.insert(0, module.pop())
    return Entry(text, module=tuple(module), names=tuple(names), parameters=bracket + parameters)


def select(
    entry: Entry,
    tests: list[ParsedId],
    generated_from: Mapping[str, str],
    names_defined_in: Callable[[str], set[str]],
) -> Match:
    """Which of the tests in an entry's files it selects.

    `generated_from` has the `__name__` of a test's function, where that differs from its id.
    """
    if not entry.names:
        return Match([test.id for test in tests], names_function=False)
    if entry.parameters:
        tests = [test for test in tests if test.parameters == entry.parameters]
    size = len(entry.names)
    classes, function = entry.names[:-1], entry.names[-1]

    def is_variant(test: ParsedId) -> bool:
        """Such as test_b_cuda_float32 of test_b, unless it comes from a test_b_cuda."""
        name = test.names[-1]
        if not name.startswith(function + "_"):
            return False
        origin = generated_from.get(test.id, "")
        if origin and name.startswith(origin + "_"):
            return len(origin) <= len(function)
        for defined in names_defined_in(file_of(test.id)):
            if len(defined) > len(function) and f"{name}_".startswith(f"{defined}_"):
                return False
        return True

    for are_alike in (operator.eq, _alike_but_for_device):
        in_class = [t for t in tests if t.names and are_alike(classes, t.names[-size:-1])]
        if exact := [test.id for test in in_class if test.names[-1] == function]:
            return Match(exact, names_function=True)
        deeper = [test for test in tests if len(test.names) > size]
        if below := [test.id for test in deeper if are_alike(entry.names, test.names[:size])]:
            return Match(below, names_function=False)
        if variants := [test.id for test in in_class if is_variant(test)]:
            return Match(variants, names_function=True)
    return Match([], names_function=False)


def matching(name: str, tests: list[str]) -> list[str]:
    """To look results up: by id, by any spelling that a recipe takes, or by a part of the id."""
    return selected_by(name, tests) or [test for test in tests if name in test]


def selected_by(name: str, tests: list[str]) -> list[str]:
    """As far as the ids alone can tell what an entry selects."""
    if by_id := [test for test in tests if covers(name, test)]:
        return by_id
    entry = parse_entry(name)
    in_file = [t for t in tests if not entry.path or f"/{file_of(t)}".endswith(f"/{entry.path}")]
    match = select(entry, list(map(parse_id, in_file)), {}, names_defined_in=lambda _: set())
    return match.tests


def without_device(class_name: str) -> str:
    return _DEVICE_SUFFIX.sub("", class_name)


def _alike_but_for_device(given: tuple[str, ...], actual: tuple[str, ...]) -> bool:
    """PyTorch makes TestPadCUDA and its like from TestPad."""
    if len(given) != len(actual):
        return False
    for start, name in zip(given, actual):
        if not name.startswith(start):
            return False
        if name != start and not _DEVICE_SUFFIX.fullmatch(name[len(start) :]):
            return False
    return True


def nearest(entry: Entry, tests: Iterable[str]) -> list[str]:
    """Up to three tests or files that the entry may have meant."""
    by_name: dict[str, str] = {}
    for test in map(parse_id, tests):
        if not (entry.names and test.names):
            name = file_of(test.id)
        elif entry.parameters:
            name = test.names[-1] + test.parameters
        else:
            name = test.names[-1]
        by_name.setdefault(name, test.id)
    wanted = entry.names[-1] + entry.parameters if entry.names else entry.path
    return [by_name[name] for name in difflib.get_close_matches(wanted, by_name, n=3, cutoff=0.5)]
