"""Which of the host's GPUs a job may use."""

from __future__ import annotations

import contextlib
import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

from ...model.events import Device
from ...model.job import Host
from ...model.vocabulary import Reason
from ..errors import Halt
from .inventory import Inventory
from .table import VENDORS
from .vendor import Env, is_named, names_in, picked


class Choice(NamedTuple):
    allowed: list[Device]  # all of one vendor, and in working order
    cards: list[Device] = []  # all of that vendor's
    notices: list[str] = []


def choose(inventory: Inventory, host: Host, env: Env, torch_vendor: str) -> Choice:
    """Raises Halt where going on would run the tests on no card, or on the wrong one."""
    if host.machine.devices == []:
        said = ["`devices` is empty, so no GPU was leased or pinned."] if any(inventory) else []
        return Choice([], notices=said)
    vendor, is_sure = _vendor(inventory, host, env, torch_vendor)
    if vendor in inventory.problems:
        problem = inventory.problems[vendor]
        if host.machine.health:
            return Choice([], notices=[f"{problem}, so no device was leased or pinned."])
        advice = "Check the driver. To go on without, set `devices = []` or your own `health`."
        raise Halt(Reason.DEVICE_LOST, f"{problem.rstrip('.')}. {advice}")

    cards = inventory.cards_of(vendor)
    allowed = (
        _named(cards, host.machine.devices, inventory)
        if host.machine.devices
        else _left(cards, env)
    )
    notices = [
        f"GPU {card.number} {card.problem}, and was not used." for card in allowed if card.problem
    ]
    sound = [device for device in allowed if not device.problem]
    if allowed and not sound:
        problems = "; ".join(f"GPU {device.number} {device.problem}" for device in allowed)
        raise Halt(Reason.DEVICE_LOST, f"{problems}. Reset it, or choose another with `devices`.")
    if sound:
        notices.append(VENDORS[vendor].doubt(cards, {} if host.machine.devices else env))
    elif cards:
        selectors = [f"{name}={env[name]}" for name in VENDORS[vendor].selectors if name in env]
        notices.append(f"{' '.join(selectors) or 'A selector'} leaves none of the host's GPUs.")
    if not is_sure:
        notices += _about_other_vendors(inventory, vendor)
    return Choice(sound, cards, list(filter(None, notices)))


def _vendor(inventory: Inventory, host: Host, env: Env, torch_vendor: str) -> tuple[str, bool]:
    """The one that the tests will use, and whether anything but the table's order says so."""
    present = [name for name in VENDORS if inventory.cards_of(name) or name in inventory.problems]
    names = host.machine.devices or []
    by_name = [
        vendor
        for vendor in present
        if any(name.startswith(f"{vendor}:") for name in names)
        or any(_is_uuid_of(card, name) for card in inventory.cards_of(vendor) for name in names)
    ]
    by_torch = [vendor for vendor in present if vendor == torch_vendor]
    by_selector = [v for v in present if any(name in env for name in VENDORS[v].selectors)]
    if clues := by_name or by_torch or by_selector:
        return clues[0], True

    def rank(vendor: str) -> int:
        """A card comes first. One whose tool is broken must not give way to the CPU's graphics."""
        if vendor in inventory.problems:
            return 1
        return 2 if all(card.is_integrated for card in inventory.cards_of(vendor)) else 0

    return min(present, key=rank, default=""), False


def _is_uuid_of(card: Device, name: str) -> bool:
    return is_named(card, name) and name not in (card.number, card.card_number)


def _named(cards: list[Device], names: list[str], inventory: Inventory) -> list[Device]:
    def is_meant(card: Device, name: str) -> bool:
        return is_named(card, name.removeprefix(f"{card.vendor}:"))

    if absent := [name for name in names if not any(is_meant(card, name) for card in cards)]:
        has_one_vendor = len({device.vendor for device in inventory.devices}) == 1
        present = [
            d.number if has_one_vendor else f"{d.vendor}:{d.number}" for d in inventory.devices
        ]
        listing = ", ".join(present) or "no GPU"
        detail = f"`devices` names {', '.join(absent)}, but the host has {listing}."
        if inventory.devices and not has_one_vendor:
            detail += " A run uses those of one vendor."
        raise Halt(Reason.NO_DEVICE, detail)
    return [card for card in cards if any(is_meant(card, name) for name in names)]


def _left(cards: list[Device], env: Env) -> list[Device]:
    """What the user's selectors leave. As in PyTorch, integrated graphics is the last resort."""
    if not cards:
        return []
    vendor = VENDORS[cards[0].vendor]
    if vendor.narrow:
        cards = vendor.narrow(cards, env)
    elif (selector := env.get(vendor.selectors[0])) is not None:
        cards = picked([[c for c in cards if is_named(c, name)] for name in names_in(selector)])
    return [card for card in cards if not card.is_integrated] or cards


def _about_other_vendors(inventory: Inventory, vendor: str) -> list[str]:
    notices = [f"{text}, so those GPUs were not used." for text in inventory.problems.values()]
    others = [
        card for card in inventory.devices if card.vendor != vendor and not card.is_integrated
    ]
    if others:
        notices.append(
            f"The host also has {others[0].model}, which was neither leased nor pinned. If the "
            f'tests use that, set devices = ["{others[0].vendor}:{others[0].number}"].'
        )
    return notices


def vendor_of_torch() -> str:
    """The one that this Python's torch is built for, if any. Importing it would take seconds."""
    with contextlib.suppress(ImportError, OSError, ValueError):
        spec = importlib.util.find_spec("torch")
        if spec and spec.origin:
            text = Path(spec.origin).with_name("version.py").read_text()
            for vendor in VENDORS.values():
                if re.search(rf"(?m)^{vendor.torch_build}(:.*)? = ['\"]\d", text):
                    return vendor.name
    return ""


def count_selected(env: Env) -> int:
    """How many devices the environment names, at least one. It needs no vendor's tool."""
    selectors = [selector for vendor in VENDORS.values() for selector in vendor.selectors]
    return max(len(names_in(env.get(selector, ""))) for selector in selectors)
