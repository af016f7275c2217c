"""Which tests a patch's sweep gets, and why."""

import pytest

from console.authoring.related import choosing
from console.trees.sources import open_repository

ANY = "def test_it(): pass\n"
PYTHON = {
    "src/kiln/__init__.py": "",
    "src/kiln/tiles.py": "def split(n): return n\n",
    "src/kiln/api.py": "from . import (\n    tiles,  # why not\n)\n",
    "src/kiln/far.py": "",
    "src/kiln/table.py": "open('sizes.json')\n",
    "src/kiln/sizes.json": "1",
    "tests/test_tiles.py": ANY,
    "tests/test_direct.py": "from kiln.tiles import split\n" + ANY,
    "tests/test_through.py": "def test_it():\n    import os, kiln.api as a\n",
    "tests/gpu/conftest.py": "import kiln.tiles\n",
    "tests/gpu/test_fixture.py": ANY,
    "tests/test_far.py": "import kiln.far, kiln.table\n" + ANY,
}
KERNEL = "src/xpu/WeightNormKernels.cpp"
KERNELS = {
    KERNEL: "#include <xpu/Helpers.h>\nvoid weight_norm_backward_kernel() {\n  a;\n}\n",
    "src/xpu/Helpers.h": "int a;\n",
    "test/test_weight_norm.py": ANY,
    "test/test_nn.py": "def test_weightnorm_dim(): pass\ndef test_linear(): pass\n",
    "test/test_misc.py": "def test_odd(): torch._weight_norm(x)\ndef test_even(): pass\n",
    "test/test_layer_norm.py": ANY,
    "test/test_ops_xpu.py": "with patch():\n    from test_ops import (\n    TestCommon,\n)\n",
    "test/test_jit_xpu.py": "from test_jit import TestJit\n",
}


@pytest.fixture
def sweep_of(project):
    def of(base, change, choose=choosing.related_sweep):
        old, new = project.commit(base), project.commit(change)
        return choose(open_repository(project.repo), old, new)

    return of


def test_python_follows_the_import_graph(sweep_of):
    sweep = sweep_of(PYTHON, {"src/kiln/tiles.py": "def split(n): return -n\n"})
    assert "args" not in sweep
    assert sweep["why"] == [
        "`tests/gpu/test_fixture.py` imports `src/kiln/tiles.py` through `tests/gpu/conftest.py`.",
        "`tests/test_direct.py` imports `src/kiln/tiles.py`, and uses `split`.",
        "`tests/test_through.py` imports `src/kiln/tiles.py` through `src/kiln/api.py`.",
        "`tests/test_tiles.py` is named after `src/kiln/tiles.py`.",
    ]


@pytest.mark.parametrize(
    ("change", "tests"),
    [
        ({"src/kiln/sizes.json": "2"}, ["tests/test_far.py"]),
        ({"src/kiln/table.py": None}, ["tests/test_far.py"]),
        ({"tests/gpu/conftest.py": ""}, ["tests/gpu/test_fixture.py"]),
    ],
)
def test_data_deleted_modules_and_conftests(sweep_of, change, tests):
    assert sweep_of(PYTHON, change)["tests"] == tests


@pytest.mark.parametrize("path", [KERNEL, "src/xpu/Helpers.h"])
def test_a_kernel_leads_to_its_operators_tests(sweep_of, path):
    sweep = sweep_of(KERNELS, {path: KERNELS[path].replace("a;", "b;")})
    names = ["misc", "nn", "ops_xpu", "weight_norm"]
    assert sweep["tests"] == [f"test/test_{name}.py" for name in names]
    assert set(sweep["args"][1].split(" or ")) == {"weight_norm", "weightnorm", "test_odd"}


def test_a_wrapper_holds_the_tests_that_it_imports(sweep_of):
    wrapped = {"upstream/test_jit.py": "class TestJit:\n    def test_weight_norm(self): pass\n"}
    sweep = sweep_of(KERNELS | wrapped, {KERNEL: KERNELS[KERNEL] + "\n"})
    assert "test/test_jit_xpu.py" in sweep["tests"]


def test_what_does_not_fit_is_counted(sweep_of, monkeypatch):
    monkeypatch.setattr(choosing, "MAX_FILES", 2)
    sweep = sweep_of(PYTHON, {"src/kiln/tiles.py": "def split(n): return -n\n"})
    assert sweep["tests"] == ["tests/test_direct.py", "tests/test_tiles.py"]
    assert sweep["why"][-1].startswith("Left out for size: 2 files")


@pytest.mark.parametrize(("path", "name"), [("README.md", "a few tests"), ("x.cfg", "all tests")])
def test_with_nothing_related(sweep_of, monkeypatch, path, name):
    monkeypatch.setattr(choosing, "MAX_SIZE", 10)
    assert sweep_of(PYTHON, {path: "1"}) is None
    assert sweep_of({}, {path: "2"}, choosing.sweep_of_last_resort)["name"] == name
