"""NVIDIA's GPUs and their MIG slices, through `nvidia-smi`."""

from __future__ import annotations

import csv
import re

from ...model.events import Device
from .tools import ToolFailed, ask, cell
from .vendor import BUSY_FROM_BYTES, Vendor

# Exit codes of nvidia-smi.
_USABLE = (0, 14)
_NOTHING_FOUND = 6
_NO_DRIVER = 9
_QUERY = ("--query-gpu=index,uuid,name,driver_version,memory.used", "--format=csv")
_LOST = re.compile(r"Unknown Error|GPU is lost|requires reset")
_CARD_WITH_SLICES = re.compile(r"^GPU (\d+):.*\n((?:\s+MIG .*\n?)*)", re.MULTILINE)
_SLICE = re.compile(r"MIG (\S+)\s+Device\s+(\d+): \(UUID: (\S+)\)")


def list_devices() -> list[Device]:
    query = ask("nvidia-smi", *_QUERY)
    if query.code == _NO_DRIVER:
        return []
    if not parse(query.text):
        if query.code in (*_USABLE, _NOTHING_FOUND):
            return []
        raise ToolFailed(f"nvidia-smi exited with code {query.code}: {query.text.strip()[-300:]}")
    apps = ask("nvidia-smi", "--query-compute-apps=gpu_uuid,pid", "--format=csv")
    listing = ask("nvidia-smi", "-L")
    devices = parse(query.text, listing.text, apps.text)
    if query.code in _USABLE:
        return devices
    # One lost card fails the whole query, so ask about each.
    return [d for d in devices if ask("nvidia-smi", "-i", d.card_number, *_QUERY).code in _USABLE]


def parse(query: str, listing: str = "", apps: str = "") -> list[Device]:
    """A card that has slices is replaced by them. Only `-L` lists those."""
    in_use = {row.get("gpu_uuid") for row in _csv_rows(apps) if "pid" in row}
    slices_text = dict(_CARD_WITH_SLICES.findall(listing))
    devices = []
    for row in _csv_rows(query):
        number, uuid = cell(row, "index"), cell(row, "uuid")
        if not number.isdigit() or _LOST.search(row.get("name", "")):
            continue
        megabytes = re.match(r"\d+", row.get("memory.used", ""))
        holds_memory = megabytes is not None and int(megabytes[0]) << 20 >= BUSY_FROM_BYTES
        card = Device(
            vendor=VENDOR.name,
            number=number,
            model=cell(row, "name") or "NVIDIA GPU",
            driver=cell(row, "driver_version"),
            uuid=uuid,
            busy=uuid in in_use or holds_memory,
        )
        devices += _slices_of(card, slices_text.get(number, "")) or [card]
    return devices


def _slices_of(card: Device, text: str) -> list[Device]:
    return [
        card._replace(
            number=f"{card.number}:{number}",
            model=f"{card.model} MIG {profile}",
            uuid=uuid,
            busy=False,
        )
        for profile, number, uuid in _SLICE.findall(text)
    ]


def _csv_rows(text: str) -> list[dict[str, str]]:
    """Warnings may come before the header, and errors between the rows."""
    columns: list[str] = []
    rows = []
    for cells in csv.reader(text.splitlines(), skipinitialspace=True):
        if columns and len(cells) == len(columns):
            rows.append(dict(zip(columns, cells)))
        elif not columns and len(cells) > 1 and {"uuid", "gpu_uuid"}.intersection(cells):
            columns = [name.partition(" [")[0] for name in cells]  # less the unit
    return rows


def _pin(devices: list[Device]) -> dict[str, str]:
    return {
        "CUDA_VISIBLE_DEVICES": ",".join(device.uuid or device.number for device in devices),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    }


VENDOR = Vendor(
    name="nvidia",
    tools={"nvidia-smi": list_devices},
    selectors=["CUDA_VISIBLE_DEVICES"],
    pin=_pin,
    fault_texts=[
        "an illegal memory access was encountered",
        "device-side assert triggered",
        "an illegal instruction was encountered",
        "misaligned address",
        "operation not supported on global/shared address space",
        "invalid program counter",
        "unspecified launch failure",
        "hardware stack error",
        "the launch timed out and was terminated",
    ],
    gone_texts=[
        "GPU is lost",
        "has fallen off the bus",
        "No devices were found",
        "No CUDA GPUs are available",
        "busy or unavailable",
        "Failed to initialize NVML",
    ],
    out_of_memory_texts=["CUDA out of memory", "CUDA error: out of memory"],
    kernel_log_patterns=["NVRM", "Xid"],
    device_files=["/dev/nvidia"],
    torch_backend="cuda",
    compilers=["nvcc"],
    build_variables=["CUDA"],
    library_packages=["nvidia"],
)
