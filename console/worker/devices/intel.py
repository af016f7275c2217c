"""Intel's GPUs, through `xpu-smi`."""

from __future__ import annotations

from ...model.events import Device
from .tools import ask, cell, json_in
from .vendor import Vendor


def list_devices() -> list[Device]:
    devices = parse(ask("xpu-smi", "discovery", "-j").text)
    if not devices or devices[0].driver:
        return devices
    details = json_in(ask("xpu-smi", "discovery", "-d", devices[0].number, "-j").text)
    return [device._replace(driver=cell(details, "driver_version")) for device in devices]


def parse(text: str) -> list[Device]:
    found = json_in(text)
    if not isinstance(found, dict):
        return []
    return [
        Device(
            vendor=VENDOR.name,
            number=str(card["device_id"]),
            model=cell(card, "device_name") or "Intel GPU",
            driver=cell(card, "driver_version"),
            uuid=cell(card, "uuid"),
        )
        for card in found.get("device_list") or []
    ]


def _pin(devices: list[Device]) -> dict[str, str]:
    return {
        "ZE_AFFINITY_MASK": ",".join(device.number for device in devices),
        # So that the mask counts cards, in xpu-smi's order.
        "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE",
        "ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1",
    }


VENDOR = Vendor(
    name="intel",
    tools={"xpu-smi": list_devices},
    selectors=["ZE_AFFINITY_MASK"],
    pin=_pin,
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
    device_files=["/dev/dri/"],
    torch_backend="xpu",
    compilers=["icpx"],
    build_variables=["SYCL", "ONEAPI"],
)
