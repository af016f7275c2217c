"""A sweep runs only a few tests again. They must not fail for lack of the tests before them."""

from __future__ import annotations

import functools

from ...judge.old_forms import OldForms
from ...judge.run_request import Method
from ...judge.tally import NOT_RUN, Tally
from ...judge.trial_evidence import TrialEvidence
from ...model.test_ids import file_of
from ...model.vocabulary import Bucket, Side, Status

_IN_ORDER = Method(bucket=Bucket.IN_ORDER, clean_tree=True)
RUNS_ON_OLD_CODE = 2  # one failure could be a flake


class SweptOldForms(OldForms):
    def __init__(self, evidence: TrialEvidence) -> None:
        super().__init__(evidence)
        self._order = functools.cache(self._find_order)

    def _recheck(self, test: str) -> Method:
        has_run = test in self._evidence.results(Side.BASE).results
        return self._in_order(Side.BASE if has_run else Side.PATCHED, test)

    def _on_old_code(self, test: str) -> Tally | None:
        """A failure counts only if the same runs pass with the patch."""
        evidence, method = self._evidence, self._in_order(Side.PATCHED, test)
        if not evidence.require(Side.CONTROL, test, RUNS_ON_OLD_CODE, method):
            return None
        found = evidence.tally(Side.CONTROL, test, method.bucket)
        if not found.failed:
            return found
        if not evidence.require(Side.PATCHED, test, 1, method):
            return None
        passes = evidence.tally(Side.PATCHED, test, method.bucket).passed
        return found if passes and found.status is not Status.FLAKY else NOT_RUN

    def _in_order(self, side: Side, test: str) -> Method:
        """With the tests of its file, as they ran on that side."""
        results = self._evidence.results(side).results.get(test)
        if not results:
            return _IN_ORDER
        return _IN_ORDER._replace(sequence=self._order(results[0].process, file_of(test)))

    def _find_order(self, process: int, path: str) -> tuple[str, ...]:
        order = self._evidence.job_evidence.order_in_process[process]
        return tuple(test for test in order if file_of(test) == path)
