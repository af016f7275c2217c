"""Items that share an import get the verdicts that they have alone."""

import textwrap

import pytest

from tests.support.project import BROKEN, FIX, MENDED, TEST_FILE

HEAD = "import os, pathlib, time, memo, pytest, shapes\n"
THREAD = "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
FIXED = "assert shapes.area(2, 5) == 10"
forking = pytest.mark.parametrize("head", ["", THREAD], ids=["forks", "no-fork"])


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


def interpreters(done):
    """Counted in the output, since an import that writes a file rules out forks."""
    return done.stderr.count("test session starts")


@pytest.mark.parametrize(("head", "imports"), [("", 6), (THREAD, 19)], ids=["forks", "no-fork"])
def test_twelve_items_and_no_test_twice_in_one_import(project, head, imports):
    head += "IMPORT = os.urandom(8).hex()\n"
    bodies = {f"n{n}": f"assert memo.count(f'{n} {{IMPORT}}') == 1\n{FIXED}" for n in range(12)}
    done, verdicts = run_items(project, bodies, head)
    assert (done.code, verdicts) == (0, dict.fromkeys(bodies, "FIXED"))
    assert interpreters(done) == imports
    for entry in done.json["items"]:
        before, after = entry["tests"][0]["before"], entry["tests"][0]["after"]
        assert (before["runs"], before["failures"], after["runs"]) == (3, 3, 3)
    assert ("since collection starts threads" in done.markdown) is (imports > 6)


@pytest.mark.parametrize("key", ["share_imports = false", 'isolation = "process"'])
def test_sharing_can_be_turned_off(project, key):
    body = f"assert not SEEN\nSEEN.append(1)\n{FIXED}"
    done, _ = run_items(project, {"a": body, "b": body}, "SEEN = []\n", key, more="runs = 2")
    assert done.code == 0 and interpreters(done) >= 8 and done.json["notices"] == []


def test_other_settings_get_another_interpreter(project):
    test = f"import os, shapes\nWHO = os.environ['WHO']\ndef test_a():\n    {FIXED}\n"
    test += "def test_b():\n    assert WHO == 'b'\n"
    project.with_bug({TEST_FILE: test})
    items = [f'[[item]]\ntests = "test_{who}"\nenv.WHO = "{who}"\nruns = 1\n' for who in "ab"]
    done = project.run(FIX + "".join(items))
    assert [entry["outcome"] for entry in done.json["items"]] == ["FIXED", "NOT_REPRODUCED"]


@forking
def test_one_items_damage_is_not_anothers_failure(project, head):
    spoils = f"shapes.SPOILT = True\n{FIXED}"
    minds = f"assert not hasattr(shapes, 'SPOILT')\n{FIXED}"
    bodies = {"a": spoils, "victim": minds, "c": spoils}
    assert run_items(project, bodies, head)[1] == dict.fromkeys(bodies, "FIXED")


@forking
def test_a_neighbour_does_not_make_an_item_pass(project, head):
    """Whichever way round they run, a helper comes before the one that needs help."""
    helpers = {f"n{n}": f"shapes.CACHE.append(1)\n{FIXED}" for n in range(8)}
    names = [*list(helpers)[:4], "needy", *list(helpers)[4:]]
    bodies = {name: helpers.get(name, f"{FIXED}\nassert shapes.CACHE") for name in names}
    base, fix = ({"shapes.py": f"{code}CACHE = []\n"} for code in (BROKEN, MENDED))
    done, verdicts = run_items(project, bodies, head, base=base, fix=fix)
    assert (done.code, verdicts) == (
        1,
        dict.fromkeys(helpers, "FIXED") | {"needy": "still_failing"},
    )


@forking
def test_a_neighbour_does_not_make_a_bug_show(project, head):
    spoils = "os.environ['SPOILT'] = '1'"
    bodies = {"a": spoils, "sound": f"if 'SPOILT' in os.environ:\n    {FIXED}", "c": spoils}
    assert run_items(project, bodies, head)[1] == dict.fromkeys(bodies, "NOT_REPRODUCED")


def test_a_fork_that_misleads_does_not_let_a_neighbour_help(project):
    helps = f"shapes.CACHE.append(1)\n{FIXED}"
    bodies = {f"n{n}": helps for n in range(11)}
    bodies |= {"n2": f"assert os.getpid() == PID\n{helps}", "n9": f"{FIXED}\nassert shapes.CACHE"}
    base, fix = ({"shapes.py": f"{code}CACHE = []\n"} for code in (BROKEN, MENDED))
    verdicts = run_items(project, bodies, "PID = os.getpid()\n", base=base, fix=fix)[1]
    assert verdicts == dict.fromkeys(bodies, "FIXED") | {"n9": "still_failing"}


@forking
def test_a_file_in_the_tree_does_not_reach_another_item(project, head):
    writes = f"os.system('touch left')\n{FIXED}"  # not by Python, as in `torch.save`
    bodies = {
        "a": writes,
        "needy": f"{FIXED}\nassert os.path.exists('left')",
        "victim": f"assert not os.path.exists('left')\n{FIXED}",
        "d": writes,
    }
    verdicts = run_items(project, bodies, head, more="runs = 2")[1]
    assert verdicts == dict.fromkeys(bodies, "FIXED") | {"needy": "still_failing"}


def test_what_only_a_fork_does_is_no_result(project):
    bodies = {
        "a": FIXED,
        "minds": f"assert os.getpid() == PID\n{FIXED}",
        "likes": f"{FIXED}\nassert os.getpid() != PID",
    }
    done, verdicts = run_items(project, bodies, "PID = os.getpid()\n")
    assert verdicts == {"a": "FIXED", "minds": "FIXED", "likes": "still_failing"}
    assert "gives another result in a fork than alone" in done.markdown


def test_a_flaky_failure_is_not_put_down_to_sharing(project):
    flaky = f"{FIXED}\nassert memo.count('passes') != 2"
    assert run_items(project, {"a": FIXED, "flaky": flaky, "c": FIXED}, more="max_runs = 3")[1] == {
        "a": "FIXED",
        "flaky": "still_failing",
        "c": "FIXED",
    }


@forking
def test_a_crash_or_a_hang_is_charged_to_its_own_item(project, head):
    bodies = {
        "a": FIXED,
        "crash": "(os.getpid if shapes.area(2, 5) == 10 else os.abort)()",
        "hang": "time.sleep(0 if shapes.area(2, 5) == 10 else 600)",
        "d": FIXED,
    }
    done, verdicts = run_items(project, bodies, head, "timeout = 2", more="runs = 2")
    assert verdicts == dict.fromkeys(bodies, "FIXED")
    statuses = [entry["tests"][0]["before"]["status"] for entry in done.json["items"]]
    assert statuses == ["failed", "crashed", "timeout", "failed"]


def test_a_death_at_exit_is_charged_to_its_own_item(project):
    dies = f"{FIXED}\nimport atexit\natexit.register(os.abort)"
    done, verdicts = run_items(project, {"a": FIXED, "dies": dies, "c": FIXED}, more="runs = 2")
    assert verdicts == {"a": "FIXED", "dies": "still_failing", "c": "FIXED"}
    assert ["dies_at_exit" in one["flags"] for one in done.json["items"]] == [False, True, False]


@pytest.mark.parametrize(("run", "others"), [(1, "too_few_runs"), (2, "FIXED")])
def test_a_death_at_exit_that_comes_once_is_not_lost(project, run, others):
    """The second run is forked, so only then is it known whose it was."""
    dies = f"{FIXED}\nif memo.count('passes') == {run}:\n    atexit.register(os.abort)"
    bodies = {"a": FIXED, "dies": dies, "c": FIXED}
    verdicts = run_items(project, bodies, "import atexit\n", more="max_runs = 3")[1]
    assert verdicts == {"a": others, "dies": "too_few_runs", "c": others}


def test_a_death_at_exit_that_takes_two_items_is_neithers(project):
    body = f"{FIXED}\nSEEN.append(1)\nif len(SEEN) == 2:\n    atexit.register(os.abort)"
    done, verdicts = run_items(project, {"a": body, "b": body}, "import atexit\nSEEN = []\n")
    assert verdicts == {"a": "FIXED", "b": "FIXED"}
    assert "Each then ran alone" in done.markdown


def test_a_fault_that_comes_once_in_an_items_second_test_is_not_lost(project):
    test = f"""
        import memo, shapes
        def test_a(): {FIXED}
        class TestB:
            def test_1(self): {FIXED}
            def test_2(self):
                {FIXED}
                if memo.count("passes") == 2:
                    raise RuntimeError("CUDA error: an illegal memory access was encountered")
        """
    project.with_bug({TEST_FILE: test})
    items = [f'[[item]]\ntests = "{TEST_FILE}::{x}"\nmax_runs = 3\n' for x in ("test_a", "TestB")]
    done = project.run(FIX + "".join(items))
    assert (done.code, done.json["items"][0]["outcome"]) == (1, "FIXED")


def test_a_later_item_does_not_hide_a_thread_that_aborts_at_exit(project):
    head = "import threading\nOPEN = []\n"
    head += "def at_exit():\n    threading.main_thread().join()\n    OPEN and os.abort()\n"
    leaks = f"{FIXED}\nOPEN.append(1)\nthreading.Thread(target=at_exit).start()"
    bodies = {"leaks": leaks, "closes": f"{FIXED}\nOPEN.clear()"}
    verdicts = run_items(project, bodies, head, more="max_runs = 3")[1]
    assert verdicts["leaks"] in ("still_failing", "too_few_runs") and verdicts["closes"] == "FIXED"


def test_many_runs_with_no_fork_each_start_cold(project):
    warms = f"is_cold = not WARM\nWARM.append(1)\n{FIXED}"
    bodies = {"a": warms, "racy": f"{warms}\nassert not is_cold or memo.count('cold') < 4"}
    verdicts = run_items(project, bodies, THREAD + "WARM = []\n", more="runs = 4\nmax_runs = 4")[1]
    assert verdicts == {"a": "FIXED", "racy": "still_failing"}


def test_a_slow_test_that_hangs_only_after_a_neighbour_is_not_reproduced(project):
    slow = "if shapes.area(2, 5) != 10:\n    time.sleep(600 if 'SPOILT' in os.environ else 3.5)"
    bodies = {"a": f"os.environ['SPOILT'] = '1'\n{FIXED}", "slow": slow}
    verdicts = run_items(project, bodies, host="timeout = 8", more="max_runs = 3")[1]
    assert verdicts == {"a": "FIXED", "slow": "NOT_REPRODUCED"}


@pytest.mark.parametrize("order", [("hang", "b"), ("b", "hang")])
def test_a_hang_among_items_takes_the_whole_timeout_once(project, order):
    hangs = "import memo, time\ndef wait():\n    time.sleep(4.5)\n    memo.count('long')\n"
    base = {"shapes.py": f"{hangs}    time.sleep(60)\n{BROKEN}"}
    fix = {"shapes.py": f"def wait(): pass\n{MENDED}"}
    bodies = {name: "shapes.wait()" if name == "hang" else FIXED for name in order}
    verdicts = run_items(project, bodies, host="timeout = 6", base=base, fix=fix)[1]
    assert verdicts == dict.fromkeys(order, "FIXED")
    assert project.count("long") == 1


def test_items_keep_the_order_of_their_files(project):
    first = f"import shapes\ndef test_a1(): {FIXED}\ndef test_a2():\n    {FIXED}\n"
    second = "import shapes\ndef test_b1(): pass\ndef test_b2(): shapes.SPOILT = 1\n"
    first += "    assert not hasattr(shapes, 'SPOILT')\n"
    project.with_bug({"test_a.py": first, "test_b.py": second})
    lists = [
        ["test_a.py::test_a1", "test_b.py::test_b1"],
        ["test_b.py::test_b2", "test_a.py::test_a2"],
    ]
    done = project.run(FIX + "".join(f"[[item]]\ntests = {tests}\nruns = 2\n" for tests in lists))
    assert [entry["outcome"] for entry in done.json["items"]] == ["FIXED", "NOT_FIXED"]


def test_a_build_that_fails_between_items_is_reported(project):
    body = f"open('made', 'a').write('x')\n{FIXED}"
    build = """build = 'touch made && mkdir "$MEMO/$(git rev-parse HEAD)"'"""
    done, verdicts = run_items(project, {"a": body, "b": body}, host=build, more="runs = 1")
    assert (done.code, verdicts["b"]) == (3, "build_failed")


@forking
def test_each_item_gets_its_own_session_fixtures(project, head):
    head += "@pytest.fixture(scope='session', autouse=True)\n"
    head += "def state():\n    shapes.uses = 0\n    memo.count('set up')\n"
    body = f"memo.count('ran')\nshapes.uses += 1\nassert shapes.uses == 1\n{FIXED}"
    done, _ = run_items(project, {"a": body, "b": body, "c": body}, head)
    assert done.code == 0 and project.count("set up") == project.count("ran")


def test_a_check_that_is_left_out_is_seen_in_a_shared_process(project):
    bodies = {"a": FIXED, "empty": "for width in shapes.WIDTHS:\n    assert width > 2", "c": FIXED}
    base, fix = {"shapes.py": f"{BROKEN}WIDTHS = [2]\n"}, {"shapes.py": f"{MENDED}WIDTHS = []\n"}
    verdicts = run_items(project, bodies, base=base, fix=fix)[1]
    assert verdicts == {"a": "FIXED", "empty": "check_not_made", "c": "FIXED"}


@pytest.mark.parametrize(
    "head",
    [
        "FILE = open(__file__)\n",
        "import mmap\nMEMORY = mmap.mmap(-1, 8)\n",
        "import subprocess\nCHILD = subprocess.Popen(['sleep', '60'], stdin=subprocess.DEVNULL)\n",
        "import tempfile\nFOLDER = tempfile.mkdtemp(dir=memo.HOME)\n",
    ],
    ids=["file", "memory", "process", "folder"],
)
def test_no_fork_where_forks_would_share_something(project, head):
    body = f"memo.count(f'forked {{os.getpid() != PID}}')\n{FIXED}"
    head += "PID = os.getpid()\n"
    done, _ = run_items(project, {"a": body, "b": body, "c": body}, head, more="runs = 2")
    assert (done.code, project.count("forked True")) == (0, 0)


def test_two_items_that_name_one_test_share_no_run_of_it(project):
    test = f"import memo, os, shapes\nIMPORT = os.urandom(8).hex()\ndef test_area():\n    {FIXED}\n"
    project.with_bug({TEST_FILE: test + "    assert memo.count(IMPORT) == 1\n"})
    items = [f'[[item]]\nname = "{name}"\ntests = "test_area"\nruns = 2\n' for name in "ab"]
    done = project.run(FIX + "".join(items))
    assert [entry["outcome"] for entry in done.json["items"]] == ["FIXED", "FIXED"]
