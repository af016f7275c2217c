"""Which files are tied to a patch, how closely, and why."""

import pytest

from console.model.file_kinds import is_test_module
from console.run.planning.related import ties
from console.run.planning.related.sources import Sources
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


NEGATED = {"src/kiln/tiles.py": "def split(n): return -n\n"}


@pytest.fixture
def ties_of(project):
    def of(base, change):
        old, new, git = project.commit(base), project.commit(change), open_repository(project.repo)
        changed = list(git.changes(old, new))
        found = ties.TieFinder(git, old, new, changed, Sources(git, new, changed)).all_ties()
        return [tie for tie in found if is_test_module(tie.path) or tie.path == "."]

    return of


def paths(found):
    return sorted({tie.path for tie in found})


def direct(found):
    return {tie.path.rpartition("/")[2]: tie.keywords for tie in found if tie.is_direct}


def test_python_follows_the_import_graph(ties_of):
    assert [tie[:3] for tie in ties_of(PYTHON, NEGATED)] == [
        ("tests/test_tiles.py", "is named after `src/kiln/tiles.py`", True),
        ("tests/test_direct.py", "imports `src/kiln/tiles.py`, and uses `split`", True),
        (
            "tests/gpu/test_fixture.py",
            "imports `src/kiln/tiles.py` through `tests/gpu/conftest.py`",
            False,
        ),
        ("tests/test_through.py", "imports `src/kiln/tiles.py` through `src/kiln/api.py`", False),
    ]


METHODS = "".join(f"    def m{number}(self): pass\n" for number in range(20))


@pytest.mark.parametrize(
    ("code", "user", "is_direct"),
    [
        ("def f(): return 1", "import pkg; pkg.f()", True),
        ("def f(): return 1\ndef g(): pass", "from pkg.core import g", False),
        ("def f(): return 1\ndef g(): f()", "from pkg.core import g", True),
        ("def _f(): return 1\ndef g(): _f()", "import pkg; pkg.g()", True),
        ("N = 1\ndef g(): return N", "from pkg.core import g", True),
        ("register(1)\ndef g(): pass", "from pkg.core import g", True),
        ("if level > 1:\n    def g(): pass", "from pkg.core import g", True),
        ("def f(:\n 1", "import pkg.core", True),
        ("def f():\n    'Gives 1.'", "import pkg; pkg.f()", False),
        ("class Pad:\n    def forward(self): return 1\n" + METHODS, "import pkg; pkg.Pad()", True),
        ("class Pad:\n    def _hook(self): return 1\n" + METHODS, "import pkg; pkg.Pad()", True),
        ("class Pad:\n    size = 1\n" + METHODS, "import pkg; pkg.Pad()", True),
        ("class Pad:\n    def apply(self): return 1\n", "import pkg; pkg.Pad()", True),
        (
            "class Array:\n    def roll(self): return 1\n" + METHODS,
            "import pkg; pkg.Array()",
            False,
        ),
        ("class Array:\n    def roll(self): return 1\n" + METHODS, "import pkg; x.roll()", True),
    ],
)
def test_what_is_a_direct_tie(ties_of, code, user, is_direct):
    base = {"pkg/__init__.py": "from .core import *", "pkg/core.py": code, "test_user.py": user}
    (tie,) = ties_of(base, {"pkg/core.py": code.replace("1", "2", 1)})
    assert (tie.path, tie.is_direct) == ("test_user.py", is_direct)


def test_who_uses_a_caller_comes_before_who_only_imports_the_package(ties_of):
    base = {
        "pkg/__init__.py": "from . import core, crop",
        "pkg/core.py": "def pad(): return 1",
        "pkg/crop.py": "from .core import pad\ndef trim(): pad()",
        "test_a.py": "import pkg",
        "test_z.py": "import pkg; pkg.crop.trim()",
    }
    found = ties_of(base, {"pkg/core.py": "def pad(): return 2"})
    assert ([tie.path for tie in found], direct(found)) == (["test_z.py", "test_a.py"], {})


def test_a_fixture_or_a_helper_that_calls_the_change_is_a_direct_tie(ties_of):
    more = {
        "tests/gpu/conftest.py": "import kiln.tiles\n@fixture\ndef halves(): kiln.tiles.split(2)",
        "tests/gpu/test_user.py": "def test_it(halves): pass",
    }
    found = direct(ties_of(PYTHON | more, NEGATED))
    assert "test_user.py" in found and "test_fixture.py" not in found


def test_no_direct_tie_is_dropped_for_their_number(ties_of):
    many = {f"tests/test_{n}.py": "from kiln.tiles import split\n" for n in range(300)}
    assert len(direct(ties_of(PYTHON | many, NEGATED))) == 302


@pytest.mark.parametrize(
    ("more", "keywords"),
    [
        ("def test_a(): split(1)", ["test_a"]),
        ("def check(): split(1)\ndef test_a(): check()", ["test_a"]),
        ("class TestA:\n    def setUp(self): split(1)", ["TestA"]),
        ("@fixture(autouse=True)\ndef each(): split(1)", []),
    ],
)
def test_in_a_large_file_only_the_users_have_a_direct_tie(ties_of, monkeypatch, more, keywords):
    monkeypatch.setattr(ties, "LARGE", 10)
    large = {"tests/test_direct.py": f"from kiln.tiles import split\n{ANY}{more}\n"}
    assert direct(ties_of(PYTHON | large, NEGATED))["test_direct.py"] == keywords


@pytest.mark.parametrize(
    ("change", "tests"),
    [
        ({"src/kiln/sizes.json": "2"}, ["tests/test_far.py"]),
        ({"src/kiln/table.py": None}, ["tests/test_far.py"]),
        ({"tests/test_far.py": None}, ["tests/test_far.py"]),
        ({"tests/gpu/conftest.py": ""}, ["tests/gpu/test_fixture.py"]),
    ],
)
def test_data_deleted_files_and_conftests(ties_of, change, tests):
    assert paths(ties_of(PYTHON, change)) == tests


@pytest.mark.parametrize("path", [KERNEL, "src/xpu/Helpers.h"])
def test_a_kernel_leads_to_its_operators_tests(ties_of, path):
    assert direct(ties_of(KERNELS, {path: KERNELS[path].replace("a;", "b;")})) == {
        "test_weight_norm.py": [],
        "test_nn.py": ["weightnorm"],
        "test_misc.py": ["test_odd"],
        "test_ops_xpu.py": ["weight_norm", "weightnorm"],
    }


def test_a_wrapper_holds_the_tests_that_it_imports(ties_of):
    wrapped = {"upstream/test_jit.py": "class TestJit:\n    def test_weight_norm(self): pass\n"}
    found = ties_of(KERNELS | wrapped, {KERNEL: KERNELS[KERNEL] + "\n"})
    assert "test/test_jit_xpu.py" in paths(found)


@pytest.mark.parametrize("path", ["limits.json", "src/kiln/unknown.py", "pyproject.toml"])
def test_one_related_test_does_not_speak_for_a_file_that_has_none(ties_of, path):
    change = {path: "1", "tests/test_tiles.py": ANY + "'pyproject.toml'", "CHANGES": "1"}
    why = f"No test could be tied to `{path}`, so all are related."
    assert ties_of(PYTHON, change)[-1][:2] == (".", why)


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
def test_users_that_import_nothing_by_a_statement(ties_of, user):
    tests = paths(ties_of(PYTHON | user, {"src/kiln/tiles.py": ""}))
    assert "tests/test_user.py" in tests and "tests/test_far.py" not in tests


def test_entries_that_change_in_a_list_of_skips(ties_of):
    path, text = "test/skip_list.py", "{'test_jit_xpu.py': ('test_kept', 'test_mended')}"
    change = {path: text.replace("test_mended", "test_hidden"), KERNEL: KERNELS[KERNEL] + "\n"}
    found = ties_of(KERNELS | {path: text}, change)
    assert direct(found)["test_jit_xpu.py"] == ["test_hidden", "test_mended"]
