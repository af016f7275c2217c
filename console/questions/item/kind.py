"""An item's keys. `judge.py` judges it, and `verdict.py` decides the outcome of each test."""

from __future__ import annotations

from ...base.text import listed
from ...judge import wording
from ...judge.trial_evidence import TrialEvidence
from ...model import values
from ...model.requirements import split_release
from ...model.values import MAX_RUNS, Key
from ...model.vocabulary import Find
from ..kind import (
    COMMON_KEYS,
    PYTEST_KEYS,
    SANITIZER_KEYS,
    QuestionKind,
    RecipeTable,
    check_rank_keys,
    check_sanitizer_keys,
    fill_in_runs,
)
from .answer import ItemAnswer
from .excuses import excuse_other_backends, excuse_rivals
from .judge import judge_item

DEFAULT_RUNS = 3
NAMES_BY_FIND = {
    Find.CHANGED: "tests that the patch adds or changes",
    Find.NEWLY_PASSING: "tests that the patch turns to passing",
}
_EXCLUSIVE_KEYS = [
    ("tests", "command"),
    ("tests", "find"),
    ("command", "find"),
    ("trigger", "find"),
    ("expect", "expect_regex"),
    ("fixed_by", "reported_at"),
    ("worked_at", "reported_at"),
    ("worked_at", "fixed_by"),
]


class Item(QuestionKind[ItemAnswer]):
    name = "item"
    plural = "items"
    about = "One sub-item of an issue."
    keys = {
        "name": Key(values.WORD, "Default: its first test."),
        "issue": Key(values.LABEL, "The sub-item's own issue."),
        "tests": Key(values.WORDS, "The tests, in any of the spellings above."),
        "command": Key(
            values.WORD, "In place of `tests`: a script, judged as one test by its exit code."
        ),
        "find": Key(
            values.choice(*Find),
            "In place of `tests`: `changed` for those that its first patch adds or edits, or "
            "`newly_passing` for those that turn to passing in its sweeps.",
        ),
        "patches": Key(
            values.WORDS, "Each must fix it; `[]` for none. Default: all are tried, and one must."
        ),
        "expect": Key(values.WORD, "The reported error, as plain text."),
        "expect_regex": Key(values.REGEX, "The same, as a regular expression."),
        "bad_output": Key(
            values.TEXT,
            "For a `command` that only prints: lines that it prints with the bug. May be empty.",
        ),
        "good_output": Key(values.TEXT, "All that it prints without the bug. May be empty."),
        "try_in_order": Key(
            values.FLAG,
            "With no patch: a test that passes also runs after its file's earlier ones.",
        ),
        "runs": Key(values.number(1, MAX_RUNS), "For each side. Default: 3."),
        "max_runs": Key(
            values.number(1, 10 * MAX_RUNS), "When results are mixed. Default: 10 times `runs`."
        ),
        "trigger": Key(
            values.WORD, "A patch file that makes a rare failure certain. Needs `expect`."
        ),
        "expect_after": Key(
            values.WORD, "The error that the trigger alone causes once the bug is gone."
        ),
        "fix_in_test": Key(values.FLAG, "The bug is in the test itself."),
        "unskip": Key(values.FLAG, "Run tests that a mark or a decorator skips, on every side."),
        "confirm": Key(values.FLAG, "In place of the host's."),
        "reported_at": Key(values.NAME, "A revision at which the bug was seen."),
        "bisect": Key(
            values.FLAG,
            "Find the commit that fixed it. Default: true if there is no build, "
            "and with `worked_at`.",
        ),
        "fixed_by": Key(values.NAME, "In place of those two: a commit, tried against its parent."),
        "worked_at": Key(
            values.NAME,
            "A revision at which the tests passed, or a release such as `numpy==1.26.4`. "
            "Finds the commit or the release that broke them.",
        ),
        "broken_at": Key(
            values.NAME, "With such a release: a later one at which they fail. Default: the newest."
        ),
        "notes": Key(values.TEXT, "Markdown, shown as the author's words."),
        **SANITIZER_KEYS,
        **COMMON_KEYS,
        **PYTEST_KEYS,
    }
    is_about_a_bug = True
    runs_tests = True
    has_rivals = True

    def read(self, table: RecipeTable) -> str:
        _check_combinations(table)
        if "trigger" in table.values:
            table.require_file(table.values["trigger"])
        check_sanitizer_keys(table)
        check_rank_keys(table)
        fill_in_runs(table, DEFAULT_RUNS, default_max=lambda runs: 10 * runs)
        if tests := table.values.get("tests"):
            return str(tests[0])
        if find := table.values.get("find"):
            return NAMES_BY_FIND[find]
        return str(table.values.get("command", ""))

    def judge(self, evidence: TrialEvidence) -> ItemAnswer:
        return judge_item(evidence)

    def combine(self, answers: list[ItemAnswer]) -> list[ItemAnswer]:
        return excuse_rivals(excuse_other_backends(answers))

    def summarise(self, answers: list[ItemAnswer]) -> str:
        by_finding: dict[str, list[ItemAnswer]] = {}
        for answer in answers:
            by_finding.setdefault(answer.finding, []).append(answer)
        sentences = []
        for finding, alike in by_finding.items():
            sentence = wording.of_tests(finding, len({t for a in alike for t in a.deciding_tests}))
            if len(by_finding) > 1:
                titles = list(dict.fromkeys(f"“{answer.question.title}”" for answer in alike))
                sentence = f"{listed(titles, 2)}: {sentence}"
            sentences.append(sentence)
        return " ".join(sentences)


def _check_combinations(table: RecipeTable) -> None:
    written = table.written
    if not (written.get("tests") or written.keys() & {"command", "find"}):
        table.complain("give tests or command.")
    for key, other in _EXCLUSIVE_KEYS:
        if key in written and other in written:
            table.complain(f"give {key} or {other}, not both.")
    if "trigger" in written and not ("expect" in written or "expect_regex" in written):
        table.complain("trigger needs expect, to tell the bug from what the trigger itself causes.")
    if "expect_after" in written and "trigger" not in written:
        table.complain("expect_after needs trigger.")
    if table.values.get("bisect") and not written.keys() & {"reported_at", "fixed_by", "worked_at"}:
        table.complain("bisect needs reported_at or worked_at.")
    worked_at, broken_at = (table.values.get(key, "") for key in ("worked_at", "broken_at"))
    package = split_release(worked_at)[0]
    if "==" in worked_at and not package:
        table.complain(f"{worked_at!r} is no release. Write one as in numpy==1.26.4.")
    elif broken_at and not (package and split_release(broken_at)[0] == package):
        table.complain("broken_at needs worked_at, and both must be NAME==VERSION of one package.")
    for key in ("bad_output", "good_output"):
        if key in written and "command" not in written:
            table.complain(f"{key} needs command. A test has its own checks.")
    if table.values.get("try_in_order") and "command" in written:
        table.complain("try_in_order needs tests. It cannot reach into a command.")
    if table.values.get("unskip") and "command" in written:
        table.complain("unskip needs tests. It cannot reach into a command.")
