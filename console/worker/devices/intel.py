"""Intel's GPUs, through `xpu-smi`."""

from __future__ import annotations

import re

from ...model.events import Device
from .tools import ask, ask_for_details, cell, json_in, megahertz, pci_address
from .vendor import Env, Vendor, names_in

_MASK = "ZE_AFFINITY_MASK"
_SYCL_SELECTOR = "ONEAPI_DEVICE_SELECTOR"  # counts what the mask has left
_BY_NUMBER = re.compile(r"level_zero:(\d+(?:,\d+)*)")
_INTEGRATED_SLOT = "0000:00:02."
_INTEGRATED_NAME = re.compile(r"\b(U?HD|Iris)\b")
_HAS_TWO_TILES = re.compile(r"Max 1[345]50")
# A device, as the runtime offers it: a card, with those of its tiles that belong to it.
_Offer = tuple[Device, list[int]]


def list_devices() -> list[Device]:
    reply = ask("xpu-smi", "discovery", "-j")
    listing = json_in(reply.text)
    if not (isinstance(listing, dict) and "device_list" in listing):
        raise reply.failure()
    devices = parse(reply.text)
    details = {}  # by model, since each call takes a second or more
    for device in devices:
        if device.model not in details:
            text = ask_for_details("xpu-smi", "discovery", "-d", device.number, "-j")
            details[device.model] = json_in(text)
    return [_with_details(device, details[device.model]) for device in devices]


def parse(text: str) -> list[Device]:
    found = json_in(text)
    if not isinstance(found, dict):
        return []
    devices = []
    for card in found.get("device_list") or []:
        model = cell(card, "device_name") or "Intel GPU"
        pci = pci_address(cell(card, "pci_bdf_address"))
        # A virtual machine may put any card in that slot.
        is_in_its_slot = pci.startswith(_INTEGRATED_SLOT) and "Data Center" not in model
        device = Device(
            vendor=VENDOR.name,
            number=str(card["device_id"]),
            model=model,
            uuid=cell(card, "uuid"),
            pci=pci,
            is_integrated=is_in_its_slot if pci else bool(_INTEGRATED_NAME.search(model)),
            tiles=2 if _HAS_TWO_TILES.search(model) else 1,
        )
        devices.append(_with_details(device, card))
    return devices


def _with_details(device: Device, details: object) -> Device:
    tiles = cell(details, "number_of_tiles")
    return device._replace(
        driver=device.driver or cell(details, "driver_version"),
        tiles=max(int(tiles), 1) if tiles.isdigit() else device.tiles,
    )


def _counts_cards(env: Env) -> bool:
    """In Intel's default, FLAT, and in COMBINED, the mask counts tiles."""
    return env.get("ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE"


def _offers(cards: list[Device], env: Env) -> list[_Offer]:
    """In the order in which the mask counts: by PCI address, and integrated ones last."""
    by_address = env.get("ZE_ENABLE_PCI_ID_DEVICE_ORDER", "0") not in ("", "0")
    ordered = sorted(cards, key=lambda card: (card.is_integrated and not by_address, card.pci))
    if _counts_cards(env):
        return [(card, list(range(card.tiles))) for card in ordered]
    return [(card, [tile]) for card in ordered for tile in range(card.tiles)]


def _under_mask(offers: list[_Offer], entries: list[str], env: Env) -> list[_Offer]:
    """Where the mask counts cards, `1.0` names one tile."""
    left = []
    for number, (card, tiles) in enumerate(offers):
        if str(number) not in entries:
            tiles = [t for t in tiles if _counts_cards(env) and f"{number}.{t}" in entries]
        if tiles:
            left.append((card, tiles))
    return left


def _narrow(cards: list[Device], env: Env) -> list[Device]:
    offers = _offers(cards, env)
    if mask := env.get(_MASK):  # an empty one hides nothing
        offers = _under_mask(offers, names_in(mask), env)
    if found := _BY_NUMBER.fullmatch(env.get(_SYCL_SELECTOR, "")):
        offers = [offer for n, offer in enumerate(offers) if str(n) in names_in(found[1])]
    left: dict[Device, list[int]] = {}
    for card, tiles in offers:
        left.setdefault(card, []).extend(tiles)
    return [
        card._replace(allowed_tiles=",".join(map(str, tiles)) if len(tiles) < card.tiles else "")
        for card, tiles in left.items()
    ]


def _pin(chosen: list[Device], cards: list[Device], env: Env) -> dict[str, str]:
    """The user's order and hierarchy stand, so the mask is written in their terms."""
    allowed = {device.number: device.allowed_tiles for device in chosen}
    entries = []
    for number, (card, tiles) in enumerate(_offers(cards, env)):
        if card.number not in allowed:
            continue
        wanted = [
            t for t in tiles if not allowed[card.number] or str(t) in names_in(allowed[card.number])
        ]
        entries += [str(number)] if wanted == tiles else [f"{number}.{tile}" for tile in wanted]
    variables = {_MASK: ",".join(entries) or "-1"}  # for a card that is gone
    if _BY_NUMBER.fullmatch(env.get(_SYCL_SELECTOR, "")):
        variables[_SYCL_SELECTOR] = "level_zero:gpu"
    return variables


def _clocks(device: Device) -> tuple[int, int]:
    """A card with tiles lists a clock for each. The first stands for all."""
    stats = json_in(ask_for_details("xpu-smi", "stats", "-d", device.card_number, "-j"))
    if not isinstance(stats, dict):
        return 0, 0
    if isinstance(stats.get("frequency"), dict):  # from version 2: by tile, with its `current`
        clock = stats["frequency"].get("gpu_frequency_mhz")
        while isinstance(clock, dict) and clock:
            clock = clock.get("current", next(iter(clock.values())))
        return megahertz(str(clock)), 0
    tiles = [entry for tile in stats.get("tile_level") or [] for entry in tile.get("data_list", [])]
    for entry in [*(stats.get("device_level") or []), *tiles]:
        if cell(entry, "metrics_type") == "XPUM_STATS_GPU_FREQUENCY":
            return megahertz(cell(entry, "value")), 0
    return 0, 0


VENDOR = Vendor(
    name="intel",
    tools={"xpu-smi": list_devices},
    selectors=[_MASK],
    pin=_pin,
    narrow=_narrow,
    clocks=_clocks,
    tells_of_users=False,
    hides_all=["-1"],
    fault_texts=["UR_RESULT_ERROR_DEVICE_LOST", "UR_RESULT_ERROR_OUT_OF_RESOURCES"],
    gone_texts=["No XPU devices are available"],
    out_of_memory_texts=[
        "XPU out of memory",
        "XPU error: out of memory",
        "UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY",
        "UR_RESULT_ERROR_OUT_OF_HOST_MEMORY",
        "UR_RESULT_ERROR_OUT_OF_RESOURCES",  # in some reports; in others it is a fault
    ],
    kernel_log_patterns=[r"\bi915\b", r"\bxe\b", "GPU HANG"],
    torch_backend="xpu",
    torch_build="xpu",
    compilers=["icpx"],
    build_variables=["SYCL", "ONEAPI"],
)
