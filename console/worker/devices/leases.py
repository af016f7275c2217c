"""A lease is a file lock on one device. It holds between users, and dies with its holder."""

from __future__ import annotations

import re
import socket
from pathlib import Path

from ...base.locks import Lock
from ...model.events import Device
from .table import VENDORS


def lease_of(device: Device, lock_dir: str) -> Lock:
    # Containers on one machine differ in host name, so a UUID stands alone where there is one.
    if device.uuid and VENDORS[device.vendor].has_unique_uuids:
        identity = device.uuid
    else:
        identity = socket.gethostname()
    name = re.sub(r"[^\w.-]", "_", f"{device.vendor}-{identity}-{device.number}.lock")
    return Lock(Path(lock_dir).expanduser() / name, public=True)


def with_holder(device: Device, lock_dir: str) -> Device:
    lease = lease_of(device, lock_dir)
    if lease.is_held():
        return device._replace(holder=lease.holder())
    return device
