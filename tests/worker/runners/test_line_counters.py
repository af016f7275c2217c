"""Which changed lines of compiled code real processes are seen to execute."""

import os
import subprocess

import pytest

from console.worker.runners import gcov
from tests.support.marks import inline
from tests.support.needs import need
from tests.support.project import FIX

pytestmark = inline

NAMES = ["plain", "forked", "child", "failing", "by_build"]
SOURCE = "".join(f"int {name}() {{ return 7; }}\n" for name in NAMES) + "// 7\n#define N 7\n"
TESTS = """
    import ctypes, multiprocessing, subprocess, sys
    lib = ctypes.CDLL("./lib.so")
    def test_plain(): lib.plain()
    def test_fork():
        fork = multiprocessing.get_context("fork").Process(target=lib.forked)
        fork.start(); fork.join()
    def test_child():
        subprocess.run([sys.executable, "-c", "import ctypes; ctypes.CDLL('./lib.so').child()"])
    def test_fails(): assert not lib.failing() > 0
    """
MEASURE = "[[measure]]\ncommand = '{}'\npattern = '(?P<value>\\d+)'\nruns = 2\n"
PROGRAM = '#include <stdio.h>\nint main() {\n  puts("10 us"); /* 7 */\n}\n'


def test_only_passing_tests_count_with_their_forks_and_children(project):
    need("gcc")
    project.with_bug(
        {"lib.c": SOURCE, "tests/test_shapes.py": TESTS}, {"lib.c": SOURCE.replace("7", "8")}
    )
    call = "import ctypes; ctypes.CDLL('./lib.so').by_build()"
    build = f'gcc --coverage -shared -fPIC lib.c -o lib.so && python -c "{call}"'
    host = f"build = '''{build} '''\nbuild_outputs = ['lib.so']"
    done = project.run(FIX + "[[sweep]]\n", host=host, top="reach = true")
    (reach,) = done.json["reach"]
    assert (reach["ran"], reach["missed"], reach["not_measured"]) == ([1, 2, 3], [4, 5], [7])
    assert (done.code, "run the change to `failing`" in done.markdown) == (3, True)
    project.console("export", "last", "--format", "html", "-o", "page.html")
    assert "lib.c:4-5" in (project.root / "page.html").read_text()
    cached = (project.root / "work dir").glob("**/builds/*/files/*")
    assert {path.suffix for path in cached} == {".so", ".gcno"}


@pytest.mark.parametrize(
    ("last_line", "then", "code", "notice"),
    [
        ("fflush(0); _exit(0);", "", 3, "wrote no counters"),
        ("", "&& rm *.gcno", 0, "cannot follow `main.c` line by line"),
    ],
)
def test_a_program_whose_lines_cannot_be_told(project, last_line, then, code, notice):
    need("gcc")
    source = PROGRAM.replace("}", last_line + "}")
    project.with_bug({"main.c": source}, {"main.c": source.replace("7", "8")})
    host = f"build = 'gcc --coverage -include unistd.h main.c -o main {then}'\nreach = true"
    done = project.run(FIX + MEASURE.format("./main"), host=host)
    assert (done.code, done.json["reach"][0]["missed"]) == (code, [])
    assert notice in done.markdown


def test_gcov_must_be_there_and_fit_the_build(tmp_path):
    need("gcc")
    (tmp_path / "main.c").write_text(PROGRAM)
    notes, counters, env = tmp_path / "main.gcno", tmp_path / "main.gcda", dict(os.environ)
    build = "gcc --coverage -c main.c && gcc --coverage main.o"
    subprocess.run(f"{build} && ./a.out", shell=True, cwd=tmp_path, check=True)
    assert gcov.read_lines(notes, counters, tmp_path, env) == {
        str(tmp_path / "main.c"): {2: True, 3: True}
    }
    with pytest.raises(gcov.Unreadable, match="the host has no `gcov` of GCC"):
        gcov.read_lines(notes, counters, tmp_path, {"PATH": str(tmp_path)})
    subprocess.run(["gcc", "--coverage", "-c", "main.c", "-o", "other.o"], cwd=tmp_path, check=True)
    with pytest.raises(gcov.Unreadable, match="mismatch"):
        gcov.read_lines(tmp_path / "other.gcno", counters, tmp_path, env)
