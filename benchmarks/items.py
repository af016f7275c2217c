"""Many items from one file, and the work that a second run or a second hang is spared."""

import time
from pathlib import Path

from benchmarks.rig import Rig, report
from tests.support.project import FIX, TEST_FILE, Project, item

# Like a GPU's context, a thread is lost in a fork.
DEVICE = "from threading import *\nThread(target=Event().wait, daemon=True).start()\n"
OPINFO = """\
import torch
from torch.testing._internal.common_device_type import instantiate_device_type_tests, ops
from torch.testing._internal.common_methods_invocations import unary_ufuncs
from torch.testing._internal.common_utils import TestCase
import shapes

NAMES = {names}

class TestOps(TestCase):
    @ops(
        [op for op in unary_ufuncs if op.name in NAMES and not op.variant_test_name],
        allowed_dtypes=[torch.float32],
    )
    def test_op(self, device, dtype, op):
        result = op(torch.ones(2, 5, device=device, dtype=dtype))
        self.assertEqual(result.numel(), shapes.area(2, 5))

instantiate_device_type_tests(TestOps, globals())
"""
OPERATORS = """
    abs acos acosh angle asin asinh atan atanh ceil conj cos cosh deg2rad digamma erf erfc erfinv
    exp exp2 expm1 floor frac i0 isfinite isinf isnan lgamma log log10 log1p log2 logit neg
    positive rad2deg real reciprocal round rsqrt sgn sigmoid sign sin sinc sinh sqrt square tan
    tanh trunc
"""
EXTENSION = """\
import shapes
from torch.utils.cpp_extension import load

def test_area():
    load("nothing", ["nothing.cpp"], is_python_module=False)
    assert shapes.area(2, 5) == 10
"""


def _items(tests: list[str]) -> str:
    return FIX + "".join(
        item(test, runs=3).replace('"bug"', f'"bug {number}"') for number, test in enumerate(tests)
    )


def _with_tests(project: Project, head: str, count: int) -> str:
    """Returns the recipe."""
    tests = "".join(
        f"def test_{n}():\n    assert shapes.area(2, 5) + {n} == {10 + n}\n" for n in range(count)
    )
    project.with_bug({TEST_FILE: f"{head}import shapes\n{tests}"})
    return _items([f"{TEST_FILE}::test_{n}" for n in range(count)])


def _beside_six_calls(
    rig: Rig, project: Project, body: str, goal: float, *pytest: str, host: str = ""
) -> None:
    trees = [tree for tree in rig.sides(project) for _ in range(3)]
    times = rig.race(
        {
            "console": rig.console(project, body, host),
            "ssh host pytest": rig.ssh(project, trees, *pytest),
        }
    )
    report("against ssh", times["console"] / times["ssh host pytest"], goal)


def items(rig: Rig) -> None:
    """12 items in a file that imports torch, runs = 3"""
    project = rig.project("torch")
    _beside_six_calls(rig, project, _with_tests(project, "import torch\n", 12), 0.8, TEST_FILE)


def device(rig: Rig) -> None:
    """the same, if the import then opens a device, for which a thread stands in"""
    project = rig.project("torch")
    body = _with_tests(project, f"import torch\n{DEVICE}", 12)
    _beside_six_calls(rig, project, body, 1.0, TEST_FILE)


def opinfo(rig: Rig) -> None:
    """50 items in a file that imports PyTorch's OpInfo database, runs = 3"""
    names = OPERATORS.split()
    project = rig.project("torch").with_bug({TEST_FILE: OPINFO.format(names=names)})
    body = _items([f"{TEST_FILE}::TestOpsCPU::test_op_{name}_cpu_float32" for name in names])
    _beside_six_calls(rig, project, body, 1.0, TEST_FILE)


def overlay(rig: Rig) -> None:
    """overlay = "torch", one test, runs = 3, from the second run on"""
    project = rig.project("torch")
    packages = next(Path(project.python).parents[1].glob("lib/*/site-packages"))
    source = (packages / "torch/functional.py").read_text()
    test = "import torch\n\ndef test_area():\n    assert hasattr(torch.functional, 'MENDED')\n"
    # `src` keeps the tree's stump of a package from hiding the wheel from the peer.
    files = {"src/torch/__init__.py": "", "src/torch/functional.py": source, TEST_FILE: test}
    project.with_bug(files, {"src/torch/functional.py": source + "MENDED = True\n"})
    _beside_six_calls(rig, project, FIX + item(runs=3), 0.8, TEST_FILE, host='overlay = "torch"')


def kernels(rig: Rig) -> None:
    """a test that compiles a torch extension, runs = 3, and then the same recipe again"""
    project = rig.project("torch")
    project.with_bug({TEST_FILE: EXTENSION, "nothing.cpp": "int nothing() { return 0; }\n"})
    compiler = project.root / "c++"
    compiler.write_text(
        '#!/bin/sh\ncase " $* " in *" -c "*) printf x >> "$MEMO/compiles";; esac\nexec c++ "$@"\n'
    )
    compiler.chmod(0o755)
    host = f'env.CXX = "{compiler}"\nactivate = "PATH={Path(project.python).parent}:$PATH"'
    run = rig.console(project, FIX + item(runs=3), host)
    run()
    first = project.count("compiles")
    run()
    report("compiled on the first run", first, 2)
    report("compiled on the second", project.count("compiles") - first, 0)


def hang(rig: Rig) -> None:
    """a test that hangs on the base, runs = 3, timeout = 30"""
    hanging = "import time\n\ndef area(w, h):\n    time.sleep(3600)\n"
    project = rig.project().with_bug({"shapes.py": hanging})
    run, started = rig.console(project, FIX + item(runs=3), "timeout = 30"), time.perf_counter()
    run()
    report("whole timeouts that the run took", (time.perf_counter() - started) / 30, 2)


BENCHMARKS = {task.__name__: task for task in (items, device, opinfo, overlay, kernels, hang)}
