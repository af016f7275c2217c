"""Every GPU vendor. Of several on one host, the first is used unless something says otherwise."""

from . import amd, intel, nvidia

_ALL = [
    nvidia.VENDOR,
    amd.VENDOR,
    intel.VENDOR,
]
VENDORS = {vendor.name: vendor for vendor in _ALL}
