"""A probed host in words, and as JSON."""

import re

from console.base.text import listed
from console.judge.answer import Json
from console.model.events import Device
from console.protocol.calls import DeviceCheck
from console.report.json_summary import device_json
from console.report.rentals_text import describe_rental, rental_json
from console.report.wording import describe_device
from console.run.control.probe import Probe

_FINDINGS = {True: "confirmed", False: "WRONG", None: "not confirmed"}


def describe_probe(probe: Probe) -> list[str]:
    return [*_describe_host(probe), *map(describe_rental, probe.rentals)]


def describe_for_setup(probe: Probe) -> str:
    """Whether it is ready shows only later."""
    text = "\n  ".join(describe_probe(probe._replace(gets_pytest=False)))
    return f"{probe.name}: " + (text if probe.error else re.sub("^(not )?ready: ", "", text))


def _describe_host(probe: Probe) -> list[str]:
    if probe.on_demand:
        return [f"gets a machine for each run, {probe.on_demand}", *filter(None, [probe.note])]
    if not probe.is_reachable:
        return [f"unreachable: {probe.error}"]
    if probe.error:
        return [f"not ready: {probe.error}"]
    pytest = probe.pytest or ("from `packages`" if probe.gets_pytest else "absent")
    state = "ready" if probe.is_ready else "not ready"
    lines = [f"{state}: Python {probe.python}, pytest {pytest}"]
    if not probe.devices:
        lines[0] += ", GPUs unknown" if probe.lacks_inventory else ", no GPU"
    if probe.checks is not None:
        import importlib.metadata  # slow, and the app imports this module as it starts

        version = importlib.metadata.version("patch-console")
        lines.append(f"patch-console {version}; {probe.system}; {probe.executable}")
    checks = {check.device.vendor + check.device.number: check for check in probe.checks or []}
    has_one_vendor = len({device.vendor for device in probe.devices}) == 1
    for device in probe.devices:
        vendor = "" if has_one_vendor else f"{device.vendor} "
        lines.append(f"{vendor}{describe_device(device)}: {use_of(device)}")
        if check := checks.get(device.vendor + device.number):
            lines += [f"  {line}" for line in _describe_check(check)]
    for word, jobs in (("at work", probe.working), ("waiting", probe.waiting)):
        if jobs:
            lines.append(f"{word}: {listed(jobs)}")
    if probe.note:
        lines.append(probe.note)
    return lines


def _describe_check(check: DeviceCheck) -> list[str]:
    device = check.device
    facts = [
        device.uuid,
        device.pci and f"PCI {device.pci}",
        f"{device.tiles} tiles" if device.tiles > 1 else "",
        check.torch and f"torch {check.torch}",
    ]
    variables = " ".join(f"{name}={value}" for name, value in check.variables.items())
    lines = [
        ", ".join(filter(None, facts)),
        variables and f"pinned with {variables}",
        f"{_FINDINGS[check.is_right]}: {check.finding}",
    ]
    return list(filter(None, lines))


def use_of(device: Device) -> str:
    if device.problem:
        return device.problem
    if device.holder:
        return f"held by {device.holder}"
    if device.busy:
        return "in use outside the console"
    return "free, integrated" if device.is_integrated else "free"


def probe_json(probe: Probe) -> Json:
    return {
        "name": probe.name,
        "reachable": probe.is_reachable,
        "error": probe.error or None,
        "hostname": probe.hostname,
        "python": probe.python,
        "executable": probe.executable,
        "pytest": probe.pytest,
        "devices": [
            {
                **device_json(device),
                "busy": device.busy,
                "holder": device.holder or None,
                "problem": device.problem or None,
                "integrated": device.is_integrated,
            }
            for device in probe.devices
        ],
        "working": probe.working,
        "waiting": probe.waiting,
        "note": probe.note,
        "ready": probe.is_ready,
        "on_demand": bool(probe.on_demand),
        "machines": list(map(rental_json, probe.rentals)),
        "checks": None if probe.checks is None else list(map(_check_json, probe.checks)),
    }


def _check_json(check: DeviceCheck) -> Json:
    return {
        **device_json(check.device),
        "confirmed": check.is_right,
        "finding": check.finding,
        "variables": check.variables,
        "torch": check.torch or None,
    }
