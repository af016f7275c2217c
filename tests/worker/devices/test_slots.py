"""Leases, pinning and health. Only the vendors' tools are stand-ins."""

import json

import pytest

from tests.support import gpus
from tests.support.project import AREA, FIX, TEST_FILE, item, wait_for

TELLER = """
    import json, os, time, memo, pytest, shapes
    SEEN = {k: v for k, v in os.environ.items() if k.endswith(("VISIBLE_DEVICES", "AFFINITY_MASK"))}
    @pytest.mark.parametrize("n", range(8))
    def test_area(n):
        print(json.dumps([n, SEEN]), file=open(memo.HOME / "seen", "a"))
        while (memo.HOME / "hold").exists(): time.sleep(0.02)
        assert shapes.area(2, 5) == 10
    """


def nvidia(project):
    return gpus.install(project.root / "bin", "nvidia-smi", gpus.NVIDIA)


def seen(project):
    return [json.loads(line) for line in (project.memo / "seen").read_text().splitlines()]


@pytest.mark.parametrize(
    ("tool", "script", "pinned", "told"),
    [
        (
            "nvidia-smi",
            gpus.NVIDIA,
            {"CUDA_VISIBLE_DEVICES": "GPU-card-1"},
            "GPU 1, Fake H100, driver 590.1",
        ),
        ("amd-smi", gpus.AMD, {"ROCR_VISIBLE_DEVICES": "3"}, "GPU 3, Fake MI300, driver 6.8"),
        ("xpu-smi", gpus.INTEL, {"ZE_AFFINITY_MASK": "2"}, "GPU 2, Fake B580, driver 1.6"),
    ],
    ids=["nvidia", "amd", "intel"],
)
def test_a_free_device_is_pinned_the_vendors_way(project, tool, script, pinned, told):
    (project.memo / "busy0").touch()
    host = gpus.install(project.root / "bin", tool, script) + (
        'env.HIP_VISIBLE_DEVICES = "3"' if tool == "amd-smi" else ""
    )
    done = project.with_bug({TEST_FILE: TELLER}).run(host=host)
    assert done.code == 0 and told in done.markdown
    assert all(variables == pinned for _, variables in seen(project))


def test_a_sweep_is_spread_and_each_test_keeps_its_device(project):
    assert (
        project.with_bug({TEST_FILE: TELLER})
        .run(FIX + "[[sweep]]\n", host=nvidia(project) + "devices = [0, 1]")
        .code
        == 0
    )
    pairs = {(n, variables["CUDA_VISIBLE_DEVICES"]) for n, variables in seen(project)}
    assert (len(seen(project)), len(pairs), len({device for _, device in pairs})) == (16, 8, 2)


def test_asking_for_several_devices(project):
    body = FIX + item(more="gpus = 2") + f'[[item]]\ntests = "{AREA}"\ngpus = 3\n'
    done = project.with_bug({TEST_FILE: TELLER}).run(
        body, hosts={"a": nvidia(project), "b": nvidia(project) + "devices = 5"}
    )
    assert [entry["reason"] for entry in done.json["items"]] == [
        None,
        "no_device",
        "no_device",
        "no_device",
    ]
    assert seen(project)[0][1] == {"CUDA_VISIBLE_DEVICES": "GPU-card-0,GPU-card-1"}


def test_a_second_run_waits_and_says_for_whom(project):
    (project.memo / "hold").touch()
    project.with_bug({TEST_FILE: TELLER}).recipe(host=nvidia(project) + "devices = 0")
    first = project.console("run", "recipe.toml", "--detach").stdout.strip()
    wait_for((project.memo / "seen").exists)
    listing = project.console("hosts", "--recipe", "recipe.toml").stdout
    assert f"(run {first})" in listing and "GPU 1, Fake H100, driver 590.1: free" in listing
    assert {lock.stat().st_mode & 0o777 for lock in (project.root / "locks").iterdir()} == {0o666}
    with project.start("run", "recipe.toml") as second:
        assert first in next(line for line in second.stderr if "waiting for a device" in line)
        assert len(seen(project)) == 1
        project.console("cancel", first)
        (project.memo / "hold").unlink()
        second.communicate()
    assert second.returncode == 0


KILLER = """
    import os, memo, shapes
    DEVICE = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    def test_area():
        memo.count("on-" + DEVICE)
        if shapes.area(2, 5) == 10 and DEVICE in {weak}:
            (memo.HOME / ("lost-" + DEVICE)).touch()
            raise RuntimeError("CUDA error: unspecified launch failure")
        assert shapes.area(2, 5) == 10
    """


def test_work_starts_over_on_another_device(project):
    done = project.with_bug({TEST_FILE: KILLER.format(weak=["GPU-card-0"])}).run(
        host=nvidia(project)
    )
    assert (done.verdict, project.count("on-GPU-card-1")) == (("FIXED", None), 3)
    assert f"GPU 0 was lost while {AREA} ran on patched" in done.json["notices"][0]


def test_with_no_device_left_nothing_counts(project):
    host = gpus.install(
        project.root / "bin", "dmesg", "#!/bin/sh\necho 'usb 1-1: new'; echo 'NVRM: Xid 79'\n"
    )
    project.with_bug({TEST_FILE: KILLER.format(weak=[""])})
    done = project.run(host=host + "health = 'test ! -e $MEMO/lost-'")
    assert (done.code, done.verdict) == (3, ("UNVERIFIED", "device_lost"))
    assert AREA in done.item["detail"] and done.item["detail"].endswith("NVRM: Xid 79")
    assert "Before any test" in project.summarised("rerun", "last").item["detail"]
