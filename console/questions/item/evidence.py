"""An item's view of its trial. Some results count otherwise, given those of the other sides."""

from __future__ import annotations

import functools

from ...judge.earlier_runs import earlier_runs, on_same_trees, still_count
from ...judge.old_forms import OldForms
from ...judge.references import recorded_references
from ...judge.run_request import Method
from ...judge.tally import Tally, charged_with, is_failure, tally
from ...judge.trial_evidence import AnySide, TrialEvidence
from ...model.events import Result
from ...model.settings import ItemSettings
from ...model.vocabulary import Bucket, Ending, Experiment, Side, Status

BEFORE_SIDES = (Side.BASE, Side.CONTROL)
_IN_ORDER = Method(bucket=Bucket.IN_ORDER, after_earlier_tests=True, remark="in order")


class ItemEvidence(TrialEvidence):
    """Four things fail a test here although pytest does not report it as failed.

    - Its process dies or fails after the last test, and does not on the other side.
    - Its process prints, outside any test, what `fail_regex` matches.
    - Its file cannot be imported, through code that the patch mends.
    - With `try_in_order`, it fails after the earlier tests of its file.

    In a rerun, a tally also holds the earlier runs that still count.
    """

    @property
    def confirms(self) -> bool:
        """Whether a failure must show again after the patched side has run."""
        if not (self.job.has_experiment(Experiment.CONFIRM) and self.has_side(Side.PATCHED)):
            return False
        return self.question.asks_to_confirm(self.job.host)

    @functools.cached_property
    def old_forms(self) -> OldForms:
        return OldForms(self)

    @functools.cached_property
    def recorded_references(self) -> dict[str, str]:
        found = recorded_references(self.results(Side.BASE), self.results(Side.PATCHED))
        return found | recorded_references(self.results(Side.CONTROL), self.results(Side.PATCHED))

    def require_in_order(self) -> None:
        """CI runs whole files, so a reported failure may need what an earlier test left behind."""
        base = self.results(Side.BASE)
        is_wanted = self.question.settings_as(ItemSettings).try_in_order and not self.patch
        if is_wanted and not self.has_failure(Side.BASE):
            for test in base.tests:
                if base.tally(test).passed:
                    self.require(Side.BASE, test, 1, _IN_ORDER)

    def tally(self, side: AnySide, test: str, bucket: Bucket = Bucket.MAIN) -> Tally:
        key = side, test, bucket
        if key not in self._tallies:
            found = self._own_tally(side, test, bucket)
            if self._earlier and bucket is Bucket.MAIN and isinstance(side, Side) and found.ran:
                found = tally([*self._earlier_results(side, test, found), *found.results])
            self._tallies[key] = found
        return self._tallies[key]

    @functools.cached_property
    def _tallies(self) -> dict[tuple[AnySide, str, Bucket], Tally]:
        """Many rules read the same ones."""
        return {}

    @functools.cached_property
    def _earlier(self) -> dict[tuple[str, str], dict[str, list[Result]]]:
        """By tree and test, and then by run."""
        found: dict[tuple[str, str], dict[str, list[Result]]] = {}
        for earlier in earlier_runs(self.job, self.job_evidence):
            for result in earlier.results if earlier.question == self.trial.question else ():
                by_run = found.setdefault((earlier.tree, result.test), {})
                by_run.setdefault(earlier.run, []).append(result)
        return found

    @functools.cached_property
    def _runs_before_edit(self) -> set[str]:
        own = [run for run in on_same_trees(self.job) if run.question == self.trial.question]
        return {run.run for run in own if run.is_before_edit}

    def _earlier_results(self, side: Side, test: str, own: Tally) -> list[Result]:
        def on(side: Side) -> dict[str, list[Result]]:
            return self._earlier.get((self.planned_trial.sides.get(side, ""), test), {})

        now = [self._own_tally(each_side, test) for each_side in (*BEFORE_SIDES, side)]
        failures_now = [result for found in now for result in found.failing]
        counting = []
        for run, results in on(side).items():
            before_then = [
                result for each_side in BEFORE_SIDES for result in on(each_side).get(run, [])
            ]
            failures = sum(map(is_failure, results))
            if run in self._runs_before_edit:
                # The edit may have mended a steady failure, but not one that came and went.
                is_steady = 1 < failures == len(results)
                if side is not Side.PATCHED or is_steady or not failures:
                    continue
            if not failures:  # a pass must show again too
                counts = own.failures < own.runs
            elif self.has_side(Side.PATCHED):
                counts = still_count(results, before_then, failures_now)
            else:
                counts = still_count(results, [], failures_now)
            if counts:
                counting += results
        return counting

    def _own_tally(self, side: AnySide, test: str, bucket: Bucket = Bucket.MAIN) -> Tally:
        found = super().tally(side, test, bucket)
        if self.patch is None and (in_order := super().tally(side, test, _IN_ORDER.bucket)).failed:
            return in_order
        deaths = self.results(side, bucket).deaths
        if deaths and side not in self._sides_charged_with_deaths:
            deaths = {n: death for n, death in deaths.items() if death.ending is Ending.PRINTED}
        if deaths and found.results:
            found = tally([charged_with(deaths.get(run.process), run) for run in found.results])
        if side in BEFORE_SIDES and self._is_mended_import(found, test):
            return tally([_as_the_bug(result) for result in found.results])
        return found

    def has_failure(self, side: Side) -> bool:
        """Whether the side shows anything that the patch could turn out to fix."""
        results = self.results(side)
        if results.deaths:
            return True
        return any(is_failure(r) or r.raised_in for runs in results.results.values() for r in runs)

    @functools.cached_property
    def _sides_charged_with_deaths(self) -> tuple[AnySide, ...]:
        if not self.has_side(Side.PATCHED):
            return ()
        before, after = self._ways_to_die(*BEFORE_SIDES), self._ways_to_die(Side.PATCHED)
        if after - before:
            return (Side.PATCHED,)
        if before and not after and not any(map(self._has_failed_test, BEFORE_SIDES)):
            return BEFORE_SIDES  # the death is the bug
        return ()

    def _ways_to_die(self, *sides: Side) -> set[str]:
        buckets = (Bucket.MAIN, Bucket.AGAIN, Bucket.WATCHED)
        found = [self.results(side, bucket) for side in sides for bucket in buckets]
        return {death.how for results in found for death in results.deaths.values()}

    def _has_failed_test(self, side: Side) -> bool:
        results = self.results(side)
        return any(results.tally(test).failed for test in results.results)

    def _is_mended_import(self, before: Tally, test: str) -> bool:
        if self.patch is None or self.question.expects_an_error:  # `expect` decides by itself
            return False
        raised_in = {path for result in before.results for path in result.raised_in}
        if raised_in.isdisjoint(self.patch.code_files):
            return False
        return self.results(Side.PATCHED).tally(test).ran


def _as_the_bug(result: Result) -> Result:
    return result._replace(shows_expect=result.status is Status.UNCOLLECTABLE)
