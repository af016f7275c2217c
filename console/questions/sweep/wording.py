"""The sentences about a sweep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...base.text import counted, listed
from ...judge.wording import REASONS, of_tests
from ...model.settings import SweepSettings
from ...model.test_ids import name_in_file
from ...model.vocabulary import Colour, Reason, Status, SweepClass

if TYPE_CHECKING:
    from .answer import SweepAnswer

CLASSES = {
    SweepClass.NEW_FAILURE: "The test broke with the patch.",
    SweepClass.FAILS_DIFFERENTLY: "The test already failed, but the patch changed the error.",
    SweepClass.TEST_CHANGED: REASONS[Reason.ORIGINAL_STILL_FAILS],
    SweepClass.UNEXPECTED_SUCCESS: "The test passed under a strict xfail mark, so pytest fails.",
    SweepClass.SLOWER: "The test took at least five times as long with the patch.",
    SweepClass.FLAKY: "The test both passed and failed on the same code.",
    SweepClass.BROKEN_BASE: "The test failed without the patch too.",
    SweepClass.UNSTABLE: "The test failed, and the recipe lists that failure as unstable.",
    SweepClass.NEWLY_SKIPPED: "The test ran before, but got skipped or xfailed with the patch.",
    SweepClass.REMOVED: "The test disappeared with the patch.",
    SweepClass.NEWLY_PASSING: "The test failed without the patch and passed with it.",
    SweepClass.ADDED: "The test came with the patch.",
}
DID_NOT_RUN = {Status.SKIPPED, Status.UNCOLLECTABLE, Status.MISSING, Status.NOT_RUN}
_FLAKY_WITH_PATCH = "The test failed now and then, and only with the patch."
_EXCUSED = (SweepClass.FLAKY, SweepClass.BROKEN_BASE, SweepClass.UNSTABLE)


def in_plain_words(sweeps: list[SweepAnswer]) -> str:
    """Such as `509 related tests ran, and none broke.`"""
    reasons = dict.fromkeys(sweep.reason for sweep in sweeps if sweep.reason)
    sentences = [f"The regression tests show nothing. {REASONS[reason]}" for reason in reasons]
    if any(sweep.colour is Colour.PENDING for sweep in sweeps):
        return " ".join([*sentences, "The regression tests are still running."])
    changes = [change for sweep in sweeps for change in sweep.changes]
    red = list(dict.fromkeys(change.test for change in changes if change.colour is Colour.RED))
    in_doubt: dict[str, set[str]] = {}
    excused: dict[str, set[str]] = {}
    for change in changes:
        sentence = CLASSES[change.sweep_class]
        if change.lacks:
            sentence = REASONS[Reason.HOST_LACKS]
        elif change.sweep_class is SweepClass.FLAKY and change.colour is Colour.UNDECIDED:
            sentence = _FLAKY_WITH_PATCH
        if change.colour is Colour.UNDECIDED:
            in_doubt.setdefault(sentence, set()).add(change.test)
        elif change.colour is Colour.GREEN and change.sweep_class in _EXCUSED:
            excused.setdefault(sentence, set()).add(change.test)
    sentences += [of_tests(sentence, len(tests)) for sentence, tests in in_doubt.items()]
    # What gives the sweep its colour comes first.
    if judged := [sweep for sweep in sweeps if not sweep.reason]:
        sentences.insert(0 if red else len(sentences), _on_totals(judged, red, bool(in_doubt)))
    elif red:
        sentences.insert(0, of_tests(CLASSES[SweepClass.NEW_FAILURE], len(red)))
    mended = len({c.test for c in changes if c.sweep_class is SweepClass.NEWLY_PASSING})
    if mended and judged:
        sentences.append(f"{counted(mended, 'test')} went from failing to passing.")
    sentences += [of_tests(sentence, len(tests)) for sentence, tests in excused.items()]
    return " ".join([*sentences, *_on_tests_left_out(judged)])


def _on_totals(sweeps: list[SweepAnswer], red: list[str], has_doubts: bool) -> str:
    statuses = {  # sweeps may overlap
        test: runs[0].status
        for sweep in sweeps
        for shard in (sweep.patched_shards if sweep.patch else sweep.base_shards)
        for test, runs in shard.results.items()
        if test not in sweep.too_slow
    }
    ran = sum(status not in DID_NOT_RUN for status in statuses.values())
    skipped = sum(status is Status.SKIPPED for status in statuses.values())
    are_related = all(sweep.question.settings_as(SweepSettings).related for sweep in sweeps)
    totals = f"{counted(ran, 'related test' if are_related else 'regression test')} ran"
    if skipped:
        totals += f" ({skipped} more skipped)"
    verb = "broke" if any(sweep.patch for sweep in sweeps) else "failed"
    if not red:
        return f"{totals} in all." if has_doubts else f"{totals}, and none {verb}."
    names = listed([f"`{name_in_file(test) or test}`" for test in red], 2)
    return f"{totals}, and {len(red)} {verb}: {names}."


def _on_tests_left_out(sweeps: list[SweepAnswer]) -> list[str]:
    counts = {
        "more test": sum(len(sweep.not_run) for sweep in sweeps),
        "test file": sum(len(sweep.not_imported) for sweep in sweeps),
    }
    if left_out := [counted(number, noun) for noun, number in counts.items() if number]:
        return [f"{' and '.join(left_out)} did not fit in the time limit."]
    return []
