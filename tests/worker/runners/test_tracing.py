"""Which changed lines real processes are seen to execute."""

from console.run.store.bundle import find_run
from console.run.store.state import RunState
from console.tui.widgets.documents import patch_lines
from tests.support.marks import inline, pretended
from tests.support.needs import need
from tests.support.project import FIX, write

pytestmark = inline

NAMES = ["plain", "thread", "child", "after_settrace", "unused"]
OLD = "".join(f"def {name}(): return 1\n" for name in NAMES)
NEW = OLD.replace("1", "2 - 1")
TESTS = """
    import subprocess, sys, threading
    from pkg import lib
    def test_plain(): lib.plain()
    def test_thread(): t = threading.Thread(target=lib.thread); t.start(); t.join()
    def test_child():
        code = "from pkg import lib; import os; lib.child(); os._exit(0)"
        subprocess.run([sys.executable, "-c", code])
    def test_settrace(): sys.settrace(None)
    def test_after(): lib.after_settrace()
    """
BASE = {"src/pkg/__init__.py": "", "src/pkg/lib.py": OLD, "tests/test_shapes.py": TESTS}


def test_lines_in_threads_and_children_in_the_tree_an_overlay_and_an_installed_copy(project):
    project.with_bug(BASE, {"src/pkg/lib.py": NEW})
    write(project.root, {"site/pkg/__init__.py": "", "site/pkg/lib.py": OLD})
    hosts = {
        "tree": "",
        "wheel": f'env.PYTHONPATH = "{project.root}/site"\noverlay = "pkg"',
        "installed": f'env.PYTHONPATH = "{project.memo}"\npythonpath = []\n'
        'build = "cp -r src/pkg $MEMO/"',
    }
    done = project.run(FIX + "[[sweep]]\n", hosts=hosts, top="reach = true")
    wanted = {"patch": "fix", "file": "src/pkg/lib.py", "ran": [1, 2, 3, 4], "missed": [5]}
    wanted |= {"variant": None, "not_measured": []}
    assert done.json["reach"] == [wanted | {"host": host} for host in hosts]
    assert done.code == 0
    assert (
        "4 of 5 changed lines ran in a passing test or benchmark. Ran in none: `src/pkg/lib.py:5`"
        in done.markdown
    )
    marked = [line.plain for line in patch_lines(RunState(find_run("last")), is_dark=True)]
    assert {"✓ +def plain(): return 2 - 1", "✗ +def unused(): return 2 - 1"} <= set(marked)


def test_an_overlay_of_another_version_has_other_line_numbers(project):
    gap = "#\n" * 4
    old = f"{gap}def plain(): return 1\n{gap}def unused(): return 1\n{gap}"
    tests = "from pkg import lib\ndef test_plain(): lib.plain()\n"
    base = BASE | {"src/pkg/lib.py": old, "tests/test_shapes.py": tests}
    project.with_bug(base, {"src/pkg/lib.py": old.replace("1", "2")})
    write(project.root, {"site/pkg/__init__.py": "", "site/pkg/lib.py": "x = 0\n" * 5 + old})
    host = f'env.PYTHONPATH = "{project.root}/site"\noverlay = "pkg"\nreach = true'
    (reach,) = project.run(FIX + "[[sweep]]\n", host=host).json["reach"]
    assert (reach["ran"], reach["missed"]) == ([5], [10])


@pretended
def test_branches_and_lambdas_that_are_passed_over(project):
    old = """
        TABLE = {"used": lambda: 1,
                 "unused": lambda: 1}
        def f(x):
            return (
                TABLE["used"]() + 1
                if x
                else x + 1
            )
        def g(x):
            return (x
                or x + 1)
        """
    base = {"lib.py": old, "tests/test_shapes.py": "import lib\ndef test_it(): lib.g(lib.f(5))\n"}
    project.with_bug(base, {"lib.py": old.replace("1", "2")})
    (reach,) = project.run(FIX + "[[sweep]]\n", top="reach = true").json["reach"]
    assert (reach["ran"], reach["missed"]) == ([2, 6], [3, 8, 12])


def test_a_measure_must_run_the_change(project):
    code = "def pad():\n    return {}\ndef crop():\n    return {}\n"
    bench = "import lib\nprint(lib.pad(), 'us')\n"
    project.with_bug(
        {"lib.py": code.format(10, 10), "bench.py": bench}, {"lib.py": code.format(10, 99)}
    )
    project.branch("same", {"lib.py": code.format("5 + 5", 10)})
    measure = (
        "[[measure]]\ncommand = '$CONSOLE_PYTHON bench.py'\npattern = '(?P<value>\\d+)'\nruns = 2"
    )
    done = project.run(f'{FIX}[[patch]]\nbranch = "same"\n{measure}')
    assert [one["outcome"] for one in done.json["measures"]] == ["SAME", "SAME"]
    assert (done.code, done.json["unreached"]) == (3, ["fix"])


def test_a_template_or_a_source_counts_once_it_is_read_or_its_library_is_loaded(project):
    need("cc")
    test = """
        import ctypes, shapes
        def test_area(): ctypes.CDLL("./used.so"), shapes.read()
        """
    files = dict.fromkeys(["used.c", "idle.c"], "int n;\n") | dict.fromkeys(
        ["used.j2", "idle.j2"], "a\n"
    )
    project.with_bug(
        files | {"tests/test_shapes.py": test, "shapes.py": "def read(): open('used.j2')"}
    )
    for path, text in files.items():
        project.branch(path, {path: text + "int more;\n"})
    patches = "".join(f'[[patch]]\nbranch = "{path}"\n' for path in files)
    build = "build = 'for name in used idle; do cc -shared -o $name.so $name.c; done'"
    assert project.run(patches + "[[sweep]]\n", host=build).json["unreached"] == [
        "idle.c",
        "idle.j2",
    ]
