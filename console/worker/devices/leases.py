"""A lease is a file lock on one device. It holds between users, and dies with its holder."""

from __future__ import annotations

import re
from pathlib import Path

from ...base.locks import Lock, machine_id
from ...model.events import Device
from .table import VENDORS


class Lease:
    """A container has a host name and device numbers of its own, so neither names the lock."""

    def __init__(self, device: Device, lock_dir: str) -> None:
        if device.uuid and VENDORS[device.vendor].has_unique_uuids:
            # The second is the name that release 0.1.0 locks, which may run on the same host.
            names = [device.uuid, f"{device.uuid}-{device.number}"]
        else:
            names = [f"{machine_id()}-{device.identity}"]
        files = [re.sub(r"[^\w.-]", "_", f"{device.vendor}-{name}.lock") for name in names]
        self._locks = [Lock(Path(lock_dir).expanduser() / file, public=True) for file in files]

    def take(self, holder: str) -> bool:
        if all(lock.take(holder) for lock in self._locks):
            return True
        self.release()
        return False

    def release(self) -> None:
        for lock in self._locks:
            lock.release()

    def holder(self) -> str:
        """Empty if it is free."""
        return next((lock.holder() for lock in self._locks if lock.is_held()), "")


def with_holder(device: Device, lock_dir: str) -> Device:
    return device._replace(holder=Lease(device, lock_dir).holder())
