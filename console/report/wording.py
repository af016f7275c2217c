"""The words for a whole run, which every view shares. Each answer brings its own."""

from console.base.text import counted, listed, one_line, plain
from console.judge.answer import Layout
from console.judge.wording import MARKS
from console.model.events import Device
from console.model.job import FileChange, split_question_key
from console.model.vocabulary import Colour, Find, SweepClass
from console.questions.sweep import Sweep
from console.questions.sweep.answer import SweepAnswer
from console.questions.table import KINDS
from console.report.reach_text import on_reach
from console.run.store.state import RunState

NOT_GREEN = {
    Colour.RED: "Not verified",
    Colour.UNDECIDED: "Undecided",
    Colour.CANCELLED: "Cancelled",
    Colour.PENDING: "Still running",
}


def verdict(state: RunState) -> str:
    if state.colour is Colour.RED and not state.manifest.patches:
        return "Fails"
    if state.colour is not Colour.GREEN:
        return NOT_GREEN[state.colour]
    answers = [answer for answer in state.judgement.answers if answer.counts]
    word = "Nothing fails"
    if any(answer.proves_a_claim for answer in answers):
        word = "Verified"
    elif _only_sweeps_a_patch(state) or {a.layout for a in answers} == {Layout.CASES}:
        word = "No regression"
    if state.manifest.is_partial:
        return f"{word} (partial rerun)"
    return word


def in_one_line(state: RunState) -> str:
    """For a terminal: the mark, the verdict and the overview."""
    return f"{MARKS[state.colour]} {verdict(state)}: {overview(state)}"


def overview(state: RunState) -> str:
    """Such as `2 FIXED. Sweep: no new failure.`"""
    sentences = []
    for name, kind in KINDS.items():
        if answers := state.judgement.of_kind(name):
            sentences.append(kind.summarise(answers))
    if not (sentences or state.judgement.has_standing):
        sentences.append("No test ran, since the patch adds or changes none")
    if state.manifest.options.no_sweep:
        sentences.append(
            "No sweep ran (`--no-sweep`), so nothing shows that other tests still pass"
        )
    if left_out := state.manifest.variants_left_out:
        sentences.append(f"Not tried (`--variant`): {one_line(plain(listed(left_out)))}")
    if state.judgement.unreached:
        is_known = all(reach.is_complete for reach in state.judgement.reach)
        has_run = any(reach.has_run_a_line for reach in state.judgement.reach)
        unreached = "Part of the change never ran" if has_run else "No changed line ran"
        sentences.append(unreached if is_known else "Reach is unknown")
    return ". ".join(sentences or ["Nothing had to run again"]) + "."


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
            return f"To prove one, name `{change.test}` to `console verify`, or in an item."
    return "A fix needs an item: a test that fails without the patch."


def _only_sweeps_a_patch(state: RunState) -> bool:
    """A rerun may have left the items out."""
    kinds = {split_question_key(key)[0] for key in state.left_out}
    kinds |= {answer.question.kind for answer in state.judgement.answers}
    is_swept = any(answer.patch for answer in state.judgement.of_kind(Sweep.name))
    if any(answer.proves_a_claim for answer in state.judgement.answers):
        return False
    return is_swept and not any(KINDS[kind].is_about_a_bug for kind in kinds)


def changed_lines(files: list[FileChange]) -> str:
    return f"+{sum(file.added for file in files)} −{sum(file.removed for file in files)}"


def describe_size(files: list[FileChange]) -> str:
    return f"{counted(len(files), 'file')}, {changed_lines(files)}"


def describe_device(device: Device) -> str:
    text = f"GPU {device.number}, {device.model}"
    if device.allowed_tiles:
        text += f", tile {device.allowed_tiles}"
    if device.driver:
        text += f", driver {device.driver}"
    return text
