"""What a GPU vendor provides. The rest of the worker knows a vendor only by this."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import NamedTuple, Optional

from ...model.events import Device

BUSY_FROM_BYTES = 2 * 1024**3  # a desktop or an idle driver holds less
Env = Mapping[str, str]


class Vendor(NamedTuple):
    """Every vendor's texts are looked for on every host, since ROCm can print `CUDA error`.

    Below, `cards` are all of the vendor's devices on the host.
    """

    name: str  # stored in each Device
    # Programs to look for on PATH, each with a function that lists the devices through it. That
    # raises ToolFailed unless the tool has listed them, or has said that there are none.
    tools: dict[str, Callable[[], list[Device]]]
    selectors: list[str]  # the variables with which a user narrows the choice
    # pin(chosen, cards, env): the variables that leave only the chosen visible. The other
    # selectors are unset.
    pin: Callable[[list[Device], list[Device], Env], dict[str, str]]
    # narrow(cards, env): those that the user's selectors leave. By default, the first selector
    # lists the tool's numbers or UUIDs.
    narrow: Optional[Callable[[list[Device], Env], list[Device]]] = None
    # doubt(cards, env): what the summary must say if the wrong card may have been taken.
    doubt: Callable[[list[Device], Env], str] = lambda cards, env: ""
    # clocks(device): its core's and its memory's, in MHz. 0 is unknown.
    clocks: Callable[[Device], tuple[int, int]] = lambda device: (0, 0)
    tells_of_users: bool = True  # its tool's listing shows whether a device is busy
    hides_all: list[str] = ["", "-1"]  # as a selector's value

    fault_texts: list[str] = []  # the process that shows one cannot use its device again
    gone_texts: list[str] = []  # no process can
    out_of_memory_texts: list[str] = []
    kernel_log_patterns: list[str] = []  # pick its lines from `dmesg`
    torch_backend: str = ""  # torch.NAME is probed after each test
    torch_build: str = ""  # torch.version.NAME is set in a build for these GPUs
    compilers: list[str] = []  # another one of these means a new build
    build_variables: list[str] = []  # and so does a change to any variable NAME_*
    library_packages: list[str] = []  # a wheel's libraries look for these beside it
    has_unique_uuids: bool = True  # if not, another machine's card may have the same


def names_in(selector: str) -> list[str]:
    return [name.strip() for name in selector.split(",")]


def picked(entries: list[list[Device]]) -> list[Device]:
    """From what each entry of a selector names. The runtimes stop at one that names nothing."""
    return list(
        dict.fromkeys(word for entry in itertools.takewhile(bool, entries) for word in entry)
    )


def is_named(device: Device, name: str) -> bool:
    """By its number, by its card's, or by the start of its UUID."""
    if name in (device.number, device.card_number):
        return True
    return len(name) > len("GPU-") and device.uuid.lower().startswith(name.lower())
