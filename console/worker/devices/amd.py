"""AMD's GPUs, through `amd-smi` or the older `rocm-smi`."""

from __future__ import annotations

import re
from typing import Any

from ...model.events import Device
from .tools import ask, cell, json_in
from .vendor import BUSY_FROM_BYTES, Vendor


def _ask_amd_smi() -> list[Device]:
    static = ask("amd-smi", "static", "--json")
    metric = ask("amd-smi", "metric", "--mem-usage", "--json")
    return parse_amd_smi(static.text, metric.text)


def parse_amd_smi(static: str, metric: str = "") -> list[Device]:
    metrics = _by_number(metric)
    devices = []
    for number, card in _by_number(static).items():
        megabytes = cell(metrics, number, "mem_usage", "used_vram", "value")
        device = Device(
            vendor=VENDOR.name,
            number=number,
            model=cell(card, "asic", "market_name") or "AMD GPU",
            driver=cell(card, "driver", "version") or cell(card, "driver", "driver_version"),
            busy=megabytes.isdigit() and int(megabytes) << 20 >= BUSY_FROM_BYTES,
        )
        devices.append(device)
    return devices


def _by_number(text: str) -> dict[str, Any]:
    """Newer versions of amd-smi wrap their list in `gpu_data`."""
    cards = json_in(text)
    if isinstance(cards, dict):
        cards = cards.get("gpu_data")
    return {str(c["gpu"]): c for c in cards or [] if isinstance(c, dict) and "gpu" in c}


def _ask_rocm_smi() -> list[Device]:
    shown = ["--showproductname", "--showdriverversion", "--showuniqueid", "--showmeminfo", "vram"]
    return parse_rocm_smi(ask("rocm-smi", *shown, "--json").text)


def parse_rocm_smi(text: str) -> list[Device]:
    found = json_in(text)
    if not isinstance(found, dict):
        return []
    tables = {}
    for name, table in found.items():  # the case of the keys varies between versions
        tables[name] = {key.lower(): value for key, value in table.items()}
    devices = []
    for name, card in tables.items():
        if not re.fullmatch(r"card\d+", name):
            continue
        used = cell(card, "vram total used memory (b)")
        device = Device(
            vendor=VENDOR.name,
            number=name.removeprefix("card"),
            model=cell(card, "card series") or cell(card, "device name") or "AMD GPU",
            driver=cell(tables, "system", "driver version"),
            uuid=cell(card, "unique id"),
            busy=used.isdigit() and int(used) >= BUSY_FROM_BYTES,
        )
        devices.append(device)
    return devices


def _pin(devices: list[Device]) -> dict[str, str]:
    """Only one selector may be set: a second would index what the first has left."""
    return {"ROCR_VISIBLE_DEVICES": ",".join(device.number for device in devices)}


VENDOR = Vendor(
    name="amd",
    tools={"amd-smi": _ask_amd_smi, "rocm-smi": _ask_rocm_smi},
    selectors=["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
    pin=_pin,
    fault_texts=[
        "Memory access fault by GPU node-",
        "HW Exception by GPU node-",
        "HSA_STATUS_ERROR_EXCEPTION",
    ],
    out_of_memory_texts=["HIP out of memory", "HIP error: out of memory"],
    kernel_log_patterns=["amdgpu"],
    device_files=["/dev/kfd", "/dev/dri/"],
    torch_backend="cuda",
    compilers=["hipcc"],
    build_variables=["ROCM", "HIP"],
    has_unique_uuids=False,
)
