"""Real Triton, Numba and TorchScript. Set CONSOLE_TEST_TORCH to an interpreter that has them."""

import os

import pytest

from tests.support.project import TEST_FILE

PYTHON = os.environ.get("CONSOLE_TEST_TORCH")
pytestmark = pytest.mark.skipif(not PYTHON, reason="opt-in: set CONSOLE_TEST_TORCH")

TRITON = """
    import triton, triton.language as tl
    @triton.jit
    def twice(x):
        return x * 2
    @triton.jit
    def launched(pointer):
        tl.store(pointer, twice(tl.load(pointer)))
    @triton.jit
    def idle(pointer):
        tl.store(pointer, tl.load(pointer) * 2)
    """
INTERPRETED = """
    import torch, shapes
    def test_area():
        shapes.launched[(1,)](x := torch.ones(1))
        assert x.item() == 2
    """
# A launch on a GPU does this first. It needs no driver.
COMPILED = """
    import triton, shapes
    from triton.backends.compiler import GPUTarget
    def test_area():
        source = triton.compiler.ASTSource(shapes.launched, {"pointer": "*fp32"})
        assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
    """
JIT = """
    import {module}
    @{decorator}
    def twice(x: float) -> float:
        return x * 2
    @{decorator}
    def idle(x: float) -> float:
        return x * 2
    """
CALLED = "import shapes\ndef test_area(): assert shapes.twice(1.0) == 2\n"


@pytest.mark.parametrize(
    ("code", "test", "host"),
    [
        (TRITON, INTERPRETED, 'env.TRITON_INTERPRET = "1"'),
        (TRITON, COMPILED, ""),
        (JIT.format(module="numba", decorator="numba.njit('f8(f8)')"), CALLED, ""),
        (JIT.format(module="torch", decorator="torch.jit.script"), CALLED, ""),
    ],
    ids=["interpreted", "compiled", "numba", "torchscript"],
)
def test_a_kernel_counts_once_it_is_launched(project, code, test, host):
    project.python = PYTHON
    project.with_bug(
        {"shapes.py": code, TEST_FILE: test}, {"shapes.py": code.replace("* 2", "* 2.0")}
    )
    done = project.run('[[patch]]\nbranch = "fix"\n[[sweep]]\n', host=host)
    [reach] = done.json["reach"]
    assert (done.code, reach["ran"], len(reach["missed"])) == (3, [5], 1)
    assert "run the change to `idle`." in done.markdown
