import pytest

from console.model.file_kinds import (
    matcher_of_benchmarks,
    matcher_of_plain_tests,
    matcher_of_tests,
    may_serve_benchmark,
)


@pytest.mark.parametrize(
    "path",
    [
        "test/a.cpp",
        "x/tests/d/e.json",
        "torch/testing/_internal/o.py",
        "torch/testing/_comparison.py",
        "jax/_src/public_test_util.py",
        "src/test_utils.h",
        "src/area_test.cc",
        "a/b_test.py",
        "conftest.py",
    ],
)
def test_these_paths_are_tests(path):
    assert matcher_of_tests(None)(path)


@pytest.mark.parametrize("path", ["click/testing.py", "contest/a.py", "latest_utils.py", "tox.ini"])
def test_these_paths_are_code(path):
    assert not matcher_of_tests(None)(path)


def test_a_conftest_is_a_test_whatever_the_recipe_says():
    is_test = matcher_of_tests(["golden/**"])
    assert [is_test(path) for path in ("golden/a", "x/conftest.py", "tests/a.py")] == [1, 1, 0]


def test_which_tests_need_no_build():
    paths = ["tests/test_a.py", "tests/a.json", "tests/a.c", "tests/Makefile", "pkg/testing/a.py"]
    assert list(filter(matcher_of_plain_tests(None), paths)) == paths[:2]


@pytest.mark.parametrize(
    ("script", "path", "kind"),
    [
        ("run.py", "benchmarks/utils.py", "benchmark"),
        ("run.py", "test/microbench/pad.py", "benchmark"),
        ("run.py", "lib.py", "code"),
        ("run.py", "shapes.py", "unsure"),
        ("pkg/__main__.py", "pkg/core.py", "code"),
        ("kernels/bench_pad.py", "kernels/pad.py", "code"),
        ("tools/run.py", "tools/report.py", "unsure"),
        ("tools/run.py", "workbench/ops.py", "code"),
    ],
)
def test_which_files_are_the_benchmarks(script, path, kind):
    is_sure = matcher_of_benchmarks(None, [script], lambda path: False)(path)
    is_unsure = may_serve_benchmark(path, [script], {"pkg/__init__.py"})
    assert (is_sure, is_unsure) == (kind == "benchmark", kind == "unsure")
