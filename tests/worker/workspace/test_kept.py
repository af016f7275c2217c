"""Compiled kernels and overlays outlast a run, and never bring stale code with them."""

import pytest

from tests.support.marks import inline, pretended
from tests.support.project import (
    BROKEN,
    CHECK,
    FIX,
    MENDED,
    TEST_FILE,
    called,
    item,
    write,
)

pytestmark = inline

# Like a compiler that does not notice a changed source, which is what makes a shared cache unsafe.
COMPILES = """
    import atexit, os, pathlib, memo, shapes
    def test_area():
        kernel = pathlib.Path(os.environ["TRITON_CACHE_DIR"], "kernel")
        is_cold = not kernel.exists()
        if is_cold:
            memo.count("compiles")
            kernel.write_text(str(shapes.area(2, 5)))
        assert kernel.read_text() == "10"
        assert not (is_cold and hasattr(shapes, "FAILS_TO_COMPILE"))
        if is_cold and hasattr(shapes, "DIES_AT_EXIT"):
            atexit.register(os.abort)
    """
RECIPE = FIX + item(runs=2)


@pretended
def test_only_a_side_that_has_changed_compiles_again(project):
    project.with_bug({TEST_FILE: COMPILES})
    assert (project.run(RECIPE).code, project.count("compiles")) == (0, 2)
    again = project.run(RECIPE)
    assert (again.code, project.count("compiles")) == (0, 2)
    assert "Compiled kernels are reused" in again.markdown
    project.branch("fix", {"shapes.py": BROKEN + "# tried\n"})
    assert project.run(RECIPE).verdict == ("NOT_FIXED", "still_failing")
    assert project.count("compiles") == 3


@pytest.mark.parametrize(
    ("first", "second"), [("", 'env.TRITON_DEBUG = "1"'), ('keep = "1B"', 'keep = "1B"')]
)
@pretended
def test_other_variables_or_a_small_cap_compile_again(project, first, second):
    project.with_bug({TEST_FILE: COMPILES})
    assert [project.run(RECIPE, host=host).code for host in (first, second)] == [0, 0]
    assert project.count("compiles") == 4


@pytest.mark.parametrize(
    ("bug", "verdict"),
    [
        ("FAILS_TO_COMPILE", ("NOT_FIXED", "still_failing")),
        ("DIES_AT_EXIT", ("UNVERIFIED", "too_few_runs")),
    ],
)
@pretended
def test_kept_kernels_hide_no_bug_in_compiling(project, bug, verdict):
    project.with_bug({TEST_FILE: COMPILES}, {"shapes.py": f"{MENDED}{bug} = 1\n"})
    body = FIX + item(runs=2, more="max_runs = 3")
    assert [project.run(body).verdict for _ in range(2)] == [verdict] * 2


def test_kept_kernels_do_not_hide_that_a_patch_changes_a_tests_data(project):
    test = """
        import os, pathlib
        def test_area():
            kernel = pathlib.Path(os.environ["TRITON_CACHE_DIR"], "kernel")
            if not kernel.exists():
                kernel.write_text(pathlib.Path("expected.txt").read_text())
            assert kernel.read_text() == "7"
        """
    project.with_bug({TEST_FILE: test, "expected.txt": "10"}, {"expected.txt": "7"})
    assert [project.run(RECIPE).verdict[0] for _ in range(2)] == ["TEST_CHANGED"] * 2


@pretended
def test_a_source_that_ninja_knows_keeps_its_time(project):
    test = """
        import os, pathlib, memo
        def test_area():
            folder, source = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"]), pathlib.Path("k.cpp")
            (folder / "build.ninja").write_text(f"build k.o: compile {source.absolute()}")
            built = folder / "k.o"
            if not built.exists() or built.stat().st_mtime_ns < source.stat().st_mtime_ns:
                assert "#error" not in source.read_text()
                memo.count("compiles")
                built.write_text(source.read_text())
            assert built.read_text() == "mended"
        """
    project.with_bug({TEST_FILE: test, "k.cpp": "broken"}, {"k.cpp": "mended"})
    assert [project.run(RECIPE).code for _ in range(2)] == [0, 0]
    assert project.count("compiles") == 2


def test_a_source_that_ninja_knows_is_still_new_to_the_build(project):
    test = """
        import os, pathlib
        def test_area():
            folder, source = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"]), pathlib.Path("k.c")
            (folder / "build.ninja").write_text(f"build k.o: compile {source.absolute()}")
            assert pathlib.Path("lib.so").read_text().startswith("mended")
        """
    rules = b"lib.so: k.o other.o\n\tcat $^ > $@\n%.o: %.c\n\tcp $< $@\n"
    base = {TEST_FILE: test, "Makefile": rules, "k.c": "broken", "other.c": "1"}
    project.with_bug(base, {"k.c": "mended"})
    host = 'build = "make"\nbuild_outputs = ["lib.so"]'
    assert project.run(FIX + called(runs=3), host=host).code == 0
    project.branch("fix", {"other.c": "2"})
    assert project.run(FIX + called(runs=3), host=host).verdict == ("NOT_FIXED", "still_failing")


@pytest.fixture
def overlaid(project):
    """Returns a function that runs a recipe on an installed copy of `shapes`."""
    package = {"shapes/__init__.py": "from shapes.core import area\n", "shapes/core.py": BROKEN}
    test = CHECK + "    assert shapes.WHOLE\n"
    base = package | {"shapes.py": None, TEST_FILE: test}
    project.with_bug(base, {"shapes/core.py": MENDED})
    wheel = package | {"shapes/__init__.py": package["shapes/__init__.py"] + "WHOLE = True\n"}
    write(project.root / "site", wheel | {"shapes/data.txt": ""})
    return lambda: project.run(
        FIX + called(), host=f'env.PYTHONPATH = "{project.root}/site"\noverlay = "shapes"'
    )


def test_an_overlay_is_mended_and_not_copied_again(project, overlaid):
    first = overlaid()
    assert first.code == 0 and "[box] overlay shapes for patched" in first.stderr
    copy = next(project.root.glob("work dir/*/hosts/*/builds/*/overlay"))
    copied_at = (copy / "shapes/data.txt").stat().st_ctime_ns
    write(copy, {"shapes/__init__.py": "raise SystemExit\n", "shapes/stray.py": ""})
    assert overlaid().verdict == ("FIXED", None)
    assert (copy / "shapes/data.txt").stat().st_ctime_ns == copied_at
    assert not (copy / "shapes/stray.py").exists()


def test_an_overlay_follows_the_installed_package(project, overlaid):
    assert overlaid().code == 0
    init = project.root / "site/shapes/__init__.py"
    init.write_text(init.read_text().replace("True", "None"))
    assert overlaid().verdict == ("NOT_FIXED", "still_failing")


@pretended
def test_an_edit_deep_in_an_installed_package_compiles_again(project):
    project.with_bug({TEST_FILE: COMPILES})
    for text in ("old", "new"):
        write(project.root, {"site/compiler/backends/cuda/emit.py": text})
        assert project.run(RECIPE, host=f'env.PYTHONPATH = "{project.root}/site"').code == 0
    assert project.count("compiles") == 4
