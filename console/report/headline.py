"""A whole run in plain words, for a reader who knows none of the codes."""

from collections.abc import Iterator
from dataclasses import replace

from console.base.text import counted, listed, one_line, plain, short_hashes
from console.judge.answer import Answer, Layout
from console.judge.wording import MARKS
from console.model.job import Lane, split_question_key
from console.model.vocabulary import Colour, Find, Outcome, Reason, SweepClass
from console.questions.item.answer import ItemAnswer
from console.questions.measure.answer import MeasureAnswer
from console.questions.sweep import Sweep
from console.questions.sweep.answer import SweepAnswer
from console.questions.table import KINDS
from console.report.causes import causes_of, could_not_run, has_cause
from console.report.patch_series import verified_patches
from console.report.reach_text import on_reach, unexplained
from console.run.store.state import RunState

MAX_FINDINGS = 6
WORST_FIRST = [Colour.RED, Colour.UNDECIDED, Colour.CANCELLED, Colour.PENDING, Colour.GREEN]
NOT_GREEN = {
    Colour.RED: "Failing",
    Colour.UNDECIDED: "Undecided",
    Colour.CANCELLED: "Cancelled",
    Colour.PENDING: "Still running",
}
_Findings = tuple[tuple[Colour, str], ...]
_RED_BY_REASON: dict[Reason | None, str] = {
    Reason.STILL_FAILING: "still fails",
    Reason.XFAIL_AFTER: "still fails",
    Reason.SKIPPED_AFTER: "skips a test",
    Reason.MISSING_AFTER: "removes a test",
    Reason.BUILD_FAILED: "does not build",
    Reason.COMMAND_FAILED: "breaks the benchmark",
}
_GREEN_BY_OUTCOME = {
    Outcome.ALREADY_FIXED: "Already fixed",
    Outcome.TEST_ADDED: "New tests pass",
    Outcome.NOT_REPRODUCED: "Not reproduced",
}


def verdict(state: RunState) -> str:
    """A few words, such as `Breaks 1 test`."""
    answers = [answer for answer in state.judgement.answers if answer.counts]
    if state.colour is Colour.RED:
        words = ", ".join(_faults(answers)[:2]) or "fails"
        at_fault = {answer.patch for answer in answers if answer.colour is Colour.RED} - {None}
        if 0 < len(at_fault) < len(state.manifest.patches):
            words += f" ({len(at_fault)} of {len(state.manifest.patches)} patches)"
        return words[0].upper() + words[1:]
    if state.colour is Colour.UNDECIDED and could_not_run(state):
        return "Could not run"
    if state.colour is not Colour.GREEN:
        return NOT_GREEN[state.colour]
    outcomes = {answer.outcome for answer in answers if isinstance(answer, ItemAnswer)}
    word = next((w for one, w in _GREEN_BY_OUTCOME.items() if one in outcomes), "Nothing fails")
    if any(answer.proves_a_claim for answer in answers):
        word = "Verified"
    elif _only_sweeps_a_patch(state) or {a.layout for a in answers} == {Layout.CASES}:
        word = "No regression"
    return f"{word} (partial rerun)" if state.manifest.is_partial else word


def _faults(answers: list[Answer]) -> list[str]:
    faults = []
    broken: set[str] = set()
    has_a_fix = any(isinstance(answer, ItemAnswer) and answer.proves_a_claim for answer in answers)
    for answer in (answer for answer in answers if answer.colour is Colour.RED):
        newly_failing = {
            row.test
            for row in answer.rows()
            if row.reason is Reason.BROKEN_BY_PATCH
            or (row.verdict == SweepClass.NEW_FAILURE and row.colour is Colour.RED)
        }
        broken |= newly_failing
        if not answer.patch:
            faults.append("bug reproduced" if isinstance(answer, ItemAnswer) else "fails")
        elif fault := _RED_BY_REASON.get(answer.reason):
            faults.append("partly fixed" if has_a_fix and fault == "still fails" else fault)
        elif isinstance(answer, MeasureAnswer):
            faults.append(answer.fault)
        elif not newly_failing:
            faults.append(f"fails a {answer.question.kind}")
    if broken:
        faults.insert(0, f"breaks {counted(len(broken), 'test')}")
    return list(dict.fromkeys(faults))


def in_one_line(state: RunState) -> str:
    """For a terminal: the mark, the verdict and the overview."""
    return f"{MARKS[state.colour]} {verdict(state)}: {overview(state)}".replace("`", "")


def overview(state: RunState) -> str:
    return " ".join(findings(state))


def findings(state: RunState) -> list[str]:
    """What happened: any cause first, and then the worst. Names stand in backticks."""
    results: list[tuple[Colour, str]] = []
    if not (state.judgement.answers or state.judgement.has_standing):
        results.append((Colour.UNDECIDED, "No test ran, since the patch adds or changes none."))
    results += _on_results(state)
    if unexplained(state):
        results.append((Colour.UNDECIDED, _on_unreached(state)))
    results.sort(key=lambda finding: WORST_FIRST.index(finding[0]))
    sentences = [cause.sentence for cause in causes_of(state)] + [text for _, text in results]
    if winners := _winners(state):
        sentences.insert(len(sentences) - len(results), winners)
    if (more := len(sentences) - MAX_FINDINGS) > 1:
        sentences[MAX_FINDINGS:] = [f"The sections below have {more} more results."]
    if state.manifest.options.no_sweep:
        sentences.append("No other tests ran (`--no-sweep`), so the patch may still break some.")
    if left_out := state.manifest.variants_left_out:
        sentences.append(f"Not tried (`--variant`): {one_line(plain(listed(left_out)))}.")
    return sentences or ["Nothing had to run again."]


def _winners(state: RunState) -> str:
    """Of rival patches, a reviewer first wants to know which to take."""
    patches = state.manifest.patches
    if len(patches) < 2 or any(patch.on for patch in patches) or not state.is_over:
        return ""
    proven = {answer.patch for answer in state.judgement.answers if answer.proves_a_claim}
    names = [f"`{short_hashes(name)}`" for name in verified_patches(state) if name in proven]
    if not names or len(names) == len(patches) or state.colour is Colour.CANCELLED:
        return ""
    verb = "is" if len(names) == 1 else "are"
    return f"Of {len(patches)} patches, only {listed(names, 3)} {verb} verified."


def _on_unreached(state: RunState) -> str:
    reaches = state.judgement.reach
    if not all(reach.is_complete for reach in reaches):
        return "Whether any test ran the changed lines is unknown."
    if any(reach.has_run_a_line for reach in reaches):
        return "Part of the change ran in no passing test."
    return "No passing test ran a changed line."


def _on_results(state: RunState) -> list[tuple[Colour, str]]:
    """One for each patch and lane, unless they read alike. If all do, one for each kind."""
    patches = state.manifest.patches
    by_place: dict[tuple[str | None, Lane], list[Answer]] = {}
    for answer in sorted(_worth_telling(state), key=_urgency):
        patch = patches[0].name if len(patches) == 1 else answer.patch
        by_place.setdefault((patch, answer.lane), []).append(answer)
    by_patch: dict[tuple[_Findings, str | None], list[Answer]] = {}
    for (patch, _), answers in by_place.items():
        by_patch.setdefault((tuple(_on_kinds(answers)), patch), []).extend(answers)
    by_lanes: dict[tuple[_Findings, frozenset[Lane]], list[Answer]] = {}
    for (texts, _), answers in by_patch.items():
        by_lanes.setdefault((texts, frozenset(a.lane for a in answers)), []).extend(answers)
    findings: list[tuple[Colour, str]] = []
    for (texts, _), alike in by_lanes.items():
        if place := _place_of(state, alike):
            joined = " ".join(text for _, text in texts)
            findings.append((texts[0][0], f"{place[0].upper()}{place[1:]}: {joined}"))
        else:
            findings += texts
    return findings


def _worth_telling(state: RunState) -> list[Answer]:
    """Those that count, and those of a beaten rival, which would otherwise seem to be as good."""
    answers, patches = state.judgement.answers, state.manifest.patches
    stacked = {name for patch in patches if patch.on for name in (patch.name, patch.on)}
    counting = {(answer.question.key, answer.patch) for answer in answers if answer.counts}

    def is_beaten(answer: Answer) -> bool:
        is_a_rival = answer.patch is not None and answer.patch not in stacked
        return is_a_rival and (answer.question.key, answer.patch) not in counting

    told = [answer for answer in answers if answer.counts or is_beaten(answer) or not counting]
    # A lower part of a stack is worth a line only if it achieves something, or does harm.
    quiet = {patch.on for patch in patches if patch.on}
    quiet -= {a.patch for a in told if a.proves_a_claim or a.colour is not Colour.GREEN}
    told = [answer for answer in told if answer.patch not in quiet] or told
    return [answer for answer in told if not has_cause(answer)]


def _colour_of(answer: Answer) -> Colour:
    return answer.colour if answer.counts else Colour.GREEN


def _urgency(answer: Answer) -> tuple[int, bool]:
    return WORST_FIRST.index(_colour_of(answer)), not answer.proves_a_claim


def _on_kinds(answers: list[Answer]) -> Iterator[tuple[Colour, str]]:
    for name in dict.fromkeys(answer.question.kind for answer in answers):
        own = [answer for answer in answers if answer.question.kind == name]
        yield _colour_of(own[0]), KINDS[name].summarise([_less_items(a, answers) for a in own])


def _less_items(answer: Answer, others: list[Answer]) -> Answer:
    """A sweep also runs an item's tests. Told twice, one test would sound like two."""
    if not isinstance(answer, SweepAnswer):
        return answer
    items = [item for item in others if isinstance(item, ItemAnswer)]
    told = {test: item.outcome.value for item in items for test in item.deciding_tests}
    changes = [
        change
        for change in answer.changes
        if change.test not in told
        or not (change.colour is Colour.GREEN or told[change.test] == change.sweep_class)
    ]
    return replace(answer, changes=changes)


def _place_of(state: RunState, answers: list[Answer]) -> str:
    """Their patches and hosts, unless those are all of the run's."""
    patches = list(dict.fromkeys(f"`{short_hashes(a.patch)}`" for a in answers if a.patch))
    lanes = list(dict.fromkeys(f"`{answer.lane}`" for answer in answers))
    words = []
    if 0 < len(patches) < len(state.manifest.patches):
        words.append(f"with {listed(patches, 3)}")
    if len(lanes) < len(state.lanes):
        words.append(f"on {listed(lanes, 3)}")
    return " ".join(words)


def on_scope(state: RunState) -> list[str]:
    """How far the verdict goes. Names stand in backticks."""
    sentences = on_reach(state)
    if recorded := state.recorded:
        outcomes = f" ({recorded.in_words})" if recorded.outcomes else ""
        sentences.insert(
            0,
            f"This run was recorded as {recorded.status}{outcomes}. "
            "The verdict above reads the same evidence by today's rules.",
        )
    if state.colour is Colour.GREEN and _only_sweeps_a_patch(state):
        scope = "This shows no regression in the tests that ran, not a fix."
        sentences.insert(0, f"{scope} {_how_to_show_a_fix(state)}")
    return sentences


def _how_to_show_a_fix(state: RunState) -> str:
    sweeps = [answer for answer in state.judgement.answers if isinstance(answer, SweepAnswer)]
    for change in (change for sweep in sweeps for change in sweep.changes):
        if change.sweep_class is SweepClass.NEWLY_PASSING:
            if any(q.find is Find.NEWLY_PASSING for job in state.jobs for q in job.job.questions):
                return f"`{change.test}` turned to passing, but further runs did not prove a fix."
            return f"To prove a fix, name `{change.test}` to `console verify`, or in an item."
    return "To show a fix, add or name a test that fails without the patch."


def _only_sweeps_a_patch(state: RunState) -> bool:
    """A rerun may have left the items out."""
    kinds = {split_question_key(key)[0] for key in state.left_out}
    kinds |= {answer.question.kind for answer in state.judgement.answers}
    is_swept = any(answer.patch for answer in state.judgement.of_kind(Sweep.name))
    if any(answer.proves_a_claim for answer in state.judgement.answers):
        return False
    return is_swept and not any(KINDS[kind].is_about_a_bug for kind in kinds)
