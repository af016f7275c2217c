"""A sweep's answer, and how it reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...base.text import counted, listed
from ...judge import wording
from ...judge.answer import Answer, Json, Layout, Row, SideNote, TestEdits, tally_json
from ...judge.job_evidence import SideResults
from ...judge.sanitized import on_sanitizer
from ...judge.tally import MISSING, Tally
from ...model.file_kinds import is_test_module
from ...model.test_ids import covers, file_of
from ...model.ties import ALL_FILES, Tie, Ties
from ...model.vocabulary import Colour, Status, SweepClass
from .classify import Change
from .wording import CLASSES

_IN_DOUBT = {
    SweepClass.FAILS_DIFFERENTLY: "failing differently",
    SweepClass.TEST_CHANGED: "passing only as edited",
    SweepClass.UNEXPECTED_SUCCESS: "passing unexpectedly",
    SweepClass.SLOWER: "slower",
    SweepClass.FLAKY: "flaky only with the patch",
    SweepClass.NEWLY_SKIPPED: "newly skipped",
    SweepClass.REMOVED: "removed",
}
# These fail, though perhaps not because of the patch.
_OTHER_FAILURES = {
    SweepClass.FLAKY: "flaky",
    SweepClass.BROKEN_BASE: "failing without the patch too",
    SweepClass.UNSTABLE: "listed as unstable",
}
_LACKING = "lacking a submodule or an LFS file"
_RANKS = {sweep_class: rank for rank, sweep_class in enumerate(SweepClass)}


@dataclass(frozen=True, eq=False)
class SweepAnswer(Answer):
    layout = Layout.CHANGES

    before: Counter[Status] = field(default_factory=Counter)
    after: Counter[Status] = field(default_factory=Counter)
    changes: list[Change] = field(default_factory=list)
    patch_at_fault: bool = False
    unbuilt: list[str] = field(default_factory=list)  # sources that this shard does not compile
    yardsticks: list[str] = field(default_factory=list)
    changed_expectations: list[str] = field(default_factory=list)  # tests
    too_slow: list[str] = field(default_factory=list)  # tests that the budget has stopped
    changed_files: list[str] = field(default_factory=list)
    # For the app, which also shows the tests that did not change.
    base_shards: list[SideResults] = field(default_factory=list)
    patched_shards: list[SideResults] = field(default_factory=list)

    @property
    def colour(self) -> Colour:
        if self.requests and not self.reason:
            return Colour.PENDING
        colours = {change.colour for change in self.changes}
        if self.patch_at_fault or Colour.RED in colours:
            return Colour.RED
        if self.reason or self.unbuilt or Colour.UNDECIDED in colours:
            return Colour.UNDECIDED
        return Colour.GREEN

    @property
    def own_colour(self) -> Colour:
        if self.reason or self.requests:
            return self.colour
        return Colour.GREEN

    @property
    def headline(self) -> str:
        return _headline_of(self)

    @property
    def sentence(self) -> str:
        if self.reason:
            return wording.REASONS[self.reason]
        return f"Before: {counts_in_words(self.before)}. After: {counts_in_words(self.after)}."

    @property
    def totals(self) -> str:
        totals = f"Before: {counts_in_words(self.before)}."
        if self.patch:
            totals += f" After: {counts_in_words(self.after)}."
        return totals

    @property
    def ran(self) -> int:
        """A test that skips itself has had its turn too."""
        return sum((self.after if self.patch else self.before).values())

    @property
    def not_run(self) -> set[str]:
        sides = self.base_shards + self.patched_shards
        return {test for side in sides for test in side.not_run}.union(self.too_slow)

    @property
    def not_imported(self) -> set[str]:
        sides = self.base_shards + self.patched_shards
        return {path for side in sides for path in side.not_imported}

    @property
    def why(self) -> list[str]:
        ties = Ties(self.question.ties)
        nearest: dict[str, Tie] = {}  # by file
        for tie in filter(None, map(ties.of, self.all_tests() if self.question.ties else ())):
            nearest.setdefault(tie.path, tie)
        return super().why + [_sentence(tie) for tie in nearest.values() if tie.why]

    def rows(self) -> list[Row]:
        return [_row(change) for change in self.changes]

    def remarks(self) -> list[str]:
        shards = self.patched_shards if self.patch else self.base_shards
        remarks = on_sanitizer(self.question.sanitizer, shards)
        if self.not_run or self.not_imported:
            remarks.append(
                f"The time limit of {self.question.budget:g} s a side ran out. All tests directly "
                "related to the patch ran, then the closest others. `--budget` raises the limit."
            )
        if self.too_slow:
            names = listed([f"`{test}`" for test in self.too_slow], 3)
            seconds = self.question.limit_without_direct_tie
            remarks.append(f"Stopped after {seconds:g} s, and counted as not run: {names}.")
        remarks += self._on_uncollected()
        remarks += wording.on_yardsticks(self.yardsticks)
        return remarks + wording.on_changed_expectations(self.changed_expectations)

    def _on_uncollected(self) -> list[str]:
        if self.requests or self.question.tests or not self.question.ties or not self.ran:
            return []
        collected = set(map(file_of, self.all_tests()))
        paths = [path for path in self.changed_files if is_test_module(path)]
        lacking = [f"`{path}`" for path in paths if not any(covers(c, path) for c in collected)]
        if not lacking:
            return []
        return [
            f"The patch changes {listed(lacking, 5)}, where pytest collects no test with the "
            "project's settings. To run one there, name it."
        ]

    def test_edits(self) -> TestEdits | None:
        files = {file_of(change.test) for change in self.changes if change.old_form}
        shown = files | set(map(file_of, self.changed_expectations))
        return TestEdits(shown, in_doubt=bool(files), yardsticks=self.yardsticks) if shown else None

    def sentence_for(self, row: Row) -> str:
        return self.sentence if self.reason else row.sentence

    def listed_verdicts(self) -> list[str]:
        return [change.sweep_class for change in self.changes if change.colour is not Colour.GREEN]

    def all_tests(self) -> Iterable[str]:
        tests: dict[str, None] = {}
        for side in self.base_shards + self.patched_shards:
            tests.update(side.tests)
        return tests

    def other_row(self, test: str) -> Row:
        sentence = "The patch made no difference to this test."
        if self.requests:
            sentence = "The sweep is not finished."
        return Row(
            test=test,
            before=_tally_in(self.base_shards, test),
            after=_tally_in(self.patched_shards, test) if self.patch else None,
            sentence=sentence,
        )

    def to_json(self) -> Json:
        changes = [
            {
                "id": row.test,
                "class": row.verdict,
                "note": row.note or None,
                "before": tally_json(row.before),
                "after": tally_json(row.after),
            }
            for row in self.rows()
        ]
        after = self.after if self.patch else None
        return {
            "before": self.before,
            "after": after,
            "changes": changes,
            "why": self.why,
            "not_run": len(self.not_run) + len(self.not_imported),
            "not_imported": len(self.not_imported),
        }


def _sentence(tie: Tie) -> str:
    return tie.why if tie.path == ALL_FILES else f"`{tie.path}` {tie.why}."


def _row(change: Change) -> Row:
    rank = _RANKS[change.sweep_class]
    mark: Colour | None = change.colour
    if change.colour is Colour.GREEN:
        rank += len(_RANKS)
        if change.sweep_class in _OTHER_FAILURES:
            mark = None  # it leaves the run green, but a failure earns no tick
    return Row(
        test=change.test,
        before=change.before,
        after=change.after,
        verdict=change.sweep_class,
        sentence=CLASSES[change.sweep_class],
        note=change.note,
        colour=change.colour,
        mark=mark,
        rank=rank,
        side_note=change.old_form
        and SideNote("in its original form, on the new code", change.old_form),
    )


def _tally_in(shards: list[SideResults], test: str) -> Tally:
    """A test belongs to one shard, and is missing from the others."""
    for shard in shards:
        found = shard.tally(test)
        if found.status is not Status.MISSING:
            return found
    return MISSING


def counts_in_words(counts: Counter[Status]) -> str:
    return ", ".join(f"{number} {status}" for status, number in sorted(counts.items())) or "none"


def _headline_of(sweep: SweepAnswer) -> str:
    """Such as `1 new failure, 2 flaky`."""
    if sweep.colour is Colour.PENDING:
        return "running"
    changes = sweep.changes
    new = sum(c.sweep_class is SweepClass.NEW_FAILURE and not c.lacks for c in changes)
    others = [change for change in changes if change.sweep_class in _OTHER_FAILURES]
    in_doubt = [change for change in changes if change.colour is Colour.UNDECIDED]

    phrases = [wording.not_judged(sweep.reason)] if sweep.reason else []
    if not sweep.reason and sweep.patch is None:
        phrases.append(counted(sum(change.colour is Colour.RED for change in others), "failure"))
    elif new:
        phrases.append(counted(new, "new failure"))
    elif not sweep.reason:
        phrases.append("no new failure")
    excused = [change for change in others if change.colour is Colour.GREEN]
    words = [_OTHER_FAILURES[change.sweep_class] for change in excused]
    words += [_LACKING if change.lacks else _IN_DOUBT[change.sweep_class] for change in in_doubt]
    if words:
        phrases.append(wording.count_each(words))
    return ", ".join(phrases)
