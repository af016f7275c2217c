"""For `console hosts --check`: asks torch which card it gets when it is pinned as a test is.

It allocates nothing on a device, and leaves those alone that a run has leased.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any

from ...base.locks import shared_folder, user_name
from ...base.text import one_line, shorten
from ...model.events import Device
from ...protocol.calls import DeviceCheck
from ..job.interpreter import HOSTS_PYTHON
from .leases import lease_on
from .slots import pinned
from .table import VENDORS
from .tools import ToolFailed, ask

TORCH_SECONDS = 180
_MARK = "patch-console check: "
_ASK_TORCH = f"""
import json, sys
sys.path[:] = filter(None, sys.path)
seen = {{}}
try:
    import torch
    seen["torch"] = str(getattr(torch, "__version__", "unknown"))
    builds = getattr(torch, "version", None)
    seen["is_for_it"] = bool(getattr(builds, sys.argv[2], builds is None))
    backend = getattr(torch, sys.argv[1], None)
    seen["count"] = backend.device_count() if seen["is_for_it"] and backend else 0
    if seen["count"]:
        card = backend.get_device_properties(0)
        for name in ("name", "uuid", "pci_domain_id", "pci_bus_id", "pci_device_id"):
            seen[name] = str(getattr(card, name, ""))
except Exception as error:
    if not (isinstance(error, ModuleNotFoundError) and error.name == "torch"):
        seen["error"] = type(error).__name__ + ": " + str(error)
print("\\n{_MARK}" + json.dumps(seen))
"""


def check_devices(devices: list[Device], lock_dir: str) -> list[DeviceCheck]:
    return [_check(device, devices, lock_dir) for device in devices]


def _check(device: Device, devices: list[Device], lock_dir: str) -> DeviceCheck:
    if device.problem:
        return DeviceCheck(device, is_right=False, finding=f"it {device.problem}")
    vendor = VENDORS[device.vendor]
    cards = [other for other in devices if other.vendor == device.vendor]
    variables = vendor.pin([device], cards, os.environ)
    unchecked = DeviceCheck(device, is_right=None, finding="", variables=variables)
    shared_folder(lock_dir)
    lease = lease_on(device, lock_dir)
    if not lease.take(f"{user_name()} (console hosts --check)"):
        return unchecked._replace(finding=f"it is held by {lease.holder()}")
    python = HOSTS_PYTHON.executable
    argv = [python, "-B", "-c", _ASK_TORCH, vendor.torch_backend, vendor.torch_build]
    try:
        reply = ask(*argv, env=pinned(dict(os.environ), [device], cards), seconds=TORCH_SECONDS)
    except ToolFailed as error:
        return unchecked._replace(is_right=False, finding=str(error))
    finally:
        lease.release()
    if found := re.search(f"(?m)^{_MARK}(.*)", reply.text):
        seen = json.loads(found[1])
    else:
        seen = {"error": f"exit code {reply.code}: {reply.text[-300:]}"}
    is_right, finding = compare(device, cards, seen)
    return unchecked._replace(is_right=is_right, finding=finding, torch=seen.get("torch", ""))


def compare(device: Device, cards: list[Device], seen: dict[str, Any]) -> tuple[bool | None, str]:
    """Whether torch got this device, and how that is known."""
    if "error" in seen:
        return False, f"torch failed: {shorten(one_line(seen['error']), 400)}"
    if "torch" not in seen:
        return None, "this Python has no torch"
    if not seen["is_for_it"]:
        return None, "this torch is not built for it"
    if not 0 < seen["count"] <= device.tiles:
        return False, f"torch sees {seen['count']} GPUs"

    address = ""
    place = [seen[f"pci_{part}_id"] for part in ("domain", "bus", "device")]
    if all(map(str.isdigit, place)):
        address = "{:04x}:{:02x}:{:02x}".format(*map(int, place))
    got = ", ".join(filter(None, [seen["name"], seen["uuid"], address]))
    by_uuid = [card for card in cards if _is_same_uuid(card.uuid, seen["uuid"])]
    by_address = [card for card in cards if address and card.pci.startswith(address)]
    by_model = [card for card in cards if card.model == seen["name"]]
    for matches, how in ((by_uuid, "UUID"), (by_address, "PCI address"), (by_model, "model")):
        if matches == [device]:
            return True, f"torch gets {got}; the {how} is the same"
        if matches and device not in matches:
            return False, f"torch gets {got}, which is GPU {matches[0].number}"
        if how == "PCI address" and _differs(device, seen["uuid"], address):
            return False, f"torch gets {got}, which is none of those listed"
    return None, f"torch gets {got}, which does not tell one card from another"


def _differs(device: Device, uuid: str, address: str) -> bool:
    """Only NVIDIA's whole cards are sure to have one UUID everywhere."""
    has_other_address = bool(address and device.pci) and not device.pci.startswith(address)
    is_comparable = len(device.uuid) == len("GPU-") + len(uuid) and device.uuid.startswith("GPU-")
    return has_other_address or (is_comparable and not _is_same_uuid(device.uuid, uuid))


def _is_same_uuid(of_tool: str, of_torch: str) -> bool:
    ours, theirs = (
        re.sub(r"^(gpu|mig)-|-", "", spelling.lower()) for spelling in (of_tool, of_torch)
    )
    if not (ours and theirs):
        return False
    # xpu-smi prints the bytes backwards, and the last counts tiles. HIP has the digits as text.
    backwards = "".join(reversed(re.findall("..", ours)))
    is_intels = len(ours) == len(theirs) and backwards[:-2] == theirs[:-2]
    return theirs in (ours, ours.encode().hex()) or is_intels
