"""AMD's GPUs as the runtime finds them: the nodes of the kernel's driver that it may open."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from ...model.events import Device

NODES = Path("/sys/class/kfd/kfd/topology/nodes")
RENDER_FILES = Path("/dev/dri")


def runtime_uuid(unique_id: str) -> str:
    """A card's id as the runtime spells it. Empty if it has none."""
    found = re.fullmatch(r"(?:0x|gpu-)([\da-f]{1,16})", unique_id.lower())
    return f"GPU-{int(found[1], 16):016x}" if found and int(found[1], 16) else ""


def as_the_runtime_sees(devices: list[Device]) -> list[Device]:
    """In a container, the tools also list cards that were not passed in, and the runtime does not.

    The devices stay as they are unless each node is at the address of just one of them.
    """
    nodes = _usable_nodes()
    addresses = [device.pci for device in devices]
    if not nodes or any(addresses.count(pci) != 1 for pci in nodes):
        return devices
    order = list(nodes)
    return [
        device._replace(runtime_number=str(order.index(device.pci)), uuid=nodes[device.pci])
        for device in devices
        if device.pci in nodes
    ]


def _usable_nodes() -> dict[str, str]:
    """Each one's UUID by its PCI address, in the runtime's order."""
    nodes = {}
    for folder in sorted(NODES.glob("[0-9]*"), key=lambda path: int(path.name)):
        with contextlib.suppress(OSError, KeyError):  # a container may not read the others
            pairs = re.findall(r"(?m)^(\w+) (\d+)$", (folder / "properties").read_text())
            node = {name: int(value) for name, value in pairs}
            render_file = RENDER_FILES / f"renderD{node['drm_render_minor']}"
            if node["simd_count"] and os.access(render_file, os.R_OK | os.W_OK):
                bus, slot = divmod(node["location_id"], 256)
                pci = f"{node.get('domain', 0):04x}:{bus:02x}:{slot // 8:02x}.{slot % 8}"
                if pci in nodes:  # partitions, which an old driver does not tell apart
                    return {}
                nodes[pci] = runtime_uuid(hex(node.get("unique_id", 0)))
    return nodes
