"""Which GPUs the host has, and which of them the user has chosen."""

from __future__ import annotations

import os
import shutil
from typing import NamedTuple

from ...model.events import Device
from .table import VENDORS
from .tools import ToolFailed


class Inventory(NamedTuple):
    devices: list[Device]  # all of one vendor
    problem: str = ""  # a tool is here, but would not answer


def take_inventory() -> Inventory:
    problems = []
    for vendor in VENDORS.values():
        for program, list_devices in vendor.tools.items():
            if not shutil.which(program):
                continue
            try:
                if devices := list_devices():
                    return Inventory(devices)
            except (ToolFailed, OSError) as error:
                problems.append(str(error))
    return Inventory([], problem="; ".join(problems))


def visible(devices: list[Device]) -> list[Device]:
    """Those that a selector in the environment leaves, in its order."""
    if not devices:
        return []
    for selector in VENDORS[devices[0].vendor].selectors:
        if selector in os.environ:
            names = [name.strip() for name in os.environ[selector].split(",")]
            return [device for name in names for device in devices if is_named(device, name)]
    return devices


def count_selected() -> int:
    """How many devices the environment names, at least one. It needs no vendor's tool."""
    selectors = [selector for vendor in VENDORS.values() for selector in vendor.selectors]
    return max(len(os.environ.get(selector, "").split(",")) for selector in selectors)


def is_named(device: Device, name: str) -> bool:
    """By its number, by its card's, or by the start of its UUID."""
    if name in (device.number, device.card_number):
        return True
    return len(name) > 8 and device.uuid.startswith(name)
