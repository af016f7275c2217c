"""A probed host in words, and as JSON."""

from typing import Any

from console.report.json_summary import device_data
from console.report.markdown_context import describe_device
from console.run.hosts import Probe


def describe_probe(probe: Probe) -> list[str]:
    if probe.error:
        return [f"{'not ready' if probe.reachable else 'unreachable'}: {probe.error}"]
    tools = f"Python {probe.python}, pytest {probe.pytest or 'absent'}"
    lines = [f"{'ready' if probe.ready else 'not ready'}: {tools}" + ("" if probe.devices else ", no GPU")]
    for device in probe.devices:
        use = f"held by {device.holder}" if device.holder else "in use outside the console" if device.busy else "free"
        lines.append(f"{describe_device(device)}: {use}")
    return lines + ([probe.note] if probe.note else [])


def probe_data(probe: Probe) -> dict[str, Any]:
    devices = [{**device_data(d), "busy": d.busy, "holder": d.holder or None} for d in probe.devices]
    return {**probe._asdict(), "error": probe.error or None, "devices": devices}
