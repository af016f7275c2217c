"""Which GPUs the host has."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...model.events import Device
from ...protocol.entry import TOOLS_VARIABLE
from .table import VENDORS
from .tools import ToolFailed


class Inventory(NamedTuple):
    devices: list[Device]  # of every vendor
    problems: dict[str, str]  # by vendor: its tool is here, but would not answer

    @property
    def problem(self) -> str:
        return "; ".join(self.problems.values())

    def cards_of(self, vendor: str) -> list[Device]:
        return [device for device in self.devices if device.vendor == vendor]


def take_inventory(vendors: Iterable[str] = VENDORS) -> Inventory:
    inventory = Inventory([], {})
    for vendor in vendors:
        failures = []
        for program, list_devices in VENDORS[vendor].tools.items():
            try:
                if shutil.which(program) and (devices := list_devices()):
                    inventory.devices.extend(_without_shared_names(devices))
                    break
            except (ToolFailed, OSError) as error:
                failures.append(str(error))
        else:
            if failures:
                inventory.problems[vendor] = "; ".join(failures)
            elif tool := _only_outside_image(VENDORS[vendor].tools):
                inventory.problems[vendor] = f"The host has {tool}, but its image does not"
    return inventory


def _only_outside_image(tools: Collection[str]) -> str:
    """The tests would then use a card with no lease."""
    if any(map(shutil.which, tools)):
        return ""
    return next((tool for tool in os.environ.get(TOOLS_VARIABLE, "").split() if tool in tools), "")


def _without_shared_names(devices: list[Device]) -> list[Device]:
    """The partitions of a card may share its UUID and address, which then name none of them."""
    uuids, addresses = [device.uuid for device in devices], [device.pci for device in devices]
    devices = [
        device._replace(uuid="") if uuids.count(device.uuid) > 1 else device for device in devices
    ]
    return [
        device._replace(pci="") if addresses.count(device.pci) > 1 and not device.uuid else device
        for device in devices
    ]
