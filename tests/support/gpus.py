"""Stand-ins for the vendors' tools."""

import os

NVIDIA = r"""#!/bin/sh
case "$*" in
  *--query-gpu*)
    echo "index, uuid, name, driver_version, memory.used [MiB]"
    for n in 0 1; do
      used=3; [ -e "$MEMO/busy$n" ] && used=70000
      [ -e "$MEMO/lost-GPU-card-$n" ] || echo "$n, GPU-card-$n, Fake H100, 590.1, $used MiB"
    done ;;
esac
"""
AMD = """#!/bin/sh
echo 'WARNING: not root'
echo '{"gpu_data": [{"gpu": 3, "asic": {"market_name": "Fake MI300"},
  "driver": {"version": "6.8"}}]}'
"""
INTEL = """#!/bin/sh
echo '{"device_list": [{"device_id": 2, "device_name": "Fake B580",
  "uuid": "u-2", "driver_version": "1.6"}]}'
"""


def install(folder, name, script):
    """Returns the host's key that puts it on PATH."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)
    return f'env.PATH = "{folder}:{os.environ["PATH"]}"\n'
