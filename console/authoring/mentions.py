"""The tests that one line of a bug report names."""

import re
import shlex
from dataclasses import dataclass, field

from console.model.test_ids import parse_entry

MAX_EXPECT_LENGTH = 120
MIN_EXPECT_LENGTH = 8
NODE_ID = re.compile(r"(?<![\w./\\-])([\w./\\-]+\.py(?:::\w+)+(?:\[.*?\](?=$|[\s`'\",)|~*]))?)")
UNITTEST_NAME = re.compile(r"\b(test\w+) \(([\w.]+)\)")
COMMAND = re.compile(
    r"""((?:\b[A-Z_][A-Z0-9_]*=(?:"[^"]*"|'[^']*'|\S*)\s+)*)"""  # its variables
    r"\b(?:python[\d.]*|pytest)\s+(.*\.py\b.*)"
)
_DOTTED_NAME = re.compile(r"(?<![\w./])([A-Z]\w*\.test\w+)\b(?!\()")
_CASES_LINE = re.compile(r"^\W*(\w+,[\w.-]+\.\w+,test[^\s~`]+)")
_VOLATILE = re.compile(r"0x[0-9a-fA-F]+|/tmp/|\d+\.\d+|\d{4,}|\btensor\(|\.\.\.|…|`|\s\|")
# All but the first are the reporter's own choice of GPU.
_UNWANTED_VARIABLE = re.compile(
    r"PYTORCH_PRINT_REPRO_ON_FAILURE|\w+_VISIBLE_DEVICES|ZE_AFFINITY_MASK"
)


@dataclass(kw_only=True)
class Mention:
    """A test, and what the report says of it."""

    entry: str  # for a recipe's `tests`
    path: str
    class_name: str
    name: str
    error: str = ""
    env: dict[str, str] = field(default_factory=dict)
    keywords: str = ""  # a -k that is more than a test's name
    failed: bool = False
    passed: bool = False
    is_struck_out: bool = False

    def may_be(self, other: "Mention") -> bool:
        """For two of one name: whether nothing that both spell out tells them apart."""
        shorter, longer = sorted((self.path, other.path), key=len)
        if shorter and not f"/{longer}".endswith(f"/{shorter}"):
            return False
        return self.class_name == other.class_name or not (self.class_name and other.class_name)

    @property
    def precision(self) -> tuple[bool, bool, int]:
        return bool(self.class_name), "::" in self.entry, len(self.path)

    @property
    def expect(self) -> str:
        """The start of the error, up to whatever would differ in another run."""
        error_type, _, text = self.error.partition(": ")
        steady = _VOLATILE.split(text)[0][:MAX_EXPECT_LENGTH].rstrip(" ([=:,")
        return steady if len(steady) >= MIN_EXPECT_LENGTH else error_type


def mentions_in(line: str) -> list[Mention]:
    if found := _CASES_LINE.match(line):
        return [_mention(found[1])]
    if mentions := _in_command(line):
        return mentions
    entries = []
    for node_id in NODE_ID.findall(line):
        path, _, names = node_id.partition("::")
        entries.append(path.replace("\\", "/") + "::" + names)
    for name, owner in UNITTEST_NAME.findall(line):
        entries.append(f"{owner.removesuffix('.' + name).removeprefix('__main__.')}.{name}")
    return [_mention(entry) for entry in entries or _DOTTED_NAME.findall(line)]


def _mention(entry: str) -> Mention:
    parsed = parse_entry(entry)
    path = parsed.path
    if parsed.module:
        path = "/".join(parsed.module) + ".py"
    *classes, function = parsed.names or [""]
    class_name = classes[-1] if classes else ""
    return Mention(entry=entry, path=path, class_name=class_name, name=function + parsed.parameters)


def _in_command(line: str) -> list[Mention]:
    found = COMMAND.search(line)
    if not found:
        return []
    try:
        assignments = shlex.split(found[1])
        words = shlex.split(found[2].partition("`")[0].replace("\\", "/"))
    except ValueError:
        return []
    mentions = [_mention(word) for word in words if ".py::" in word]
    if file := next((word for word in words if word.endswith(".py")), None):
        for word in words:
            if re.fullmatch(r"(\w+\.)?test\w+", word) and not word.endswith(".py"):
                mentions.append(_mention(f"{file}::{word.replace('.', '::')}"))
        keywords = words[words.index("-k") + 1] if "-k" in words[:-1] else ""
        if keywords and not mentions:
            by_keywords = Mention(
                entry=file, path=file, class_name="", name=keywords, keywords=keywords
            )
            mentions.append(by_keywords)
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if not _UNWANTED_VARIABLE.fullmatch(name):
            for mention in mentions:
                mention.env[name] = value
    return mentions
