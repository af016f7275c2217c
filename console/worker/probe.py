"""What `console hosts` asks of a host."""

from __future__ import annotations

import os
import socket

from ..protocol import calls
from .devices.check import check_devices
from .devices.inventory import take_inventory
from .devices.leases import with_holder
from .job.interpreter import HOSTS_PYTHON
from .job.quiet import work_lock
from .job.stopping import waiting_room
from .workspace import installed
from .workspace.loan import awaits_restoring


def probe(call: calls.Probe) -> calls.HostFacts:
    inventory = take_inventory()
    system = os.uname()
    return calls.HostFacts(
        hostname=socket.gethostname(),
        python=HOSTS_PYTHON.version,
        executable=HOSTS_PYTHON.executable,
        pytest=installed.pytest_version(HOSTS_PYTHON),
        devices=[with_holder(device, call.lock_dir) for device in inventory.devices],
        inventory_problem=inventory.problem,
        checkout_is_borrowed=bool(call.checkout) and awaits_restoring(call.checkout),
        system=f"{system.sysname} {system.release} {system.machine}",
        checks=check_devices(inventory.devices, call.lock_dir) if call.checks_devices else [],
        working=work_lock(call.lock_dir).holders(),
        waiting=waiting_room(call.lock_dir).holders(),
    )
