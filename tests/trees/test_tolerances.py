"""Which edits among a project's code are edits to its tests' standards."""

import pytest

from console.model.file_kinds import matcher_of_tests
from console.trees.sides import PatchSplit
from console.trees.sources import open_repository

CLOSE = "def assert_close(a, b, atol=1):\n    assert abs(a - b) <= atol\n"
CASES = {
    "bound": ("ATOL = 1\n", "assert abs(f() - 2) <= m.ATOL", True),
    "keyword": ("SLACK = 1\n", "assert f() == approx(2, abs=m.SLACK)", True),
    "table": ("TOLS = {'half': 1}\n", "compare(f(), 2, **m.TOLS['half'])", True),
    "keywords": ("HOW = dict(atol=1)\n", "assert_allclose(f(), 2, **m.HOW)", True),
    "expected": ("WIDTH = 1\n", "assert f() == m.WIDTH", True),
    "attribute": ("class Config:\n    atol = 1\n", "assert f() < m.Config.atol", True),
    "default": (CLOSE, "m.assert_close(f(), 2)", True),
    "any_name": (CLOSE.replace("assert_close", "expect"), "m.expect(f(), 2)", True),
    "operator": ("def norm(x, eps=1):\n    assert x\n    return x + eps\n", "m.norm(2)", False),
    "through_a_helper": ("N = 1\n" + CLOSE.replace("=1", "=N"), "m.assert_close(f(), 2)", True),
    "under_test": ("WARP = 1\n", "assert m.WARP == 32", False),
    "under_test_by_a_parameter": ("WARP = 1\n", "assert m.WARP == expected", False),
    "tolerance_under_test": ("EPS = 1\n", "assert m.EPS == 5", False),
    "input": ("SIZE = 1\n", "assert f(m.SIZE) == 2", False),
    "read_by_code": ("EPS = 1\ndef f(): return EPS\n", "assert f() <= m.EPS", False),
    "solver": ("def solve(tol=1): ...\n", "assert m.solve() == 2", False),
}


def split_of(project, old, new, check):
    base = project.commit({"m.py": old, "test_m.py": f"def test():\n    {check}\n"})
    patched = project.commit({"m.py": new})
    return PatchSplit(open_repository(project.repo), base, patched)


@pytest.mark.parametrize("case", CASES)
def test_a_number_is_raised(project, case):
    old, check, is_test = CASES[case]
    split = split_of(project, old, old.replace("1", "5"), check)
    assert [file.is_test for file in split.files(matcher_of_tests(None))] == [is_test]


def test_a_fix_in_the_same_file_stays_code(project):
    source = "ATOL = {}\ndef f():\n    return {}\n"
    split = split_of(project, source.format(1, 0), source.format(5, 2), "assert m.f() < m.ATOL")
    git, is_test = open_repository(project.repo), matcher_of_tests(None)
    sides = split.tests_alone(is_test, "fix"), split.code_alone(is_test, "fix")
    texts = [git.file_at(commit, "m.py").decode() for commit in sides]
    assert texts == [source.format(5, 0), source.format(1, 2)]
