"""An example of a GPU vendor: `acme-smi` prints a line for each card."""

from __future__ import annotations

from ...model.events import Device
from .tools import ask
from .vendor import Env, Vendor


def list_devices() -> list[Device]:
    cards = [line.split(",") for line in ask("acme-smi").text.splitlines()]
    return [
        Device(vendor=VENDOR.name, number=number, model=model, uuid=uuid)
        for number, model, uuid in cards
    ]


def _pin(chosen: list[Device], cards: list[Device], env: Env) -> dict[str, str]:
    return {"ACME_DEVICES": ",".join(device.number for device in chosen)}


VENDOR = Vendor(
    name="acme",
    tools={"acme-smi": list_devices},
    selectors=["ACME_DEVICES"],
    pin=_pin,
    fault_texts=["ACME trap"],
)
