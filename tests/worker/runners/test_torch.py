"""PyTorch's real test harness. Set CONSOLE_TEST_TORCH to an interpreter that has it."""

import os
import subprocess

import pytest

from tests.support.project import FIX, TEST_FILE, item

PYTHON = os.environ.get("CONSOLE_TEST_TORCH")
pytestmark = pytest.mark.skipif(not PYTHON, reason="opt-in: set CONSOLE_TEST_TORCH")
HARNESS = """
    import torch, shapes
    from torch.testing._internal.common_device_type import (
        dtypes, instantiate_device_type_tests, onlyCUDA
    )
    from torch.testing._internal.common_utils import TestCase, run_tests

    class TestShapes(TestCase):
        @dtypes(torch.float32, torch.int64)
        def test_area(self, device, dtype):
            sides = torch.tensor([2, 5], device=device, dtype=dtype)
            self.assertEqual(shapes.area(*sides).item(), 10)

        def test_area_limit(self, device):
            self.fail("another bug")

        @onlyCUDA
        def test_cuda(self, device):
            pass

    instantiate_device_type_tests(TestShapes, globals(), only_for="cpu")
    """


@pytest.mark.parametrize("isolation", ["shared", "fork"])
def test_device_generic_tests(project, isolation):
    project.python = PYTHON
    body = FIX + item("TestShapes.test_area", "test_cuda", more='expect = "Expected 10 but got 7"')
    done = project.with_bug({TEST_FILE: HARNESS}).run(
        body, host=f'isolation = "{isolation}"\nenv.PYTORCH_TEST_WITH_SLOW = "1"'
    )
    assert {name: test["reason"] or test["outcome"] for name, test in done.tests.items()} == {
        "TestShapesCPU::test_area_cpu_float32": "FIXED",
        "TestShapesCPU::test_area_cpu_int64": "FIXED",
        "TestShapesCPU::test_cuda_cpu": "skipped",
    }
    assert (
        "PYTORCH_TEST_WITH_SLOW=1" in done.markdown
        and "To execute" not in done.test["before"]["message"]
    )


def test_an_overlay_on_the_real_wheel(project):
    project.python = PYTHON
    source = subprocess.check_output(
        [PYTHON, "-c", "import torch.nn.init as i; print(open(i.__file__).read(), end='')"]
    )
    test = "import torch\ndef test_area(): assert torch.nn.init.ANSWER == torch.ones(42).sum()\n"
    base = {
        "torch/__init__.py": "import torch._C\n",
        "torch/nn/__init__.py": "",
        "torch/nn/init.py": source,
        TEST_FILE: test,
    }
    project.with_bug(base, {"torch/nn/init.py": source + b"ANSWER = 42\n"})
    assert "pythonpath = []" in project.run().test["before"]["message"]
    assert project.run(host='overlay = "torch"').verdict == ("FIXED", None)
