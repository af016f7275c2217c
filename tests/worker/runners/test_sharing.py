"""Items that share an import, in the real pytest. `test_shortcuts.py` has the rules."""

import subprocess
import sys
import textwrap

import pytest

from tests.support.marks import inline
from tests.support.project import BROKEN, FIX, MENDED, TEST_FILE, write

pytestmark = inline

HEAD = "import os, pathlib, time, memo, pytest, shapes\n"
THREAD = "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
FIXED = "assert shapes.area(2, 5) == 10"


def run_items(project, bodies, head="", host="", base=None, fix=None, more=""):
    """Makes a test and an item of each body. Returns the run, and each item's reason or outcome."""
    tests = "".join(
        f"def test_{name}():\n{textwrap.indent(body, '    ')}\n" for name, body in bodies.items()
    )
    project.with_bug({TEST_FILE: HEAD + textwrap.dedent(head) + tests, **(base or {})}, fix)
    items = "".join(
        f'[[item]]\nname = "{name}"\ntests = "{TEST_FILE}::test_{name}"\n{more}\n'
        for name in bodies
    )
    done = project.run(FIX + items, host=host)
    return done, {one["item"]: one["reason"] or one["outcome"] for one in done.json["items"]}


def test_the_fork_comes_after_the_last_slow_import_before_a_thread(project):
    """A variable that is set before that import counts. A check in a fork is watched."""
    framework = "import memo, os, time\ntime.sleep(0.15)\nmemo.count('imports')\n"
    write(project.root, {"site/framework.py": framework + "MODE = os.environ['MODE']\n"})
    head = f"os.environ['MODE'] = 'set'\nimport framework\n{THREAD}"
    sound = f"assert (framework.MODE, threading.active_count()) == ('set', 2)\n{FIXED}"
    bodies = {"a": sound, "empty": "for width in shapes.WIDTHS:\n    assert width > 2", "c": sound}
    base, fix = {"shapes.py": f"{BROKEN}WIDTHS = [2]\n"}, {"shapes.py": f"{MENDED}WIDTHS = []\n"}
    host = f'env.PYTHONPATH = "{project.root}/site"'
    done, verdicts = run_items(project, bodies, head, host, base, fix)
    assert verdicts == {"a": "FIXED", "empty": "check_not_made", "c": "FIXED"}
    assert (project.count("imports"), done.json["notices"]) == (7, [])


def test_no_two_runs_of_a_test_share_a_hash_seed_or_a_random_state(project):
    body = f"assert memo.count(f'{{NAME}} {{hash(NAME)}} {{SEED}}') == 1\n{FIXED}"
    bodies = {name: f"NAME = '{name}'\n{body}" for name in "ab"}
    done, _ = run_items(project, bodies, "SEED = os.urandom(8).hex()\n")
    assert (done.code, done.json["notices"]) == (0, [])


DESTRUCTOR = """
    import os
    class Group:
        def __del__(self, abort=os.abort):
            if self.is_open: abort()
    class World:
        group = Group()
    World.group.is_open = False
    """
THREAD_THAT_ABORTS = """
    import os, threading
    class World:
        group = threading.Event()
    World.group.is_open = False
    def at_exit():
        threading.main_thread().join()
        World.group.is_open and os.abort()
    """


@pytest.mark.parametrize(
    ("comm", "leak"),
    [(DESTRUCTOR, ""), (THREAD_THAT_ABORTS, "threading.Thread(target=comm.at_exit).start()")],
    ids=["a destructor", "a thread"],
)
def test_a_later_item_does_not_hide_an_abort_at_exit(project, comm, leak):
    bodies = {
        "leaks": f"{FIXED}\ncomm.World.group.is_open = True\n{leak}",
        "closes": f"{FIXED}\ncomm.World.group.is_open = False",
    }
    base, more = {"comm.py": comm}, "runs = 1\nmax_runs = 1"
    verdicts = run_items(project, bodies, "import comm, threading\n", base=base, more=more)[1]
    assert verdicts == {"leaks": "still_failing", "closes": "FIXED"}


def test_what_native_code_writes_into_the_tree_does_not_reach_another_item(project):
    bodies = {
        "a": f"os.system('touch left')\n{FIXED}",
        "needy": f"{FIXED}\nassert os.path.exists('left')",
    }
    verdicts = run_items(project, bodies, more="runs = 1\nconfirm = false")[1]
    assert verdicts == {"a": "FIXED", "needy": "still_failing"}


def test_alone_each_item_gets_its_own_session_fixtures_and_leaves_no_process(project):
    head = "import subprocess\n@pytest.fixture(scope='session', autouse=True)\n"
    head += "def state():\n    memo.count(f'set up {os.getpid()}')\n"
    body = "assert memo.count(f'set up {os.getpid()}') > 1\n"
    body += "left = [pid for pid in os.listdir(memo.HOME) if pid.isdigit()]\n"
    body += "assert os.getpid() == PID or not any(os.path.exists(f'/proc/{pid}') for pid in left)\n"
    body += "memo.count(str(subprocess.Popen(['sleep', '600'], start_new_session=True).pid))\n"
    done, _ = run_items(
        project, dict.fromkeys("ab", body + FIXED), head + "PID = os.getpid()\n", more="runs = 2"
    )
    assert (done.code, done.json["notices"]) == (0, [])


@pytest.mark.parametrize(
    ("head", "use"),
    [
        ("FILE = open(__file__)", "assert FILE.read() or SEEN"),
        ("import mmap\nMEMORY = mmap.mmap(-1, 1)", "assert not MEMORY[0] or SEEN; MEMORY[0] = 1"),
        (
            "import subprocess\nCHILD = subprocess.Popen(['sleep', '9'])",
            "assert CHILD.poll() is None",
        ),
        (
            "import tempfile\nFOLDER = tempfile.mkdtemp(dir=memo.HOME)",
            "assert not os.listdir(FOLDER) or SEEN; open(FOLDER + '/x', 'w')",
        ),
        ("os.system('rm -f $MEMO/cache')", "assert memo.count('cache') == 1 or SEEN"),
    ],
    ids=["file", "memory", "process", "folder", "command"],
)
def test_forks_share_nothing_that_an_import_made(project, head, use):
    body = f"{use}\nSEEN.append(1)"
    tests = "".join(f"def test_{name}():\n{textwrap.indent(body, '    ')}\n" for name in "abc")
    project.with_bug({TEST_FILE: f"{HEAD}SEEN = []\n{head}\n{tests}"})
    done = project.run("".join(f'[[item]]\ntests = "test_{name}"\nruns = 1\n' for name in "abc"))
    assert (done.code, done.json["notices"]) == (0, [])


def test_other_settings_get_another_interpreter(project):
    test = f"import os, shapes\nWHO = os.environ['WHO']\ndef test_a():\n    {FIXED}\n"
    test += "def test_b():\n    assert WHO == 'b'\n"
    project.with_bug({TEST_FILE: test})
    items = [f'[[item]]\ntests = "test_{who}"\nenv.WHO = "{who}"\nruns = 1\n' for who in "ab"]
    done = project.run(FIX + "".join(items))
    assert [entry["outcome"] for entry in done.json["items"]] == ["FIXED", "NOT_REPRODUCED"]


def test_items_keep_the_order_of_their_files(project):
    first = f"import shapes\ndef test_a1(): {FIXED}\ndef test_a2():\n    {FIXED}\n"
    second = "import shapes\ndef test_b1(): pass\ndef test_b2(): shapes.SPOILT = 1\n"
    first += "    assert not hasattr(shapes, 'SPOILT')\n"
    project.with_bug({"test_a.py": first, "test_b.py": second})
    lists = [
        ["test_a.py::test_a1", "test_b.py::test_b1"],
        ["test_b.py::test_b2", "test_a.py::test_a2"],
    ]
    done = project.run(FIX + "".join(f"[[item]]\ntests = {tests}\nruns = 1\n" for tests in lists))
    assert [entry["outcome"] for entry in done.json["items"]] == ["FIXED", "NOT_FIXED"]


def test_a_build_that_fails_between_items_is_reported(project):
    body = f"open('made', 'a').write('x')\n{FIXED}"
    build = """build = 'touch made && mkdir "$MEMO/$(git rev-parse HEAD)"'"""
    done, verdicts = run_items(project, {"a": body, "b": body}, host=build, more="runs = 1")
    assert (done.code, verdicts["b"]) == (3, "build_failed")


def test_the_consoles_notes_on_files_are_no_side_effect_of_an_import(tmp_path):
    """If they were, no process would start early."""
    script = """
        import os, sys, types
        from console.worker.runners.pytest.inside.inspection import Inspection
        notes = os.path.abspath("notes")
        spec = dict(file_watch={"notes": notes}, may_fork=False, is_early=False, torch_backends=[])
        inspection = Inspection(types.SimpleNamespace(**spec))
        open(sys.argv[1], "a").close()
        print(inspection.report().affects_others)
        """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    said = [subprocess.check_output([*command, name], cwd=tmp_path) for name in ("notes", "other")]
    assert said == [b"False\n", b"True\n"]
