"""A lease is a file lock on one device. It holds between users, and dies with its holder."""

from __future__ import annotations

import re
from pathlib import Path

from ...base.locks import Lock, machine_id
from ...model.events import Device
from .table import VENDORS


def lease_on(device: Device, lock_dir: str) -> Lock:
    """A container has a host name and device numbers of its own, so neither names the lock."""
    if device.uuid and VENDORS[device.vendor].has_unique_uuids:
        name = device.uuid
    else:
        name = f"{machine_id()}-{device.identity}"
    file = re.sub(r"[^\w.-]", "_", f"{device.vendor}-{name}.lock")
    return Lock(Path(lock_dir).expanduser() / file, public=True)


def with_holder(device: Device, lock_dir: str) -> Device:
    lease = lease_on(device, lock_dir)
    return device._replace(holder=lease.holder() if lease.is_held() else "")
