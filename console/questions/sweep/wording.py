"""The sentences about a sweep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...base.text import counted
from ...judge.wording import REASONS, of_tests
from ...model.settings import SweepSettings
from ...model.vocabulary import Colour, Reason, Status, SweepClass

if TYPE_CHECKING:
    from .answer import SweepAnswer

CLASSES = {
    SweepClass.NEW_FAILURE: "The test broke with the patch.",
    SweepClass.FAILS_DIFFERENTLY: "The test already failed, but the patch changed the error.",
    SweepClass.TEST_CHANGED: (
        "The test passed as edited by the patch, but the original version fails on the new code."
    ),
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
_FLAKY_WITH_PATCH = "The test failed now and then, and only with the patch."
_EXCUSED = (SweepClass.FLAKY, SweepClass.BROKEN_BASE, SweepClass.UNSTABLE)


def in_plain_words(sweeps: list[SweepAnswer]) -> str:
    """Such as `509 related tests ran, and none broke. 1 more passes.`"""
    reasons = dict.fromkeys(sweep.reason for sweep in sweeps if sweep.reason)
    sentences = [f"The regression tests show nothing. {REASONS[reason]}" for reason in reasons]
    if any(sweep.colour is Colour.PENDING for sweep in sweeps):
        return " ".join([*sentences, "The regression tests are still running."])
    changes = [change for sweep in sweeps for change in sweep.changes]
    red = {change.test for change in changes if change.colour is Colour.RED}
    judged = [sweep for sweep in sweeps if not sweep.reason]
    if judged:
        sentences.insert(0, _on_totals(judged, len(red)))
    elif red:
        sentences.insert(0, of_tests(CLASSES[SweepClass.NEW_FAILURE], len(red)))

    others: dict[str, set[str]] = {}
    for change in sorted(changes, key=lambda change: change.colour is Colour.GREEN):
        sentence = CLASSES[change.sweep_class]
        if change.lacks:
            sentence = REASONS[Reason.HOST_LACKS]
        elif change.sweep_class is SweepClass.FLAKY and change.colour is Colour.UNDECIDED:
            sentence = _FLAKY_WITH_PATCH
        is_excused = change.colour is Colour.GREEN and change.sweep_class in _EXCUSED
        if change.colour is Colour.UNDECIDED or is_excused:
            others.setdefault(sentence, set()).add(change.test)
    sentences += [of_tests(sentence, len(tests)) for sentence, tests in others.items()]
    if mended := len({c.test for c in changes if c.sweep_class is SweepClass.NEWLY_PASSING}):
        sentences.append(f"{mended} more {'passes' if mended == 1 else 'pass'} than before.")
    return " ".join([*sentences, *_on_tests_left_out(judged)])


def _on_totals(sweeps: list[SweepAnswer], red: int) -> str:
    ran = skipped = 0
    for alike in _by_question(sweeps):
        counts = [sweep.after if sweep.patch else sweep.before for sweep in alike]
        most = max(counts, key=lambda count: sum(count.values()) - count[Status.SKIPPED])
        ran += sum(most.values()) - most[Status.SKIPPED]
        skipped += most[Status.SKIPPED]
    are_related = all(sweep.question.settings_as(SweepSettings).related for sweep in sweeps)
    tests = counted(ran, "related test" if are_related else "regression test")
    verb = "broke" if any(sweep.patch for sweep in sweeps) else "failed"
    return (
        f"{tests} ran{f' ({skipped} more skipped)' if skipped else ''}, and {red or 'none'} {verb}."
    )


def _on_tests_left_out(sweeps: list[SweepAnswer]) -> list[str]:
    groups = _by_question(sweeps)
    tests = sum(max(len(sweep.not_run) for sweep in alike) for alike in groups)
    files = sum(max(len(sweep.not_imported) for sweep in alike) for alike in groups)
    counts = {"more test": tests, "test file": files}
    if left_out := [counted(number, noun) for noun, number in counts.items() if number]:
        return [f"{' and '.join(left_out)} did not fit in the time limit."]
    return []


def _by_question(sweeps: list[SweepAnswer]) -> list[list[SweepAnswer]]:
    """A test that ran on two hosts, or with two patches, is still one test."""
    groups: dict[str, list[SweepAnswer]] = {}
    for sweep in sweeps:
        groups.setdefault(sweep.question.key, []).append(sweep)
    return list(groups.values())
