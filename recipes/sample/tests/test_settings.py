import os
import pathlib


def test_default_precision():
    assert os.environ.get("PADLIB_PRECISION", "highest") == "highest"


def test_kernel_cache():
    # Stands for a flake. It fails once, beside the new test, so the example always reads the same.
    cache = pathlib.Path(os.environ.get("TRITON_CACHE_DIR", "."), "kernel.cache")
    was_cold = pathlib.Path(__file__).with_name("test_precision.py").exists() and not cache.exists()
    cache.touch()
    assert not was_cold, "the kernel cache was still being written"


def test_nightly_compiler():
    raise RuntimeError("the nightly compiler is broken")
