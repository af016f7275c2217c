"""From a changed kernel to its operator's names: `WeightNormKernels.cpp` gives `weight_norm`."""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from console.model.file_kinds import is_compiled
from console.trees.repository import Repository

MAX_WORDS = 5  # in an operator's name
MAX_INCLUDERS = 12
MAX_FILES_OF_A_RARE_WORD = 4
# These say how or where a thing is computed, and not which thing.
_NOISE = {
    *("kernel", "kernels", "impl", "functor", "template", "stub", "launch", "launcher", "api"),
    *("op", "ops", "util", "utils", "helper", "helpers", "function", "functions", "common", "base"),
    *("cpu", "cuda", "xpu", "hip", "mps", "sycl", "gpu", "mkl", "native", "meta", "triton"),
    *("forward", "backward", "fwd", "bwd", "out", "tensor", "math", "get", "test", "main", "init"),
    *("apply", "calc", "calculate", "compute", "exec", "run", "do", "check", "load", "store"),
}
_STARTS_A_VARIANT = ("with", "without", "and", "for", "from")  # as in RreluWithNoise
_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z\d]+")
_HUNK = re.compile(r"^@@ [^@]* @@ ?(.*)", re.MULTILINE)
_DEFINITION = re.compile(r"(?:struct|class) (\w+)|- (?:func|name): (\w+)|[A-Za-z][^(;=]*?\b(\w+)\(")
_QUOTED = re.compile(r"""^[-+]\s*(?:\w+\.\w+\()?"(?:\w+::)?([a-z_]\w+)(?:\.\w+)?"[,)]""", re.M)


class Operator(NamedTuple):
    name: str  # in snake case
    origin: str  # the changed file
    is_tested: bool  # some test is named after it


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def squashed(name: str) -> str:
    """Equal for `batch_norm`, `batchnorm` and `BatchNorm`."""
    return name.replace("_", "").lower()


class TestNames:
    """Finds the tests whose names hold an operator's, as whole words."""

    def __init__(self, names_by_file: dict[str, list[str]]) -> None:
        self._index: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for path, names in names_by_file.items():
            for name in names:
                words = list(_WORD.finditer(name))
                for first, last in _spans(len(words)):
                    spelling = name[words[first].start() : words[last - 1].end()].lower()
                    self._index[squashed(spelling)][path].add(spelling)

    def spellings(self, operator: str) -> dict[str, set[str]]:
        """By file."""
        return self._index.get(squashed(operator), {})


def _spans(count: int) -> Iterator[tuple[int, int]]:
    """The longest first."""
    for size in range(min(count, MAX_WORDS), 0, -1):
        for first in range(count - size + 1):
            yield first, first + size


def operators_of(
    git: Repository, old: str, new: str, path: str, tests: TestNames
) -> list[Operator]:
    """Those of its name and its changed functions. A helper's are those of what includes it."""
    diff = git.raw("--literal-pathspecs", "diff-tree", "-p", "-U0", old, new, "--", path)
    text = diff.decode(errors="replace")
    lines = _HUNK.findall(text) + re.findall(r"(?m)^[-+](?![-+]{2} )(.*)", text)
    found = [match for line in lines if (match := _DEFINITION.match(line))]
    functions = [match[1] or match[2] or match[3] for match in found] + _QUOTED.findall(text)
    operators = in_name(_stem(path), path, tests, is_a_file=True)
    if not any(operator.is_tested for operator in operators):
        for includer in _includers(git, new, path):
            of_includer = in_name(_stem(includer), path, tests, is_a_file=True)
            operators += [operator for operator in of_includer if operator.is_tested]
    operators += [operator for name in functions for operator in in_name(name, path, tests)]
    return list(dict.fromkeys(operators))


def in_name(name: str, origin: str, tests: TestNames, is_a_file: bool = False) -> list[Operator]:
    """The longest runs of its words that tests are named after, or else all of them."""
    words = list(itertools.dropwhile(_NOISE.__contains__, words_of(name)))
    words = list(itertools.takewhile(lambda word: word not in _STARTS_A_VARIANT, words))
    while words and words[-1] in _NOISE:
        words.pop()
    taken: set[int] = set()
    runs = []
    for first, last in _spans(len(words)):
        run = "_".join(words[first:last])
        files = len(tests.spellings(run))
        # One word out of several, such as `buffer`, would mostly match by chance.
        is_rare = is_a_file and not taken and files <= MAX_FILES_OF_A_RARE_WORD
        is_telling = last - first > 1 or len(words) == 1 or is_rare
        is_free = taken.isdisjoint(range(first, last)) and not _NOISE.issuperset(words[first:last])
        if files and is_telling and is_free and len(run) > 2:
            runs.append(run)
            taken.update(range(first, last) if last - first > 1 else ())
    if not runs and len(whole := "_".join(words)) > 2:
        return [Operator(whole, origin, is_tested=False)]
    return [Operator(run, origin, is_tested=True) for run in runs]


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _includers(git: Repository, tree: str, header: str) -> list[str]:
    name = re.sub(r"[^\w-]", ".", posixpath.basename(header))
    found = git.attempt("grep", "-lzE", f'^ *# *include *[<"](.*/)?{name}[>"]', tree, "--") or ""
    paths = [place.removeprefix(f"{tree}:") for place in found.split("\0")]
    return list(filter(is_compiled, paths))[:MAX_INCLUDERS]
