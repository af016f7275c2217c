import ctypes
from pathlib import Path

kernels = ctypes.CDLL(str(Path(__file__).parents[1] / "blur.so"))


def test_blur():
    output = (ctypes.c_float * 3)()
    kernels.blur((ctypes.c_float * 3)(2, 4, 8), output, 3)
    assert list(output) == [3, 6, 8]
