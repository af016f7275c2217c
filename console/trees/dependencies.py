"""The packages that a project says it needs, and what a patch changes about them."""

import ast
import configparser
import posixpath
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from console.base.git import ABSENT, PathChange
from console.model.file_kinds import is_beside_product, is_prose, is_requirements_file
from console.model.job import Patch, Pins
from console.model.requirements import METADATA_FILES, lines_of, package_of
from console.model.test_ids import covers
from console.trees.python_source import parsed
from console.trees.repository import Repository

_COMPILES = re.compile(
    r"ext[_-]modules|Extension\b|cythonize|cffi_modules|mypyc|scikit[_-]build|skbuild|mesonpy"
    r"|maturin|setuptools[_-]rust|py[_-]build[_-]cmake"
)


class Declared(NamedTuple):
    """Requirements, as far as they can be read with no code run."""

    runtime: list[str] = []
    extras: dict[str, list[str]] = {}
    groups: dict[str, list[str]] = {}
    of_tools: dict[str, list[str]] = {}  # Poetry's groups and Hatch's environments
    build: list[str] = []
    others: list[str] = []  # they are in the file, but it is unknown what for

    @property
    def for_running(self) -> list[str]:
        lists = [self.runtime, *self.extras.values(), *self.groups.values(), self.others]
        lists += self.of_tools.values()
        return [line for lines in lists for line in lines]


def declared_in(path: str, content: bytes) -> Declared:
    """A file that is damaged declares nothing. pip says what is wrong with it."""
    name = posixpath.basename(path)
    read: Callable[[bytes], Declared] = _READERS.get(name, _of_requirements_file)
    try:
        return read(content)
    except (ValueError, TypeError, AttributeError, configparser.Error):
        return Declared()


def _of_requirements_file(content: bytes) -> Declared:
    return Declared([line.partition(" --")[0].strip() for line in lines_of(content)])


def _of_pyproject(content: bytes) -> Declared:
    import tomli

    data = tomli.loads(content.decode("utf-8-sig"))
    project, poetry = data.get("project", {}), data.get("tool", {}).get("poetry", {})
    of_tools = {"dev": _of_poetry(poetry.get("dev-dependencies", {}))}
    for name, group in poetry.get("group", {}).items():
        of_tools[name] = _of_poetry(group.get("dependencies", {}))
    for name, env in data.get("tool", {}).get("hatch", {}).get("envs", {}).items():
        of_tools[name] = _texts(env.get("dependencies", []) + env.get("extra-dependencies", []))
    return Declared(
        runtime=_texts(project.get("dependencies", []))
        + _of_poetry(poetry.get("dependencies", {})),
        extras={n: _texts(own) for n, own in project.get("optional-dependencies", {}).items()},
        groups={name: _texts(own) for name, own in data.get("dependency-groups", {}).items()},
        build=_texts(data.get("build-system", {}).get("requires", [])),
        of_tools=of_tools,
    )


def _of_poetry(table: dict[str, Any]) -> list[str]:
    """As pip's lines. One from a folder or a URL, or with a condition, is left out."""
    lines = []
    for name, value in table.items():
        is_plain = isinstance(value, dict) and value.keys() <= {"version", "extras"}
        pin = value.get("version") if is_plain else value
        if name == "python" or not isinstance(pin, str):
            continue
        if loose := re.fullmatch(r"([~^])\s*((\d+)(\.\d+)?[\w.]*)", pin):
            kept = loose[3] + ((loose[4] or "") if loose[1] == "~" or loose[3] == "0" else "")
            pin = f">={loose[2]},=={kept}.*"
        extras = f"[{','.join(value['extras'])}]" if is_plain and "extras" in value else ""
        lines.append(
            name + extras + ("" if pin == "*" else f"=={pin}" if pin[:1].isdigit() else pin)
        )
    return lines


def _texts(values: list[Any]) -> list[str]:
    return [value for value in values if isinstance(value, str)]


def _of_setup_cfg(content: bytes) -> Declared:
    config = configparser.ConfigParser(interpolation=None)
    config.read_dict({"options": {}, "options.extras_require": {}})
    config.read_string(content.decode("utf-8-sig"))
    extras = config["options.extras_require"]
    return Declared(
        runtime=lines_of(config["options"].get("install_requires", "").encode()),
        extras={name: lines_of(text.encode()) for name, text in extras.items()},
    )


def _of_setup_py(content: bytes) -> Declared:
    """Its lists are often put together by code, so any text with a version counts too."""
    nodes = list(ast.walk(parsed(content) or ast.Module([], [])))
    values: dict[str, ast.AST] = {}  # by the keyword or the variable that they are given to
    extras: dict[str, ast.AST] = {}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg and not isinstance(node.value, ast.Name):
            values[node.arg] = node.value
        elif isinstance(node, ast.Assign):
            target = node.targets[0]
            values[ast.unparse(target)] = node.value
            if isinstance(target, ast.Subscript) and "extra" in ast.unparse(target.value).lower():
                extras |= dict.fromkeys(_strings(target.slice), node.value)
    for name, value in values.items():
        if "extra" in name.lower() and "compile" not in name and isinstance(value, ast.Dict):
            for key, own in zip(value.keys, value.values, strict=True):
                extras |= dict.fromkeys(_strings(key), own)
    listed = [text for node in nodes if isinstance(node, ast.List) for text in _strings(node)]
    return Declared(
        runtime=_strings(values.get("install_requires")),
        extras={name: _strings(value) for name, value in extras.items()},
        build=_strings(values.get("setup_requires")),
        others=[text for text in listed if re.match(r"[\w.\[\],-]+ *([<>=~!]=|[<>]) *\d", text)],
    )


def _strings(node: ast.AST | None) -> list[str]:
    found = (
        [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)] if node else []
    )
    return _texts(found)


_READERS = {"pyproject.toml": _of_pyproject, "setup.cfg": _of_setup_cfg, "setup.py": _of_setup_py}


def changed_pins(git: Repository, changes: dict[str, PathChange], patch: Patch) -> Pins:
    """Not those of the docs, the examples or another project's submodule."""
    pins = Pins([], [], are_additions=True)
    for path in patch.code_files:
        folder, name = posixpath.split(path)
        is_of_others = is_beside_product(f"{folder}/") or any(covers(s, path) for s in patch.bumped)
        if (
            is_of_others
            or is_prose(path)
            or not (name in METADATA_FILES or is_requirements_file(path))
        ):
            continue
        change = changes[path]
        old, new = (
            declared_in(path, b"" if mode == ABSENT else git.blob(blob)).for_running
            for mode, blob in (
                (change.old_mode, change.old_blob),
                (change.new_mode, change.new_blob),
            )
        )
        if not (changed := set(old) ^ set(new)):
            continue
        pins.files.append(path)
        is_for_pip = path.endswith((".txt", ".in", *METADATA_FILES))  # a lock file has its own form
        added = [line for line in new if line not in old and package_of(line) and is_for_pip]
        pins.lines.extend(line for line in dict.fromkeys(added) if line not in pins.lines)
        if changed != set(added) or set(map(package_of, added)) & set(map(package_of, old)):
            pins = pins._replace(are_additions=False)
    return pins if pins.files else Pins()


def compiles(git: Repository, commit: str, folder: str) -> bool:
    """Whether installing the project in that folder runs a compiler."""
    paths = [posixpath.normpath(f"{folder}/{name}") for name in METADATA_FILES]
    texts = [git.file_at(commit, path) or b"" for path in paths]
    return any(_COMPILES.search(line) for text in texts for line in lines_of(text))
