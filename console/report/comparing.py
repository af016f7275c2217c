"""Chooses what a run, or each run of a batch, is compared with."""

import os

from console.model.vocabulary import Colour
from console.report.changes import Change, changes_between, runs_before
from console.report.changes_text import Comparison
from console.run.store.batches import BatchState
from console.run.store.index.listing import list_runs
from console.run.store.state import RunState


def compare_runs(was: RunState | None, now: RunState) -> Comparison:
    """With no `was`, against its recipe's run before."""
    earlier = [was] if was else runs_before(now, list_runs().runs)
    return _comparison(now.manifest.heading, earlier, now)


def compare_batches(was: BatchState | None, now: BatchState) -> list[Comparison]:
    listing = [] if was else list_runs().runs
    old = {os.path.realpath(member.member.path): member for member in was.members} if was else {}
    comparisons = []
    for member, state in now.members:
        before = old.pop(os.path.realpath(member.path), None)
        if state is None:  # told every time, since its results are unknown for as long
            broken = Change(
                "recipe", member.name, before and before.colour, "broken", is_result=True
            )
            change = broken._replace(detail=member.error, colour=Colour.UNDECIDED)
            comparisons.append(Comparison(member.name, None, None, [change]))
        elif member.is_kept and not before:
            continue
        elif before and before.state:
            comparisons.append(_comparison(member.name, [before.state], state))
        else:
            comparisons.append(_comparison(member.name, runs_before(state, listing), state))
    for gone in old.values():
        change = Change("recipe", gone.member.name, gone.colour, None, is_result=True)
        comparisons.append(Comparison(gone.member.name, gone.member.run or None, None, [change]))
    return comparisons


def _comparison(recipe: str, earlier: list[RunState], now: RunState) -> Comparison:
    for state in (*earlier, now):
        state.refuse_unless_over()
    was_run = earlier[0].run.id if earlier else None
    return Comparison(recipe, was_run, now.run.id, changes_between(earlier, now))
