"""What travels to a host must run there under another name, with Python's own library alone."""

import ast
import sys
from pathlib import Path

import pytest

import console
from console.protocol.entry import TRAVELLING_PACKAGES

ROOT = Path(console.__file__).parent
IN_PYTESTS_PROCESS = ROOT / "worker/runners/pytest/inside"


def imports(path):
    """Each import's first name, and whether it is one of the console's packages."""
    for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
        if isinstance(node, ast.Import):
            yield from ((alias.name.partition(".")[0], False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level:
            target = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            yield target.relative_to(ROOT).parts[0], True
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0], False


@pytest.mark.parametrize("package", TRAVELLING_PACKAGES)
def test_a_package_that_travels_imports_only_what_a_host_has(package):
    paths = list((ROOT / package).rglob("*.py"))
    assert paths
    for path in paths:
        on_a_host = set(sys.stdlib_module_names)
        if IN_PYTESTS_PROCESS in path.parents:
            on_a_host |= {"pytest", "_pytest"}
        for name, is_ours in imports(path):
            assert name in (TRAVELLING_PACKAGES if is_ours else on_a_host), path
