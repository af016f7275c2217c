"""Each verified patch as a series that `git am` applies to the recorded base."""

from console.errors import ConsoleError
from console.evidence.inquiry import GREEN
from console.run.state import RunState


def verified_patches(state: RunState) -> list[str]:
    """Those that achieved something, and against which nothing counts. Only the top of a stack is listed."""
    judged = state.judgement
    spoiled = {result.patch for result in judged.results if result.colour != GREEN and not result.excuse}
    useful = {item.patch for item in judged.items if item.outcome in ("FIXED", "TEST_ADDED") and item.colour == GREEN}
    useful = useful if judged.items else {result.patch for result in judged.results}
    harmful = {r.patch for r in judged.results if r.unit.kind != "item" and r.colour != GREEN}
    names = [
        p.name
        for p in state.manifest.patches
        if p.name in useful - spoiled and harmful.isdisjoint(_chain(state, p.name))
    ]
    return [name for name in names if not any(name in _chain(state, other)[:-1] for other in names)]


def _chain(state: RunState, name: str) -> list[str]:
    below = next(patch.on for patch in state.manifest.patches if patch.name == name)
    return [*(_chain(state, below) if below else []), name]


def series_of(state: RunState, name: str) -> bytes:
    """The patch, after the base patches and the parts that it lies on."""
    applied = {patch.name for patch in state.manifest.patches if patch.commit}
    parts: list[str | None] = [None] if state.run.patch_file(None, "diff").exists() else []
    files = [state.run.patch_file(part, "mbox") for part in parts + [p for p in _chain(state, name) if p in applied]]
    if not all(file.exists() for file in files):
        raise ConsoleError(
            f"{name} holds the value of a secret, so it was not stored. Take the secret out of the patch."
        )
    return b"".join(file.read_bytes() for file in files)
