"""Each verified patch as a series that `git am` applies to the recorded base."""

from console.errors import ConsoleError
from console.model.vocabulary import Colour, Outcome
from console.questions.table import kind_of
from console.run.store.runs import PatchFile
from console.run.store.state import RunState


def verified_patches(state: RunState) -> list[str]:
    """Those that achieved something and have nothing against them. Of a stack, only the top."""
    judgement = state.judgement
    useful = {answer.patch for answer in judgement.answers}
    if judgement.items:
        green = [item for item in judgement.items if item.colour is Colour.GREEN]
        useful = {i.patch for i in green if i.outcome in (Outcome.FIXED, Outcome.TEST_ADDED)}
    if winners := {answer.patch for answer in judgement.answers if answer.proves_a_claim}:
        useful = useful | winners if judgement.items else winners
    not_green = [answer for answer in judgement.answers if answer.colour is not Colour.GREEN]
    fell_short = {answer.patch for answer in not_green if answer.counts}
    # A patch low in a stack need not fix the bug, but what it breaks stays broken above it.
    harmful = {a.patch for a in not_green if a.counts and not kind_of(a.question).is_about_a_bug}

    verified = []
    below_verified = set()
    for patch in state.manifest.patches:
        stack = state.manifest.stack_up_to(patch.name)
        if patch.name in useful - fell_short and harmful.isdisjoint(stack):
            verified.append(patch.name)
            below_verified.update(stack[:-1])
    return [name for name in verified if name not in below_verified]


def series_of(state: RunState, name: str) -> bytes:
    """The patch, after the base patches and the patches that it lies on."""
    run = state.run
    applied = {patch.name for patch in state.manifest.patches if patch.commit}
    names: list[str | None] = [
        patch for patch in state.manifest.stack_up_to(name) if patch in applied
    ]
    if run.path_of(PatchFile(None)).exists():
        names.insert(0, None)
    files = [run.path_of(PatchFile(patch, is_series=True)) for patch in names]
    if not all(file.exists() for file in files):
        raise ConsoleError(
            f"{name} holds the value of a secret, so it was not stored. "
            "Take the secret out of the patch."
        )
    return b"".join(file.read_bytes() for file in files)
