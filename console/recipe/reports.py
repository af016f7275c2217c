"""Finds the failing tests, and their errors, in the pasted text of an issue, a comment or a log."""

import re
import shlex
from dataclasses import dataclass, field

from console.evidence.naming import parse_entry
from console.evidence.texts import plain

LINE_LIMIT = 4000
EXPECT_LIMIT = 120
_PREFIX = re.compile(r"^(?:[^\t]*\t[^\t]*\t)?\s*\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_NODE = re.compile(r"(?<![\w./\\-])([\w./\\-]+\.py(?:::\w+)+(?:\[.*?\](?=$|[\s`'\",)|~*]))?)")
_UNITTEST = re.compile(r"\b(test\w+) \(([\w.]+)\)")
_DOTTED = re.compile(r"(?<![\w./])([A-Z]\w*\.test\w+)\b(?!\()")
_CASE = re.compile(r"^\W*(\w+,[\w.-]+\.\w+,test[^\s~`]+)")
_COMMAND = re.compile(
    r"""((?:\b[A-Z_][A-Z0-9_]*=(?:"[^"]*"|'[^']*'|\S*)\s+)*)\b(?:python[\d.]*|pytest)\s+(.*\.py\b.*)"""
)
_ERROR = re.compile(r"(?:^|[\s`|:])(?:[a-z_][\w.]*\.)?(\w*(?:Error|Exception)|Failed): +(\S.*)")
_PASSED = re.compile(r"\b(PASSED|SKIPPED|XFAIL|XPASS)\b|\.\.\. (ok|skipped|expected failure)\b")
_FAILED = re.compile(r"\b(FAILED|ERROR|FAIL|DISABLED)\b")
_HEADING = re.compile(r"^_{2,} (?:ERROR at \w+ of )?(\S.*?) _{2,}$")
_VOLATILE = re.compile(r"0x[0-9a-fA-F]+|/tmp/|\d+\.\d+|\d{4,}|\btensor\(|\.\.\.|…|`|\s\|")
# The last are the reporter's own choice of GPU.
_LEFT_OUT = re.compile(r"PYTORCH_PRINT_REPRO_ON_FAILURE|\w+_VISIBLE_DEVICES|ZE_AFFINITY_MASK")


@dataclass
class Mention:
    entry: str
    path: str
    owner: str
    name: str
    error: str = ""
    env: dict[str, str] = field(default_factory=dict)
    keywords: str = ""  # a -k that is more than a test's name
    failed: bool = False
    passed: bool = False
    struck: bool = False

    def is_same(self, other: "Mention") -> bool:
        paths = sorted(("/" + self.path, "/" + other.path), key=len)
        same_file = paths[0] == "/" or paths[1].endswith(paths[0])
        return same_file and (self.owner == other.owner or not (self.owner and other.owner))

    @property
    def detail(self) -> tuple[bool, bool, int]:
        return bool(self.owner), "::" in self.entry, len(self.path)

    @property
    def expect(self) -> str:
        """The start of the error, up to whatever would differ in another run."""
        kind, _, text = self.error.partition(": ")
        steady = _VOLATILE.split(text)[0][:EXPECT_LIMIT].rstrip(" ([=:,")
        return steady if len(steady) >= 8 else kind


def _mention(entry: str) -> Mention:
    parsed = parse_entry(entry)
    path = parsed.path or ("/".join(parsed.module) + ".py" if parsed.module else "")
    return Mention(entry, path, "".join(parsed.names[-2:-1]), "".join(parsed.names[-1:]) + parsed.parameters)


def _in_command(line: str) -> list[Mention]:
    found = _COMMAND.search(line)
    if not found:
        return []
    try:
        words = shlex.split(found[2].partition("`")[0].replace("\\", "/"))
        env = dict(word.partition("=")[::2] for word in shlex.split(found[1]))
    except ValueError:
        return []
    files = [word for word in words if word.endswith(".py")]
    entries = [word for word in words if ".py::" in word]
    keywords = words[words.index("-k") + 1] if "-k" in words[:-1] else ""
    if files:
        names = [word for word in words if re.fullmatch(r"(\w+\.)?test\w+", word) and word not in files]
        entries += [f"{files[0]}::{name.replace('.', '::')}" for name in names]
    mentions = [_mention(entry) for entry in entries]
    if files and keywords and not entries:
        mentions = [Mention(files[0], files[0], "", keywords, keywords=keywords)]
    for mention in mentions:
        mention.env = {name: value for name, value in env.items() if not _LEFT_OUT.fullmatch(name)}
    return mentions


def _in_line(line: str) -> list[Mention]:
    if found := _CASE.match(line):
        return [_mention(found[1])]
    if mentions := _in_command(line):
        return mentions
    entries = [
        path.replace("\\", "/") + "::" + rest for path, _, rest in (n.partition("::") for n in _NODE.findall(line))
    ]
    for name, owner in _UNITTEST.findall(line):
        entries.append(f"{owner.removesuffix('.' + name).removeprefix('__main__.')}.{name}")
    return [_mention(entry) for entry in entries or _DOTTED.findall(line)]


class _Report:
    def __init__(self) -> None:
        self.by_name: dict[str, list[Mention]] = {}
        self.in_order: list[Mention] = []
        self.waiting: list[Mention] = []  # named since the last error
        self.under_heading: dict[str, str] = {}
        self.errors: list[str] = []

    def add(self, new: Mention) -> Mention:
        known = next((m for m in self.by_name.setdefault(new.name, []) if m.is_same(new)), None)
        if known is None:
            self.by_name[new.name].append(new)
            self.in_order.append(new)
            return new
        if new.detail > known.detail:
            known.entry, known.path, known.owner = new.entry, new.path, new.owner
        known.env |= new.env
        return known


def failing_tests(text: str) -> list[Mention]:
    report, heading = _Report(), ""
    for raw in text.splitlines():
        line = _PREFIX.sub("", plain(raw[:LINE_LIMIT])).strip()
        if _UNITTEST.search(line) and line.startswith(("ERROR", "FAIL")):
            heading = ""
        if found := _HEADING.match(line):
            heading, report.waiting = found[1], []
            continue
        error = _ERROR.search(line) if not line.startswith(("raise ", ">  ")) else None
        head = line[: error.start()] if error else line
        status = _NODE.sub("", head)
        mentions = [report.add(mention) for mention in _in_line(head)]
        for mention in mentions:
            mention.struck |= any(mention.name in struck for struck in re.findall(r"~~(.+?)~~", line))
            mention.failed |= bool(_FAILED.search(status))
            mention.passed |= bool(_PASSED.search(status))
        if mentions and not _COMMAND.search(head):
            is_header = _UNITTEST.search(line) and line.startswith(("ERROR", "FAIL"))
            report.waiting = mentions if is_header or error else report.waiting + mentions
        elif not mentions and report.waiting and _PASSED.match(line):  # the test printed before its status
            report.waiting[-1].passed = True
        if error:
            message = f"{error[1]}: {error[2]}"
            report.errors.append(message)
            if heading and not mentions:
                report.under_heading[heading] = message
            else:
                for mention in mentions or report.waiting:
                    mention.error = mention.error or message
                report.waiting = []
    failing = [m for m in report.in_order if not m.struck and (m.failed or not m.passed)]
    for mention in failing:
        own = report.under_heading.get(f"{mention.owner}.{mention.name}".lstrip("."))
        only = report.errors[0] if len(set(report.errors)) == 1 and not any(m.error for m in failing) else ""
        report.under_heading[mention.entry] = own or mention.error or only
    for mention in failing:
        mention.error = report.under_heading[mention.entry]
    return failing
