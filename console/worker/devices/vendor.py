"""What a GPU vendor provides. The rest of the worker knows a vendor only by this."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...model.events import Device

BUSY_FROM_BYTES = 2 * 1024**3  # a desktop or an idle driver holds less


class Vendor(NamedTuple):
    """Every vendor's texts are looked for on every host, since ROCm can print `CUDA error`."""

    name: str  # stored in each Device
    # Programs to look for on PATH, each with a function that lists the devices through it.
    tools: dict[str, Callable[[], list[Device]]]
    # Variables with which a user narrows the choice. The first that is set is heeded.
    selectors: list[str]
    # The variables that leave only these devices visible. The other selectors are unset.
    pin: Callable[[list[Device]], dict[str, str]]

    fault_texts: list[str] = []  # the process that shows one cannot use its device again
    gone_texts: list[str] = []  # no process can
    out_of_memory_texts: list[str] = []
    kernel_log_patterns: list[str] = []  # pick its lines from `dmesg`
    device_files: list[str] = []  # prefixes; a process that has one open cannot be forked
    torch_backend: str = ""  # torch.NAME is probed after each test
    compilers: list[str] = []  # another one of these means a new build
    build_variables: list[str] = []  # and so does a change to any variable NAME_*
    library_packages: list[str] = []  # a wheel's libraries look for these beside it
    has_unique_uuids: bool = True  # if not, a lease is named by the host and the device's number
