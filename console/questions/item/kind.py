"""An item's keys. `judge.py` judges it, and `verdict.py` decides the outcome of each test."""

from __future__ import annotations

from ...base.text import listed
from ...judge import wording
from ...judge.trial_evidence import TrialEvidence
from ...model import values
from ...model.requirements import split_release
from ...model.titles import NAMES_BY_FIND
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
    about = (
        "An item is one bug, with the tests that show it. Set one of `tests`, `command` and `find`."
    )
    keys = {
        "name": Key(values.WORD, "The name of the item. Default: its first test."),
        "issue": Key(values.LABEL, "The issue for this item, if it has its own."),
        "tests": Key(values.WORDS, "The [tests](#naming-tests) that show the bug."),
        "command": Key(
            values.WORD,
            "A script to run instead of `tests`. It counts as one test, which passes or fails "
            "by its exit code.",
        ),
        "find": Key(
            values.choice(*Find),
            "[Find the tests](../concepts/test-selection.md) instead of naming them. "
            "`changed` finds the tests that the item's first patch adds or edits. "
            "`newly_passing` finds the tests that go from failing to passing in that patch's "
            "sweeps.",
        ),
        "patches": Key(
            values.WORDS,
            "The patches that must each fix the item, or `[]` for none. Default: all patches "
            "are tried, and at least one must fix it.",
        ),
        "expect": Key(values.WORD, "The reported error, as plain text to look for in the failure."),
        "expect_regex": Key(values.REGEX, "The reported error, as a regular expression."),
        "bad_output": Key(
            values.TEXT,
            "For a `command` that prints but asserts nothing: lines that it prints when the "
            "bug is present. May be empty.",
        ),
        "good_output": Key(
            values.TEXT, "The complete output of the `command` when the bug is gone. May be empty."
        ),
        "try_in_order": Key(
            values.FLAG,
            "If there is no patch and a test passes, run the test again after the earlier "
            "tests in its file.",
        ),
        "runs": Key(
            values.number(1, MAX_RUNS), "How many times each test runs on each side. Default: 3."
        ),
        "max_runs": Key(
            values.number(1, 10 * MAX_RUNS),
            "The limit on runs for each side when a test is "
            "[flaky](../concepts/flaky-tests.md). Default: 10 times `runs`.",
        ),
        "trigger": Key(
            values.WORD,
            "A patch file that makes a rare failure happen every time. Requires `expect` or "
            "`expect_regex`.",
        ),
        "expect_after": Key(
            values.WORD, "The error that the `trigger` itself causes once the bug is fixed."
        ),
        "fix_in_test": Key(values.FLAG, "Declare that the bug is in the test itself."),
        "unskip": Key(
            values.FLAG,
            "Run the tests on every side even if a mark or a decorator "
            "[skips](#running-skipped-tests) them.",
        ),
        "confirm": Key(values.FLAG, "Overrides the host's `confirm`."),
        "reported_at": Key(values.NAME, "A revision at which the bug was seen."),
        "bisect": Key(
            values.FLAG,
            "[Bisect](../concepts/bisection.md) to find the commit that fixed the bug (with "
            "`reported_at`) or caused it (with `worked_at`). Default: true with `worked_at`, "
            "or if there is no `build`.",
        ),
        "fixed_by": Key(
            values.NAME,
            "The commit that fixed the bug, instead of `reported_at` and `bisect`. The commit "
            "is compared with its parent.",
        ),
        "worked_at": Key(
            values.NAME,
            "A revision at which the tests passed, or a package release such as "
            "`numpy==1.26.4`. The run finds the commit or release that broke the tests.",
        ),
        "broken_at": Key(
            values.NAME,
            "If `worked_at` is a package release: a later release at which the tests fail. "
            "Default: the newest release.",
        ),
        "notes": Key(
            values.TEXT,
            "Your notes on this item in Markdown. The summary shows them as the author's words.",
        ),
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
