"""The lines of a requirements file, as `packages` holds them."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
from collections.abc import Callable

_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:[<>=!~@(;#]|--|$)")
_ARCHIVE = re.compile(r"\.(whl|zip|tar\.\w+|tgz)$")
_COMMENT = re.compile(r"(^|\s)#.*")
_FIRST_OPTION = re.compile(r"(^|\s)-(?=[\w-])")
_RELEASE = re.compile(r"([A-Za-z0-9][\w.-]*)==([\w.!+-]+)")
_LONG_NAMES = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-f": "--find-links",
    "-i": "--index-url",
    "-C": "--config-settings",
    "-U": "--upgrade",
}
_WITH_PATH = ("--requirement", "--constraint", "--editable", "--find-links")
_OF_ONE_LINE = ("--hash", "--config-settings")
_WITH_VALUE = (
    *("--index-url", "--extra-index-url", "--trusted-host", "--no-binary", "--only-binary"),
    *("--use-feature", "--all-releases", "--only-final", "--group"),
    *_WITH_PATH,
    *_OF_ONE_LINE,
)
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes")
_FLAGS = ("--group", "--no-build-isolation", "--no-deps", "--upgrade")
MIN_PYTEST = 7
METADATA_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


class WrongLine(Exception):
    """Its text is a sentence for the user."""


def normal_name(name: str) -> str:
    """`Foo_bar` and `foo-bar` are one package."""
    return re.sub(r"[-_.]+", "-", name).lower()


def package_of(line: str) -> str:
    """Empty for an option, a path or a URL."""
    found = _NAMED.match(line)
    return normal_name(found[1]) if found and not _ARCHIVE.search(found[1]) else ""


def with_more_lines(lines: list[str], more: list[str]) -> list[str]:
    """A line of `more` takes the place of those for the same package."""
    replaced = set(map(_subject_of, more)) - {""}
    kept = [line for line in lines if _subject_of(line) not in replaced]
    return list(dict.fromkeys(kept + more))


def _subject_of(line: str) -> str:
    """Its package or its folder."""
    folder = re.fullmatch(r"(?:(?:-e|--editable)[ =]*)?['\"]?(\.[^\s\['\"]*)(\[.*\])?['\"]?", line)
    return posixpath.normpath(folder[1]) if folder else package_of(line)


def added_to(inherited: list[str], packages: list[str]) -> list[str]:
    """For one table's `packages` over a weaker one's. `[]` drops those."""
    return packages and with_more_lines(inherited, packages)


def is_usable_pytest(version: str | None) -> bool:
    major = (version or "0").partition(".")[0]
    return not major.isdigit() or int(major) >= MIN_PYTEST


def split_release(text: str) -> tuple[str, str]:
    """The name and the version of `NAME==VERSION`. Any other text has neither."""
    found = _RELEASE.fullmatch(text)
    return (found[1], found[2]) if found else ("", "")


def lines_of(content: bytes) -> list[str]:
    """Of a requirements file, without comments. PowerShell saves `pip freeze` as UTF-16."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    lines = "\n".join(_COMMENT.sub("", line) for line in text.splitlines())
    return list(filter(None, map(str.strip, lines.replace("\\\n", " ").split("\n"))))


def path_in(line: str) -> str:
    """The file or folder that a line installs, if any. It may be absolute."""
    words = shlex.split(line) if line.startswith("--editable") else ["", line.partition(" --")[0]]
    target = re.sub(r"^[\w.-]+(\[.*\])?\s*@\s*", "", words[1]).partition(";")[0].strip()
    if package_of(line) and "@" not in line:
        return ""
    target = re.sub(r"^file:(//)?|\[.*\]$|#.*", "", target)
    return "" if "://" in target else posixpath.normpath(target)


class Requirements:
    """Lines sorted by what they do, with those of the files that `-r` and `-c` name.

    `read` gives such a file by its path, which starts in the tree. Raises WrongLine.
    """

    def __init__(self, lines: list[str], read: Callable[[str], bytes]) -> None:
        self.wanted: list[str] = []
        self.constraints: list[str] = []
        self.options: list[str] = []  # where to look, and what to take from there
        self.flags: list[str] = []  # words that pip takes only on its command line
        self.link_folders: list[str] = []
        self.files: list[str] = []
        self._read = read
        for line in lines:
            self._add(_COMMENT.sub("", line), folder="", into=self.wanted)

    @property
    def where_to_look(self) -> list[str]:
        """The options for what the lines give no hash for: a folder, or a bisection's release."""
        return [option for option in self.options if option != "--require-hashes"]

    def _add(self, line: str, folder: str, into: list[str]) -> None:
        """pip would drop half of a line such as `--pre torch`, which people type as one."""
        first_option = _FIRST_OPTION.search(line)
        start = first_option.start() if first_option else len(line)
        named = [line[:start].strip()] if line[:start].strip() else []
        own_options = []
        for option, value in _options_in(line[start:]):
            if not option:
                named.append(value)
            elif option == "--editable":
                named.append(shlex.join([option, value]))
            elif option in _OF_ONE_LINE:
                own_options.append(shlex.quote(f"{option}={value}"))
            elif option in _FLAGS:
                self.flags += [option, value] if value else [option]
            elif option in _WITH_PATH and "://" not in value.removeprefix("file://"):
                self._add_path(option, value.removeprefix("file://"), folder, into)
            elif option == "--requirement":
                named.append(shlex.join([option, value]))
            else:
                self.options.append(shlex.join([option, value]) if value else option)
        into += [" ".join([one, *own_options]) for one in named]

    def _add_path(self, option: str, value: str, folder: str, into: list[str]) -> None:
        path = posixpath.expanduser(posixpath.expandvars(value))
        path = posixpath.normpath(posixpath.join(folder, path))
        if option == "--find-links":  # as in pip, it may lie beside its file or in the root
            for place in dict.fromkeys([path, value] if folder else [path]):
                self.link_folders.append(place)
                self.options.append(shlex.join([option, place]))
        elif path not in self.files:
            self.files.append(path)
            into = self.constraints if option == "--constraint" else into
            for line in lines_of(self._read(path)):
                self._add(line, posixpath.dirname(path), into)


def _options_in(text: str) -> list[tuple[str, str]]:
    """Each with its value. A word that belongs to none comes with an empty option."""
    try:
        words = shlex.split(text)
    except ValueError:
        raise WrongLine(f"The line {text.strip()!r} has an odd quote. Close it.") from None
    found: list[tuple[str, str]] = []
    option = value = ""
    for word in words:
        is_more_of_path = option in _WITH_PATH and "://" not in value
        if option in _WITH_VALUE and not value:
            value = word
        elif word.startswith("-"):
            name, _, value = word.partition("=") if word[:2] == "--" else (word[:2], "", word[2:])
            option = _LONG_NAMES.get(name, name)
            if option not in (*_WITH_VALUE, *_SWITCHES, *_FLAGS):
                raise WrongLine(f"A requirements file has no option {name}. Take it out.")
            found.append(("", ""))
        elif is_more_of_path:
            value += f" {word}"
        else:
            option, value = "", word
            found.append(("", ""))
        found[-1] = option, value
    if lacking := [name for name, given in found if name in _WITH_VALUE and not given]:
        raise WrongLine(f"{lacking[0]} needs a value. Write it in the same line.")
    return found
