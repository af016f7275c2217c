"""The outcome of an item: its tests' verdicts, its flags, and the runs that it still wants."""

from __future__ import annotations

from typing import NamedTuple

from . import chance
from .events import Result, Wedged
from .history import Finding, look_back
from .inquiry import GREEN, PENDING, RED, UNDECIDED, Inquiry, Obstacle, Want
from .job import Unit
from .naming import covers
from .tally import Tally, tally
from .texts import error_kind
from .verdict import Context, Sides, Verdict, decide, is_starved

WAITING = Verdict("PENDING")
_ORDER = [
    "NOT_FIXED", "UNVERIFIED", "TEST_CHANGED", "FIXED", "REPRODUCED", "ALREADY_FIXED", "NOT_REPRODUCED",
    "TEST_ADDED", "skipped", "REMOVED",
]  # fmt: skip


class TestRow(NamedTuple):
    id: str
    sides: Sides
    outcome: str = WAITING.outcome
    reason: str | None = None
    counts: bool = True

    @property
    def p_value(self) -> float | None:
        return chance.p_value(self.sides.before, self.sides.patched) if self.sides.patched else None


class ItemResult(NamedTuple):
    unit: Unit
    patch: str | None
    host: str
    outcome: str
    reason: str | None
    reproduce: str
    tests: list[TestRow]
    flags: list[str] = []
    detail: str = ""
    finding: Finding = Finding()
    wedges: list[Wedged] = []
    wants: list[Want] = []
    rival: bool = False
    excuse: str = ""  # why it does not count

    @property
    def colour(self) -> str:
        if self.outcome in ("NOT_FIXED", "REPRODUCED"):
            return RED
        if self.outcome == "TEST_ADDED":
            unproven = self.unit.expects and "catches_bug" not in self.flags
            return UNDECIDED if unproven or "passes_without_fix" in self.flags else GREEN
        if self.outcome == "NOT_REPRODUCED":
            return UNDECIDED if self.patch else GREEN
        return {"FIXED": GREEN, "ALREADY_FIXED": GREEN, "PENDING": PENDING}.get(self.outcome, UNDECIDED)


def judge_item(inquiry: Inquiry) -> ItemResult:
    unit, patch = inquiry.unit, inquiry.patch
    first_sides: list[str] = [side for side in ("base", "control", "patched") if side in inquiry.trees]
    obstacle = inquiry.obstacle()
    complete = False
    if obstacle is None:
        complete = all([inquiry.has_all(side) for side in first_sides])  # noqa: C419 - each side must ask
    elif obstacle.patch_at_fault:
        inquiry.has_all("base")  # to learn whether the base builds

    rows = [TestRow(test, _sides_of(inquiry, test)) for test in _test_ids(inquiry, first_sides)]
    rows = _set_aside_old_xfails(inquiry, rows + _unmatched_rows(inquiry, first_sides, rows))
    befores = [row.sides.before for row in rows if row.counts]
    shown = any(before.shows if unit.expects else before.failed for before in befores)
    finding = Finding()
    if complete:
        context = Context(
            changes_code=bool(patch and patch.changes_code),
            changes_tests=bool(patch and patch.changes_tests),
            unbuilt=bool(patch and patch.changes_compiled and not inquiry.job.host.build),
            expect_unseen=unit.expects and not shown,
            triggered=bool(unit.trigger),
        )
        rows = [_judge_test(inquiry, row, context) for row in rows]
        if not inquiry.wants:
            finding = look_back(inquiry, {row.id: (row.outcome, row.sides.before_side) for row in rows})
            rows = [row._replace(outcome="ALREADY_FIXED") if row.id in finding.fixed else row for row in rows]

    obstacle = inquiry.halt() or obstacle
    if obstacle and not (obstacle.patch_at_fault and inquiry.wants):
        verdict = Verdict("NOT_FIXED" if obstacle.patch_at_fault else "UNVERIFIED", obstacle.reason)
        rows = [row._replace(outcome=verdict.outcome, reason=verdict.reason) for row in rows]
    elif inquiry.wants:
        verdict = WAITING
    else:
        verdicts = [Verdict(row.outcome, row.reason) for row in rows if row.counts]
        verdict = min(verdicts, key=_rank, default=Verdict("UNVERIFIED", "not_collected"))
    wedges = [wedge for side in first_sides for wedge in inquiry.series(side).wedged.values()]
    return ItemResult(
        unit, inquiry.trial.patch, inquiry.job.host.name, *verdict, _reproduce(befores, shown, obstacle), rows,
        _flags(inquiry, rows, verdict, wedges) + finding.flags, obstacle.detail if obstacle else "",
        finding, wedges, inquiry.wants, inquiry.trial.rival,
    )  # fmt: skip


def _rank(verdict: Verdict) -> int:
    return _ORDER.index("skipped" if verdict.reason == "skipped" else verdict.outcome)


def _reproduce(befores: list[Tally], shown: bool, obstacle: Obstacle | None) -> str:
    if obstacle and obstacle.reason in ("wrong_import", "device_lost"):
        return "CANNOT_VERIFY"
    if shown:
        return "REPRODUCED"
    clean = any(before.ran for before in befores) and not any(before.failed for before in befores)
    return "NOT_REPRODUCED" if clean else "CANNOT_VERIFY"


def _test_ids(inquiry: Inquiry, sides: list[str]) -> list[str]:
    """A file that gave no tests is a row only if no side found tests in it."""
    series = [inquiry.series(side) for side in sides]
    broken = {path for one in series for path in one.broken}
    tests = list(dict.fromkeys(test for one in series for test in one.tests))
    opened = {path for path in broken if any(test != path and covers(path, test) for test in tests)}
    return [test for test in tests if test not in opened]


def _unmatched_rows(inquiry: Inquiry, sides: list[str], rows: list[TestRow]) -> list[TestRow]:
    shares = [share for side in sides for share in inquiry.series(side).shares.values()]
    ids = {row.id for row in rows}
    found = []
    for entry in shares[0].unmatched if shares else ():
        nowhere = all(entry in share.unmatched for share in shares)
        if nowhere and not any(share.blocked.get(entry) in ids for share in shares):
            absent = Tally("missing", message=shares[-1].unmatched[entry])
            found.append(TestRow(entry, Sides(absent, patched=absent if inquiry.patch else None)))
    return found


def _sides_of(inquiry: Inquiry, test: str) -> Sides:
    def on(side: str, mode: str = "") -> Tally | None:
        if side not in inquiry.trees:
            return None
        found = inquiry.tally(side, test, mode)
        return found if found.results or (side in ("control", "patched") and not mode) else None

    sides = Sides(inquiry.tally("base", test), on("control"), on("patched"), on("original"), on("untriggered"))
    sides = sides._replace(again=on(sides.before_side, "again"))
    wedge = inquiry.series("patched").wedged.get(test)
    if wedge and sides.patched and sides.patched.passed:
        harmless = sides.before.passed and test in inquiry.series(sides.before_side).wedged
        if not harmless:
            sides = sides._replace(patched=tally([as_wedging(r, wedge) for r in sides.patched.results]))
    return sides


def as_wedging(result: Result, wedge: Wedged) -> Result:
    return result._replace(status="failed", message=f"wedges the device: {wedge.message}")


def _set_aside_old_xfails(inquiry: Inquiry, rows: list[TestRow]) -> list[TestRow]:
    shares = [share for side in inquiry.trial.sides for share in inquiry.series(side).shares.values()]
    named = {test for share in shares for test in share.named}

    def is_old_xfail(row: TestRow) -> bool:
        before, after = row.sides.before, row.sides.patched or row.sides.before
        return before.status == after.status == "xfailed" and row.id not in named and not before.shows

    marked = [row._replace(counts=False) if is_old_xfail(row) else row for row in rows]
    return marked if any(row.counts for row in marked) else rows


def _judge_test(inquiry: Inquiry, row: TestRow, context: Context) -> TestRow:
    asked = inquiry.asked
    if row.counts:
        _ask_for_more(inquiry, row, context)
    verdict = decide(row.sides, context) if inquiry.asked == asked else WAITING
    if verdict.outcome == "TEST_CHANGED" and inquiry.unit.fix_in_test:
        return row._replace(outcome="FIXED", reason=None)
    return row._replace(outcome=verdict.outcome, reason=verdict.reason)


def _ask_for_more(inquiry: Inquiry, row: TestRow, context: Context) -> None:
    test, sides, runs = row.id, row.sides, inquiry.unit.runs
    before, after, asked = sides.before, sides.patched, inquiry.asked
    if after is None:
        return
    if context.expect_unseen:
        if after.passed and (before.passed or before.status == "flaky"):
            inquiry.run_on(test, sides.before_side)
        if before.failed:
            return
    if after.passed or inquiry.tally("patched", test).failed:  # a wedge cannot be settled by more runs
        inquiry.settle(test, sides.before_side, "patched")
    if sides.base.failed and after.passed and sides.control:
        inquiry.settle(test, "base", "control")
    if "original" in inquiry.trees and (sides.base.failed or (before.ran and after.status == "missing")):
        # A rare failure must get as many chances to show there as it got on the patched side.
        rare = sides.base.status == "flaky" and after.passed and not (sides.original and sides.original.failed)
        inquiry.has("original", test, max(runs, after.runs) if rare else runs)
    if "untriggered" in inquiry.trees and after.passed:
        inquiry.has("untriggered", test, runs)
    if inquiry.asked == asked and after.passed and is_starved(before):
        again = sides.again or Tally("not_run")
        limit = before.runs if before.status == "flaky" else 1
        if not again.failed and len(again.results) < limit:
            inquiry.has(sides.before_side, test, len(again.results) + 1, "again")


def _flags(inquiry: Inquiry, rows: list[TestRow], verdict: Verdict, wedges: list[Wedged]) -> list[str]:
    unit, patch = inquiry.unit, inquiry.patch
    sides = [row.sides for row in rows]
    pairs = [(s.before, s.patched or s.before) for s in sides]
    skipped = [before.status == after.status == "skipped" for before, after in pairs]
    new = [s.control for s in sides if s.control and s.base.status == "missing"]
    loaded = {module.source for module in inquiry.series("patched").modules.values()}
    code = patch.code_files if patch else []
    any_ran = any(s.patched and s.patched.ran for s in sides)
    # A process that died had no chance to say what it had imported.
    all_reported = not any(after.status in ("crashed", "timeout") for _, after in pairs)
    as_it_was = Context(bool(code), bool(patch and patch.changes_tests))
    raised = {
        "partly_skipped": any(skipped) and not all(skipped),
        "failure_changed": any(b.failed and a.failed and _kinds(b).isdisjoint(_kinds(a)) for b, a in pairs),
        "stale_xfail": any(s.patched and s.patched.status == "xpassed" for s in sides),
        "passes_without_fix": any(control.passed for control in new),
        "needs_patch_to_import": any(c.status == "uncollectable" and not c.failed for c in new),
        "patch_not_loaded": bool(code and any_ran and all_reported and not unit.command)
        and all(path.endswith(".py") for path in code)
        and loaded.isdisjoint(code),
        "wedges_device": bool(wedges),
        "triggered": bool(unit.trigger),
        "fix_in_test": unit.fix_in_test
        and any(r.outcome == "FIXED" and decide(r.sides, as_it_was).outcome == "TEST_CHANGED" for r in rows),
        "few_runs": verdict.outcome != "PENDING"
        and any(b.ran and a.ran and b.failed != a.failed and min(b.runs, a.runs) < 3 for b, a in pairs),
    }
    return [flag for flag, is_raised in raised.items() if is_raised]


def _kinds(side: Tally) -> set[str]:
    return {error_kind(result.message) for result in side.failing}
