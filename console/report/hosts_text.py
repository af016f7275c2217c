"""A probed host in words, and as JSON."""

from console.judge.answer import Json
from console.model.events import Device
from console.report.json_summary import device_json
from console.report.wording import describe_device
from console.run.control.probe import Probe


def describe_probe(probe: Probe) -> list[str]:
    if not probe.is_reachable:
        return [f"unreachable: {probe.error}"]
    if probe.error:
        return [f"not ready: {probe.error}"]
    state = "ready" if probe.is_ready else "not ready"
    lines = [f"{state}: Python {probe.python}, pytest {probe.pytest or 'absent'}"]
    if not probe.devices:
        lines[0] += ", no GPU"
    lines += [f"{describe_device(device)}: {_use_of(device)}" for device in probe.devices]
    if probe.note:
        lines.append(probe.note)
    return lines


def _use_of(device: Device) -> str:
    if device.holder:
        return f"held by {device.holder}"
    if device.busy:
        return "in use outside the console"
    return "free"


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
            {**device_json(device), "busy": device.busy, "holder": device.holder or None}
            for device in probe.devices
        ],
        "note": probe.note,
    }
