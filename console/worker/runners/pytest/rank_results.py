"""Makes one collection, and one result, out of those of several ranks."""

from __future__ import annotations

import re
from collections.abc import Collection

from ....judge.run_request import Watch
from ....model.events import Sanitized
from ....model.test_ids import covers, function_of
from ....model.vocabulary import FAILURES, PASSES, Status
from ...errors import LaunchFailed
from ..task import RawResult
from .messages import Collected, Ended

_RANK_NAME = re.compile(r"rank \d+")


def rank_name(rank: int) -> str:
    return f"rank {rank}"


def joint_collection(
    by_rank: dict[int, Collected], unimportable: Collection[str]
) -> tuple[Collected, dict[int, dict[str, str]]]:
    """The first rank's, and each rank's own ids.

    A parameter may hold the rank. So the cases of a function that differ are paired in order.
    """

    def kept(tests: list[str]) -> list[str]:
        return [test for test in tests if not any(covers(path, test) for path in unimportable)]

    first, *_ = by_rank.values()
    own_ids: dict[int, dict[str, str]] = {}
    for rank, collected in by_rank.items():
        only_first = _by_function(kept(first.tests), but=collected.tests)
        only_own = _by_function(kept(collected.tests), but=first.tests)
        for function in {**only_first, **only_own}:
            wanted, own = only_first.get(function, []), only_own.get(function, [])
            if len(wanted) != len(own):
                raise LaunchFailed(
                    f"The ranks collect different tests: rank {rank} differs in {function}. "
                    "Skip it with a mark such as `skipif`, or leave its file out with `--ignore`."
                )
            own_ids.setdefault(rank, {}).update(zip(wanted, own))
    joint = first._replace(
        tests=kept(first.tests),
        unshuffled=kept(first.unshuffled),
        modules=[module for collected in by_rank.values() for module in collected.modules],
    )
    return joint, own_ids


def _by_function(tests: list[str], but: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    others = set(but)
    for test in tests:
        if test not in others:
            found.setdefault(function_of(test), []).append(test)
    return found


def watch_for(rank: int, watch: Watch) -> Watch | None:
    """Only the ranks on which the check failed need make it."""
    ranks = list(filter(_RANK_NAME.fullmatch, watch.subtests))
    if ranks and rank_name(rank) not in ranks:
        return None
    return watch._replace(subtests=tuple(name for name in watch.subtests if name not in ranks))


def joint_end(by_rank: dict[int, Ended], ranks: int) -> Ended:
    """A failure on any rank is the test's. Else it has passed if any rank has not skipped it."""

    def weight(ended: Ended) -> tuple[bool, ...]:
        status = ended.status
        is_strict_xpass = bool(ended.details.get("fails_pytest"))
        return status in FAILURES, status != Status.XFAILED, is_strict_xpass, status in PASSES

    ends = by_rank.values()
    lead = max(ends, key=weight)
    details = dict(lead.details)
    if lead.status in PASSES:
        skipped = [rank_name(rank) for rank, end in by_rank.items() if end.status not in PASSES]
        skipped += [name for end in ends for name in end.details.get("skipped_subtests", [])]
        details["skipped_subtests"] = list(dict.fromkeys(skipped))
        if watched := [end.details for end in ends if "missed" in end.details]:
            missed = [c for c in watched[0]["missed"] if all(c in w["missed"] for w in watched)]
            details = {**watched[0], **details, "missed": missed}
    for end in ends:
        if "device_error" in end.details:
            details.setdefault("device_error", end.details["device_error"])
    return Ended(
        status=lead.status,
        ms=max(end.ms for end in ends),
        details=details,
        modules=[module for end in ends for module in end.modules],
        logged=next(filter(None, (end.logged for end in ends)), ""),
        is_last=len(ends) < ranks or any(end.is_last for end in ends),
    )


def worst_conclusion(by_rank: dict[int, RawResult]) -> RawResult:
    """Of what each rank's sanitizer has concluded."""

    def weight(rank: int) -> tuple[bool, ...]:
        found = by_rank[rank].sanitized or Sanitized()
        return bool(found.findings), bool(found.fault), bool(found.doubt)

    result = by_rank[max(by_rank, key=weight)]
    with_findings = [rank for rank in by_rank if weight(rank)[0]]
    return result._replace(ranks=with_findings) if with_findings else result
