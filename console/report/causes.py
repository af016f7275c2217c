"""What kept a run's tests from running. One cause stops many trials, and is told once."""

from typing import NamedTuple

from console.base.text import listed, short_hashes, shorten
from console.judge.answer import Answer
from console.judge.wording import REASONS
from console.model.vocabulary import Reason
from console.report.advice import with_flags
from console.run.store.state import RunState

MAX_DETAIL = 300
_OF_HOST = (Reason.HOST_UNREACHABLE, Reason.SETUP_FAILED, Reason.NO_DEVICE, Reason.DEVICE_LOST)
_OF_PATCH = (Reason.PATCH_CONFLICT, Reason.PATCH_ALREADY_APPLIED, Reason.BUILD_FAILED)


class Cause(NamedTuple):
    sentence: str
    more: str  # the rest of its detail, such as the end of a build's output


def has_cause(answer: Answer) -> bool:
    return answer.counts and answer.reason in (*_OF_HOST, *_OF_PATCH, Reason.CANCELLED)


def has_results(answer: Answer) -> bool:
    """A host that was down says nothing about single tests."""
    sides = [side for row in answer.rows() for side in (row.before, row.after) if side]
    return not answer.reason or any(side.results for side in sides)


def could_not_run(state: RunState) -> bool:
    answers = [answer for answer in state.judgement.answers if answer.counts]
    return bool(answers) and all(has_cause(a) and not has_results(a) for a in answers)


def causes_of(state: RunState) -> list[Cause]:
    stopped: dict[tuple[Reason, str], list[Answer]] = {}
    for answer in filter(has_cause, state.judgement.answers):
        assert answer.reason
        stopped.setdefault((answer.reason, answer.detail), []).append(answer)
    causes = []
    for (reason, detail), answers in stopped.items():
        first_line, _, more = with_flags(state, short_hashes(detail)).strip().partition("\n")
        if len(first_line) > MAX_DETAIL:
            first_line, more = shorten(first_line, MAX_DETAIL), f"{first_line}\n{more}"
        lanes = listed(list(dict.fromkeys(f"`{answer.lane}`" for answer in answers)), 3)
        sentence = REASONS[reason].replace("the host", lanes)
        if reason in _OF_PATCH and first_line:  # the detail names the patch, and says it all
            sentence = f"On {lanes}:" if reason is Reason.BUILD_FAILED and state.names_lanes else ""
        if first_line and first_line[-1] not in ".:?!…":
            first_line += "."
        causes.append(Cause(f"{sentence} {first_line}".strip(), more))
    return list(dict.fromkeys(causes))
