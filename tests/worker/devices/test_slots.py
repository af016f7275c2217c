"""Leases, pinning and health. Only the vendors' tools are stand-ins."""

import json

import pytest

from console.run.store.bundle import find_run
from console.run.store.state import RunState
from console.worker.devices.leases import lease_on
from tests.support import gpus
from tests.support.marks import inline, pretended
from tests.support.project import AREA, FIX, TEST_FILE, called, item, wait_for, write

pytestmark = inline

TELLER = """
    import json, os, time, memo, shapes
    SEEN = {k: v for k, v in os.environ.items() if k.endswith(("VISIBLE_DEVICES", "AFFINITY_MASK"))}
    def test_area(n=0):
        print(json.dumps([n, SEEN]), file=open(memo.HOME / "seen", "a"))
        while (memo.HOME / "hold").exists(): time.sleep(0.02)
        assert shapes.area(2, 5) == 10
    """
EIGHT_TELLERS = TELLER + "".join(f"def test_{n}(): test_area({n})\n    " for n in range(1, 8))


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
            {"CUDA_VISIBLE_DEVICES": "1"},
            "GPU 1, Fake H100, driver 590.1",
        ),
        (
            "amd-smi",
            gpus.AMD,
            {"ROCR_VISIBLE_DEVICES": "GPU-00000000000000a1", "HIP_VISIBLE_DEVICES": "0"},
            "GPU 1, Fake MI300, driver 6.8",
        ),
        ("xpu-smi", gpus.INTEL, {"ZE_AFFINITY_MASK": "0"}, "GPU 1, Fake B580, driver 1.6"),
    ],
    ids=["nvidia", "amd", "intel"],
)
def test_a_free_device_is_pinned_the_vendors_way(project, tool, script, pinned, told):
    (project.memo / "busy0").touch()
    host = gpus.install(project.root / "bin", tool, script) + (
        'env.HIP_VISIBLE_DEVICES = "0"' if tool == "amd-smi" else ""
    )
    done = project.with_bug({TEST_FILE: TELLER}).run(FIX + called(), host=host)
    assert done.code == 0 and told in done.markdown
    assert all(variables == pinned for _, variables in seen(project))


def test_a_sweep_is_spread_and_each_test_keeps_its_device(project):
    assert (
        project.with_bug({TEST_FILE: EIGHT_TELLERS})
        .run(FIX + "[[sweep]]\n", host=nvidia(project) + "devices = [0, 1]")
        .code
        == 0
    )
    pairs = {(n, variables["CUDA_VISIBLE_DEVICES"]) for n, variables in seen(project)}
    assert (len(seen(project)), len(pairs), len({device for _, device in pairs})) == (16, 8, 2)


def test_each_rank_gets_a_device(project):
    launcher = """bash -c 'shift 2; exec "$@"' launch -n 2"""
    project.with_bug({TEST_FILE: TELLER}).run(
        called(), "--launcher", launcher, host=nvidia(project)
    )
    assert seen(project)[0][1] == {"CUDA_VISIBLE_DEVICES": "0,1"}


def test_asking_for_several_devices(project):
    body = FIX + called(more="gpus = 2") + f'[[item]]\ntests = "{AREA}"\ngpus = 3\n'
    done = project.with_bug({TEST_FILE: TELLER}).run(
        body, hosts={"a": nvidia(project), "b": nvidia(project) + "devices = 5"}
    )
    assert [entry["reason"] for entry in done.json["items"]] == [
        None,
        "no_device",
        "no_device",
        "no_device",
    ]
    assert seen(project)[0][1] == {"CUDA_VISIBLE_DEVICES": "0,1"}


def test_a_second_run_waits_and_says_for_whom(project):
    (project.memo / "hold").touch()
    project.with_bug({TEST_FILE: TELLER}).recipe(
        FIX + called(), host=nvidia(project) + "devices = 0"
    )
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
            (memo.HOME / ("{harm}-" + DEVICE)).touch()
            raise RuntimeError("CUDA error: unspecified launch failure")
        assert shapes.area(2, 5) == 10
    """


@pytest.mark.parametrize("harm", ["lost", "reset"])
@pretended
def test_work_starts_over_on_another_device(project, harm):
    """The other is pinned by its UUID, since CUDA no longer counts the first."""
    project.with_bug({TEST_FILE: KILLER.format(weak=["0"], harm=harm)})
    done = project.run(host=nvidia(project))
    assert (done.verdict, project.count("on-GPU-card-1")) == (("FIXED", None), 3)
    assert f"GPU 0 was lost while {AREA} ran on patched" in done.json["notices"][0]


@pretended
def test_with_no_device_left_nothing_counts(project):
    host = gpus.install(
        project.root / "bin", "dmesg", "#!/bin/sh\necho 'usb 1-1: new'; echo 'NVRM: Xid 79'\n"
    )
    project.with_bug({TEST_FILE: KILLER.format(weak=[""], harm="lost")})
    done = project.run(host=host + "health = 'test ! -e $MEMO/lost-'")
    assert (done.code, done.verdict) == (3, ("UNVERIFIED", "device_lost"))
    assert AREA in done.item["detail"] and done.item["detail"].endswith("NVRM: Xid 79")
    assert "Before any test" in project.summarised("rerun", "last").item["detail"]


TWO_RANKS = """
    import os, pytest, shapes
    def test_one_rank(): pass
    def test_two_ranks():
        if "," not in os.environ["CUDA_VISIBLE_DEVICES"]: pytest.skip("needs two")
        assert shapes.area(2, 5) == 7
    """


@pytest.mark.parametrize("host", ["", 'devices = ["0", "1"]'])
def test_a_test_that_skips_with_one_gpu_gets_the_free_ones(project, host):
    whole_file = """
        import os, pytest, shapes
        if "," not in os.environ["CUDA_VISIBLE_DEVICES"]:
            pytest.skip("two", allow_module_level=True)
        def test_in_a_skipped_file(): assert shapes.area(2, 5) == 7
        """
    body = FIX + "[[sweep]]\n[[check]]\ngpus = 2\ncommand = 'test $CUDA_VISIBLE_DEVICES = 0,1'\n"
    project.with_bug({TEST_FILE: TWO_RANKS, "tests/test_whole.py": whole_file})
    done = project.run(
        body.partition("[[check]]")[0] if host else body, host=nvidia(project) + host
    )
    assert done.classes == dict.fromkeys(
        ["test_two_ranks", "test_in_a_skipped_file"], "NEW_FAILURE"
    )
    assert done.json["sweeps"][0]["before"] == {"passed": 3}
    assert [check["after"] for check in done.json["checks"]] == ([] if host else ["passed"])
    assert done.json["notices"] == [
        "Tests of all tests that skip themselves with 1 GPU ran with 2."
    ]


def test_a_gpu_that_another_run_holds_is_not_taken(project):
    project.with_bug({TEST_FILE: TWO_RANKS})
    host = nvidia(project)
    described = project.run(item("test_one_rank", more="gpus = 2"), host=host)
    assert described.code == 0
    cards = RunState(find_run("last")).main_jobs[0].evidence.described.devices
    lease = lease_on(cards[1], str(project.root / "locks"))
    assert lease.take("another run")
    done = project.run(item("test_two_ranks"), host=host)
    lease.release()
    assert done.verdict == ("UNVERIFIED", "skipped")
    assert "it had 1 of the host's 2 GPUs" in done.json["notices"][0]


def test_an_item_may_hide_the_gpus_but_not_take_another(project):
    command = "command = 'echo \"[$CUDA_VISIBLE_DEVICES]\" >> $MEMO/seen'\n"
    body = "".join(
        f'[[check]]\nname = "{name}"\nenv.CUDA_VISIBLE_DEVICES = "{value}"\n{command}'
        for name, value in (("none", ""), ("other", "1"))
    )
    done = project.with_bug().run(body, host=nvidia(project))
    assert (project.memo / "seen").read_text().split() == ["[]", "[0]"]
    assert [notice.split(",")[0] for notice in done.json["notices"]] == [
        "none ran with no GPU",
        "other ran on the leased GPU",
    ]


FAKE_TORCH = """
    import os, types
    __version__ = "2.99"
    version = types.SimpleNamespace(cuda="13.0", hip=None, xpu=None)
    class cuda:
        is_open = False
        is_initialized = lambda: cuda.is_open
        synchronize = lambda: None
        device_count = lambda: 1
        def get_device_properties(number):
            card = os.environ.get("STUCK_ON") or os.environ["CUDA_VISIBLE_DEVICES"]
            return types.SimpleNamespace(name="Fake H100", uuid="card-" + card)
    """


def test_no_interpreter_waits_while_it_holds_the_device(project):
    test = """
        import os, time, memo, torch, shapes
        torch.cuda.is_open = True
        os.system("printf x >> $MEMO/imports")  # a write of its own would stop early starts too
        def test_area():
            time.sleep(0.7)
            print(memo.count("tests"), os.path.getsize(memo.HOME / "imports"),
                  file=open(memo.HOME / "seen", "a"))
            assert shapes.area(2, 5) == 10
        """
    project.with_bug({TEST_FILE: test, "torch.py": FAKE_TORCH})
    assert project.run(FIX + item(runs=2)).code == 0
    counts = [line.split() for line in (project.memo / "seen").read_text().splitlines()]
    assert len(counts) >= 4 and all(tests == imports for tests, imports in counts)


def test_hosts_check_confirms_each_card_or_says_which_torch_got(project):
    write(project.root, {"site/torch.py": FAKE_TORCH})
    keys = nvidia(project) + f'env.PYTHONPATH = "{project.root}/site"\n'
    project.save_host("box", keys)
    done = project.console("hosts", "box", "--check")
    assert done.returncode == 0 and done.stdout.count(" confirmed: torch gets Fake H100") == 2
    assert "pinned with CUDA_VISIBLE_DEVICES=1 " in done.stdout and "torch 2.99" in done.stdout
    project.save_host("box", keys + 'env.STUCK_ON = "0"')
    done = project.console("hosts", "box", "--check", "--json")
    checks = json.loads(done.stdout)[0]["checks"]
    assert (done.returncode, [check["confirmed"] for check in checks]) == (3, [True, False])
    assert checks[1]["finding"].endswith("which is GPU 0")


def test_hosts_shows_every_vendor_and_what_is_broken(project):
    gpus.install(project.root / "bin", "xpu-smi", gpus.INTEL)
    (project.memo / "reset-0").touch()
    project.save_host("box", nvidia(project))
    done = project.console("hosts", "box")
    assert "nvidia GPU 0, Fake H100, driver 590.1: needs a reset" in done.stdout
    assert done.returncode == 0 and "intel GPU 1, Fake B580, driver 1.6: free" in done.stdout
    for tool in ("xpu-smi", "nvidia-smi"):
        gpus.install(project.root / "bin", tool, "#!/bin/sh\necho 'version mismatch'; exit 18")
    done = project.console("hosts", "box")
    assert done.returncode == 3 and "no GPU\n" not in done.stdout and "mismatch" in done.stdout
