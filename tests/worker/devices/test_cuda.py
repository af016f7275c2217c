"""A real NVIDIA GPU. Set CONSOLE_TEST_CUDA to an interpreter with torch, Triton and pytest."""

import json
import os
import subprocess

import pytest

from tests.support.project import FIX, TEST_FILE, item

PYTHON = os.environ.get("CONSOLE_TEST_CUDA")
pytestmark = pytest.mark.skipif(not PYTHON, reason="opt-in: set CONSOLE_TEST_CUDA")

ON_THE_DEVICE = """
    import os, memo, torch, shapes

    def test_area():
        assert int(os.environ["CUDA_VISIBLE_DEVICES"]) >= 0
        assert torch.cuda.device_count() == 1
        (memo.HOME / "uuid").write_text(f"GPU-{torch.cuda.get_device_properties(0).uuid}")
        assert shapes.area(*torch.tensor([2, 5], device="cuda")).item() == 10

    def test_other():
        assert torch.ones(3, device="cuda").sum().item() == 3
    """
TAKE = "def take(values, index):\n    return values[index{}]\n"
OUT_OF_RANGE = """
    import torch, shapes

    def test_culprit():
        shapes.take(torch.ones(3, device="cuda"), torch.tensor([7], device="cuda")){wait}

    def test_innocent():
        assert torch.ones(3, device="cuda").sum().item() == 3
    """
KERNEL = """
import triton
import triton.language as tl

@triton.jit
def area(widths, heights, areas, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    tl.store(areas + at, tl.load(widths + at) {} tl.load(heights + at))
"""
LAUNCH = """
    import torch, shapes

    def test_area():
        widths, heights, areas = (torch.full((4,), n, device="cuda") for n in (2, 5, 0))
        shapes.area[(1,)](widths, heights, areas, SIZE=4)
        assert areas.tolist() == [10] * 4
    """
HARNESS = """
    import torch, shapes
    from torch.testing._internal.common_device_type import instantiate_device_type_tests
    from torch.testing._internal.common_utils import TestCase

    class TestShapes(TestCase):
        def test_area(self, device):
            self.assertEqual(shapes.area(*torch.tensor([2, 5], device=device)).item(), 10)

    instantiate_device_type_tests(TestShapes, globals(), only_for="cuda")
    """


@pytest.fixture
def cuda(project):
    project.python = PYTHON
    return project


def test_the_inventory_is_what_nvidia_smi_lists(cuda):
    query = ["nvidia-smi", "--query-gpu=uuid,name,driver_version", "--format=csv,noheader"]
    listed = subprocess.check_output(query, text=True).splitlines()
    cuda.save_host("box")
    [host] = json.loads(cuda.console("hosts", "box", "--json").stdout)
    assert [f"{d['uuid']}, {d['model']}, {d['driver']}" for d in host["devices"]] == listed


def test_hosts_check_confirms_every_card(cuda):
    cuda.save_host("box")
    [host] = json.loads(cuda.console("hosts", "box", "--check", "--json").stdout)
    assert host["checks"] and all(check["confirmed"] for check in host["checks"])


def test_no_interpreter_waits_on_the_card(cuda):
    test = """
        import os, subprocess, time, torch, shapes
        torch.ones(1).cuda()
        def test_area():
            time.sleep(10)  # long enough for another to have imported
            card = f"GPU-{torch.cuda.get_device_properties(0).uuid}"
            query = ["nvidia-smi", "-i", card, "--query-compute-apps=pid", "--format=csv,noheader"]
            assert len(subprocess.check_output(query).splitlines()) <= 1
            assert shapes.area(2, 5) == 10
        """
    assert cuda.with_bug({TEST_FILE: test}).run(FIX + item(runs=2)).verdict == ("FIXED", None)


def test_a_test_runs_on_the_card_that_the_summary_names(cuda):
    done = cuda.with_bug({TEST_FILE: ON_THE_DEVICE}).run()
    [device] = done.json["hosts"][0]["devices"]
    assert done.verdict == ("FIXED", None)
    assert device["uuid"] == (cuda.memo / "uuid").read_text()
    assert device["model"] in done.markdown


@pytest.mark.parametrize("isolation", ["shared", "fork"])
@pytest.mark.parametrize("wait", [".item()", ""], ids=["raises", "passes"])
def test_a_device_side_assert_is_not_charged_to_the_next_test(cuda, wait, isolation):
    base = {"shapes.py": TAKE.format(""), TEST_FILE: OUT_OF_RANGE.format(wait=wait)}
    cuda.with_bug(base, {"shapes.py": TAKE.format(" % len(values)")})
    body = FIX + item(TEST_FILE, more='expect = "device-side assert triggered"\nmax_runs = 1')
    done = cuda.run(body, host=f'isolation = "{isolation}"')
    assert done.verdict == ("FIXED", None)
    assert done.tests["test_culprit"]["before"]["status"] == "failed"
    assert done.tests["test_innocent"]["before"]["status"] == "passed"
    assert done.item["wedged_by"] == [f"{TEST_FILE}::test_culprit"]


@pytest.mark.parametrize("at_import", ["", "torch.cuda.is_available()", "torch.ones(1).cuda()"])
def test_forks_are_made_before_collection_opens_the_gpu(cuda, at_import):
    cuda.with_bug({TEST_FILE: ON_THE_DEVICE + at_import})
    done = cuda.run(FIX + item(TEST_FILE), host='isolation = "fork"')
    assert done.verdict == ("FIXED", None)
    assert done.tests["test_other"]["before"]["status"] == "passed"
    assert "without forks" not in done.markdown


def test_each_side_compiles_its_own_triton_kernel(cuda):
    base = {"shapes.py": KERNEL.format("+"), TEST_FILE: LAUNCH}
    done = cuda.with_bug(base, {"shapes.py": KERNEL.format("*")}).run(FIX + item(runs=3))
    assert done.verdict == ("FIXED", None)
    assert "[7, 7, 7, 7]" in done.test["before"]["message"]


def test_a_generic_name_finds_the_test_that_pytorch_makes_for_the_gpu(cuda):
    done = cuda.with_bug({TEST_FILE: HARNESS}).run(FIX + item("TestShapes.test_area"))
    assert done.verdict == ("FIXED", None)
    assert list(done.tests) == ["TestShapesCUDA::test_area_cuda"]
