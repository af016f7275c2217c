"""The places where a job's tests run side by side: leased devices, or shares of the CPU."""

from __future__ import annotations

import os
import threading

from ...base.locks import Lock, shared_folder
from ...base.text import counted
from ...model.events import Device, DeviceState, QuestionBlocked
from ...model.job import Job, Question, launcher_words, ranks_named_in
from ...model.vocabulary import Reason
from ...protocol.entry import GPUS_VARIABLE
from ...schedulers.table import queue_of
from ..job.commands import Commands, PlacedTree
from ..job.journal import Journal
from ..job.stopping import Waiter
from .choice import choose, count_selected, vendor_of_torch
from .inventory import Inventory, take_inventory
from .leases import lease_on, with_holder
from .table import VENDORS

HEALTH_SECONDS = 120


def pinned(env: dict[str, str], devices: list[Device], cards: list[Device]) -> dict[str, str]:
    """The environment, with only these of the vendor's cards visible."""
    vendor = VENDORS[devices[0].vendor]
    unpinned = {name: value for name, value in env.items() if name not in vendor.selectors}
    return unpinned | vendor.pin([_as_listed_now(device, cards) for device in devices], cards, env)


def _as_listed_now(device: Device, cards: list[Device]) -> Device:
    """Once a card is gone, those after it have other numbers."""
    now = next((card for card in cards if card.identity == device.identity), device)
    return now._replace(allowed_tiles=device.allowed_tiles)


class Slot:
    """Runs one test at a time, on devices that no other slot has. It may have none.

    `cards` are all of the vendor's. The slots share that list, and keep it up to date.
    """

    def __init__(
        self,
        devices: list[Device],
        cards: list[Device],
        health_command: str,
        is_leased: bool = False,
    ) -> None:
        self.devices = devices
        self.health_command = health_command
        self.is_leased = is_leased  # if not, a queue or a provider has chosen the devices
        self.is_in_use = False
        self._cards = cards

    @property
    def cards_on_host(self) -> int:
        return sum(not (card.is_integrated or card.problem) for card in self._cards)

    @property
    def name(self) -> str:
        return ",".join(device.number for device in self.devices)

    @property
    def can_be_checked(self) -> bool:
        return bool(self.health_command or self.devices)

    def pinned(self, env: dict[str, str], question: Question) -> dict[str, str]:
        """With as many devices visible as the question needs, unless its own `env` hides all."""
        if not self.is_leased or _hides_devices(question, self.devices[0].vendor):
            return env
        return pinned(env, self.devices[: question.gpus], self._cards)

    def observe(self, question: Question) -> list[DeviceState]:
        """Between two processes, so that whoever uses a device then is not the console."""
        if not self.devices or _hides_devices(question, self.devices[0].vendor):
            return []
        vendor = VENDORS[self.devices[0].vendor]
        devices = self.devices[: question.gpus] if self.is_leased else self.devices
        clocks = [vendor.clocks(device) for device in devices]  # first, since they fall when idle
        cards = take_inventory([vendor.name]).devices if vendor.tells_of_users else []
        # The listing does not say who uses a slice.
        busy = {card.identity: card.busy for card in cards if card.number == card.card_number}
        return [
            DeviceState(device.number, *clock, is_shared=busy.get(device.identity))
            for device, clock in zip(devices, clocks)
        ]

    def health_problem(self, commands: Commands, tree: PlacedTree) -> str:
        """Empty if the devices work."""
        if self.health_command:
            env = commands.environment(tree, {"PYTHONSAFEPATH": "1"})
            done = commands.run(
                self.health_command,
                label="health",
                cwd=tree.root,
                env=pinned(env, self.devices, self._cards) if self.is_leased else env,
                seconds=HEALTH_SECONDS,
            )
            return "" if done.ok else f"`health` {done.summary(lines=4)}"
        if not self.devices:
            return ""
        inventory = take_inventory([self.devices[0].vendor])
        if inventory.devices:  # a card that is gone changes the numbers of those after it
            self._cards[:] = inventory.devices
        listed = {device.identity: device for device in inventory.devices}
        for device in self.devices:
            now = listed.get(device.identity)
            if now is None:
                return inventory.problem or "the vendor's tool no longer lists it"
            if now.problem:
                return f"it {now.problem}"
        return ""


def _own_selectors(question: Question, vendor: str) -> dict[str, str]:
    return {name: question.env[name] for name in VENDORS[vendor].selectors if name in question.env}


def _hides_devices(question: Question, vendor: str) -> bool:
    """As for a bug that shows only where there is no GPU."""
    return any(
        value in VENDORS[vendor].hides_all for value in _own_selectors(question, vendor).values()
    )


def wait_for_inventory(waiter: Waiter) -> Inventory:
    """In a thread, since a cancel must not wait for a slow tool."""
    taken: list[Inventory] = []
    thread = threading.Thread(target=lambda: taken.append(take_inventory()), daemon=True)
    thread.start()

    def has_ended() -> bool:
        thread.join(1)
        return not thread.is_alive()

    waiter.until(has_ended, why=lambda: "waiting for the GPUs' tool")
    return taken[0]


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
        self._cards: list[Device] = []
        self._leases: list[Lock] = []
        self._borrowed: dict[Device, Lock] = {}  # for tests that skip themselves with fewer
        self._may_borrow = True

    @property
    def devices(self) -> list[Device]:
        return [device for slot in dict.fromkeys(self.all) for device in slot.devices]

    def open(self) -> None:
        """Waits until a device is free."""
        queue = queue_of(self._host)
        is_queued = queue is not None and queue.job_id_variable in os.environ
        is_queued |= GPUS_VARIABLE in os.environ
        host = self._host
        if is_queued and host.machine.devices:
            host = host.with_machine(devices=None)
        choice = choose(wait_for_inventory(self._waiter), host, os.environ, vendor_of_torch())
        self._cards += choice.cards
        for notice in choice.notices:
            self._journal.notice(notice)
        if is_queued:
            self._take_as_given(choice.allowed)
        else:
            self._spare = choice.allowed
            self._block_questions_that_need_more_than(len(self._spare))
            if self._spare:
                self._tell_of_own_selectors(self._spare[0].vendor)
                self._lease_slots()
        if not self.all:
            self.all = [
                Slot([], [], self._host.machine.health) for _ in range(self._host.machine.slots)
            ]

    def _tell_of_own_selectors(self, vendor: str) -> None:
        for question in self._job.questions:
            if _hides_devices(question, vendor):
                self._journal.notice(f"{question.name} ran with no GPU, as its `env` says.")
            elif own := _own_selectors(question, vendor):
                self._journal.notice(
                    f"{question.name} ran on the leased GPU, whatever its {', '.join(own)} says. "
                    "Choose cards with the host's `devices`, and their number with `gpus`."
                )

    def replace(self, lost: Slot) -> bool:
        """Gives a lost slot's work to a spare device, or to a slot that is still sound."""
        if not lost.is_leased:
            return False
        self.return_borrowed()
        others = [slot for slot in self.all if slot is not lost]
        if lost.health_command:  # else the check that failed has just asked the tool
            self._cards[:] = take_inventory([lost.devices[0].vendor]).devices or self._cards
        sound = {card.identity for card in self._cards if not card.problem}
        self._spare = [device for device in self._spare if device.identity in sound]
        successor = self._lease() or next(iter(others), None)
        if successor is None:
            return False
        self.all = [successor if slot is lost else slot for slot in self.all]
        return True

    def may_offer_more(self, slot: Slot, question: Question) -> bool:
        if not slot.is_leased or _hides_devices(question, slot.devices[0].vendor):
            return False
        free = [device for device in self._spare if self._may_borrow and not device.busy]
        return len({*self.devices, *self._borrowed, *free}) > question.gpus

    def with_all_free(self, slot: Slot) -> Slot:
        """For use while the other slots rest. If one side finds none, no later one gets any."""
        if self._may_borrow and not self._borrowed:
            for device in self._spare:
                lease = lease_on(device, self._host.machine.lock_dir)
                if not device.busy and lease.take(self._waiter.holder):
                    self._borrowed[device] = lease
            self._may_borrow = bool(self._borrowed)
        devices = list(dict.fromkeys([*slot.devices, *self.devices, *self._borrowed]))
        return Slot(devices, self._cards, self._host.machine.health, is_leased=True)

    def return_borrowed(self) -> None:
        while self._borrowed:
            self._borrowed.popitem()[1].release()

    def close(self) -> None:
        self.return_borrowed()
        for lease in self._leases:
            lease.release()

    def _take_as_given(self, devices: list[Device]) -> None:
        """A node may lack the vendor's tool. And in a pod, AMD's lists all of the node's cards."""
        given = int(os.environ.get(GPUS_VARIABLE, len(devices) or count_selected(os.environ)))
        if devices and given:
            self.all = [Slot(devices, self._cards, self._host.machine.health)]
        if GPUS_VARIABLE in os.environ and given and len(devices) != given:
            self._journal.notice(
                f"The machine was given {counted(given, 'GPU')}, "
                f"and the vendors' tools in its image list {len(devices) or 'none'}."
            )
        self._block_questions_that_need_more_than(given)

    def _block_questions_that_need_more_than(self, available: int) -> None:
        offered = counted(available, "GPU")
        for question in self._job.questions:
            runs_on_cpu = not available and question.gpus == ranks_named_in(
                launcher_words(question)
            )
            if question.gpus > max(available, 1) and not runs_on_cpu:
                detail = f"It needs {question.gpus} GPUs, and the host offers {offered}."
                if GPUS_VARIABLE in os.environ:
                    detail += " Ask its provider for more, as with `kubernetes.gpus`."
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
        while self._host.machine.devices and any(not device.busy for device in self._spare):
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
        shared_folder(self._host.machine.lock_dir)
        taken: dict[Device, Lock] = {}
        for device in self._spare:
            lease = lease_on(device, self._host.machine.lock_dir)
            if len(taken) < self._devices_per_slot and lease.take(self._waiter.holder):
                taken[device] = lease
        if len(taken) < self._devices_per_slot:
            for lease in taken.values():
                lease.release()
            return None
        self._leases += taken.values()
        self._spare = [device for device in self._spare if device not in taken]
        return Slot(list(taken), self._cards, self._host.machine.health, is_leased=True)

    def _who_holds_them(self) -> str:
        devices = [with_holder(device, self._host.machine.lock_dir) for device in self._spare]
        held = [f"GPU {d.number} is held by {d.holder}" for d in devices if d.holder]
        return f"waiting for a device: {'; '.join(held)}"
