"""A test that hangs takes its whole timeout once on a side. Its later runs get a shorter limit."""

from __future__ import annotations

import math

from ..model.vocabulary import PASSES, Bucket
from .job_evidence import JobEvidence
from .run_request import RunRequest

TIMES_ITS_PASS = 10
SPARE_SECONDS = 3


def limit_after_hang(evidence: JobEvidence, question: str, test: str) -> float | None:
    """In seconds. None unless the test has passed, on any tree."""
    own = []
    slowest = 0
    for key, side in evidence.sides.items():
        if key.question == question:
            own += [result.ms for result in side.results.get(test, ()) if result.status in PASSES]
            times = (result.ms for result in side.all_results() if result.status in PASSES)
            slowest = max(slowest, max(times, default=0))
    if not own:
        return None
    # Another test may have paid for a fixture, or for starting the device, and now this one does.
    ms = TIMES_ITS_PASS * max(own) + slowest
    return math.ceil(ms / 100) / 10 + SPARE_SECONDS


def with_limits(evidence: JobEvidence, request: RunRequest) -> RunRequest:
    """A before side waits for the patched one, which may show how long a pass takes."""
    question, method = request.question, request.method
    hung: set[str] = set()
    for bucket in (Bucket.MAIN, method.bucket):
        hung |= evidence.side(question, request.tree, bucket).hung
    if request.tests is not None:
        hung.intersection_update(request.tests)
    if not hung:
        return request
    limits = {test: limit_after_hang(evidence, question, test) for test in sorted(hung)}
    known = tuple((test, seconds) for test, seconds in limits.items() if seconds)
    waits = request.is_before and len(known) < len(limits)
    return request._replace(
        method=method._replace(limits=known, comes_last=method.comes_last or waits)
    )
