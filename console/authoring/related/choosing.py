"""Chooses the test files for a sweep, the likeliest first, within a size that a host can run."""

import functools
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from console.authoring.related.changes import changed_names
from console.authoring.related.operators import (
    Operator,
    TestNames,
    in_name,
    operators_of,
    squashed,
    words_of,
)
from console.authoring.related.skip_lists import relisted_tests
from console.authoring.related.sources import Sources
from console.base.text import counted, listed
from console.model.file_kinds import is_compiled, is_shared_config, is_test_module
from console.recipe.checker import Table
from console.trees.repository import Repository

MAX_FILES = 200
MAX_SIZE = 2_000_000  # of all the files that run whole, in characters
MAX_NARROWED = 24  # files. Each still has to be imported
MAX_GENERATED = 12
MAX_OPERATORS = 20  # that are looked for in those
MAX_KEYWORDS = 100
LARGE = 100_000  # in a large suite, such a file is narrowed if the change gives names to do so
_TEST = re.compile(r"(?m)^[ \t]*(?:async )?def (test\w*)")
_GENERATES = re.compile(r"(?m)^\s*@(?:\w+\.)?(?:ops|modules)\(")
# PyTorch's, for a wrapper whose source is not at hand.
_OF_ALL_OPERATORS = re.compile(r"(^|/)test_(ops|modules|nn|torch|linalg|reductions|\w+_ufuncs)[_.]")
_PROSE = re.compile(
    r"\.(md|rst|png|svg|jpg)$"
    r"|(^|/)(docs?/|\.git\w+|LICENSE|CODEOWNERS|CHANGE|NEWS|AUTHORS|README)"
)


class _Pick(NamedTuple):
    path: str
    why: str
    keywords: tuple[str, ...] = ()  # for -k, which select the tests that it was picked for
    is_narrow: bool = False  # its other tests have nothing to do with the change


def related_sweep(
    git: Repository, old: str, new: str, project_has_sweeps: bool = False
) -> Table | None:
    """A `[[sweep]]`. None if only the project's own sweeps are fit to run."""
    finder = _Finder(git, old, new)
    if finder.all_fit and (untied := finder.untied_files()):
        what = listed([f"`{path}`" for path in untied], 3)
        return {"name": "all tests", "why": [f"No test could be tied to {what}, so all run."]}
    if picks := finder.within_limits():
        return {"name": "related tests", **picks}
    return None if project_has_sweeps else finder.last_resort()


class _Finder:
    def __init__(self, git: Repository, old: str, new: str) -> None:
        self._git, self._old, self._new = git, old, new
        self._changed = list(git.changes(old, new))
        modules = [path for path in self._changed if path.endswith(".py") or is_compiled(path)]
        self._sources = sources = Sources(git, new, modules)
        self._wrapped = {test: sources.wrapped_by(test) for test in sources.tests}
        # A wrapper holds the tests that it imports.
        self._texts = {
            test: "\n".join([sources.texts[test], *wrapped.values()])
            for test, wrapped in self._wrapped.items()
        }
        self._deleted = [p for p in self._changed if is_test_module(p) and p not in self._texts]
        is_known = all(all(wrapped.values()) for wrapped in self._wrapped.values())
        self.all_fit = is_known and sum(map(len, self._texts.values())) <= MAX_SIZE

    def untied_files(self) -> list[str]:
        """Changed files that any test may depend on. A kernel's operators speak for its patch."""
        if self._operators:
            return []
        paths = [p for p in self._changed if not (_PROSE.search(p) or is_test_module(p))]
        return [
            path
            for path in paths[:MAX_FILES]
            if self._texts.keys().isdisjoint(self._sources.routes_to([path, *self._namers(path)]))
        ]

    def last_resort(self) -> Table:
        """Hours of tests would tell no more about a change to the docs than a few do."""
        if self.all_fit or not all(map(_PROSE.search, self._changed)):
            return {"name": "all tests", "why": ["No test could be tied to the patch, so all run."]}
        tests = [path for path, text in self._texts.items() if _TEST.search(text)]
        few = sorted(tests, key=lambda path: (path.count("/"), len(self._texts[path])))[:3]
        why = "The patch changes no code, so only a few small test files run."
        return {"name": "a few tests", "tests": few, "why": [why]}

    def within_limits(self) -> Table | None:
        whole: dict[str, _Pick] = {}
        narrowed: dict[str, _Pick] = {}
        keywords: dict[str, None] = {}
        left_out = set()
        room = MAX_SIZE
        for pick in self._picks():
            if pick.path in whole:
                continue
            size = len(self._texts.get(pick.path, ""))
            is_large = size > LARGE and not self.all_fit
            fits_whole = (size <= room or not whole) and len(whole) < MAX_FILES
            if pick.keywords and (pick.is_narrow or is_large or not fits_whole):
                fits_narrowed = pick.path in narrowed or len(narrowed) < MAX_NARROWED
                if fits_narrowed and len(keywords.keys() | pick.keywords) <= MAX_KEYWORDS:
                    narrowed.setdefault(pick.path, pick)
                    keywords.update(dict.fromkeys(pick.keywords))
            elif fits_whole and not (is_large and pick.path in narrowed):
                whole[pick.path] = pick
                room -= size
            left_out.add(pick.path)
        narrowed = {path: pick for path, pick in narrowed.items() if path not in whole}
        chosen = whole | narrowed
        if not chosen:
            return None
        sweep: Table = {"tests": sorted(chosen)}
        why = [f"`{path}` {chosen[path].why}." for path in sorted(chosen)]
        if narrowed:
            sweep["args"] = ["-k", _expression([*keywords, *map(_keyword_of_file, whole)])]
            why.append(f"`-k` narrows {len(narrowed)} of these files to the tests in question.")
        if rest := len(left_out - chosen.keys()):
            why.append(f"Left out for size: {counted(rest, 'file')} with a weaker tie to it.")
        return sweep | {"why": why}

    def _picks(self) -> Iterator[_Pick]:
        yield from (_Pick(path, "is changed") for path in self._changed if path in self._texts)
        yield from (_Pick(path, "is deleted or renamed") for path in self._deleted)
        yield from self._relisted()
        yield from self._named_after_files()
        yield from self._of_operators()
        yield from self._importers(nearest=True)
        yield from self._generated()
        yield from self._importers(nearest=False)
        yield from self._with_unseen_imports()

    def _relisted(self) -> Iterator[_Pick]:
        for path in self._changed:
            for file, names in relisted_tests(self._git, self._old, self._new, path).items():
                for test, text in self._texts.items():
                    if file and posixpath.basename(test) != file:
                        continue
                    written = () if file else tuple(_TEST.findall(text))
                    if file or any(name.startswith(written) for name in names):
                        why = f"has tests whose entries change in `{path}`"
                        yield _Pick(test, why, tuple(names[: MAX_KEYWORDS // 2]), is_narrow=True)

    # Python

    def _namers(self, path: str) -> list[str]:
        """A script, a data file or a kernel that is compiled on demand is used by what names it."""
        name = posixpath.basename(path)
        if name in ("__init__.py", "setup.py", "pytest.ini") or is_shared_config(path):
            return []  # these act on all tests, whichever happens to name one
        if is_test_module(path):
            return []
        quoted = re.compile(rf"""["'/ ]{re.escape(name)}["']""")
        return [user for user, t in self._sources.texts.items() if name in t and quoted.search(t)]

    @functools.cached_property
    def _routes(self) -> dict[str, list[str]]:
        targets = list(self._changed)
        named = {user: path for path in targets[:MAX_FILES] for user in self._namers(path)}
        routes = self._sources.routes_to([*targets, *named])
        for path, route in routes.items():
            last = route[-1] if route else path
            if last in named and last not in targets:
                route.append(named[last])
        return routes

    @functools.cached_property
    def _python_names(self) -> dict[str, str]:
        """Each changed function or class, with its file."""
        paths = [
            path for path in self._changed if path.endswith(".py") and not is_test_module(path)
        ]
        git, old, new = self._git, self._old, self._new
        return {name: path for path in paths for name in changed_names(git, old, new, path)}

    def _named_after_files(self) -> Iterator[_Pick]:
        def core(path: str) -> str:
            stem = posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]
            return squashed(re.sub(r"^test_|_test$", "", stem))

        code = {core(p): p for p in self._changed if p.endswith(".py") and p not in self._texts}
        for test in self._texts:
            if core(test) in code:
                yield _Pick(test, f"is named after `{code[core(test)]}`")

    def _importers(self, nearest: bool) -> Iterator[_Pick]:
        """The nearest are those that use a changed name, or import a changed file themselves."""
        routes = {test: route for test in self._texts if (route := self._routes.get(test))}
        names = [name for name in self._python_names if len(name) > 2]
        picks = []
        for test, route in routes.items():
            used = [name for name in names if name in self._texts[test]] if nearest else []
            used = [name for name in used if re.search(rf"\b{name}\b", self._texts[test])]
            verb = "imports" if route[-1].endswith(".py") else "uses"
            why = f"{verb} `{route[-1]}`" + (f" through `{route[0]}`" if route[1:] else "")
            if route[-1].endswith("conftest.py") and not route[1:]:
                why = f"lies under `{route[-1]}`"
            if used:
                why += f", and uses {listed([f'`{name}`' for name in used], 3)}"
            if not nearest or used or len(route) == 1:
                keywords = self._tests_that_use(test, "|".join(used)) if used else ()
                picks.append(((not used, len(route), len(self._texts[test])), test, why, keywords))
        return (_Pick(*pick[1:]) for pick in sorted(picks))

    def _with_unseen_imports(self) -> Iterator[_Pick]:
        if not any(path.endswith(".py") and not is_test_module(path) for path in self._changed):
            return
        routes = self._sources.routes_to(self._sources.with_unseen_imports())
        for test in sorted(routes.keys() & self._texts.keys(), key=lambda t: len(self._texts[t])):
            where = f" in `{routes[test][-1]}`" if routes[test] else ""
            yield _Pick(test, f"may reach the change by a subprocess or a computed import{where}")

    def _tests_that_use(self, path: str, names: str) -> tuple[str, ...]:
        pieces = _TEST.split(self._texts[path])[1:]
        use = re.compile(rf"\b(?:{names})\b")
        return tuple(
            n for n, body in zip(pieces[::2], pieces[1::2], strict=True) if use.search(body)
        )

    # Kernels

    @functools.cached_property
    def _test_names(self) -> TestNames:
        return TestNames(
            {
                path: [posixpath.basename(path).removesuffix(".py"), *_TEST.findall(text)]
                for path, text in self._texts.items()
            }
        )

    @functools.cached_property
    def _operators(self) -> list[Operator]:
        """The most exact first: those that the fewest files have tests of."""
        found: dict[str, Operator] = {}
        sources = [p for p in self._changed if is_compiled(p) and "cmake" not in p.lower()]
        if not sources:  # which spares indexing every test's name
            return []
        for path in sources[:MAX_FILES]:
            for operator in operators_of(self._git, self._old, self._new, path, self._test_names):
                found.setdefault(squashed(operator.name), operator)
        spellings = self._test_names.spellings
        return sorted(found.values(), key=lambda op: (not op.is_tested, len(spellings(op.name))))

    def _of_operators(self) -> Iterator[_Pick]:
        later = []
        for operator in self._operators:
            about = f"`{operator.name}`, from `{posixpath.basename(operator.origin)}`"
            spellings = self._test_names.spellings(operator.name)
            for path in sorted(spellings):
                if squashed(operator.name) in squashed(posixpath.basename(path)):
                    yield _Pick(path, f"is named after {about}")
                else:
                    keywords = tuple(sorted(spellings[path]))
                    later.append(_Pick(path, f"has tests of {about}", keywords, is_narrow=True))
        yield from sorted(later, key=lambda pick: _is_aside(pick.path))
        for operator in self._operators:
            about = f"`{operator.name}`, from `{posixpath.basename(operator.origin)}`"
            for path, text in self._texts.items():
                is_exact = "_" in operator.name or not operator.is_tested
                if not (is_exact and operator.name in text) or _is_aside(path):
                    continue
                if users := self._tests_that_use(path, rf"_*{operator.name}_?(?=\()"):
                    yield _Pick(path, f"calls {about}", users, is_narrow=True)

    def _generated(self) -> Iterator[_Pick]:
        """Suites such as `test_ops` make a test for each operator, so no source has its name."""
        suites = [
            path
            for path, text in self._texts.items()
            if _GENERATES.search(text) or not all(self._wrapped[path].values())
        ]
        if not suites:
            return
        operators = list(self._operators)
        for name, path in self._python_names.items():
            if not name.startswith("_") and any(suite in self._routes for suite in suites):
                operators += in_name(name, path, TestNames({}))
        names = list(dict.fromkeys(operator.name for operator in operators))[:MAX_OPERATORS]
        near = {
            word[:5]
            for operator in operators
            for word in words_of(operator.origin)
            if len(word) > 5
        }
        near -= {"nativ", "kerne", "tenso", "funct"}
        is_near = {path for path in suites if near & {word[:5] for word in words_of(path)}}
        is_wide = set(filter(_OF_ALL_OPERATORS.search, suites))
        suites = [p for p in suites if p in is_near or p in is_wide or not self._wrapped[p]]
        suites.sort(
            key=lambda p: (_is_aside(p), "test_ops" not in p, p not in is_near, p not in is_wide)
        )
        keywords = (*names, *map(squashed, names))
        for path in suites[:MAX_GENERATED] if names else ():
            how = "wraps the tests of" if (wrapped := self._wrapped[path]) else "generates tests"
            source = f" `{min(wrapped)}`" if wrapped else ""
            why = f"{how}{source}, where {listed([f'`{name}`' for name in names], 3)} may have some"
            yield _Pick(path, why, keywords, is_narrow=True)


def _is_aside(path: str) -> bool:
    """PyTorch's tests of its compilers use an operator, and hardly check what it computes."""
    return bool(re.search(r"/(dynamo|export|fx|jit|onnx|functorch|higher_order_ops)/", path))


def _keyword_of_file(path: str) -> str:
    """`-k` also looks at a test's file name. It has no quoting."""
    return str(max(re.findall(r"[\w.+-]+", posixpath.basename(path)), key=len))


def _expression(keywords: list[str]) -> str:
    """Without those that another one selects anyway."""
    words = list(dict.fromkeys(word.lower() for word in keywords))
    words = [word for word in words if word not in ("and", "or", "not")]
    return " or ".join(w for w in words if not any(o != w and o in w for o in words))
