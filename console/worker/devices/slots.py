"""The places where a job's tests run side by side: leased devices, or shares of the CPU."""

from __future__ import annotations

import os

from ...base.locks import Lock, shared_folder
from ...base.text import counted
from ...model.events import Device, QuestionBlocked
from ...model.job import Job
from ...model.vocabulary import Reason
from ...schedulers.table import queue_of
from ..errors import Halt
from ..job.commands import Commands, PlacedTree
from ..job.journal import Journal
from ..job.stopping import Waiter
from .inventory import count_selected, is_named, take_inventory, visible
from .leases import lease_of, with_holder
from .table import VENDORS

HEALTH_SECONDS = 120


class Slot:
    """Runs one test at a time, on devices that no other slot has. It may have none."""

    def __init__(self, devices: list[Device], health_command: str, is_leased: bool = False) -> None:
        self.devices = devices
        self.health_command = health_command
        self.is_leased = is_leased  # if not, a queue has chosen the devices, and pinned them
        self.is_in_use = False

    @property
    def name(self) -> str:
        return ",".join(device.number for device in self.devices)

    @property
    def can_be_checked(self) -> bool:
        return bool(self.health_command or self.devices)

    def pinned(self, env: dict[str, str], gpus: int) -> dict[str, str]:
        """The environment, with only this many of the slot's devices visible."""
        if not self.is_leased:
            return env
        vendor = VENDORS[self.devices[0].vendor]
        unpinned = {name: value for name, value in env.items() if name not in vendor.selectors}
        return unpinned | vendor.pin(self.devices[:gpus])

    def health_problem(self, commands: Commands, tree: PlacedTree) -> str:
        """Empty if the devices work."""
        if self.health_command:
            env = commands.environment(tree, {"PYTHONSAFEPATH": "1"})
            done = commands.run(
                self.health_command,
                label="health",
                cwd=tree.root,
                env=self.pinned(env, len(self.devices)),
                seconds=HEALTH_SECONDS,
            )
            return "" if done.ok else f"`health` {done.summary(lines=4)}"
        if not self.devices:
            return ""
        inventory = take_inventory()
        present = {device.uuid or device.number for device in inventory.devices}
        if all((device.uuid or device.number) in present for device in self.devices):
            return ""
        return inventory.problem or "the vendor's tool no longer lists it"


class Slots:
    """A job's slots. It holds their leases from `open` to `close`.

    Their number never changes: a lost slot's place in `all` is taken by another.
    """

    def __init__(self, job: Job, journal: Journal, waiter: Waiter) -> None:
        self.all: list[Slot] = []
        self._job = job
        self._host = job.host
        self._journal = journal
        self._waiter = waiter
        self._spare: list[Device] = []  # allowed, and not leased by this job
        self._devices_per_slot = 1
        self._leases: list[Lock] = []

    @property
    def devices(self) -> list[Device]:
        return [device for slot in dict.fromkeys(self.all) for device in slot.devices]

    def open(self) -> None:
        """Waits until a device is free."""
        devices, problem = take_inventory()
        if problem and not self._host.health:
            advice = "Check the driver, or give your own `health`."
            raise Halt(Reason.DEVICE_LOST, f"{problem}. {advice}")
        if problem:
            self._journal.notice(f"{problem}, so no device was leased or pinned.")
        queue = queue_of(self._host)
        if queue and queue.job_id_variable in os.environ:
            self._take_as_given(visible(devices) or devices)
        else:
            self._spare = self._allowed(devices)
            self._block_questions_that_need_more_than(len(self._spare))
            if self._spare:
                self._lease_slots()
        if not self.all:
            self.all = [Slot([], self._host.health) for _ in range(self._host.slots)]

    def replace(self, lost: Slot) -> bool:
        """Gives a lost slot's work to a spare device, or to a slot that is still sound."""
        if not lost.is_leased:
            return False
        others = [slot for slot in self.all if slot is not lost]
        successor = self._lease() or next(iter(others), None)
        if successor is None:
            return False
        self.all = [successor if slot is lost else slot for slot in self.all]
        return True

    def close(self) -> None:
        for lease in self._leases:
            lease.release()

    def _take_as_given(self, devices: list[Device]) -> None:
        if devices:
            self.all = [Slot(devices, self._host.health)]
        # A node may lack the vendor's tool, but the queue still names the GPUs.
        self._block_questions_that_need_more_than(len(devices) or count_selected())

    def _allowed(self, devices: list[Device]) -> list[Device]:
        names = self._host.devices
        if names is None:
            return visible(devices)
        absent = [name for name in names if not any(is_named(d, name) for d in devices)]
        if absent:
            present = ", ".join(device.number for device in devices) or "no GPU"
            detail = f"`devices` names {', '.join(absent)}, but the host has {present}."
            raise Halt(Reason.NO_DEVICE, detail)
        return [device for device in devices if any(is_named(device, name) for name in names)]

    def _block_questions_that_need_more_than(self, available: int) -> None:
        offered = counted(available, "GPU")
        for question in self._job.questions:
            if question.gpus > max(available, 1):
                detail = f"It needs {question.gpus} GPUs, and the host offers {offered}."
                self._journal.emit(QuestionBlocked(question.key, Reason.NO_DEVICE, detail))

    def _lease_slots(self) -> None:
        """One slot; with `devices`, one for each of them that is free."""
        needs = [q.gpus for q in self._job.questions if q.gpus <= len(self._spare)]
        self._devices_per_slot = max(needs, default=1)
        # A restarted worker prefers its old devices, since a change discards results.
        described = self._journal.evidence.described
        had_before = {device.number for device in described.devices} if described else set()
        self._spare.sort(key=lambda device: (device.number not in had_before, device.busy))

        self._waiter.until(self._add_slot, why=self._who_holds_them)
        while self._host.devices and any(not device.busy for device in self._spare):
            if not self._add_slot():
                break
        if busy := ", ".join(device.number for device in self.devices if device.busy):
            self._journal.notice(f"GPU {busy} was also in use by processes outside the console.")

    def _add_slot(self) -> bool:
        if slot := self._lease():
            self.all.append(slot)
        return slot is not None

    def _lease(self) -> Slot | None:
        """All of a slot's devices or none, so that two runs cannot each hold half."""
        shared_folder(self._host.lock_dir)
        taken: dict[Device, Lock] = {}
        for device in self._spare:
            lease = lease_of(device, self._host.lock_dir)
            if len(taken) < self._devices_per_slot and lease.take(self._waiter.holder):
                taken[device] = lease
        if len(taken) < self._devices_per_slot:
            for lease in taken.values():
                lease.release()
            return None
        self._leases += taken.values()
        self._spare = [device for device in self._spare if device not in taken]
        return Slot(list(taken), self._host.health, is_leased=True)

    def _who_holds_them(self) -> str:
        devices = [with_holder(device, self._host.lock_dir) for device in self._spare]
        held = [f"GPU {d.number} is held by {d.holder}" for d in devices if d.holder]
        return f"waiting for a device: {'; '.join(held)}"
