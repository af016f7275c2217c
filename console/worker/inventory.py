"""The host's GPUs, from the vendors' tools, and how to pin a process to some of them."""

from __future__ import annotations

import contextlib
import csv
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

from ..evidence.events import Device

TOOL_SECONDS = 15.0
BUSY_FROM_BYTES = 2 * 1024**3  # a desktop or an idle driver holds less
NO_DRIVER, USABLE = 9, (0, 14)
SELECTORS = {
    "nvidia": ["CUDA_VISIBLE_DEVICES"],
    "amd": ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
    "intel": ["ZE_AFFINITY_MASK"],
}
_NVIDIA_QUERY = ["--query-gpu=index,uuid,name,driver_version,memory.used", "--format=csv"]


class ToolHung(Exception):
    pass


class Inventory(NamedTuple):
    devices: list[Device]
    problem: str = ""  # a tool is here, but would not answer


def ask(argv: list[str]) -> tuple[int, str]:
    """A tool stuck in the driver cannot be killed, so it is left behind rather than waited for."""
    with tempfile.TemporaryFile() as output:
        tool = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, preexec_fn=os.setpgrp)
        try:
            code = tool.wait(TOOL_SECONDS)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(OSError):
                os.killpg(tool.pid, signal.SIGKILL)
            raise ToolHung(f"{argv[0]} gave no answer in {TOOL_SECONDS:g} s") from None
        output.seek(0)
        return code, output.read().decode(errors="replace")


def _table(text: str) -> list[dict[str, str]]:
    rows = [row for row in csv.reader(text.splitlines(), skipinitialspace=True) if len(row) > 1]
    start = next((n for n, row in enumerate(rows) if {"uuid", "gpu_uuid"} & set(row)), len(rows))
    names = [name.partition(" [")[0] for name in rows[start]] if rows[start:] else []
    return [dict(zip(names, row)) for row in rows[start + 1 :] if len(row) == len(names)]


def _known(value: Any) -> str:
    text = str(value if value is not None else "").strip()
    return "" if text.startswith("[") or text == "N/A" else text


def _json_in(text: str) -> Any:
    """Warnings may come before the JSON, or in its place."""
    for start in re.finditer(r"^\s*[\[{]", text, re.MULTILINE):
        with contextlib.suppress(ValueError):
            return json.JSONDecoder().raw_decode(text[start.end() - 1 :])[0]
    return None


def parse_nvidia(query: str, listing: str = "", apps: str = "") -> list[Device]:
    in_use = {row.get("gpu_uuid") for row in _table(apps) if "pid" in row}
    slices: dict[str, list[tuple[str, str, str]]] = {}
    for number, block in re.findall(r"^GPU (\d+):.*\n((?:\s+MIG .*\n?)*)", listing, re.MULTILINE):
        slices[number] = re.findall(r"MIG (\S+)\s+Device\s+(\d+): \(UUID: (\S+)\)", block)
    devices = []
    for row in _table(query):
        number, uuid = _known(row.get("index")), _known(row.get("uuid"))
        if not number.isdigit() or re.search(r"Unknown Error|GPU is lost|requires reset", str(row.get("name"))):
            continue
        used = re.match(r"\d+", row.get("memory.used", ""))
        busy = uuid in in_use or (used is not None and int(used[0]) << 20 >= BUSY_FROM_BYTES)
        card = Device(
            "nvidia", number, _known(row.get("name")) or "NVIDIA GPU", _known(row.get("driver_version")), uuid, busy
        )
        parts = [
            card._replace(number=f"{number}:{part}", model=f"{card.model} MIG {profile}", uuid=own, busy=False)
            for profile, part, own in slices.get(number, [])
        ]
        devices += parts or [card]
    return devices


def parse_rocm_smi(text: str) -> list[Device]:
    found = _json_in(text)
    tables = {n: {k.lower(): v for k, v in t.items()} for n, t in found.items()} if isinstance(found, dict) else {}
    driver = _known(tables.get("system", {}).get("driver version"))
    devices = []
    for name, card in tables.items():
        if re.fullmatch(r"card\d+", name):
            model = _known(card.get("card series")) or _known(card.get("device name")) or "AMD GPU"
            used = _known(card.get("vram total used memory (b)"))
            busy = used.isdigit() and int(used) >= BUSY_FROM_BYTES
            devices.append(Device("amd", name[4:], model, driver, _known(card.get("unique id")), busy))
    return devices


def _amd_entries(text: str) -> list[dict[str, Any]]:
    found = _json_in(text)
    entries = found.get("gpu_data") if isinstance(found, dict) else found
    return [entry for entry in entries or [] if isinstance(entry, dict) and "gpu" in entry]


def _dig(value: Any, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return _known(value)


def parse_amd_smi(static: str, metric: str = "") -> list[Device]:
    megabytes = {entry["gpu"]: _dig(entry, "mem_usage", "used_vram", "value") for entry in _amd_entries(metric)}
    return [
        Device(
            "amd", str(entry["gpu"]), _dig(entry, "asic", "market_name") or "AMD GPU",
            _dig(entry, "driver", "version") or _dig(entry, "driver", "driver_version"),
            busy=(used := megabytes.get(entry["gpu"], "")).isdigit() and int(used) << 20 >= BUSY_FROM_BYTES,
        )
        for entry in _amd_entries(static)
    ]  # fmt: skip


def parse_xpu_smi(text: str) -> list[Device]:
    found = _json_in(text)
    entries = (found.get("device_list") if isinstance(found, dict) else None) or []
    return [
        Device(
            "intel",
            str(e["device_id"]),
            _dig(e, "device_name") or "Intel GPU",
            _dig(e, "driver_version"),
            _dig(e, "uuid"),
        )
        for e in entries
    ]


def _nvidia() -> list[Device]:
    code, query = ask(["nvidia-smi", *_NVIDIA_QUERY])
    if code == NO_DRIVER:
        return []
    devices = parse_nvidia(query)
    if not devices:
        if code in (*USABLE, 6):
            return []
        raise ToolHung(f"nvidia-smi exited with code {code}: {query.strip()[-300:]}")
    apps = ask(["nvidia-smi", "--query-compute-apps=gpu_uuid,pid", "--format=csv"])[1]
    devices = parse_nvidia(query, ask(["nvidia-smi", "-L"])[1], apps)
    if code not in USABLE:  # one lost card fails the whole query, so ask about each
        return [
            d for d in devices if ask(["nvidia-smi", "-i", d.number.partition(":")[0], *_NVIDIA_QUERY])[0] in USABLE
        ]
    return devices


def _amd() -> list[Device]:
    return parse_amd_smi(
        ask(["amd-smi", "static", "--json"])[1], ask(["amd-smi", "metric", "--mem-usage", "--json"])[1]
    )


def _rocm() -> list[Device]:
    shown = ["--showproductname", "--showdriverversion", "--showuniqueid", "--showmeminfo", "vram"]
    return parse_rocm_smi(ask(["rocm-smi", *shown, "--json"])[1])


def _intel() -> list[Device]:
    devices = parse_xpu_smi(ask(["xpu-smi", "discovery", "-j"])[1])
    if devices and not devices[0].driver:
        driver = _dig(_json_in(ask(["xpu-smi", "discovery", "-d", devices[0].number, "-j"])[1]), "driver_version")
        return [device._replace(driver=driver) for device in devices]
    return devices


_TOOLS: dict[str, Callable[[], list[Device]]] = {
    "nvidia-smi": _nvidia, "amd-smi": _amd, "rocm-smi": _rocm, "xpu-smi": _intel,
}  # fmt: skip


def take_inventory() -> Inventory:
    problems = []
    for tool, read in _TOOLS.items():
        if shutil.which(tool):
            try:
                if devices := read():
                    return Inventory(devices)
            except (ToolHung, OSError) as error:
                problems.append(str(error))
    return Inventory([], "; ".join(problems))


def already_chosen(devices: list[Device]) -> list[Device]:
    """The devices that the environment leaves visible."""
    for name in SELECTORS[devices[0].vendor] if devices else []:
        if name in os.environ:
            return [d for word in os.environ[name].split(",") for d in devices if is_named(d, word.strip())]
    return devices


def is_named(device: Device, name: str) -> bool:
    return name in (device.number, device.number.partition(":")[0]) or (len(name) > 8 and device.uuid.startswith(name))


def pin(env: dict[str, str], devices: list[Device]) -> None:
    if not devices:
        return
    vendor = devices[0].vendor
    for name in SELECTORS[vendor]:  # on ROCm a second selector would index what the first has left
        env.pop(name, None)
    env[SELECTORS[vendor][0]] = ",".join((vendor == "nvidia" and d.uuid) or d.number for d in devices)
    if vendor == "nvidia":
        env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    elif vendor == "intel":  # so that the mask counts cards, in xpu-smi's order
        env.update(ZE_FLAT_DEVICE_HIERARCHY="COMPOSITE", ZE_ENABLE_PCI_ID_DEVICE_ORDER="1")
