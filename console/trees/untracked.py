"""Which of a work tree's untracked files are part of the user's change."""

import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from console.base.text import listed
from console.model.file_kinds import is_prose, is_source, matcher_of_tests
from console.trees.patch_file import MAX_PATCH_SIZE
from console.trees.repository import Repository
from console.trees.secret_files import looks_like_a_secret, start_of

NAMED = 10  # how many paths a notice names
_MARKS_OF_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt")
_FOLDERS_OF_TOOLS = ("node_modules", "site-packages", "wandb", "build", "dist")
_COMMENT = re.compile(r"(^|\s)(#(?!\s*(include|embed)\b)|// ).*", re.MULTILINE)
_WORD = re.compile(r"[\w.+@-]+")
_WILDCARD = r"\*+|\{[^{}\n]{0,40}\}|%\d*[sd]"
_NAME_WITH_WILDCARD = re.compile(rf"""["'/]([\w.-]*)(?:{_WILDCARD})([\w.-]*\.\w+)["']""")
_is_test_file = matcher_of_tests(None)


class Untracked(NamedTuple):
    taken: list[str]
    secrets: list[str]
    others: list[str]  # a folder, with a slash at its end, stands for all that it holds

    def with_those_of(self, folder: str, inner: "Untracked") -> "Untracked":
        pairs = zip(self, inner, strict=True)
        return Untracked(*([*own, *(f"{folder}/{path}" for path in more)] for own, more in pairs))

    def notices(self, patch: str) -> list[str]:
        notices = []
        if self.taken:
            notices.append(f"{patch} includes untracked files: {listed(self.taken)}.")
        if self.others:
            notices.append(
                f"Untracked, and left out of {patch}: {listed(self.others, NAMED)}. "
                "To include one, `git add` it."
            )
        if self.secrets:
            notices.append(on_secrets(self.secrets))
        return notices


def on_secrets(paths: list[str]) -> str:
    return f"Left out, as git does not track it and it looks like a secret: {listed(paths, NAMED)}."


def choose_untracked(git: Repository, paths: list[str], added: str, commands: str) -> Untracked:
    """Takes sources, and the files that the change's `added` lines or the `commands` name.

    The lines of a file that is taken are added lines too.
    """
    known_folders = _folders_of(git.fields("ls-files", "-z")) if paths else set()
    foreign = {
        folder for folder in _folders_of(paths) - known_folders if _is_foreign(git.root / folder)
    }
    left = {path for path in paths if foreign.isdisjoint(_folders_of([path]))}
    taken: list[str] = []
    secrets: list[str] = []
    mentions = _Mentions()
    mentions.read(f"{added}\n{commands}")
    while wanted := [p for p in sorted(left) if is_source(p) or mentions.name(p, known_folders)]:
        left.difference_update(wanted)
        for path in wanted:
            if looks_like_a_secret(git.root, path):
                secrets.append(path)
            elif (git.root / path).lstat().st_size <= MAX_PATCH_SIZE:
                taken.append(path)
                known_folders |= _folders_of([path])
                mentions.read("" if is_prose(path) else start_of(git.root / path))
    rest = sorted(set(paths).difference(taken, secrets))
    others: list[str] = []
    for path in dict.fromkeys(_outermost(path, known_folders) for path in rest):
        # Those that the notice names come with the advice to add them.
        is_secret = len(others) < NAMED and looks_like_a_secret(git.root, path)
        (secrets if is_secret else others).append(path)
    return Untracked(sorted(taken), sorted(secrets), others)


class _Mentions:
    """The words of some lines, less their comments. No test needs a file for a comment."""

    def __init__(self) -> None:
        self._text = ""
        self._words: set[str] = set()
        self._patterns: set[tuple[str, str]] = set()  # what stands around a wildcard

    def read(self, lines: str) -> None:
        code = _COMMENT.sub("", lines)
        self._text += f"{code}\n"
        self._words.update(word.rstrip(".") for word in _WORD.findall(code))
        self._patterns.update(_NAME_WITH_WILDCARD.findall(code))

    def name(self, path: str, known_folders: set[str]) -> bool:
        """`config.json` must not bring each `runs/17/config.json`, so new folders count too."""
        new_folders = [PurePosixPath(folder).name for folder in _folders_of([path]) - known_folders]
        name = PurePosixPath(path).name
        if not all(map(self._has, new_folders)):
            return False
        if not self._has(name):  # a test that finds its data by a pattern may pass without any
            fits = any(name.startswith(a) and name.endswith(z) for a, z in self._patterns)
            return fits and _is_test_file(path) and self._has(PurePosixPath(path).parent.name)
        # With no suffix it may be any variable's name, such as `output`.
        return "." in name or bool(re.search(f"""["'`/]{re.escape(name)}(?![\\w./])""", self._text))

    def _has(self, name: str) -> bool:
        return name in self._words if _WORD.fullmatch(name) else name in self._text


def _folders_of(paths: list[str]) -> set[str]:
    folders = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def _is_foreign(folder: Path) -> bool:
    """Whether a tool has filled it, with sources that nobody wrote for this change."""
    is_a_package = (folder / "__init__.py").exists()
    if folder.name.startswith(".") or (folder.name in _FOLDERS_OF_TOOLS and not is_a_package):
        return True
    return any((folder / mark).exists() for mark in _MARKS_OF_ENVIRONMENTS)


def _outermost(path: str, known_folders: set[str]) -> str:
    new_folders = _folders_of([path]) - known_folders
    return f"{min(new_folders, key=len)}/" if new_folders else path
