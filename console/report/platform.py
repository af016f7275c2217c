"""What a run's tests ran on: the GPUs, and the frameworks that they loaded."""

from collections import Counter

from console.base.text import listed
from console.model.job import Lane
from console.model.requirements import split_release
from console.report.packages import differences, versions_to_show
from console.run.store.state import JobState, RunState

MAX_PACKAGES = 6


def gpus_of(state: RunState, lane: Lane) -> str:
    """Each model once, with its number and its driver."""
    described = [job.evidence.described for job in state.jobs_on(lane)]
    devices = {device for facts in described if facts for device in facts.devices}
    kinds = Counter(
        f"{device.model} (driver {device.driver})" if device.driver else device.model
        for device in sorted(devices)
    )
    if kinds:
        return ", ".join(kind if n == 1 else f"{n}× {kind}" for kind, n in kinds.items())
    # With this setting the console looks for none, and the tests may still find one.
    return "no GPU leased" if state.jobs_on(lane)[0].job.host.machine.devices == [] else "no GPU"


def frameworks_of(state: RunState, lane: Lane) -> dict[str, str]:
    """Each one's version. Where the sides load different ones, it says which side has which."""
    sides: dict[str, dict[str, dict[str, None]]] = {}  # by name, then by version
    for job in state.jobs_on(lane):
        for (name, version), labels in job.evidence.frameworks.items():
            own = {label: None for label in labels if not split_release(label.split()[-1])[0]}
            if own:  # a bisection tells of its releases itself
                sides.setdefault(name, {}).setdefault(version, {}).update(own)
    found = {}
    for name in sorted(sides, key=lambda name: (name != "torch", name == "numpy")):
        versions = sides[name]
        each = [f"{version} on {', '.join(labels)}" for version, labels in versions.items()]
        found[name] = next(iter(versions)) if len(versions) == 1 else " and ".join(each[:3])
    return found


def digests_of(jobs: list[JobState]) -> list[str]:
    """Shards may have got different images under one name."""
    described = filter(None, (job.evidence.described for job in jobs))
    return list(dict.fromkeys(facts.image for facts in described if facts.image))


def describe_image(jobs: list[JobState]) -> str:
    if not (image := jobs[0].job.host.machine.image):
        return ""
    digests = " and ".join(f"`{digest}`" for digest in digests_of(jobs)) or "digest unknown"
    return f"in the image `{image.partition('@sha256:')[0]}` ({digests})"


def describe_platform(state: RunState, lane: Lane) -> str:
    described = next(filter(None, (job.evidence.described for job in state.jobs_on(lane))), None)
    if described is None:
        return "nothing ran"
    facts = [gpus_of(state, lane)]
    frameworks = frameworks_of(state, lane)
    facts += [f"{name} {version}" for name, version in frameworks.items()]
    by_side = differences(state, lane)
    differing = [
        f"{name} {old or 'absent'} on base and {new or 'absent'} on {label}"
        for label, changed in by_side.items()
        for name, (old, new) in changed.items()
        if name not in frameworks
    ]
    told = set(frameworks).union(*by_side.values())
    others = [
        f"{n} {version}" for n, version in versions_to_show(state, lane).items() if n not in told
    ]
    facts += [listed(names, MAX_PACKAGES) for names in (differing, others) if names]
    if overlay := state.jobs_on(lane)[0].job.host.environment.overlay:
        facts.append(f"on a copy of the installed {overlay}")
    facts.append(f"Python {described.python}")
    if image := describe_image(state.jobs_on(lane)):
        facts.insert(1, image)
    if switches := [f"`{name}={value}`" for name, value in described.variables.items()]:
        facts.append(f"with {listed(switches, 8)}")
    return ", ".join(facts)
