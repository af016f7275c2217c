"""Every GPU vendor. The first whose tool finds a device is taken for the host's."""

from . import amd, intel, nvidia

_ALL = [
    nvidia.VENDOR,
    amd.VENDOR,
    intel.VENDOR,
]
VENDORS = {vendor.name: vendor for vendor in _ALL}
