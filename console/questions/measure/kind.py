"""A measure's keys. `judge.py` judges it, and `cases.py` decides the outcome of each case."""

from __future__ import annotations

import re
from dataclasses import replace

from ...judge.trial_evidence import TrialEvidence
from ...model import values
from ...model.file_kinds import matcher_of_benchmarks, may_serve_benchmark
from ...model.job import BenchmarkFile, Question, Trial
from ...model.settings import MeasureSettings
from ...model.values import Key
from ...model.vocabulary import Side
from ..kind import COMMON_KEYS, PlannedChange, QuestionKind, RecipeTable, fill_in_runs
from .answer import MeasureAnswer
from .judge import MeasureJudge

DEFAULT_RUNS = 6
DEFAULT_MAX_RUNS = 30
FEWEST_RUNS = 2  # one has no spread
MOST_RUNS = 1000


class Measure(QuestionKind[MeasureAnswer]):
    name = "measure"
    plural = "measures"
    about = (
        "A [benchmark](../how-to/benchmark-a-patch.md) compares numbers, such as times, without "
        "and with the patch. If you set neither `pattern` nor `results`, the number is the "
        "command's wall time."
    )
    keys = {
        "name": Key(values.WORD, "The name of the benchmark. Default: its command."),
        "command": Key(values.WORD, "Bash to run in the root of the source tree."),
        "pattern": Key(
            values.REGEX,
            "A regular expression that finds numbers in the output. It needs a group named "
            "`value`. The groups `case` and `unit` are optional.",
        ),
        "results": Key(
            values.WORD,
            "A file that the command writes, to read instead of using `pattern`. It can be "
            "CSV, or JSON from pytest-benchmark, Google Benchmark, hyperfine, pyperf or "
            "nvbench.",
        ),
        "case_columns": Key(values.WORDS, "The CSV columns that together name a case."),
        "value_column": Key(
            values.WORD,
            "The column that holds the number. Default for a tool's JSON: the time that the "
            "tool reports.",
        ),
        "better": Key(
            values.choice("lower", "higher"),
            "Whether `lower` or `higher` numbers are better. Default: inferred from each "
            "case's unit or label.",
        ),
        "claim": Key(
            values.choice("no_worse", "better"),
            "What the patch claims: `no_worse` or `better`. With `better`, a patch that "
            "changes no case is red. Default: `no_worse`.",
        ),
        "margin": Key(
            values.PERCENTAGE, 'A change smaller than this counts as no change. Default: `"5%"`.'
        ),
        "runs": Key(
            values.number(FEWEST_RUNS, MOST_RUNS),
            "How many times the command runs on each side. Default: 6.",
        ),
        "max_runs": Key(
            values.number(FEWEST_RUNS, MOST_RUNS),
            "The limit on runs for each side while a case is still unclear. Default: 30.",
        ),
        "benchmark_files": Key(
            values.WORDS,
            "Globs for the benchmark's own files. Both sides use the patch's copy of these "
            "files. The globs replace the default rules.",
        ),
        "patches": Key(
            values.WORDS,
            "The patches that must each meet the `claim`. Default: all patches are tried, and "
            "at least one must meet it.",
        ),
        **COMMON_KEYS,
    }
    has_rivals = True
    is_timed = True

    def read(self, table: RecipeTable) -> str:
        _check_combinations(table)
        if "pattern" in table.values:
            _check_pattern(table, re.compile(table.values["pattern"]))
        table.runs_option = table.runs_option and min(
            max(table.runs_option, FEWEST_RUNS), MOST_RUNS
        )
        runs = min(DEFAULT_RUNS, table.values.get("max_runs", DEFAULT_RUNS))
        fill_in_runs(table, runs, default_max=lambda runs: DEFAULT_MAX_RUNS)
        return str(table.values.get("command", ""))

    def compares_runs(self, question: Question) -> bool:
        return True

    def plan(self, question: Question, trial: Trial, change: PlannedChange) -> Trial:
        """Both sides get the patch's benchmark, or an edit to it would pass for faster code."""
        globs, scripts = question.settings_as(MeasureSettings).benchmark_files, question.scripts
        is_benchmark = matcher_of_benchmarks(globs, scripts, change.is_test)
        shared = []
        for path, is_new in change.is_new.items():
            if is_benchmark(path):
                shared.append(BenchmarkFile(path, is_new))
            elif globs is None and may_serve_benchmark(path, scripts, change.all_files()):
                shared.append(BenchmarkFile(path, is_new, is_a_guess=True))
        before = change.base_with([file.path for file in shared])
        sides = {Side.BASE: before, Side.PATCHED: change.patch.commit}
        return trial._replace(sides=sides, benchmark=shared)

    def judge(self, evidence: TrialEvidence) -> MeasureAnswer:
        return MeasureJudge(evidence).answer()

    def combine(self, answers: list[MeasureAnswer]) -> list[MeasureAnswer]:
        """A part of a stack, or a rival, need not be the one that is better. It must do no harm."""
        winners = {(a.question.key, a.lane): a.patch for a in answers if a.proves_a_claim}
        combined = []
        for answer in answers:
            winner = winners.get((answer.question.key, answer.lane))
            if winner and answer.is_rival and answer.misses_its_claim:
                answer = replace(answer, excuse=f"{winner} meets the claim")
            combined.append(answer)
        return combined

    def summarise(self, answers: list[MeasureAnswer]) -> str:
        sentences = []
        for answer in answers:
            subject = f"Benchmark “{answer.question.title}”" if answers[1:] else "The benchmark"
            sentences.append(f"{subject} is {answer.in_brief}.")
            if answer.reason or answer.misses_its_claim:
                sentences.append(answer.sentence)
        return " ".join(sentences)


def _check_combinations(table: RecipeTable) -> None:
    written = table.written
    if "command" not in written:
        table.complain("give command.")
    if "pattern" in written and "results" in written:
        table.complain("give pattern or results, not both.")
    for key in ("case_columns", "value_column"):
        if key in written and "results" not in written:
            table.complain(f"{key} needs results.")
    is_a_table = table.values.get("results", "").lower().endswith((".csv", ".tsv"))
    if is_a_table and "value_column" not in written:
        table.complain("give value_column, the column of results that holds the number.")
    is_wall_time = "pattern" not in written and "results" not in written
    if is_wall_time and table.values.get("better") == "higher":
        table.complain('better = "higher" needs pattern or results. Without, the number is a time.')


def _check_pattern(table: RecipeTable, pattern: re.Pattern[str]) -> None:
    if "value" not in pattern.groupindex:
        example = r"'(?P<case>\S+): (?P<value>[\d.]+) (?P<unit>us)'"
        table.complain(f"pattern needs a group named value, as in {example}.")
    for group in pattern.groupindex:
        if group not in ("value", "unit") and not group.startswith("case"):
            table.complain(
                f"pattern has a group named {group}. To make it part of a case's name, "
                f"call it case_{group}; otherwise leave it unnamed."
            )
