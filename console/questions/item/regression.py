"""Which commit, or which release of a package, broke a test that once worked."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

from ...judge.chance import rules_out_chance, runs_to_show_again
from ...judge.job_evidence import SideResults
from ...judge.run_request import Method
from ...judge.tally import Tally
from ...judge.trial_evidence import AnySide, ExtraSide, TrialEvidence
from ...model.error_texts import error_shape
from ...model.job import History, ReleaseTree
from ...model.vocabulary import Bucket, Side
from .bisection import Bug, Commit, commits_at, narrow, on_host, side_at
from .verdict import JudgedTest

_AGAIN = Method(bucket=Bucket.AGAIN)


class Regression(NamedTuple):
    """What trying an item's failing tests on the commits since `worked_at` has shown."""

    at_worked: dict[str, Tally] = {}
    suspects: list[Commit] = []  # one of them broke it
    has_old_tests: bool = False  # each commit ran its own, since today's never passed
    did_not_repeat: bool = False  # the suspect and the commit before it, when tried again
    not_installed: list[str] = []  # releases that were stepped over

    @property
    def broken_by(self) -> str | None:
        return self.suspects[0].id if len(self.suspects) == 1 else None


def find_regression(evidence: TrialEvidence, tests: list[JudgedTest]) -> Regression:
    history = evidence.trial.history
    if not evidence.question.worked_at:
        return Regression()
    today = {t.id: t.sides.before_side for t in tests if t.counts and _shows(evidence, t)}
    if evidence.question.bisected_package:
        return _among_releases(evidence, today)
    if history is None:
        return Regression()
    found = _Search(evidence, history, today, functools.partial(side_at, evidence)).result()
    if evidence.is_waiting or not today or any(then.passed for then in found.at_worked.values()):
        return found
    if evidence.question.trigger or evidence.tree(Side.BASE) != evidence.job.origin:
        return found  # a plain old commit would lack the trigger or the base patches
    # A change to the test, or to a helper of it, may be what broke it.
    in_base: dict[str, Side] = {test: side for test, side in today.items() if side is Side.BASE}
    as_they_were = _Search(
        evidence, history, in_base, functools.partial(_whole_commit, evidence)
    ).result()
    if any(then.passed for then in as_they_were.at_worked.values()):
        return as_they_were._replace(has_old_tests=True)
    return found


def _among_releases(evidence: TrialEvidence, today: dict[str, Side]) -> Regression:
    """The base has the last of them."""
    releases = evidence.job_evidence.releases
    if not (releases and today):
        return Regression()
    side_with = functools.partial(_side_with, evidence)
    history = History(releases, [""] * len(releases), bisect=evidence.question.bisect is not False)
    failed = [one for one in releases if side_with(one).tree in evidence.job_evidence.failed_trees]
    return _Search(evidence, history, today, side_with).result()._replace(not_installed=failed)


def _side_with(evidence: TrialEvidence, release: str) -> ExtraSide:
    before = evidence.tree(Side.CONTROL) or evidence.tree(Side.BASE)
    return ExtraSide(ReleaseTree(release, before).key, f"with {release}")


def with_good_release(evidence: TrialEvidence) -> list[SideResults]:
    """Where the bad one keeps a file from being imported, only this can tell the file's tests."""
    releases = evidence.job_evidence.releases
    if not (releases and evidence.question.bisected_package and evidence.results(Side.BASE).broken):
        return []
    good = _side_with(evidence, releases[0])
    evidence.require_all(good)
    return [evidence.results(good)]


def _shows(evidence: TrialEvidence, test: JudgedTest) -> bool:
    before = test.sides.before
    return before.shows_expect if evidence.question.expects_an_error else before.failed


def _whole_commit(evidence: TrialEvidence, commit: str) -> ExtraSide:
    return ExtraSide(on_host(evidence, commit), f"at {commit[:10]}, with its tests")


class _Search:
    def __init__(
        self,
        evidence: TrialEvidence,
        history: History,
        today: dict[str, Side],
        side_of: Callable[[str], ExtraSide],
    ) -> None:
        """`today` has the side on which each test fails."""
        self._evidence = evidence
        self._history = history
        self._today = today
        self._side_of = side_of
        self._worked = side_of(history.commits[0])

    def result(self) -> Regression:
        evidence, history = self._evidence, self._history
        tests = [t for t in self._today if self._bug_at(self._worked, t) is Bug.IS_ABSENT]
        found = Regression({test: evidence.tally(self._worked, test) for test in self._today})
        if evidence.is_waiting or not (tests and history.bisect):
            return found

        def try_at(commit: str) -> set[Bug]:
            return {self._bug_at(self._side_of(commit), test) for test in tests}

        suspects = narrow(evidence, history, Bug.IS_ABSENT, try_at)
        confirms = evidence.question.asks_to_confirm(evidence.job.host)
        if suspects and confirms and not self._repeats(suspects, tests):
            return found._replace(did_not_repeat=not evidence.is_waiting)
        return found._replace(suspects=commits_at(history, suspects))

    def _bug_at(self, side: ExtraSide, test: str) -> Bug:
        """A pass is held against today's failure, and a failure against the pass of old."""
        evidence, today = self._evidence, self._today[test]
        if not evidence.require(side, test, evidence.question.runs):
            return Bug.UNCLEAR
        then = evidence.tally(side, test)
        if then.passed:
            evidence.require_significance(test, today, side)
            if rules_out_chance(evidence.tally(today, test), then):
                return Bug.IS_ABSENT
        elif side != self._worked and not then.lacks and self._is_the_bug(then, test):
            evidence.require_significance(test, side, self._worked)
            worked = evidence.tally(self._worked, test)
            if worked.passed and rules_out_chance(then, worked):
                return Bug.SHOWS
        return Bug.UNCLEAR

    def _is_the_bug(self, then: Tally, test: str) -> bool:
        """A commit at which everything fails for a while did not cause today's error."""
        if self._evidence.question.expects_an_error:
            return then.shows_expect
        now = self._evidence.tally(self._today[test], test)
        shapes = {error_shape(result.message) for result in now.failing}
        return any(error_shape(result.message) in shapes for result in then.failing)

    def _repeats(self, suspects: range, tests: list[str]) -> bool:
        """An outage that begins or ends midway would look like a commit's doing.

        So of the last good commit and the first bad one, that which ran first runs again.
        """
        evidence, commits = self._evidence, self._history.commits
        good = self._side_of(commits[suspects.start - 1])
        bad_sides: dict[str, AnySide] = {test: self._today[test] for test in tests}
        if suspects.stop < len(commits):
            bad_sides = dict.fromkeys(tests, self._side_of(commits[suspects[-1]]))
        test, bad = next((t, s) for t, s in bad_sides.items() if evidence.tally(s, t).failed)
        failed, passed = evidence.tally(bad, test), evidence.tally(good, test)
        if passed.results[-1].process < failed.failing[0].process:
            evidence.require(good, test, 1, _AGAIN)
            return evidence.tally(good, test, Bucket.AGAIN).passed
        if failed.failing[-1].process > passed.results[-1].process:
            return True
        again = evidence.tally(bad, test, Bucket.AGAIN)
        if not again.failed and len(again.results) < runs_to_show_again(failed):
            evidence.require(bad, test, len(again.results) + 1, _AGAIN)
        return again.failed
