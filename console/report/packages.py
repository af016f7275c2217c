"""Which packages a run's tests got, and how they differ between its sides and its variants."""

from console.model.events import PackagesFound
from console.model.job import Lane, ReleaseTree, tree_of
from console.model.requirements import normal_name, package_of
from console.run.store.state import RunState

Difference = tuple[str | None, str | None]  # on the base and on the other side; None if absent


def _found(state: RunState, lane: Lane) -> dict[str, PackagesFound]:
    return {tree: one for job in state.jobs_on(lane) for tree, one in job.evidence.packages.items()}


def versions_on_base(state: RunState, lane: Lane) -> dict[str, str]:
    """Those that `packages` names or brings."""
    base = _found(state, lane).get("")
    return base.versions if base else {}


def versions_to_show(state: RunState, lane: Lane) -> dict[str, str]:
    """Those that differ from another lane's, then those that the user has named."""
    own, job = versions_on_base(state, lane), state.jobs_on(lane)[0].job
    others = [versions_on_base(state, other) for other in state.lanes]
    names = [normal_name(question.bisected_package) for question in job.questions]
    names += map(package_of, job.host.variant.packages)
    names += [name for name in own if any(o.get(name, own[name]) != own[name] for o in others)]
    names += map(package_of, job.host.environment.packages)
    return {name: own[name] for name in names if name in own}


def differences(state: RunState, lane: Lane) -> dict[str, dict[str, Difference]]:
    """By the label of each side that has any, and by package. A bisection tells of its own."""
    found = _found(state, lane)
    base = found.pop("", None)
    if not base:
        return {}
    by_side = {}
    for tree, side in found.items():
        names = sorted({*base.versions, *side.in_layers})
        pairs = {name: (base.versions.get(name), side.versions.get(name)) for name in names}
        changed = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
        if changed and not isinstance(tree_of(tree), ReleaseTree):
            by_side[side.label] = changed
    return by_side
