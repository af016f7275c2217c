"""Which tests a patch's sweep gets, and why."""

import re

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
    def of(base, change, **more):
        old, new = project.commit(base), project.commit(change)
        return choosing.related_sweep(open_repository(project.repo), old, new, **more)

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
def test_a_large_suite_with_nothing_related(sweep_of, monkeypatch, path, name):
    monkeypatch.setattr(choosing, "MAX_SIZE", 10)
    assert sweep_of(PYTHON, {path: "1"})["name"] == name
    assert sweep_of({}, {path: "2"}, project_has_sweeps=True) is None


@pytest.mark.parametrize("path", ["limits.json", "src/kiln/unknown.py", "pyproject.toml"])
def test_one_related_test_does_not_speak_for_a_file_that_has_none(sweep_of, path):
    change = {path: "1", "tests/test_tiles.py": ANY + "'pyproject.toml'", "CHANGES": "1"}
    assert sweep_of(PYTHON, change, project_has_sweeps=True) == {
        "name": "all tests",
        "why": [f"No test could be tied to `{path}`, so all run."],
    }


@pytest.mark.parametrize(
    "user",
    [
        {"tests/test_user.py": "pytest_plugins = [\n 'fix']\n", "tests/fix.py": "import kiln.api"},
        {
            "tests/test_user.py": "run([python, '-m', 'kiln'])",
            "src/kiln/__main__.py": "import kiln.api",
        },
        {"tests/test_user.py": "run([python, root / 'tiles.py'])"},
        {"tests/test_user.py": "mock.patch('kiln.api.tiles')"},
        {"tests/test_user.py": "subprocess.run(['kiln-cli'])"},
        {"tests/test_user.py": "import kiln.load", "src/kiln/load.py": "import_module(f'k.{x}')"},
    ],
)
def test_users_that_import_nothing_by_a_statement(sweep_of, user):
    tests = sweep_of(PYTHON | user, {"src/kiln/tiles.py": ""})["tests"]
    assert "tests/test_user.py" in tests and "tests/test_far.py" not in tests


def test_a_deleted_test_file_is_swept(sweep_of):
    assert sweep_of(PYTHON, {"tests/test_far.py": None})["tests"] == ["tests/test_far.py"]


def test_a_large_file_runs_whole_in_a_suite_that_fits(sweep_of, monkeypatch):
    monkeypatch.setattr(choosing, "LARGE", 10)
    uses = {"tests/test_direct.py": "from kiln.tiles import split\ndef test_it(): split(1)\n"}
    assert "args" not in sweep_of(PYTHON | uses, {"src/kiln/tiles.py": "def split(n): return 0"})


def test_entries_that_change_in_a_list_of_skips(sweep_of):
    path, text = "test/skip_list.py", "{'test_jit_xpu.py': ('test_kept', 'test_mended')}"
    change = {path: text.replace("test_mended", "test_hidden"), KERNEL: KERNELS[KERNEL] + "\n"}
    sweep = sweep_of(KERNELS | {path: text}, change)
    assert "test/test_jit_xpu.py" in sweep["tests"]
    assert re.findall("test_(?:kept|hidden|mended)", sweep["args"][1]) == [
        "test_hidden",
        "test_mended",
    ]
