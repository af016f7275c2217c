from console.model.file_kinds import matcher_of_tests


def test_which_paths_are_tests():
    is_test = matcher_of_tests(None)
    assert all(
        map(
            is_test,
            [
                "test/a.cpp",
                "x/tests/d/e.json",
                "torch/testing/_internal/o.py",
                "a/b_test.py",
                "conftest.py",
            ],
        )
    )
    assert not any(
        map(is_test, ["torch/testing/compare.py", "contest/a.py", "latest.py", "pyproject.toml"])
    )
