"""The statements that a patch adds or changes, for `reach`. Only what can run is a statement."""

import ast
import copy
import difflib
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from console.base.git import ABSENT, PathChange
from console.model.file_kinds import is_compiled, is_prose, is_template
from console.model.job import ChangedCode, Statement
from console.model.vocabulary import Depth
from console.trees.c_source import changed_functions
from console.trees.repository import Repository
from console.trees.statement_parts import in_parts, outline

MAX_READERS = 20
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# A compiler reads the source of these, and Python never runs it. JAX does run what it compiles.
_COMPILER = re.compile(
    r"(?!jax\.)(.*\.)?(\w*jit|prim_func|(gu)?vectorize)"
    r"|.*jit\.script\w*|torch\.compile|(ti|wp|cute|helion|ct)\.(kernel|func)"
)
_C_FAMILY = re.compile(r".*\.(c|cc|cpp|cxx|h|hh|hpp|hxx|cu|cuh|inc|inl)", re.IGNORECASE)
_SPHINX_SETTINGS = re.compile(r"docs?/(.*/)?conf\.py")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


class _Found(NamedTuple):
    """A simple statement, or the head of a compound one."""

    key: tuple[str, ...]  # its place and its code. Equal where nothing that runs has changed
    own_lines: range
    runs_at: range  # it has run once Python has been at one of these lines, in `scope`
    scope: str
    depth: Depth
    declares: bool = False  # it runs on import, whether or not anything uses it
    heads_a_function: bool = False
    head: ast.AST | None = None


class _Place(NamedTuple):
    path: tuple[str, ...] = ()
    scope: str = "<module>"
    depth: Depth = Depth.IMPORT
    compiled: frozenset[str] = frozenset()  # functions that are kernels with no decorator


def changed_code(
    git: Repository, changes: dict[str, PathChange], has_build: bool
) -> list[ChangedCode]:
    """Declarations count only in a patch that has nothing else: any import would reach them."""
    files: list[tuple[ChangedCode, list[Statement]]] = []
    for path, change in changes.items():
        is_source = path.endswith(".py") or is_compiled(path) or is_template(path)
        if not (is_source and change.new_mode.startswith("100")):
            continue
        old = b"" if change.old_mode == ABSENT else git.blob(change.old_blob)
        new = git.blob(change.new_blob)
        added, deletions = _changed_lines(git, change, new)
        # With no build, `questions/unbuilt.py` sees to compiled sources.
        if (is_template(path) or (has_build and is_compiled(path))) and not is_prose(path):
            code = ChangedCode(path, input_lines=sorted(added) or [1])
            if _C_FAMILY.fullmatch(path):
                code = code._replace(functions=changed_functions(old, new, added, deletions))
            files.append((code, []))
        else:
            files.append(in_file(path, old, new, added))
    if not any(code.lines or code.unmeasured for code, _ in files):
        files = [(code._replace(statements=declarations), []) for code, declarations in files]
    return [code for code, _ in files if code.lines or code.unmeasured]


def _changed_lines(
    git: Repository, change: PathChange, new: bytes
) -> tuple[set[int], dict[int, range]]:
    """The new lines. And the old ones of each hunk, by the new line that it follows."""
    if change.old_mode == ABSENT:
        return set(range(1, len(new.splitlines()) + 1)), {}
    plain = ["-U0", "--inter-hunk-context=0", "--text", "--no-ext-diff", "--no-textconv"]
    lines: set[int] = set()
    deletions = {}
    for hunk in _HUNK.findall(git.raw("diff", *plain, change.old_blob, change.new_blob)):
        old_start, old_count, start, count = (int(number or 1) for number in hunk)
        lines.update(range(start, start + count))
        deletions[start - bool(count)] = range(old_start, old_start + old_count)
    return lines, deletions


def in_file(
    path: str, old: bytes, new: bytes, added: set[int]
) -> tuple[ChangedCode, list[Statement]]:
    """The changed code, and apart from it the changed declarations."""
    is_for_tests = path.endswith(".py") and not _SPHINX_SETTINGS.fullmatch(path)
    after = _statements(new) if is_for_tests else None
    if after is None:
        return ChangedCode(path, unmeasured=sorted(added)), []
    before = _statements(old) or []
    old_keys, new_keys = (
        [statement.key for statement in before],
        [statement.key for statement in after],
    )
    matcher = difflib.SequenceMatcher(None, old_keys, new_keys, autojunk=False)
    changed: list[_Found] = []
    old_outlines: set[str] = set()
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        if tag != "equal":
            changed += after[start:end]
            old_outlines.update(
                outline(statement.head) for statement in before[old_start:old_end] if statement.head
            )
        if tag == "delete":
            changed += _heads_around(before[old_start], after)
    changed = list(dict.fromkeys(changed))
    in_bodies = {
        statement.own_lines.start for statement in changed if not statement.heads_a_function
    }
    text = new.splitlines()
    code = ChangedCode(path, statements=[])
    declarations: list[Statement] = []
    for statement in changed:
        if statement.heads_a_function and not in_bodies.isdisjoint(statement.runs_at):
            continue
        lines = [
            n for n in statement.own_lines if n in added and text[n - 1].lstrip()[:1] not in b"#"
        ]
        lines = lines or [statement.own_lines.start]
        whole = _statement_for(statement, lines)
        parts = in_parts(whole, statement.head, old_outlines) if statement.head else [whole]
        if statement.depth is Depth.KERNEL:
            code.statements.append(whole)
        elif statement.declares:
            declarations.append(whole)
        elif parts == [whole] and (readers := _readers_of(statement, after)):
            code.statements.extend(_statement_for(reader, lines) for reader in readers)
        else:
            code.statements.extend(parts)
    return code, declarations


def _heads_around(deleted: _Found, after: list[_Found]) -> list[_Found]:
    """A deletion has no line to run. It counts once its function is called, if that stays."""
    if deleted.depth is Depth.IMPORT or deleted.heads_a_function or deleted.declares:
        return []
    heads = [found for found in after if found.heads_a_function and found.scope == deleted.scope]
    return [head for head in heads if deleted.key[: len(head.key)] == (*head.key[:-1], head.scope)]


def _statement_for(found: _Found, lines: list[int]) -> Statement:
    is_whole = isinstance(found.head, ast.stmt | None)  # not the head of an `except` or a `case`
    return Statement(
        lines, found.runs_at.start, found.runs_at[-1], found.scope, found.depth, is_whole
    )


def _readers_of(constant: _Found, statements: list[_Found]) -> list[_Found]:
    """Any import assigns a constant. It counts once a function of its file comes to read it."""

    def assigned_by(found: _Found) -> set[str]:
        is_global = found.scope == _Place().scope and not found.declares
        targets = getattr(found.head, "targets", []) if is_global else []
        return {target.id for target in targets if isinstance(target, ast.Name)}

    names, readers = assigned_by(constant), []
    for found in sorted(statements, key=lambda s: s.depth is not Depth.IMPORT) if names else ():
        read = {getattr(node, "id", "") for node in ast.walk(found.head)} if found.head else set()
        if found is constant or names.isdisjoint(read):
            continue
        if found.depth is not Depth.IMPORT:
            readers.append(found)
        elif more := assigned_by(found):
            names |= more
        else:  # it is used on import
            return []
    return readers if len(readers) <= MAX_READERS else []


def _statements(source: bytes) -> list[_Found] | None:
    """None for a file that this Python cannot parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            return list(_in_blocks(tree, _Place(compiled=_handed_to_a_compiler(tree))))
    except (SyntaxError, ValueError, RecursionError):
        return None


def _in_blocks(parent: ast.AST, place: _Place) -> Iterator[_Found]:
    for block in _BLOCKS:
        if block == "body" and _never_holds(parent):
            continue
        inner = place._replace(path=(*place.path, block))
        for node in getattr(parent, block, []):
            yield from _of_node(node, inner)


def _of_node(node: ast.AST, place: _Place) -> Iterator[_Found]:
    inner = place
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        depth = place.depth
        is_compiled = node.name in place.compiled or any(map(_is_a_compiler, node.decorator_list))
        if is_compiled and isinstance(node, _FUNCTIONS):
            depth = Depth.KERNEL
        elif depth is Depth.IMPORT and isinstance(node, _FUNCTIONS):
            depth = Depth.FUNCTION
        inner = place._replace(path=(*place.path, node.name), scope=node.name, depth=depth)
    body = list(_in_blocks(node, inner))
    if (head := _head_of(node)) and (lines := _lines_of(head)):
        key = (*place.path, ast.dump(head))
        if not isinstance(node, _FUNCTIONS):
            declares = place.depth is Depth.IMPORT and _is_a_declaration(node)
            yield _Found(key, lines, lines, place.scope, place.depth, declares, head=head)
        elif body:  # its defaults and decorators matter once it is called
            called = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
            yield _Found(key, lines, called, node.name, inner.depth, heads_a_function=True)
    yield from body


def _head_of(node: ast.AST) -> ast.AST | None:
    """The node without its blocks and annotations. None if nothing of that runs."""
    if isinstance(node, ast.Pass | ast.Global | ast.Nonlocal | ast.Try | ast.TryStar):
        return None
    if type(node).__name__ == "TypeAlias" or _never_holds(node):
        return None
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return None
    if isinstance(node, ast.If | ast.While) and isinstance(node.test, ast.Constant):
        return None
    if isinstance(node, ast.AnnAssign):
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)
    head = copy.copy(node)
    for block in _BLOCKS:
        if hasattr(head, block):
            setattr(head, block, [])
    if isinstance(head, _FUNCTIONS):
        head.returns, head.args = None, copy.deepcopy(head.args)
        for argument in ast.walk(head.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
    return head


def _lines_of(head: ast.AST) -> range:
    is_compound = hasattr(head, "body")  # its own end is that of its last block
    starts, ends = [], []
    for node in ast.walk(head):
        if start := getattr(node, "lineno", 0):
            starts.append(start)
            ends.append(start if node is head and is_compound else getattr(node, "end_lineno", 0))
    return range(min(starts), max(ends) + 1) if starts else range(0)


def _never_holds(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test).split(".")[-1] == "TYPE_CHECKING"


def _handed_to_a_compiler(tree: ast.Module) -> frozenset[str]:
    """As in `kernel = triton.jit(function)`."""
    calls = [node.value for node in tree.body if isinstance(node, ast.Assign)]
    return frozenset(
        getattr(call.args[0], "id", "")
        for call in calls
        if isinstance(call, ast.Call) and call.args and _is_a_compiler(call.func)
    )


def _is_a_compiler(decorator: ast.expr) -> bool:
    named = decorator.func if isinstance(decorator, ast.Call) else decorator
    return bool(_COMPILER.fullmatch(ast.unparse(named)))


def _is_a_declaration(node: ast.AST) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef):
        return True
    return isinstance(node, ast.Assign | ast.AugAssign) and ast.unparse(node).startswith("__all__")
