import os

from console.worker.devices import amd, intel, inventory, nvidia, tools
from tests.support import gpus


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


def test_a_hung_tool_is_left_behind(tmp_path, monkeypatch):
    gpus.install(tmp_path, "nvidia-smi", "#!/bin/sh\nsleep 600\n")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(tools, "TOOL_SECONDS", 0.2)
    assert inventory.take_inventory() == ([], "nvidia-smi gave no answer in 0.2 s")


def test_any_vendors_selector_counts_a_queues_devices(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    assert inventory.count_selected() == 1
    os.environ["ZE_AFFINITY_MASK"] = "0,1"
    assert inventory.count_selected() == 2
