"""Ties a tree's files to a change, the nearest first. pytest later says which of them are tests."""

import functools
import posixpath
import re
from collections.abc import Iterable, Iterator

from console.base.text import listed
from console.model.file_kinds import (
    is_beside_product,
    is_compiled,
    is_shared_config,
    is_test_module,
    matcher_of_tests,
)
from console.model.ties import ALL_FILES, Tie
from console.run.planning.related.names import NAMELESS, Edit, Outline
from console.run.planning.related.operators import (
    Operator,
    TestNames,
    in_name,
    operators_of,
    squashed,
    words_of,
)
from console.run.planning.related.skip_lists import relisted_tests
from console.run.planning.related.sources import Sources
from console.trees.repository import Repository

MAX_FILES = 200  # that are looked for by name
MAX_CALLING_FILES = 20  # a name that more files use tells little
MAX_USERS = 8  # in a changed file. In a core module, all leads to all in a few steps
MAX_GENERATED = 12
MAX_OPERATORS = 20  # that are looked for in those
LARGE = 100_000  # characters. In such a file, only the tests that meet the change have a direct tie
_TEST = re.compile(r"(?m)^[ \t]*(?:async )?def (test\w*)")
_GENERATES = re.compile(r"(?m)^\s*@(?:\w+\.)?(?:ops|modules)\(")
# PyTorch's, for a wrapper whose source is not at hand.
_OF_ALL_OPERATORS = re.compile(r"(^|/)test_(ops|modules|nn|torch|linalg|reductions|\w+_ufuncs)[_.]")
_PROSE = re.compile(
    r"\.(md|rst|png|svg|jpg)$"
    r"|(^|/)(docs?/|\.git\w+|LICENSE|CODEOWNERS|CHANGE|NEWS|AUTHORS|README)"
)


def changes_only_prose(paths: Iterable[str]) -> bool:
    return all(map(_PROSE.search, paths))


def edit_of(git: Repository, old: str, new: str, path: str) -> Edit:
    texts = [(git.file_at(tree, path) or b"").decode("utf-8-sig", "replace") for tree in (old, new)]
    return Edit(*map(Outline, texts))


def edited_functions(git: Repository, old: str, new: str, paths: Iterable[str]) -> list[str]:
    """Each as PATH::CLASS::FUNCTION."""
    return [
        "::".join([path, *names])
        for path in paths
        if path.endswith(".py")
        for names in edit_of(git, old, new, path).edited_functions()
    ]


class TieFinder:
    """For the `changed` files of a patch, or some of them. `sources` are those of `new`."""

    def __init__(
        self, git: Repository, old: str, new: str, changed: list[str], sources: Sources
    ) -> None:
        self._git, self._old, self._new = git, old, new
        self._changed = changed
        self._sources = sources
        self._edits = {p: edit_of(git, old, new, p) for p in changed if p.endswith(".py")}
        self._wrapped = {test: sources.wrapped_by(test) for test in sources.tests}
        # Of the files that look like tests. A wrapper holds the tests that it imports.
        self._texts = {
            test: "\n".join([sources.texts[test], *wrapped.values()])
            for test, wrapped in self._wrapped.items()
        }

    def by_imports(self) -> list[Tie]:
        """The changed files, and those that lead to one."""
        return in_order([*self._of_changed_files(), *self._of_importers()])

    def all_ties(self) -> list[Tie]:
        ties = [
            *self._of_changed_files(),
            *self._relisted(),
            *self._named_after_files(),
            *self._of_operators(),
            *self._of_importers(),
            *self._generated(),
            *self._with_unseen_imports(),
        ]
        if untied := self._untied_files():
            what = listed([f"`{path}`" for path in untied], 3)
            ties.append(Tie(ALL_FILES, f"No test could be tied to {what}, so all are related."))
        elif not any(is_test_module(tie.path) for tie in ties):
            ties.append(Tie(ALL_FILES, "No test could be tied to the patch, so all are related."))
        return in_order(ties)

    def _untied_files(self) -> list[str]:
        """Changed files that any test may depend on. A kernel's operators speak for its patch."""
        if self._operators:
            return []
        paths = [p for p in self._changed if not (_PROSE.search(p) or is_test_module(p))]
        return [
            path
            for path in paths[:MAX_FILES]
            if self._texts.keys().isdisjoint(self._sources.routes_to([path, *self._namers(path)]))
        ]

    def _direct(self, path: str, why: str, spellings: Iterable[str] = ()) -> Iterator[Tie]:
        """The other tests of a large file come first among those that the budget may leave out."""
        text, keywords = self._texts.get(path, ""), None
        if len(text) > LARGE and (path in self._edits or self._affected):
            edit = self._edits.get(path)
            outline = Outline(text)
            start = outline.users_of(name.lstrip(".") for name in (*spellings, *self._nearest))
            keywords = outline.tests_among(
                outline.with_users(start | (edit.changed() if edit else set()))
            )
        if keywords != []:
            yield Tie(path, why, is_direct=True, keywords=keywords or [])
        yield Tie(path, why)

    def _of_changed_files(self) -> Iterator[Tie]:
        """Any file may hold tests, if only doctests."""
        for path in self._changed:
            is_gone = path.endswith(".py") and path not in self._sources.texts
            yield from self._direct(path, "is deleted or renamed" if is_gone else "is changed")

    def _relisted(self) -> Iterator[Tie]:
        for path in self._changed:
            for file, names in relisted_tests(self._git, self._old, self._new, path).items():
                for test, text in self._texts.items():
                    if file and posixpath.basename(test) != file:
                        continue
                    written = () if file else tuple(_TEST.findall(text))
                    if file or any(name.startswith(written) for name in names):
                        yield Tie(test, f"has tests whose entries change in `{path}`", True, names)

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
    def _named(self) -> dict[str, str]:
        """The changed file that each file names."""
        return {user: path for path in self._changed[:MAX_FILES] for user in self._namers(path)}

    @functools.cached_property
    def _routes(self) -> dict[str, list[str]]:
        routes = self._sources.routes_to([*self._changed, *self._named])
        for path, route in routes.items():
            last = route[-1] if route else path
            if last in self._named and last not in self._changed:
                route.append(self._named[last])
        return routes

    def _spellings(self, only_of_private: bool) -> dict[str, str]:
        found: dict[str, str] = {}
        for path, edit in self._edits.items():
            changed = edit.changed(has_exports=path.endswith("__init__.py"))
            affected = edit.new.with_users(changed, only_of_private, len(changed) + MAX_USERS)
            found |= dict.fromkeys(sorted(edit.new.spellings(affected)), path)
        return found

    @functools.cached_property
    def _nearest(self) -> dict[str, str]:
        """What the patch changes, each with its file. A private name brings those that use it."""
        names = self._spellings(only_of_private=True).items()
        return {name: path for name, path in names if not is_test_module(path)}

    @functools.cached_property
    def _affected(self) -> dict[str, str]:
        """The same, with all else in their files that uses them."""
        return self._spellings(only_of_private=False)

    @functools.cached_property
    def _callers(self) -> dict[str, bool]:
        """What uses a changed name in other files, each with whether it is a helper of tests."""
        texts, is_for_tests = self._sources.texts, matcher_of_tests(None)
        found: dict[str, bool] = {}
        paths = [path for path in self._routes if path in texts and path not in self._texts]
        users = [p for p in paths if not is_beside_product(p) and _used(self._nearest, texts[p])]
        users.sort(key=is_for_tests)
        for path in users[-MAX_CALLING_FILES:]:
            outline = Outline(texts[path])
            callers = outline.users_of(name.lstrip(".") for name in self._nearest)
            names = outline.spellings(outline.with_users(callers, only_of_private=True))
            found |= dict.fromkeys(sorted(names), is_for_tests(path))
        return found

    def _named_after_files(self) -> Iterator[Tie]:
        def core(path: str) -> str:
            stem = posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]
            return squashed(re.sub(r"^test_|_test$", "", stem))

        code = {core(p): p for p in self._changed if p.endswith(".py") and p not in self._texts}
        for test in self._texts:
            if core(test) in code:
                yield from self._direct(test, f"is named after `{code[core(test)]}`")

    def _of_importers(self) -> Iterator[Tie]:
        near_words = {word for path in self._changed for word in words_of(path)}
        found = []
        for path, route in self._routes.items():
            if not route:
                continue
            text = self._texts.get(path) or self._sources.texts.get(path, "")
            verb = "imports" if route[-1].endswith(".py") else "uses"
            why = f"{verb} `{route[-1]}`" + (f" through `{route[0]}`" if route[1:] else "")
            if route[-1].endswith("conftest.py") and not route[1:]:
                why = f"lies under `{route[-1]}`"
            used = self._names_used_by(path, text)
            nearby = used or _used([*self._affected, *self._callers], text)
            if nearby:
                why += f", and uses {listed([f'`{name}`' for name in nearby], 3)}"
            is_direct = bool(used) or self._meets_all_of(path, route)
            shared_words = len(near_words.intersection(words_of(path)))
            distance = (not is_direct, not nearby, len(route), -shared_words, len(text))
            found.append((distance, path, why, used, is_direct))
        for _, path, why, used, is_direct in sorted(found):
            yield from self._direct(path, why, used) if is_direct else [Tie(path, why)]

    def _names_used_by(self, path: str, text: str) -> list[str]:
        """A file that imports the changed one also meets the change through the rest of that."""
        imported = self._sources.imports_of(path)
        within = [name for name, file in self._affected.items() if file in imported]
        helpers = [name for name, is_a_helper in self._callers.items() if is_a_helper]
        return _used([*self._nearest, *within, *helpers], text)

    def _meets_all_of(self, path: str, route: list[str]) -> bool:
        """Whether it uses a changed file directly, in which no name tells what is affected."""
        if path in self._named:
            return True
        edit = self._edits.get(route[0])
        is_whole = edit is None or NAMELESS in edit.changed() or route[0] not in self._sources.texts
        return (
            len(route) == 1 and is_whole and not route[0].endswith(("conftest.py", "__init__.py"))
        )

    def _with_unseen_imports(self) -> Iterator[Tie]:
        if not any(path.endswith(".py") and not is_test_module(path) for path in self._changed):
            return
        routes = self._sources.routes_to(self._sources.with_unseen_imports())
        for path in sorted(routes, key=lambda path: len(self._sources.texts.get(path, ""))):
            where = f" in `{routes[path][-1]}`" if routes[path] else ""
            yield Tie(path, f"may reach the change by a subprocess or a computed import{where}")

    def _tests_that_use(self, path: str, names: str) -> list[str]:
        pieces = _TEST.split(self._texts[path])[1:]
        use = re.compile(rf"\b(?:{names})\b")
        return [n for n, body in zip(pieces[::2], pieces[1::2], strict=True) if use.search(body)]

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

    def _of_operators(self) -> Iterator[Tie]:
        later = []
        for operator in self._operators:
            about = f"`{operator.name}`, from `{posixpath.basename(operator.origin)}`"
            spellings = self._test_names.spellings(operator.name)
            for path in sorted(spellings):
                if squashed(operator.name) in squashed(posixpath.basename(path)):
                    yield Tie(path, f"is named after {about}", is_direct=True)
                else:
                    keywords = sorted(spellings[path])
                    later.append(Tie(path, f"has tests of {about}", True, keywords))
        yield from sorted(later, key=lambda tie: _is_aside(tie.path))
        for operator in self._operators:
            about = f"`{operator.name}`, from `{posixpath.basename(operator.origin)}`"
            for path, text in self._texts.items():
                is_exact = "_" in operator.name or not operator.is_tested
                if not (is_exact and operator.name in text) or _is_aside(path):
                    continue
                if users := self._tests_that_use(path, rf"_*{operator.name}_?(?=\()"):
                    yield Tie(path, f"calls {about}", True, users)

    def _generated(self) -> Iterator[Tie]:
        """Suites such as `test_ops` make a test for each operator, so no source has its name."""
        suites = [
            path
            for path, text in self._texts.items()
            if _GENERATES.search(text) or not all(self._wrapped[path].values())
        ]
        if not suites:
            return
        operators = list(self._operators)
        for name, path in self._nearest.items():
            if not name.lstrip(".").startswith("_") and any(
                suite in self._routes for suite in suites
            ):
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
        keywords = list(dict.fromkeys([*names, *map(squashed, names)]))
        for path in suites[:MAX_GENERATED] if names else ():
            how = "wraps the tests of" if (wrapped := self._wrapped[path]) else "generates tests"
            source = f" `{min(wrapped)}`" if wrapped else ""
            why = f"{how}{source}, where {listed([f'`{name}`' for name in names], 3)} may have some"
            yield Tie(path, why, True, keywords)


def _is_aside(path: str) -> bool:
    """PyTorch's tests of its compilers use an operator, and hardly check what it computes."""
    return bool(re.search(r"/(dynamo|export|fx|jit|onnx|functorch|higher_order_ops)/", path))


def _used(spellings: Iterable[str], text: str) -> list[str]:
    found = [name for name in dict.fromkeys(spellings) if name in text]
    start = {name: "" if name.startswith(".") else r"\b" for name in found}
    return [name for name in found if re.search(rf"{start[name]}{re.escape(name)}\b", text)]


def in_order(ties: list[Tie]) -> list[Tie]:
    """The direct ones first, and none that an earlier one makes needless."""
    kept, whole = [], set[str]()
    for tie in sorted(ties, key=lambda tie: (not tie.is_direct, tie.path == ALL_FILES)):
        if tie.path not in whole:
            kept.append(tie)
        if not tie.keywords:
            whole.add(tie.path)
    return kept
