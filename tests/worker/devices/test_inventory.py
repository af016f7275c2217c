import json
import os
import socket

import pytest

from console.model.events import Device
from console.worker.devices import amd, amd_kernel, intel, inventory, nvidia, tools
from console.worker.devices.leases import lease_on
from tests.support import gpus
from tests.support.project import write


def test_nvidia_with_slices_and_unknown_cells():
    query = "index, uuid, name, driver_version, memory.used [MiB]\n"
    query += "0, GPU-a, H100, 590.1, [N/A]\n1, GPU-b, L4, [N/A], 5 MiB\n"
    listing = "GPU 0: H100 (UUID: GPU-a)\n  MIG 3g.40gb   Device  0: (UUID: MIG-x)\n"
    listing += "  MIG 1g.10gb   Device  1: (UUID: MIG-y)\nGPU 1: L4 (UUID: GPU-b)\n"
    devices = nvidia.parse(query, listing, "gpu_uuid, pid\nGPU-b, 77\n")
    assert [device[1:6] for device in devices] == [
        ("0:0", "H100 MIG 3g.40gb", "590.1", "MIG-x", False),
        ("0:1", "H100 MIG 1g.10gb", "590.1", "MIG-y", False),
        ("1", "L4", "", "GPU-b", True),
    ]


def test_rocm_whatever_the_case_of_its_keys():
    text = (
        'warning\n{"card1": {"Card SERIES": "MI100", "VRAM Total Used Memory (B)": "9000000000"}, '
    )
    text += '"system": {"Driver version": "6"}}'
    assert [device[:4] + device[5:6] for device in amd.parse_rocm_smi(text)] == [
        ("amd", "1", "MI100", "6", True)
    ]


def test_tools_that_find_nothing():
    assert amd.parse_rocm_smi("WARNING: No AMD GPUs specified") == []
    assert intel.parse('{"device_list": null}') == []
    assert nvidia.parse("No devices were found") == []
    assert amd.parse_amd_smi('[{"gpu": 0, "asic": {"market_name": "N/A"}}]')[0].model == "AMD GPU"


@pytest.fixture
def tool(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(tools, "PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(amd_kernel, "NODES", tmp_path / "nodes")
    monkeypatch.setattr(amd_kernel, "RENDER_FILES", tmp_path / "dri")
    return lambda name, script: gpus.install(tmp_path, name, script)


def test_a_hung_tool_is_left_behind(tool, monkeypatch):
    tool("nvidia-smi", "#!/bin/sh\nsleep 600\n")
    monkeypatch.setattr(tools, "TOOL_SECONDS", 0.2)
    assert inventory.take_inventory() == ([], {"nvidia": "nvidia-smi gave no answer in 0.2 s"})


@pytest.mark.parametrize(
    ("name", "says", "code", "is_problem"),
    [
        ("nvidia-smi", "No devices were found", 6, False),
        ("nvidia-smi", "it could not communicate with the NVIDIA driver", 9, False),
        ("nvidia-smi", "Failed to initialize NVML: Unknown Error", 255, True),
        ("nvidia-smi", "Failed to initialize NVML: Unknown Error", 0, True),
        ("rocm-smi", "WARNING: No AMD GPUs specified", 0, False),
        ("rocm-smi", "ERROR:root:Driver not initialized (amdgpu not found in modules)", 0, False),
        ("amd-smi", "ImportError: libamd_smi.so", 1, True),
        ("xpu-smi", '{"device_list": null}', 0, False),
        ("xpu-smi", '{"errno": 3, "error": "Level Zero Initialization Error"}', 3, True),
    ],
)
def test_an_error_is_not_no_gpu(tool, name, says, code, is_problem):
    tool(name, f"#!/bin/sh\necho '{says}'; exit {code}")
    found = inventory.take_inventory()
    assert (found.devices, says in found.problem) == ([], is_problem)


def test_a_card_without_its_driver_is_a_problem(tool, tmp_path):
    tool("nvidia-smi", "#!/bin/sh\necho 'no driver'; exit 9")
    write(tmp_path, {"pci/0000:01:00.0/vendor": "0x10de\n", "pci/0000:01:00.0/class": "0x030200\n"})
    assert "no driver" in inventory.take_inventory().problem


def test_tiles_are_asked_for_and_the_tool_is_not_narrowed(tool, monkeypatch):
    monkeypatch.setenv("ZE_AFFINITY_MASK", "1")
    details = '[ -z "$ZE_AFFINITY_MASK" ] || exit 1\n'
    details += """[ "$2" = -d ] && exec echo '{"number_of_tiles": "2"}'"""
    tool("xpu-smi", gpus.INTEL.replace("\n", f"\n{details}\n", 1))
    assert [device.tiles for device in inventory.take_inventory().devices] == [2, 2]


def test_amds_cards_are_those_whose_nodes_can_be_opened(tool, tmp_path):
    cards = {f"card{n}": {"PCI Bus": f"0000:{n + 1:02X}:00.0"} for n in range(3)}
    tool("rocm-smi", f"#!/bin/sh\necho '{json.dumps(cards)}'")
    node = "simd_count {}\nlocation_id {}\ndrm_render_minor {}\nunique_id {}\n"
    files = {
        "nodes/0/properties": node.format(0, 0, 0, 0),  # the CPU
        "nodes/2/properties": node.format(64, 3 << 8, 130, 0xC3),
        "nodes/3/properties": node.format(64, 2 << 8, 129, 0xC2),  # not passed in
        "nodes/10/properties": node.format(64, 1 << 8, 128, 0xC1),
    }
    write(tmp_path, files | {"dri/renderD128": "", "dri/renderD130": ""})
    assert [(d.number, d.runtime_number, d.uuid) for d in inventory.take_inventory().devices] == [
        ("0", "1", "GPU-00000000000000c1"),
        ("2", "0", "GPU-00000000000000c3"),
    ]


def test_partitions_that_share_a_name_do_not_share_a_lease(tool, tmp_path):
    cards = {f"card{n}": {"Unique ID": "0xab", "PCI Bus": "0000:01:00.0"} for n in range(2)}
    tool("rocm-smi", f"#!/bin/sh\necho '{json.dumps(cards)}'")
    leases = [lease_on(device, tmp_path) for device in inventory.take_inventory().devices]
    assert [lease.take("me") for lease in leases] == [True, True]


@pytest.mark.parametrize("vendor", ["nvidia", "amd", "intel"])
def test_a_card_has_one_lease_whatever_a_container_calls_it(tmp_path, monkeypatch, vendor):
    outside = Device(vendor, "3", "Card", uuid="GPU-00000000000000a3")
    assert lease_on(outside, tmp_path).take("the machine")
    monkeypatch.setattr(socket, "gethostname", lambda: "container")
    inside = lease_on(outside._replace(number="0"), tmp_path)
    assert (inside.take("the container"), inside.holder()) == (False, "the machine")
    assert lease_on(outside._replace(uuid="GPU-00000000000000a4"), tmp_path).take("another card")


def test_the_kernels_banner_is_no_version():
    static = (
        '[{"gpu": 0, "driver": {"version": "Linuxversion6.14.0-24-generic(buildd@x)(gcc)#24"}}]'
    )
    assert amd.parse_amd_smi(static)[0].driver == "6.14.0-24-generic"


@pytest.mark.parametrize(
    "stats",
    [
        {"device_level": [{"metrics_type": "XPUM_STATS_GPU_FREQUENCY", "value": 2400}]},
        {"frequency": {"gpu_frequency_mhz": {"tile_0": {"avg": 900.5, "current": 2400.0}}}},
    ],
    ids=["version 1", "version 2"],
)
def test_intels_clock(monkeypatch, stats):
    monkeypatch.setattr(intel, "ask_for_details", lambda *_: json.dumps(stats))
    assert intel.VENDOR.clocks(Device("intel", "0", "B580")) == (2400, 0)
