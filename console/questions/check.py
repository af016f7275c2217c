"""A check: any command, run with the patch, and without it too if it fails."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..base.text import listed
from ..judge import wording
from ..judge.answer import Answer, Json, Layout, Row
from ..judge.run_request import AS_BASE
from ..judge.tally import Tally
from ..judge.trial_evidence import Obstacle, TrialEvidence
from ..model import values
from ..model.job import Question, Trial
from ..model.settings import CheckSettings
from ..model.values import Key
from ..model.vocabulary import Bucket, Colour, Experiment, Reason, Side, Status
from .kind import COMMON_KEYS, PlannedChange, QuestionKind, RecipeTable
from .same_output import Comparison, compare_outputs, with_comparable_scripts

_SPEAKS_OF_TESTS = re.compile(r"\Stest|test\S|\w test\b", re.IGNORECASE)  # not the shell's `test`
_HEADLINES = {
    Colour.GREEN: "passed",
    Colour.RED: "failed",
    Colour.UNDECIDED: "failed on both sides",
    Colour.PENDING: "running",
}
_SENTENCES = {
    Colour.GREEN: "The check passed.",
    Colour.RED: "The check failed.",
    Colour.UNDECIDED: "The check failed with and without the patch.",
    Colour.PENDING: "Still running.",
}


@dataclass(frozen=True, eq=False)
class CheckAnswer(Answer):
    layout = Layout.LINE

    before: Tally | None = None
    after: Tally | None = None
    patch_at_fault: bool = False

    @property
    def colour(self) -> Colour:
        if self.patch_at_fault:
            return Colour.RED
        if self.reason:
            return Colour.UNDECIDED
        if self.requests:
            return Colour.PENDING
        deciding = self.after or self.before
        if deciding and deciding.passed:
            return Colour.GREEN
        if self.after and not (self.before and self.before.passed):
            return Colour.UNDECIDED
        return Colour.RED

    @property
    def headline(self) -> str:
        if self.reason:
            return wording.not_judged(self.reason)
        return _HEADLINES[self.colour]

    @property
    def sentence(self) -> str:
        if self.reason:
            return wording.REASONS[self.reason]
        if self.colour is Colour.RED and self.patch:
            return "The check passed without the patch and failed with it."
        return _SENTENCES[self.colour]

    def rows(self) -> list[Row]:
        row = Row(
            test=self.question.command,
            before=self.before,
            after=self.after,
            reason=self.reason,
            colour=self.colour,
            mark=self.colour,
        )
        return [row]

    def to_json(self) -> Json:
        return {
            "before": self.before and self.before.status,
            "after": self.after and self.after.status,
        }


class Check(QuestionKind[CheckAnswer]):
    name = "check"
    plural = "checks"
    about = "A check is any command that must pass, such as a linter."
    keys = {
        "name": Key(values.WORD, "The name of the check. Default: its command."),
        "command": Key(
            values.WORD,
            "Bash to run in the root of the source tree. The check passes on exit code 0.",
        ),
        "same_output": Key(
            values.FLAG,
            "Pass only if the command's standard output is the same with the patch as on the base.",
        ),
        "patches": Key(values.WORDS, "The patches to check. Default: all."),
        **COMMON_KEYS,
    }

    def read(self, table: RecipeTable) -> str:
        if "command" not in table.written:
            table.complain("give command.")
        return str(table.values.get("command", ""))

    def compares_runs(self, question: Question) -> bool:
        return question.settings_as(CheckSettings).same_output

    def plan(self, question: Question, trial: Trial, change: PlannedChange) -> Trial:
        if self.compares_runs(question):
            return with_comparable_scripts(trial, question, change)
        return trial

    def judge(self, evidence: TrialEvidence) -> CheckAnswer:
        after = _result_of_command(evidence, Side.PATCHED)
        if evidence.obstacle:
            needs_base = evidence.obstacle.patch_at_fault
        elif evidence.patch:
            evidence.require_all(Side.PATCHED)
            needs_base = after is not None and (
                after.failed or _may_have_gone_silent(evidence, after)
            )
        else:
            needs_base = True
        compared = Comparison(after)
        compares = self.compares_runs(evidence.question) and evidence.patch
        if compares and not evidence.obstacle:
            compared = compare_outputs(evidence, after)
        elif needs_base:
            evidence.require_all(Side.BASE, AS_BASE)
        before = None
        if needs_base or compares:
            before = _result_of_command(evidence, Side.BASE, AS_BASE.bucket)
        obstacle = evidence.final_obstacle() or _ran_no_test(after or before) or compared.obstacle
        obstacle = obstacle or _lost_its_report(before, after)
        return CheckAnswer(
            question=evidence.question,
            patch=evidence.trial.patch,
            host=evidence.job.host.name,
            requests=evidence.requests,
            reason=obstacle.reason if obstacle else None,
            detail=obstacle.detail if obstacle else compared.difference,
            patch_at_fault=bool(obstacle and obstacle.patch_at_fault),
            before=before,
            after=compared.after,
        )

    def summarise(self, answers: list[CheckAnswer]) -> str:
        by_sentence: dict[str, dict[str, None]] = {}
        for answer in answers:
            by_sentence.setdefault(answer.sentence, {})[f"“{answer.question.title}”"] = None
        sentences = []
        for sentence, titles in by_sentence.items():
            names = f"{'Checks' if len(titles) > 1 else 'Check'} {listed(list(titles), 3)}"
            rest = sentence.removeprefix("The check")
            sentences.append(f"{names}: {sentence}" if rest == sentence else names + rest)
        return " ".join(sentences)


def _ran_no_test(side: Tally | None) -> Obstacle | None:
    if side and side.status in (Status.SKIPPED, Status.MISSING):
        return Obstacle(Reason.NOTHING_RAN, f"The check did not pass: {side.message}.")
    return None


def _passed_with_no_report(side: Tally) -> bool:
    return side.passed and side.results[0].tests_run is None


def _may_have_gone_silent(evidence: TrialEvidence, after: Tally) -> bool:
    """Only a command that speaks of tests is worth a run on the base."""
    is_silent = _passed_with_no_report(after)
    is_wanted = evidence.job.has_experiment(Experiment.SILENT_CHECK)
    return is_wanted and is_silent and bool(_SPEAKS_OF_TESTS.search(evidence.question.command))


def _lost_its_report(before: Tally | None, after: Tally | None) -> Obstacle | None:
    if not (before and after and _passed_with_no_report(after)):
        return None
    if before.results and before.results[0].tests_run:
        return Obstacle(Reason.NOTHING_RAN, "It reports its tests only without the patch.")
    return None


def _result_of_command(
    evidence: TrialEvidence, side: Side, bucket: Bucket = Bucket.MAIN
) -> Tally | None:
    """A command is its side's only test."""
    for command in evidence.results(side, bucket).results:
        return evidence.tally(side, command, bucket)
    return None
