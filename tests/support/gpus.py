"""Stand-ins for the vendors' tools."""

import os

NVIDIA = r"""#!/bin/sh
case "$*" in
  *--query-gpu*)
    echo "index, uuid, name, driver_version, memory.used [MiB], pstate"
    for n in 0 1; do
      used=3; [ -e "$MEMO/busy$n" ] && used=70000
      state=P0; [ -e "$MEMO/reset-$n" ] && state="[GPU requires reset]"
      [ -e "$MEMO/lost-$n" ] || echo "$n, GPU-card-$n, Fake H100, 590.1, $used MiB, $state"
    done ;;
esac
"""
# The runtime counts these two the other way round.
AMD = """#!/bin/sh
echo 'WARNING: not root'
case "$1" in
  list) echo '[{"gpu": 0, "hip_id": 1, "hip_uuid": "GPU-00000000000000a0"},
               {"gpu": 1, "hip_id": 0, "hip_uuid": "GPU-00000000000000a1"}]' ;;
  *) echo '{"gpu_data": [
    {"gpu": 0, "asic": {"market_name": "Fake MI300"}, "driver": {"version": "6.8"}},
    {"gpu": 1, "asic": {"market_name": "Fake MI300"}, "driver": {"version": "6.8"}}]}' ;;
esac
"""
INTEL = """#!/bin/sh
echo '{"device_list": [
  {"device_id": 0, "device_name": "Fake UHD", "pci_bdf_address": "0000:00:02.0", "uuid": "u-0"},
  {"device_id": 1, "device_name": "Fake B580", "pci_bdf_address": "0000:03:00.0", "uuid": "u-1",
   "driver_version": "1.6"}]}'
"""


def install(folder, name, script):
    """Returns the host's key that puts it on PATH."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)
    return f'env.PATH = "{folder}:{os.environ["PATH"]}"\n'
