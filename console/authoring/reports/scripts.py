"""A report's own reproducers: fenced scripts, and commands that pytest cannot stand in for."""

import ast
import builtins
import doctest
import re
import shlex
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from console.authoring.known_tests import KnownTests
from console.authoring.reports.cleaning import with_continuations_joined
from console.authoring.reports.commands import Command, command_in
from console.authoring.reports.outputs import (
    Block,
    Quoted,
    checks_by_itself,
    quoted_output,
    swallows_errors,
)
from console.base.text import listed, shorten
from console.run.planning.own_files import END_OF_SCRIPT
from console.trees.python_source import parsed

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+-]*)[^`]*$")
_PYTHON = ("", "py", "python", "python3", "pycon", "text")
_SAYS_REPRODUCER = re.compile(r"repro|minimal|minified|to trigger", re.IGNORECASE)
_WORDS_OF_GPUS = ("cuda", "xpu", "nccl", "xccl", "rccl", "gpu", "rocm")
_NO_REPRODUCER = re.compile(r"(^|/)(setup|collect_env\w*|\w*(install|build)\w*|\w*vars)\.(py|sh)$")
_SCRIPT = '"$folder/repro.py"'


class Reproducer(NamedTuple):
    name: str
    command: str
    env: dict[str, str] = {}
    gpus: int = 1
    is_labelled: bool = False  # the report calls it one
    runs_tests: bool = False
    has_checks: bool = True  # one that only prints wrong values would pass
    swallows_errors: bool = False
    quoted: Quoted = Quoted()


class _Script(NamedTuple):
    source: str
    block: Block
    is_labelled: bool


def find_reproducers(
    lines: list[str], known: KnownTests, uses_gpus: bool
) -> tuple[list[Reproducer], list[str]]:
    """Those that can run, and a sentence on each that cannot."""
    scripts, left_out = [], []
    blocks = list(_blocks(lines))
    for script in _scripts_among(blocks, lines):
        if (tree := parsed(script.source)) and not _imports_anything(tree):
            continue
        if problem := _problem_of(script, tree):
            left_out.append(f"The script at line {script.block.line} is left out: {problem}.")
        else:
            scripts.append(script)
    own: dict[str, Reproducer] = {}
    of_strange_files = []
    for command in filter(None, map(command_in, with_continuations_joined(lines))):
        if reproducer := _of_command(command, known, uses_gpus):
            own.setdefault(reproducer.command, reproducer)
        elif (file := _file_of(command)) and not _is_a_test_run(command, known):
            of_strange_files.append((command, file))
    if not scripts:
        left_out += [
            f"The command that runs `{file}` is left out: the repository has no such file."
            for file in dict.fromkeys(file for _, file in of_strange_files)
        ]
    commands = [command for command, _ in of_strange_files]
    launch = max(commands, key=lambda command: command.has_launcher, default=None)
    found = []
    for script in scripts:
        reproducer = of_script(script.source, f"script at line {script.block.line}", launch)
        quoted = quoted_output(lines, blocks, script.block)
        found.append(reproducer._replace(is_labelled=script.is_labelled, quoted=quoted))
    return found + list(own.values()), left_out


def speaks_of_gpus(text: str) -> bool:
    return any(map(text.lower().__contains__, _WORDS_OF_GPUS))


def _blocks(lines: list[str]) -> Iterator[Block]:
    fence, language, start = "", "", 0
    for number, line in enumerate([*lines, None]):
        if line is not None and not fence:
            if opening := _FENCE.match(line):
                fence, language, start = opening[1], opening[2].lower(), number
        elif fence and (line is None or line.strip().startswith(fence)):
            fence, text = "", textwrap.dedent("\n".join(lines[start + 1 : number]))
            yield Block(text, language, start + 1, number + 1, is_closed=line is not None)


def _scripts_among(blocks: list[Block], lines: list[str]) -> Iterator[_Script]:
    for block in blocks:
        source = _without_prompts(block.text)
        is_python = re.search(r"(?m)^(import|from [\w.]+ import) ", source)
        is_log = re.search(r"(?m)^(Traceback|E {3}|\$ )", source)
        if block.language in _PYTHON and is_python and not is_log:
            lead = " ".join(lines[max(block.line - 5, 0) : block.line - 1])
            yield _Script(source, block, bool(_SAYS_REPRODUCER.search(lead)))


def _without_prompts(source: str) -> str:
    """A value that the prompt showed is printed."""
    if not re.search(r"(?m)^>>> ", source):
        return source
    try:
        examples = doctest.DocTestParser().get_examples(source)
    except ValueError:
        return source
    return "".join(
        _showing(example.source) if example.want and not example.exc_msg else example.source
        for example in examples
    )


def _showing(code: str) -> str:
    statements = tree.body if (tree := parsed(code)) else []
    if (
        len(statements) == 1
        and isinstance(statements[0], ast.Expr)
        and not code.startswith("print(")
    ):
        return f"print(repr({ast.unparse(statements[0])}))\n"
    return code


def _imports_anything(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.Import | ast.ImportFrom) for node in tree.body)


def _problem_of(script: _Script, tree: ast.Module | None) -> str:
    """A piece of a script would fail for its own reasons, and pass for the bug."""
    if not script.block.is_closed:
        return "its fence is never closed, so it may be cut off"
    if tree is None:
        return "it is not valid Python"
    if undefined := _undefined_names(tree):
        return f"it does not define {listed([f'`{name}`' for name in undefined], 5)}"
    passive = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
    if all(isinstance(node, passive) for node in tree.body) and not _holds_tests(script.source):
        has_only_imports = all(isinstance(n, ast.Import | ast.ImportFrom) for n in tree.body)
        return "" if has_only_imports else "it only defines things, and calls nothing"
    return ""


def _undefined_names(tree: ast.Module) -> list[str]:
    used: set[str] = set()
    bound = {*dir(builtins), "__file__"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        else:
            bound.update(str(getattr(node, field, "")) for field in ("name", "arg", "rest"))
    return [] if "*" in bound else sorted(used - bound)


def _holds_tests(source: str) -> bool:
    """And does not run them by itself."""
    defined = re.findall(r"(?m)^\s*def (test\w*)\(", source)
    is_called = any(len(re.findall(rf"\b{name}\b", source)) > 1 for name in defined[:20])
    return bool(defined) and not is_called and "__main__" not in source


def of_script(source: str, name: str, launch: Command | None = None) -> Reproducer:
    """The script goes in a file outside the tree: Triton and torchrun need one."""
    end = END_OF_SCRIPT
    while end in source:
        end += "_"
    run = f'"$CONSOLE_PYTHON" {"-m pytest " if _holds_tests(source) else ""}{_SCRIPT}'
    gpus = 1
    if launch:
        run = _as_bash(launch.words, {_file_of(launch): _SCRIPT})
        gpus = launch.processes if speaks_of_gpus(source) else 1
    lines = [
        f"# {name}",
        """folder=$(mktemp -d) && trap 'rm -rf "$folder"' EXIT""",
        f"cat >{_SCRIPT} <<'{end}'",
        source.strip("\n"),
        end,
        run,
    ]
    return _with_traits(
        Reproducer(name, "\n".join(lines), launch.env if launch else {}, gpus), source
    )


def _with_traits(reproducer: Reproducer, source: str) -> Reproducer:
    if (tree := parsed(source)) is None or _holds_tests(source) or "unittest" in source:
        return reproducer
    return reproducer._replace(
        has_checks=checks_by_itself(tree), swallows_errors=any(map(swallows_errors, ast.walk(tree)))
    )


def of_tracked_script(path: str, source: str) -> Reproducer:
    command = f'"$CONSOLE_PYTHON" "$CONSOLE_TREE"/{shlex.quote(path)}'
    return _with_traits(Reproducer(path, command), source)


def _file_of(command: Command) -> str:
    """The script that it runs."""
    files = [word.partition("::")[0] for word in command.words[1:]]
    file = next((word for word in files if re.fullmatch(r"[^\s=]+\.(py|sh)", word)), "")
    if not command.has_launcher and file:  # in a sentence, other words come between
        before = command.words[1 : files.index(file) + 1]
        is_direct = all(word.startswith("-") or word in ("pytest", "unittest") for word in before)
        file = file if is_direct else ""
    return "" if _NO_REPRODUCER.search(file) else file


def _is_a_test_run(command: Command, known: KnownTests) -> bool:
    name = _file_of(command).rpartition("/")[2]
    is_in_repository = bool(known.files_like(_file_of(command))[0])
    names_tests = any("::" in word or word == "-k" or ".test" in word for word in command.words)
    is_pytest = any(word in ("pytest", "py.test", "unittest") for word in command.words[:8])
    return names_tests or (is_in_repository and (is_pytest or "test" in name))


def _of_command(command: Command, known: KnownTests, uses_gpus: bool) -> Reproducer | None:
    """If it runs something that the repository has."""
    words = command.words
    runs_tests = _is_a_test_run(command, known)
    if runs_tests and not command.needs_its_launcher:
        return None
    replacements = {}
    files, is_sure = known.files_like(_file_of(command))
    if len(files) == 1 and is_sure:
        replacements[_file_of(command)] = shlex.quote(min(files))
    elif not (words[0].startswith("python") and _runs_code_of_its_own(command, known)):
        return None
    name = shorten(shlex.join(words), 80)
    gpus = command.processes if uses_gpus else 1
    found = Reproducer(
        name, _as_bash(words, replacements), command.env, gpus, runs_tests=runs_tests
    )
    return _with_traits(found, command.value_of("-c")) if words[1:2] == ["-c"] else found


def _runs_code_of_its_own(command: Command, known: KnownTests) -> bool:
    if command.words[1:2] == ["-c"]:
        code = command.value_of("-c")
        return bool(parsed(code)) and "import " in code and not re.search("version|__file__", code)
    module = command.value_of("-m").replace(".", "/")
    if command.words[1:2] != ["-m"] or "/" not in module or "collect_env" in module:
        return False
    return any(known.files_like(module + ending)[1] for ending in (".py", "/__main__.py"))


def _as_bash(words: list[str], replacements: dict[str, str]) -> str:
    """With the host's Python, and the launchers that are installed beside it."""
    written = []
    for word in words:
        file, separator, names = word.partition("::")
        if re.fullmatch(r"python[\d.]*", word):
            written.append('"$CONSOLE_PYTHON"')
        elif file in replacements:
            written.append(replacements[file] + (shlex.quote(separator + names) if names else ""))
        else:
            written.append(shlex.quote(word))
    path = "" if words[0].startswith("python") else 'PATH="${CONSOLE_PYTHON%/*}:$PATH" '
    return path + " ".join(written)
