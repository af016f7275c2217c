"""NVIDIA's GPUs and their MIG slices, through `nvidia-smi`."""

from __future__ import annotations

import csv
import re

from ...model.events import Device
from .tools import ask, ask_for_details, cell, is_on_the_bus, megahertz, pci_address
from .vendor import BUSY_FROM_BYTES, Env, Vendor

# Exit codes of nvidia-smi.
_USABLE = (0, 14)
_NOTHING_FOUND = 6
_NO_DRIVER = 9
_PCI_VENDOR = "0x10de"
# A card that needs a reset says so only in the last three.
_COLUMNS = (
    "index,uuid,name,driver_version,memory.used,pci.bus_id,temperature.gpu,utilization.gpu,pstate"
)
_QUERY = (f"--query-gpu={_COLUMNS}", "--format=csv")
_CARD_WITH_SLICES = re.compile(r"^GPU (\d+):.*\n((?:\s+MIG .*\n?)*)", re.MULTILINE)
_SLICE = re.compile(r"MIG (\S+)\s+Device\s+(\d+): \(UUID: (\S+)\)")
_SELECTOR = "CUDA_VISIBLE_DEVICES"
_IS_LOST = "is lost"


def list_devices() -> list[Device]:
    query = ask("nvidia-smi", *_QUERY)
    if not parse(query.text):
        has_no_card = query.code == _NO_DRIVER and not is_on_the_bus(_PCI_VENDOR)
        has_said_more = query.text.strip() and "uuid" not in query.text
        if (
            has_no_card
            or query.code == _NOTHING_FOUND
            or (query.code in _USABLE and not has_said_more)
        ):
            return []
        raise query.failure()
    apps = ask_for_details("nvidia-smi", "--query-compute-apps=gpu_uuid,pid", "--format=csv")
    devices = parse(query.text, ask("nvidia-smi", "-L").text, apps)
    if query.code in _USABLE:
        return devices
    # One lost card fails the whole query, so ask about each.
    return [
        device
        if ask("nvidia-smi", "-i", device.card_number, *_QUERY).code in _USABLE
        else device._replace(problem=device.problem or _IS_LOST)
        for device in devices
    ]


def parse(query: str, listing: str = "", apps: str = "") -> list[Device]:
    """A card that has slices is replaced by them. Only `-L` lists those."""
    in_use = {row.get("gpu_uuid") for row in _csv_rows(apps) if "pid" in row}
    slices_text = dict(_CARD_WITH_SLICES.findall(listing))
    devices = []
    for row in _csv_rows(query):
        number, uuid = cell(row, "index"), cell(row, "uuid")
        if not number.isdigit():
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
            pci=pci_address(cell(row, "pci.bus_id")),
            problem=_problem_in(row),
        )
        devices += _slices_of(card, slices_text.get(number, "")) or [card]
    return devices


def _problem_in(row: dict[str, str]) -> str:
    cells = " ".join(row.values())
    if "requires reset" in cells:
        return "needs a reset"
    if "GPU is lost" in cells or "Unknown Error" in row.get("name", ""):
        return _IS_LOST
    return ""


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


def _pin(chosen: list[Device], cards: list[Device], env: Env) -> dict[str, str]:
    """Projects call int() on the selector, so it holds UUIDs only where numbers cannot serve."""
    # CUDA does not count a card that is out of order, and counts slices in a way of its own.
    counted = [card.number for card in cards if not card.problem]
    numbers_hold = not any(":" in number for number in counted) and all(
        device.number in counted and str(counted.index(device.number)) == device.number
        for device in chosen
    )
    names = [device.number if numbers_hold else device.uuid or device.number for device in chosen]
    return {_SELECTOR: ",".join(names), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def _doubt(cards: list[Device], env: Env) -> str:
    selector = env.get(_SELECTOR, "")
    has_unlike_cards = len({card.model.partition(" MIG ")[0] for card in cards}) > 1
    if has_unlike_cards and selector[:1].isdigit() and env.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        return (
            f"{_SELECTOR}={selector} was read as nvidia-smi counts. By itself CUDA puts the "
            "fastest card first, so a shell may give you another."
        )
    return ""


def _clocks(device: Device) -> tuple[int, int]:
    query = "--query-gpu=index,uuid,clocks.current.sm,clocks.current.memory"
    for row in _csv_rows(ask_for_details("nvidia-smi", query, "--format=csv")):
        if cell(row, "index") == device.card_number:
            core, memory = (cell(row, f"clocks.current.{name}") for name in ("sm", "memory"))
            return megahertz(core), megahertz(memory)
    return 0, 0


VENDOR = Vendor(
    name="nvidia",
    tools={"nvidia-smi": list_devices},
    selectors=[_SELECTOR],
    pin=_pin,
    doubt=_doubt,
    clocks=_clocks,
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
        "tensor memory not completely freed",
        "Invalid access of peer GPU memory",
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
    torch_backend="cuda",
    torch_build="cuda",
    compilers=["nvcc"],
    build_variables=["CUDA"],
    library_packages=["nvidia"],
)
