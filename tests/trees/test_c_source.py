"""In which functions of C, C++ and CUDA a patch's lines lie."""

import pytest

from console.trees.c_source import changed_functions
from console.trees.changed_code import changed_code
from console.trees.sources import open_repository


def changed(source):
    """The lines with an `X` are the patch's."""
    added = {n for n, line in enumerate(source.split("\n"), 1) if "X" in line}
    return changed_functions(b"", source.encode(), added, {})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("int f() {\n // X\n /* X\n X */\n } else { // X\n}", []),
        ("#define X {\nint f() {\n X;\n}", [("", [1], "import"), ("f", [3], "function")]),
        ("int f() {\n g(\"}\", '}', 1'000);\n X;\n}", [("f", [3], "function")]),
        ("namespace n V(1) {\nstruct S {\n int f() const { X; }\n};\n}", [("f", [3], "function")]),
        ("S::S() : a{1}, b{2} {\n X;\n}", [("S::S", [2], "function")]),
        ("auto table = make({\n X,\n});", [("", [2], "import")]),
        ("#if A\nint f() {\n#else\nint f(int) {\n#endif\n}\nint X;", [("", [7], "import")]),
        ("PYBIND11_MODULE(m, m) {\n m.def(X);\n}", [("PYBIND11_MODULE", [2], "import")]),
        ("__global__ void __launch_bounds__(1) k() {\n X;\n}", [("k", [2], "kernel")]),
        (
            "void f() {\n g([] __device__ (int) {\n X;\n });\n X;\n}",
            [("a lambda", [3], "kernel"), ("f", [5], "function")],
        ),
    ],
)
def test_lines_and_depths(source, expected):
    assert [(one.name, one.lines, one.depth) for one in changed(source)] == expected


@pytest.mark.parametrize(
    ("head", "expected"),
    [("__host__ __device__", True), ("C10_HOST_DEVICE", True), ("constexpr", True), ("", False)],
)
def test_what_may_run_where_gcov_does_not_see_it(head, expected):
    (function,) = changed(f"{head} int f(int d = MY_DEVICE) {{ X; }}")
    assert (function.depth, function.may_run_unseen) == ("function", expected)


@pytest.mark.parametrize(
    ("body", "start"), [("g(1,\n X);", 2), ("a = g()\n + X;", 2), ("if (a)\n X;", 3)]
)
def test_where_a_statement_starts(body, start):
    assert changed(f"void f() {{\n{body}\n}}")[0].starts == [start]


def test_a_deletion_counts_if_it_had_code(project):
    old = "void f() {\n  a();\n  b();\n}\nvoid g() {\n  // why\n  c();\n}\n"
    new = old.replace("  a();\n", "").replace("  // why\n", "")
    commits = project.commit({"m.c": old}), project.commit({"m.c": new})
    git = open_repository(project.repo)
    (code,) = changed_code(git, git.changes(*commits), True)
    assert [(one.name, one.lines, one.starts) for one in code.functions] == [("f", [], [2])]
