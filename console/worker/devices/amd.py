"""AMD's GPUs, through `amd-smi` or the older `rocm-smi`.

Those tools number cards by PCI address, and the runtime by their nodes in the kernel's driver.
"""

from __future__ import annotations

import re
from typing import Any

from ...model.events import Device
from . import amd_kernel
from .tools import (
    ToolReply,
    ask,
    ask_for_details,
    cell,
    is_on_the_bus,
    json_in,
    megahertz,
    pci_address,
)
from .vendor import BUSY_FROM_BYTES, Env, Vendor, names_in, picked

_ROCR, _HIP, _CUDA = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
_PCI_VENDOR = "0x1002"
_NO_CARD = re.compile(r"No AMD GPUs|Unable to detect any GPU", re.IGNORECASE)
_NO_DRIVER = re.compile(r"Drivers? not (initialized|loaded)|not found in modules", re.IGNORECASE)
_INTEGRATED = re.compile(r"gfx(90[29c]|103[3567]|1103|115\d)")


def _ask_amd_smi() -> list[Device]:
    static = ask("amd-smi", "static", "--json")
    if not parse_amd_smi(static.text):
        return _none_unless_failed(static)
    metric = ask_for_details("amd-smi", "metric", "--mem-usage", "--json")
    listing = ask_for_details("amd-smi", "list", "-e", "--json")
    if not _by_number(listing):  # before ROCm 6.4 it has no -e
        listing = ask_for_details("amd-smi", "list", "--json")
    return amd_kernel.as_the_runtime_sees(parse_amd_smi(static.text, metric, listing))


def _none_unless_failed(reply: ToolReply) -> list[Device]:
    is_empty = not reply.code and json_in(reply.text) in ([], {}, {"gpu_data": []})
    has_no_driver = _NO_DRIVER.search(reply.text) and not is_on_the_bus(_PCI_VENDOR)
    if is_empty or has_no_driver or _NO_CARD.search(reply.text):
        return []
    raise reply.failure()


def parse_amd_smi(static: str, metric: str = "", listing: str = "") -> list[Device]:
    metrics, names = _by_number(metric), _by_number(listing)
    devices = []
    nodes = []
    for number, card in _by_number(static).items():
        megabytes = cell(metrics, number, "mem_usage", "used_vram", "value")
        unique_id = cell(names, number, "hip_uuid") or cell(card, "asic", "asic_serial")
        device = Device(
            vendor=VENDOR.name,
            number=number,
            model=cell(card, "asic", "market_name") or "AMD GPU",
            driver=_version(
                cell(card, "driver", "version") or cell(card, "driver", "driver_version")
            ),
            uuid=amd_kernel.runtime_uuid(unique_id) or cell(names, number, "uuid"),
            busy=megabytes.isdigit() and int(megabytes) << 20 >= BUSY_FROM_BYTES,
            pci=pci_address(cell(names, number, "bdf") or cell(card, "bus", "bdf")),
            is_integrated=bool(
                _INTEGRATED.fullmatch(cell(card, "asic", "target_graphics_version"))
            ),
        )
        devices.append(device)
        nodes.append(cell(names, number, "hip_id") or cell(names, number, "node_id"))
    return _in_order_of(nodes, devices)


def _version(driver: str) -> str:
    """For the driver that comes with the kernel, amd-smi gives the kernel's whole banner."""
    found = re.match(r"Linux ?version ?([^\s(]+)", driver)
    return found[1] if found else driver


def _by_number(text: str) -> dict[str, Any]:
    """Newer versions of amd-smi wrap their list in `gpu_data`."""
    cards = json_in(text)
    if isinstance(cards, dict):
        cards = cards.get("gpu_data")
    return {str(c["gpu"]): c for c in cards or [] if isinstance(c, dict) and "gpu" in c}


def _ask_rocm_smi() -> list[Device]:
    shown = ["--showproductname", "--showdriverversion", "--showuniqueid", "--showbus"]
    reply = ask("rocm-smi", *shown, "--showmeminfo", "vram", "--json")
    return amd_kernel.as_the_runtime_sees(parse_rocm_smi(reply.text) or _none_unless_failed(reply))


def parse_rocm_smi(text: str) -> list[Device]:
    found = json_in(text)
    if not isinstance(found, dict):
        return []
    tables = {}
    for name, table in found.items():  # the case of the keys varies between versions
        if isinstance(table, dict):
            tables[name] = {key.lower(): value for key, value in table.items()}
    devices = []
    nodes = []
    for name, card in tables.items():
        if not re.fullmatch(r"card\d+", name):
            continue
        used = cell(card, "vram total used memory (b)")
        device = Device(
            vendor=VENDOR.name,
            number=name.removeprefix("card"),
            model=cell(card, "card series") or cell(card, "device name") or "AMD GPU",
            driver=cell(tables, "system", "driver version"),
            uuid=amd_kernel.runtime_uuid(cell(card, "unique id")),
            busy=used.isdigit() and int(used) >= BUSY_FROM_BYTES,
            pci=pci_address(cell(card, "pci bus")),
            is_integrated=bool(_INTEGRATED.fullmatch(cell(card, "gfx version"))),
        )
        devices.append(device)
        nodes.append(cell(card, "node id"))
    return _in_order_of(nodes, devices)


def _in_order_of(nodes: list[str], devices: list[Device]) -> list[Device]:
    """Gives each its runtime's number, if the tool has told every card's node."""
    if len(set(nodes)) < len(nodes) or not all(map(str.isdigit, nodes)):
        return devices
    order = sorted(nodes, key=int)
    return [
        device._replace(runtime_number=str(order.index(n))) for device, n in zip(devices, nodes)
    ]


def _runtime_number(device: Device) -> str:
    return device.runtime_number or device.number


def _narrow(cards: list[Device], env: Env) -> list[Device]:
    """ROCr's selector comes first. HIP's, or else CUDA's, counts what that has left."""
    left = sorted(cards, key=lambda card: int(_runtime_number(card)))
    numbers = list(map(_runtime_number, left))
    for selector in (_ROCR, _HIP if _HIP in env else _CUDA):
        if selector in env:
            by_name = {card.uuid.lower(): [card] for card in left if card.uuid}
            by_name |= {number: [card] for number, card in zip(numbers, left)}
            left = picked([by_name.get(name, []) for name in names_in(env[selector].lower())])
            numbers = list(map(str, range(len(left))))
    return left


def _have_uuids(cards: list[Device]) -> bool:
    return all(card.uuid.startswith("GPU-") for card in cards)


def _pin(chosen: list[Device], cards: list[Device], env: Env) -> dict[str, str]:
    """HIP's selector counts what ROCr's has left. It hides nothing more, but Ray demands it."""
    by_uuid = _have_uuids(cards)
    return {
        _ROCR: ",".join(device.uuid if by_uuid else _runtime_number(device) for device in chosen),
        _HIP: ",".join(map(str, range(len(chosen)))),
    }


def _doubt(cards: list[Device], env: Env) -> str:
    has_numbers = any(env.get(selector, "")[:1].isdigit() for selector in VENDOR.selectors)
    is_mapped = len(cards) == 1 or all(card.runtime_number for card in cards)
    if is_mapped or (_have_uuids(cards) and not has_numbers):
        return ""
    return (
        "AMD's tool did not say how the runtime numbers the cards, so its own numbers were taken. "
        "`console hosts --check` tells whether they are the same."
    )


def _clocks(device: Device) -> tuple[int, int]:
    metrics = _by_number(ask_for_details("amd-smi", "metric", "--clock", "--json"))
    core, memory = (
        cell(metrics, device.number, "clock", part, "clk", "value") for part in ("gfx_0", "mem_0")
    )
    if not core:
        cards = json_in(ask_for_details("rocm-smi", "--showclocks", "--json"))
        core, memory = (
            cell(cards, f"card{device.number}", f"{part} clock speed:") for part in ("sclk", "mclk")
        )
    return megahertz(core), megahertz(memory)


VENDOR = Vendor(
    name="amd",
    tools={"amd-smi": _ask_amd_smi, "rocm-smi": _ask_rocm_smi},
    selectors=[_ROCR, _HIP, _CUDA],
    pin=_pin,
    narrow=_narrow,
    doubt=_doubt,
    clocks=_clocks,
    fault_texts=[
        "Memory access fault by GPU node-",
        "HW Exception by GPU node-",
        "HSA_STATUS_ERROR_EXCEPTION",
    ],
    out_of_memory_texts=["HIP out of memory", "HIP error: out of memory"],
    kernel_log_patterns=["amdgpu"],
    torch_backend="cuda",
    torch_build="hip",
    compilers=["hipcc"],
    build_variables=["ROCM", "HIP"],
    has_unique_uuids=False,
)
