"""Lanes: each runs one test at a time, on its own leased devices or in a slot of the CPU."""

from __future__ import annotations

import os
import re
import socket
from pathlib import Path

from ..evidence.events import Blocked, Device
from ..evidence.texts import counted
from .bench import Bench, Stage
from .inventory import ToolHung, already_chosen, ask, is_named, pin, take_inventory
from .locks import Lock, shared_folder
from .stop import Halt

HEALTH_SECONDS = 120
_KERNEL_LINE = re.compile(r"NVRM|Xid|amdgpu|\bi915\b|\bxe\b|GPU HANG")


def lease_of(device: Device, lock_dir: Path) -> Lock:
    """Containers on one machine differ in host name, so a UUID stands alone where there is one."""
    name = device.uuid if device.vendor != "amd" and device.uuid else socket.gethostname()
    return Lock(lock_dir / re.sub(r"[^\w.-]", "_", f"{device.vendor}-{name}-{device.number}.lock"), public=True)


def kernel_lines() -> str:
    try:
        log = ask(["dmesg"])[1]
    except (OSError, ToolHung):
        return ""
    return "\n".join([line for line in log.splitlines() if _KERNEL_LINE.search(line)][-8:])


class Lane:
    def __init__(self, devices: list[Device], pinned: bool = True) -> None:
        self.devices, self.pinned = devices, pinned
        self.checked = False

    @property
    def name(self) -> str:
        return ",".join(device.number for device in self.devices)

    def environment(self, bench: Bench, stage: Stage, extra: dict[str, str], gpus: int) -> dict[str, str]:
        env = bench.environment(stage, extra)
        if self.pinned:
            pin(env, self.devices[:gpus])
        return env

    def can_check(self, bench: Bench) -> bool:
        return bool(bench.host.health or self.devices)

    def sickness(self, bench: Bench, stage: Stage) -> str:
        """What the health check found wrong, if anything."""
        if bench.host.health:
            env = self.environment(bench, stage, {"PYTHONSAFEPATH": "1"}, len(self.devices))
            done = bench.shell(bench.host.health, "health", stage.root, env, HEALTH_SECONDS)
            return "" if done.ok else f"`health` {done.summary(4)}"
        if not self.devices:
            return ""
        inventory = take_inventory()
        present = {device.uuid or device.number for device in inventory.devices}
        if all((device.uuid or device.number) in present for device in self.devices):
            return ""
        return inventory.problem or "the vendor's tool no longer lists it"


class Lanes:
    """A unit keeps its lane, so that a test's before and after share a device."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.lanes: list[Lane] = []
        self._spare: list[Device] = []
        self._width = 1
        self._leases: list[Lock] = []

    @property
    def devices(self) -> list[Device]:
        return [device for lane in dict.fromkeys(self.lanes) for device in lane.devices]

    def open(self) -> None:
        bench, host = self.bench, self.bench.host
        inventory = take_inventory()
        if inventory.problem and not host.health:
            raise Halt("device_lost", f"{inventory.problem}. Check the driver, or give your own `health`.")
        if inventory.problem:
            bench.journal.notice(f"{inventory.problem}, so no device was leased or pinned.")
        if host.slurm is not None and "SLURM_JOB_ID" in os.environ:  # the scheduler has chosen
            chosen = already_chosen(inventory.devices) or inventory.devices
            self.lanes = [Lane(chosen, pinned=False)] if chosen else self._slots()
            self._block_greedy_units(len(chosen) or len(os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")))
            return
        self._spare = already_chosen(inventory.devices)
        if host.devices is not None:
            if absent := [name for name in host.devices if not any(is_named(d, name) for d in inventory.devices)]:
                has = ", ".join(device.number for device in inventory.devices) or "no GPU"
                raise Halt("no_device", f"`devices` names {', '.join(absent)}, but the host has {has}.")
            self._spare = [d for d in inventory.devices if any(is_named(d, name) for name in host.devices)]
        self._block_greedy_units(len(self._spare))
        if not self._spare:
            self.lanes = self._slots()
            return
        self._width = max([u.gpus for u in bench.job.units if u.gpus <= len(self._spare)], default=1)
        earlier = bench.ledger.described.devices if bench.ledger.described else []
        self._spare.sort(key=lambda d: (all(d.number != e.number for e in earlier), d.busy))
        bench.wait_until(self._add_lane, self._holders)
        while host.devices and any(not device.busy for device in self._spare) and self._add_lane():
            pass
        if busy := [device.number for device in self.devices if device.busy]:
            bench.journal.notice(f"GPU {', '.join(busy)} was also in use by processes outside the console.")

    def _slots(self) -> list[Lane]:
        return [Lane([]) for _ in range(self.bench.host.slots)]

    def _block_greedy_units(self, available: int) -> None:
        for unit in self.bench.job.units:
            if unit.gpus > max(available, 1):
                detail = f"It needs {unit.gpus} GPUs, and the host offers {counted(available, 'GPU')}."
                self.bench.journal.emit(Blocked(unit.key, "no_device", detail))

    def _lease(self) -> Lane | None:
        """All of a lane's devices or none, so that two runs cannot each hold half."""
        folder = shared_folder(self.bench.host.lock_dir)
        taken: dict[Device, Lock] = {}
        for device in self._spare:
            lease = lease_of(device, folder)
            if len(taken) < self._width and lease.take(self.bench.holder):
                taken[device] = lease
        if len(taken) < self._width:
            for lease in taken.values():
                lease.release()
            return None
        self._leases += taken.values()
        self._spare = [device for device in self._spare if device not in taken]
        return Lane(list(taken))

    def _add_lane(self) -> bool:
        lane = self._lease()
        self.lanes += [lane] if lane else []
        return lane is not None

    def _holders(self) -> str:
        leases = {d.number: lease_of(d, Path(self.bench.host.lock_dir).expanduser()) for d in self._spare}
        held = [f"GPU {number} is held by {lease.holder()}" for number, lease in leases.items() if lease.is_held()]
        return f"waiting for a device: {'; '.join(held)}"

    def replace(self, lost: Lane) -> bool:
        """Gives a lost lane's work to a spare device, or to a lane that is still sound."""
        others = [lane for lane in self.lanes if lane is not lost and lane.devices]
        successor = (self._lease() or next(iter(others), None)) if lost.devices and lost.pinned else None
        if successor:
            self.lanes = [successor if lane is lost else lane for lane in self.lanes]
        return successor is not None

    def close(self) -> None:
        for lease in self._leases:
            lease.release()
