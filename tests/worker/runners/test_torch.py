"""PyTorch's real test harness. Set CONSOLE_TEST_TORCH to an interpreter that has it."""

import os
import subprocess

import pytest

from tests.support.project import BROKEN, FIX, MENDED, TEST_FILE, item, rivals

PYTHON = os.environ.get("CONSOLE_TEST_TORCH")
pytestmark = pytest.mark.skipif(not PYTHON, reason="opt-in: set CONSOLE_TEST_TORCH")
UNCONFIRMED = "confirm = false"  # spares an import of the harness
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


COMPILED = """
    import torch, shapes
    from torch.testing._internal.common_utils import TestCase

    class TestShapes(TestCase):
        def test_area(self):
            @torch.compile(fullgraph=True, backend="eager")
            def area(x):
                return shapes.area(x, 5)

            for width in shapes.WIDTHS:
                self.assertEqual(area(torch.tensor(width)).item(), 5 * width)
    """


@pytest.mark.parametrize("dynamo", ["0", "1"])
def test_watching_a_check_does_not_trouble_the_compiler(project, dynamo):
    project.python = PYTHON
    project.with_bug({TEST_FILE: COMPILED, "shapes.py": BROKEN + "WIDTHS = [2]\n"})
    branches = {
        "honest": {"shapes.py": MENDED + "WIDTHS = [2]\n"},
        "empty": {"shapes.py": BROKEN + "WIDTHS = []\n"},
    }
    host = f'env.PYTORCH_TEST_WITH_DYNAMO = "{dynamo}"'
    done, verdicts = rivals(project, branches, item(TEST_FILE), host=host)
    assert verdicts == {"honest": ("FIXED", "few_runs"), "empty": ("check_not_made", "few_runs")}
    assert done.json["notices"] == []


def test_the_harness_retries(project):
    project.python = PYTHON
    test = """
        from torch.testing._internal.common_utils import TestCase, retry
        tries = []
        class TestShapes(TestCase):
            @retry(AssertionError, tries=3, delay=0)
            def test_area(self):
                tries.append(1)
                self.assertEqual(len(tries), 2)
        """
    project.commit({TEST_FILE: test})
    assert project.run(item(TEST_FILE)).verdict == ("REPRODUCED", None)


def test_a_childs_error_in_a_multi_process_test(project):
    project.python = PYTHON
    test = """
        import shapes
        from torch.testing._internal.common_distributed import MultiProcessTestCase
        class TestShapes(MultiProcessTestCase):
            world_size = 1
            def setUp(self):
                super().setUp()
                self._spawn_processes()
            def test_area(self):
                self.assertEqual(shapes.area(2, 5), 10, "bad area")
        """
    project.with_bug({TEST_FILE: test, "shapes.py": "def area(w, h): raise KeyError(w)\n"})
    other = f'[[item]]\ntests = "{TEST_FILE}"\nruns = 1\nexpect = "KeyError"\n'
    done = project.run(FIX + item(TEST_FILE, more='expect = "bad area"') + other, host=UNCONFIRMED)
    assert [entry["reason"] or entry["outcome"] for entry in done.json["items"]] == [
        "other_error",
        "FIXED",
    ]
    assert done.test["before"]["message"].startswith("KeyError: ")


def test_the_harness_skips_are_lifted_for_an_old_form(project):
    def module(decorators, check):
        tests = "".join(
            f"""
                {decorator}
                def test_area_{number}(self, device):
                    self.{check}(shapes.area(2, 5), 10)"""
            for number, decorator in enumerate(decorators)
        )
        return f"""
            import shapes
            from torch.testing._internal.common_device_type import *
            from torch.testing._internal.common_utils import TestCase, slowTest
            class TestShapes(TestCase):{tests}
            instantiate_device_type_tests(TestShapes, globals(), only_for="cpu")
            """

    project.python = PYTHON
    skips, none = ["@skipCPUIf(True, 'broken')", "@onlyCUDA", "@slowTest"], [""] * 3
    project.with_bug({TEST_FILE: module(skips, "assertEqual")})
    branches = {
        "honest": {"shapes.py": MENDED, TEST_FILE: module(none, "assertAlmostEqual")},
        "loose": {"shapes.py": BROKEN + "# tried\n", TEST_FILE: module(none, "assertLessEqual")},
    }
    items = rivals(project, branches, item(TEST_FILE), host=UNCONFIRMED)[0].json["items"]
    verdicts = [[test["reason"] or test["outcome"] for test in entry["tests"]] for entry in items]
    assert verdicts == [["FIXED"] * 3, ["original_still_fails"] * 3]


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
