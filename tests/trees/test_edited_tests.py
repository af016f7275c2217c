"""Which old tests a patch's edits could bear on, and what is a doctest."""

import pytest

from console.trees.doctests import differ_only_in_doctests, with_doctests_of
from console.trees.edited_tests import EditedTests
from console.trees.repository import Repository, Source

PATH = "tests/test_it.py"
OLD = "LIMIT = 1\ndef test_a(): assert f() < LIMIT\ndef test_b(): assert g()\n"
FILES = {PATH: OLD, "tests/test_user.py": "from test_it import LIMIT\n", "tests/data.txt": "1"}
ALL = [PATH, "tests/test_user.py"]
ONLY_B = [f"{path}::test_b" for path in ALL]


def edits(project, files):
    base = project.commit(FILES)
    git = Repository(Source(str(project.repo), "project"))
    return EditedTests(git, base, git.changes(base, project.commit(files)))


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({PATH: "# A comment.\n" + OLD}, []),
        ({PATH: "import os\n" + OLD + "def test_c(): assert os\n"}, []),
        ({PATH: OLD.replace("def test_b", "@pytest.mark.skip\ndef test_b")}, []),
        ({"tests/test_new.py": OLD}, []),
        ({PATH: OLD.replace("assert g()", "g()")}, ONLY_B),
        ({PATH: OLD.replace("def test_b(): assert g()\n", "")}, ONLY_B),
        ({PATH: OLD.replace("= 1", "= 2")}, ALL),
        ({PATH: OLD + "def g(): return True\n"}, ALL),
        ({PATH: OLD + "@pytest.fixture(autouse=True)\ndef quiet(): pass\n"}, ALL),
        ({PATH: OLD + "@pytest.fixture\ndef tolerance(): return 5\n"}, ALL),
        ({PATH: "def ("}, ALL),
        ({"tests/conftest.py": "\n"}, None),
        ({"tests/data.txt": "2"}, None),
    ],
)
def test_what_counts_as_edited(project, files, edited):
    assert edits(project, files).edited == edited


def test_a_moved_test_is_known_by_its_code(project):
    files = {PATH: "LIMIT = 1\n", "tests/test_new.py": "def test_c(): assert g()\n"}
    assert edits(project, files).moves() == [(PATH, ("test_b",), "tests/test_new.py", ("test_c",))]


def test_doctests_are_told_from_code():
    old = b'def f():\n    """Prose.\n\n    >>> f()\n    2\n    """\n    return 1\n'
    bent, mended = old.replace(b"    2", b"    1"), old.replace(b"return 1", b"return 3")
    assert differ_only_in_doctests(old, bent)
    assert not differ_only_in_doctests(old, old.replace(b"Prose", b"Words"))
    assert not differ_only_in_doctests(old, bent.replace(b"return 1", b"return 3"))
    blend = {}
    exec(with_doctests_of(bent, mended), blend)
    assert (blend["f"](), blend["f"].__doc__.split()[-1]) == (3, "1")
