"""A sweep's order and its budget, in real pytest."""

import pytest

from console.judge import hangs
from console.model import job
from console.worker.runners.pytest import budget
from tests.support.marks import inline
from tests.support.project import FIX, MEMO

pytestmark = inline

SPENT = "budget = 0.000001"
NOTE = """
    import memo, pkg
    side = pkg.SIDE
    def note(name):
        with open(memo.HOME / side, "a") as file: file.write(name + " ")
    """
SIZE = "SIDE = '{}'\ndef width(n): return n + {}\n"
FAR = """
    import notes, pkg, time
    def test_1(): notes.note('far1'); time.sleep({0})
    def test_2(): notes.note('far2')
    """
NEAR = "import notes, pkg\ndef test_it(): notes.note('near'); assert pkg.width(1) == 2\n"


def swept(project, keys, more=None, step=1, far_seconds=0):
    base = {
        "tests/test_shapes.py": None,
        "notes.py": NOTE,
        "pkg/__init__.py": "from .size import *",
        "pkg/size.py": SIZE.format("base", 1),
        "tests/test_a_far.py": FAR.format(far_seconds),
        "tests/test_z_near.py": NEAR,
    }
    project.with_bug(base | (more or {}), {"pkg/size.py": SIZE.format("fix", f"0 + {step}")})
    done = project.run(f"{FIX}[[sweep]]\n{keys}\n", host="reach = false")
    ran = [(project.memo / side).read_text().split() for side in ("base", "fix")]
    return done, done.json["sweeps"][0], ran


def test_direct_ties_run_whatever_the_budget_and_the_rest_are_counted(project):
    done, sweep, ran = swept(project, SPENT, step=2)
    assert (done.code, done.classes, sweep["not_run"]) == (1, {"test_it": "NEW_FAILURE"}, 2)
    assert set(ran[0] + ran[1]) == {"near"}
    assert (
        "and 1 broke: `test_it`. 2 more tests did not fit in the time limit"
        in done.markdown.splitlines()[2]
    )


def test_the_second_side_ends_where_the_first_did_and_both_end_in_order(project):
    teardown = """
        import notes, pytest
        @pytest.fixture(scope="session", autouse=True)
        def last():
            yield
            notes.note("teardown")
        """
    slow_on_base = "3 * (notes.side == 'base')"
    done, sweep, ran = swept(project, "budget = 2", {"conftest.py": teardown}, 1, slow_on_base)
    assert (done.code, sweep["not_run"], sweep["changes"]) == (0, 1, [])
    assert ran == [["near", "far1", "teardown"]] * 2
    assert "python -m pytest tests/test_z_near.py tests/test_a_far.py" in done.markdown


def test_with_no_budget_a_recipe_keeps_the_order_of_pytest(project):
    _, sweep, ran = swept(project, "")
    assert (ran[0], sweep["not_run"]) == (["far1", "far2", "near"], 0)


def test_importing_is_bounded_too(project, monkeypatch):
    monkeypatch.setattr(budget, "MIN_IMPORT_SECONDS", 0)
    counted = {"tests/test_a_far.py": "import memo, pkg\nmemo.count('imports')\n"}
    done, sweep, _ = swept(project, SPENT, counted)
    assert (done.code, project.count("imports")) == (0, 0)
    assert (sweep["not_run"], sweep["not_imported"]) == (1, 1)
    assert "1 test file did not fit" in done.markdown


@pytest.mark.parametrize(("broken_on", "code"), [("base", 0), ("fix", 1)])
def test_a_far_file_that_imports_on_one_side_only(project, broken_on, code):
    slow = {"tests/test_z_near.py": NEAR + "def test_slow(): __import__('time').sleep(1.1)\n"}
    text = f"import notes\nassert notes.side != {broken_on!r}\ndef test_1(): pass\n"
    far = {"tests/test_a_far.py": text}
    done, sweep, _ = swept(project, 'budget = 1\nisolation = "fork"', slow | far)
    assert (done.code, sweep["not_run"]) == (code, 1)


def test_a_rerun_on_a_slower_host_still_meets_the_failure(project):
    more = {
        "tests/test_a_far.py": "import notes\ndef test_1(): assert notes.side == 'base'\n",
        "tests/test_absent.py": "import notes, pytest\npytest.importorskip('absent')\n",
        "tests/test_z_near.py": NEAR + "def test_slow(): notes.memo.time_passes()\n",
        "memo.py": MEMO
        + "def time_passes(): __import__('time').sleep(2.1 * (HOME / 'busy').exists())",
    }
    done, _, _ = swept(project, "budget = 2", more)
    (project.memo / "busy").touch()
    assert done.classes == project.summarised("rerun", "last").classes == {"test_1": "NEW_FAILURE"}


@pytest.mark.parametrize(("victim", "found"), [("a_far", "FLAKY"), ("zz_far", "NEW_FAILURE")])
def test_a_failure_after_other_tests_counts_only_in_the_order_of_pytest(project, victim, found):
    more = {
        "tests/test_z_near.py": NEAR + "def test_litters(): notes.litter = notes.side == 'fix'\n",
        f"tests/test_{victim}.py": "import notes\ndef test_clean(): assert not notes.litter",
        "notes.py": NOTE + "litter = False",
    }
    assert swept(project, "budget = 60", more)[0].classes == {"test_clean": found}


@pytest.mark.parametrize(("hangs_on", "not_run", "code"), [("base fix", 1, 0), ("fix", 0, 1)])
def test_one_far_test_does_not_take_the_whole_timeout(
    project, monkeypatch, hangs_on, not_run, code
):
    monkeypatch.setattr(job.Question, "limit_without_direct_tie", 1)
    monkeypatch.setattr(hangs, "SPARE_SECONDS", 0.5)
    seconds = f"600 * (notes.side in {hangs_on!r})"
    done, sweep, _ = swept(project, "budget = 60", far_seconds=seconds)
    assert (done.code, sweep["not_run"], len(done.classes)) == (code, not_run, code)
