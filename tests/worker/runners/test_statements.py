"""Which statement a test must execute, given the one at which it failed."""

import ast
import textwrap

import pytest

from console.worker.runners.pytest.inside.recompile import Source
from console.worker.runners.pytest.inside.statements import statements_to_watch

# The line that failed ends in `# failed`, and the one to watch in `# watched`.
CASES = {
    "a plain check": "for x in xs:\n    assert f(x)  # failed # watched",
    "raise": "if f():  # watched\n    raise ValueError  # failed",
    "pytest.fail in an elif": "if a:  # watched\n    pass\nelif b:\n    pytest.fail()  # failed",
    "in a handler": "try:  # watched\n    f()\nexcept E:\n    self.fail()  # failed",
    "a check in a handler": "try:  # watched\n    f()\nexcept E as e:\n    assert e.code  # failed",
    "a loop over errors": "for error in errors:  # watched\n    assert False, error  # failed",
    "a loop's else": "for x in xs:  # watched\n    break\nelse:\n    raise E  # failed",
    "after a return": "if f():  # watched\n    return\nassert not 'reached'  # failed",
    "under a lock": "if f():  # watched\n    with lock:\n        self.assertTrue(0)  # failed",
    "an expected error": "with pytest.raises(E):  # watched\n    f()\n    g()  # failed",
    "no condition at all": "raise NotImplementedError  # failed",
}


@pytest.mark.parametrize("body", CASES.values(), ids=CASES)
def test_the_statement(tmp_path, body):
    text = "def test():\n" + textwrap.indent(body, "    ")
    (tmp_path / "test_it.py").write_text(text)

    def lines_with(mark):
        return [number for number, line in enumerate(text.splitlines(), 1) if mark in line]

    calls = [(Source(str(tmp_path / "test_it.py")), *lines_with("# failed"))]
    watched = [ancestry[-1].lineno for _, ancestry in statements_to_watch(calls)]
    assert watched == lines_with("# watched")


def test_a_check_on_the_line_of_its_condition(tmp_path):
    (tmp_path / "test_it.py").write_text("def test():\n    if supported(): assert f()\n")
    [(_, ancestry)] = statements_to_watch([(Source(str(tmp_path / "test_it.py")), 2)])
    assert isinstance(ancestry[-1], ast.Assert)


def test_a_shared_helper_need_only_enter_its_loop(tmp_path):
    (tmp_path / "test_it.py").write_text("def test():\n    compare(xs)\n")
    helper = (
        "def compare(xs):\n    for x in xs:\n        y = f(x)\n        if y:\n            g(y)\n"
    )
    (tmp_path / "helper.py").write_text(helper)
    calls = [(Source(str(tmp_path / "test_it.py")), 2), (Source(str(tmp_path / "helper.py")), 5)]
    assert [ancestry[-1].lineno for _, ancestry in statements_to_watch(calls)] == [2, 3]
