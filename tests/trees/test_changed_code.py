"""Which lines of a patch are there to be reached."""

import pytest

from console.trees.changed_code import changed_code, in_file
from console.trees.sources import open_repository

OLD = "import os\ndef f(a, b=1):\n    if a:\n        return g(\n            a,\n        )\n"
CASES = {
    "docstring": (OLD.replace("    if", '    """Text."""\n    if'), [], []),
    "comment_and_layout": (OLD.replace("g(\n            a,\n        )", "g(a)  # why"), [], []),
    "annotations": (OLD.replace("a, b=1)", "a: int, b: int = 1) -> int") + "x: int\n", [], []),
    "only_for_types": (OLD + "if TYPE_CHECKING:\n    import re\ndef h(): ...\n", [], []),
    "deletion": ("import os\n", [], []),
    "deletion_in_a_function": ("import os\ndef f(a, b=1):\n    if a:\n        pass\n", [2], []),
    "part_of_a_statement": (OLD.replace("   a,", "   # why\n            b,"), [6], []),
    "condition": (OLD.replace("if a", "if b"), [3], []),
    "default": (OLD.replace("b=1", "b=2"), [2], []),
    "new_function": (OLD + "import re\nclass C:\n    def h(self):\n        return 1\n", [10], []),
    "only_an_import": (OLD.replace("os", "re"), [1], []),
    "constant": (OLD + "LIMIT = 3\n", [7], []),
    "triton": (OLD + "@triton.jit\ndef k(x):\n    tl.store(x)\n", [9], []),
    "jax": (OLD + "@jax.jit\ndef k(x):\n    return x\n", [9], []),
    "newer_python": (OLD + "what is this?\n", [], [7]),
    "crlf_and_bom": ("\ufeff" + OLD.replace("if a", "if b").replace("\n", "\r\n"), [3], []),
}


@pytest.mark.parametrize("case", CASES)
def test_lines(project, case):
    new, lines, unmeasured = CASES[case]
    commits = project.commit({"m.py": OLD}), project.commit({"m.py": new.encode()})
    git = open_repository(project.repo)
    found = [
        (code.lines, code.unmeasured) for code in changed_code(git, git.changes(*commits), False)
    ]
    assert found == ([(lines, unmeasured)] if lines or unmeasured else [])


@pytest.mark.parametrize("path", ["k.cu", "docs/source/conf.py"])
def test_what_only_a_tool_reads_is_not_measured_and_data_is_no_code(project, path):
    commits = project.commit({path: "a\n"}), project.commit({path: "a\nb\n", "x.json": "1"})
    git = open_repository(project.repo)
    (code,) = changed_code(git, git.changes(*commits), False)
    assert (code.path, code.lines, code.unmeasured) == (path, [], [2])


def test_depths_and_inputs(project):
    source = "N = 1\ndef f():\n    return 1\n@triton.jit\ndef k():\n    return 1\n"
    files = {"m.py": source, "k.cu": "a\n", "k.py.jinja": "a\n", "docs/page.html.j2": "a\n"}
    commits = project.commit({}), project.commit(files)
    git = open_repository(project.repo)
    found = {code.path: code for code in changed_code(git, git.changes(*commits), True)}
    assert [one.depth for one in found["m.py"].statements] == ["import", "function", "kernel"]
    assert [path for path, code in found.items() if code.input_lines] == ["k.cu", "k.py.jinja"]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("", [("<module>", "import", True)]),
        ("@triton.jit\ndef k(): return N\n", [("k", "kernel", True)]),
        ("def k(): return N\nkernel = triton.jit(k)\n", [("k", "kernel", True)]),
        ("RAW = compile(N)\ndef launch(): RAW()\n", [("launch", "function", True)]),
        ("register(N)\ndef f(): return N\n", [("<module>", "import", True)]),
        ("def f():\n    try: g()\n    except N: pass\n", [("f", "function", False)]),
    ],
)
def test_a_constant_counts_where_it_is_read(rest, expected):
    code, _ = in_file("m.py", f"N = 1\n{rest}".encode(), f"N = 2\n{rest}".encode(), {1})
    assert [(one.scope, one.depth, one.is_whole) for one in code.statements] == expected


def test_the_head_of_a_handler_cannot_be_spoilt():
    source = "def f():\n    try: g()\n    except {}: pass\n"
    code, _ = in_file("m.py", source.format("A").encode(), source.format("B").encode(), {3})
    assert [one.is_whole for one in code.statements] == [False]
