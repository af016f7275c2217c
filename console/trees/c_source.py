"""The functions in which a patch changes C, C++ or CUDA. Braces tell, and no compiler is asked."""

import bisect
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from console.model.job import ChangedFunction
from console.model.vocabulary import Depth

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\r?\n|[^\n])*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|"""
    r"""\b\d[\w']*|'(?:\\.|[^'\\\n])*'""",  # a number may hold a quote, as 1'000 does
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)(?:\\\r?\n|[^\n])*", re.MULTILINE)
_NOTHING_TO_RUN = re.compile(r"(?:[\s{}();,]|\b(?:else|do|try)\b)*")
_NOT_A_NAME = re.compile(r"__\w+__|__declspec|alignas|decltype|\w*LAUNCH_BOUNDS\w*")
_CALL = re.compile(r"(operator\W[^(]*|[\w:~]+)\s*\(|\]\s*\(")
_OPENS_NO_BODY = re.compile(
    r"\bnamespace\b|\b(class|struct|union|enum)\b[^()]*$|(extern 0|[=(,])\s*$"
)
_ENDS_A_STATEMENT = re.compile(r"([;{}:]|\belse|\bdo)\s*$")
_GOES_ON = re.compile(r"\s*([.,)?:<>|/]|[-+&*]+[\s>])")
_INITIALISER = re.compile(
    r"\)\s*(noexcept\s*)?:(?!:).*[\w>]\s*$", re.DOTALL
)  # as in `A() : n{1} {`
_ON_DEVICE = re.compile(r"\b(__global__|__device__)\b")
# A GPU or the compiler may run these. Projects have macros for `__host__ __device__`.
_ALSO_ELSEWHERE = re.compile(r"\b(__host__|constexpr|consteval|\w+_DEVICE(?=\s+\w))\b")
_LAMBDA_FOR_DEVICE = re.compile(r"\]\s*(__host__|__device__|\w+_DEVICE|GPU_LAMBDA)\b")
_ON_LOAD = re.compile(
    r"\b(PYBIND11_MODULE|NB_MODULE|BOOST_PYTHON_MODULE|\w*TORCH_LIBRARY\w*|PyInit_\w+)\s*\("
    r"|\(\(\s*_*constructor"
)


class _Function(NamedTuple):
    head: str
    first: int
    last: int


class _Block(NamedTuple):
    """A brace that is still open."""

    head: str
    start: int  # of the head, in the text
    is_function: bool


def changed_functions(
    old: bytes, new: bytes, added: Collection[int], deletions: dict[int, range]
) -> list[ChangedFunction]:
    """Comments and lone braces are in none. Lines outside functions are in one with no name.

    `deletions` has old lines, by the new line after which they stood.
    """
    before, text = (_COMMENT_OR_LITERAL.sub(_blanked, s.decode("latin-1")) for s in (old, new))
    had_code, has_code = _lines_with_code(before), _lines_with_code(text)
    code = _without_directives(text)
    breaks = [found.start() for found in re.finditer("\n", code)]
    owners: dict[int, _Function] = {}
    for function in _functions(code, breaks):  # the inner ones come first
        for line in range(function.first, function.last + 1):
            owners.setdefault(line, function)
    changed: dict[_Function | None, tuple[list[int], set[int]]] = {}
    code_lines = code.split("\n")
    for line in sorted(has_code.intersection(added)):
        own, starts = changed.setdefault(owners.get(line), ([], set()))
        own.append(line)
        starts.add(_start_of_statement(code_lines, line))
    for line, gone in deletions.items():
        if (around := owners.get(line)) and line < around.last and not had_code.isdisjoint(gone):
            _, starts = changed.setdefault(around, ([], set()))
            starts.add(_start_of_statement(code_lines, line + 1))
    return [_record(function, *found) for function, found in changed.items()]


def _record(function: _Function | None, lines: list[int], starts: set[int]) -> ChangedFunction:
    if function is None:
        return ChangedFunction("", lines, Depth.IMPORT)
    head, first, last = function
    depth = Depth.IMPORT if _ON_LOAD.search(head) else Depth.FUNCTION
    if _ON_DEVICE.search(head) and "__host__" not in head:
        depth = Depth.KERNEL
    starts = {max(start, first) for start in starts}
    may_run_unseen = bool(_ALSO_ELSEWHERE.search(head) or _LAMBDA_FOR_DEVICE.search(head))
    return ChangedFunction(_name(head), lines, depth, first, last, sorted(starts), may_run_unseen)


def _lines_with_code(text: str) -> set[int]:
    lines = enumerate(text.split("\n"), 1)
    return {number for number, line in lines if not _NOTHING_TO_RUN.fullmatch(line)}


def _blanked(found: re.Match[str]) -> str:
    """A literal leaves a mark on each of its lines, and a comment leaves none."""
    return re.sub(r"[^\n]+", " " if found[0].startswith("/") else "0", found[0])


def _without_directives(text: str) -> str:
    """An `#else` may open the brace that its `#if` has opened. Then only the first counts."""
    pieces, done, opened = [], 0, list[int]()  # for each open `#if`, by its branches so far
    for directive in _DIRECTIVE.finditer(text):
        piece = text[done : directive.start()]
        surplus = piece.count("{") - piece.count("}")
        if opened and opened[-1] and surplus:
            piece = re.sub("[{}]", " ", piece)
        elif opened:
            opened[-1] += surplus
        pieces += [piece, "\n" * directive[0].count("\n")]
        done = directive.end()
        if directive[1].startswith("if"):
            opened.append(0)
        elif directive[1] == "endif":
            del opened[-1:]
    return "".join([*pieces, text[done:]])


def _functions(code: str, breaks: list[int]) -> Iterator[_Function]:
    """A lambda is part of the function around it, unless it is for a device."""
    blocks: list[_Block] = []
    start = 0
    for mark in re.finditer("[{};]", code):
        if mark[0] == "{":
            head = code[start : mark.start()]
            start += len(head) - len(head.lstrip())
            if not any(block.is_function for block in blocks):
                is_function = bool(_name(head)) and not _OPENS_NO_BODY.search(head)
            elif for_device := _LAMBDA_FOR_DEVICE.search(head):
                head, start, is_function = head[for_device.start() :], mark.start(), True
            else:
                is_function = False
            blocks.append(_Block(head, start, is_function))
        elif mark[0] == "}" and blocks and (block := blocks.pop()).is_function:
            if _INITIALISER.search(block.head):  # the body is still to come
                start = block.start
                continue
            first, last = (bisect.bisect_left(breaks, at) + 1 for at in (block.start, mark.start()))
            yield _Function(block.head, first, last)
        start = mark.end()


def _name(head: str) -> str:
    """Empty if that is not the head of a function."""
    names = (call[1] or "a lambda" for call in _CALL.finditer(head))
    found = next((name for name in names if not _NOT_A_NAME.fullmatch(name)), "")
    return found.strip() or ("a lambda" if _LAMBDA_FOR_DEVICE.search(head) else "")


def _start_of_statement(lines: list[str], line: int) -> int:
    """The body of an `if` with no braces is a statement of its own."""
    while line > 1 and not _ENDS_A_STATEMENT.search(lines[line - 2]):
        if lines[line - 2].rstrip().endswith(")") and not _GOES_ON.match(lines[line - 1]):
            break
        line -= 1
    return line
