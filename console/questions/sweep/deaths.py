"""A process that newly dies at its exit. Its last test that passes stands for it."""

from __future__ import annotations

from ...judge.job_evidence import SideResults
from ...judge.tally import charged_with
from ...judge.trial_evidence import TrialEvidence
from ...model.events import Result
from ...model.vocabulary import Side, Status


def last_before_deaths(evidence: TrialEvidence) -> set[str]:
    """One that passes on the base too is taken first, since it can be rechecked there."""
    base, patched = evidence.results(Side.BASE), evidence.results(Side.PATCHED)
    on_base = {death.how for death in base.deaths.values()}
    charged = set()
    for death in patched.deaths.values():
        if death.how not in on_base:
            order = evidence.job_evidence.order_in_process[death.process]
            passed = [test for test in order if patched.tally(test).passed]
            charged.update(([test for test in passed if base.tally(test).passed] or passed)[-1:])
    return charged


def with_its_death(side: SideResults, result: Result) -> Result:
    return charged_with(side.deaths.get(result.process), result)


def with_only_its_death(side: SideResults, result: Result) -> Result:
    if result.status is Status.FAILED:  # as on the base, where the patch also fixes it
        result = result._replace(status=Status.PASSED)
    return with_its_death(side, result)
