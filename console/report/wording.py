"""The words for a whole run, which every view shares. Each answer brings its own."""

from console.model.events import Device
from console.model.vocabulary import Colour, Outcome
from console.questions.table import KINDS
from console.run.store.state import RunState

_NOT_GREEN = {
    Colour.RED: "Not verified",
    Colour.UNDECIDED: "Undecided",
    Colour.CANCELLED: "Cancelled",
    Colour.PENDING: "Still running",
}


def verdict(state: RunState) -> str:
    if state.colour is Colour.RED and not state.manifest.patches:
        return "Fails"
    if state.colour is not Colour.GREEN:
        return _NOT_GREEN[state.colour]
    has_fix = any(item.counts and item.outcome is Outcome.FIXED for item in state.judgement.items)
    word = "Verified" if has_fix else "Nothing fails"
    if state.manifest.is_partial:
        return f"{word} (partial rerun)"
    return word


def overview(state: RunState) -> str:
    """Such as `2 FIXED. Sweep: no new failure.`"""
    sentences = []
    for name, kind in KINDS.items():
        if answers := state.judgement.of_kind(name):
            sentences.append(kind.summarise(answers))
    return ". ".join(sentences) + "."


def describe_device(device: Device) -> str:
    text = f"GPU {device.number}, {device.model}"
    if device.allowed_tiles:
        text += f", tile {device.allowed_tiles}"
    if device.driver:
        text += f", driver {device.driver}"
    return text
