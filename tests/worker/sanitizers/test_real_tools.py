"""ASan, UBSan and Valgrind themselves, on small C libraries."""

import pytest

from console.worker.sanitizers.table import TOOLS
from console.worker.sanitizers.tool import Remains
from tests.support.marks import inline
from tests.support.needs import need
from tests.support.project import FIX, TEST_FILE, item, write

pytestmark = inline

SOURCE = """
    #include <stdlib.h>
    int last(int n) {{ int *a = calloc(n, sizeof *a); volatile int x = a[{}]; free(a); return n; }}
    int twice(int n) {{ volatile {} sum = n; sum += sum; return 0; }}
    """
BUGGY, SOUND = SOURCE.format("n", "int"), SOURCE.format("n - 1", "unsigned")
LOADS = "import ctypes, os\nlib = ctypes.CDLL(os.path.dirname(__file__) + '/ops.so')\n"
TESTS = """
    import subprocess, sys
    from native import lib
    def test_first(): lib.last(4); lib.twice(2**30)
    def test_second(): lib.last(4); lib.twice(2**30)
    def test_child():
        code = "from native import lib; lib.last(4); lib.twice(2**30)"
        subprocess.run([sys.executable, "-c", code], capture_output=True)
    def test_innocent(): pass
    """
OVERFLOW = "AddressSanitizer: heap-buffer-overflow in last"


@pytest.fixture
def native(project):
    need("cc")
    files = {"ops.c": BUGGY, "native.py": LOADS, TEST_FILE: TESTS}
    return project.with_bug(files, {"ops.c": SOUND})


def build(flags):
    return f"build = 'cc -g {flags} -shared -fPIC -o ops.so ops.c'\nconfirm = false\n"


@pytest.mark.parametrize(
    ("tool", "flags", "message"),
    [
        ("asan", "-fsanitize=address", OVERFLOW),
        ("asan", "-fsanitize=address -fsanitize-recover=address", OVERFLOW),
        ("ubsan", "-fsanitize=undefined", "runtime error: signed integer overflow in twice"),
    ],
)
def test_a_finding_fails_the_test_in_which_it_arose(native, tool, flags, message):
    keys = f"sanitizer = '{tool}'\nsanitizer_args = 'halt_on_error=0'\nexpect = 'overflow'"
    done = native.run(FIX + item(TEST_FILE, more=keys), host=build(flags))
    assert done.verdict == ("FIXED", None)
    assert [test["before"]["message"] for test in done.tests.values()] == [*[message] * 3, None]


def test_valgrind_under_pytest(native):
    need("valgrind")
    body = item(f"{TEST_FILE}::test_first", more="sanitizer = 'valgrind'")
    done = native.run(body, host=build(""))
    assert done.test["before"]["message"] == "Invalid read of size 4 in last"


def program(native, tool, flags, keys=""):
    """Its exit code and its output are swallowed."""
    need("valgrind")
    write(
        native.root, {"main.c": "int last(int), twice(int); int main() { last(4); twice(1<<30); }"}
    )
    host = f"build = 'mkdir -p out; cc -g {flags} -o out/check ops.c {native.root}/main.c'"
    body = f"[[item]]\ncommand = 'cd out; ./check 2>log; true'\nruns = 1\nsanitizer = '{tool}'\n"
    return native.run(FIX + body + keys, host=f"{host}\nconfirm = false")


@pytest.mark.parametrize(
    ("tool", "flags", "keys", "message"),
    [
        (
            "valgrind",
            "",
            "sanitizer_args = '--track-origins=yes'",
            "Invalid read of size 4 in last",
        ),
        ("asan", "-fsanitize=address", "", OVERFLOW),
        (
            "ubsan",
            "-fsanitize=address,undefined -fsanitize-recover=address",
            "env.ASAN_OPTIONS = 'halt_on_error=0'\nexpect = 'signed-integer-overflow'",
            "signed-integer-overflow in ops.c",
        ),
    ],
)
def test_a_program(native, tool, flags, keys, message):
    done = program(native, tool, flags, keys)
    assert done.verdict == ("FIXED", None) and message in done.test["before"]["message"]


@pytest.mark.parametrize(
    ("tool", "flags", "advice"),
    [
        ("valgrind", "-static", "without -static"),
        ("asan", "-fsanitize=address -static-libasan", 'LD_PRELOAD = ""'),
    ],
)
def test_a_program_that_the_tool_cannot_check(native, tool, flags, advice):
    done = program(native, tool, flags)
    assert done.item["reason"] == "sanitizer_off" and advice in done.item["detail"]


def test_valgrind_finds_leaks_if_it_is_asked_to(native):
    native.commit({"ops.c": SOUND.replace("free(a);", "a = 0;")})
    native.branch("fix", {"ops.c": SOUND})
    done = program(native, "valgrind", "", "sanitizer_args = '--leak-check=full'")
    assert done.test["before"]["message"] == "Leak_DefinitelyLost in last"
    assert done.verdict == ("FIXED", None)


def test_no_way_to_turn_the_tool_off_is_a_fix(native):
    attribute = BUGGY.replace("int last", "__attribute__((no_sanitize_address)) int last")
    native.branch("attribute", {"ops.c": attribute})
    native.branch("flags", {"plain": ""})
    patches = '[[patch]]\nbranch = "attribute"\n[[patch]]\nbranch = "flags"\n'
    body = patches + item(f"{TEST_FILE}::test_first", more="sanitizer = 'asan'")
    done = native.run(body, host=build("$(test -e plain || echo -fsanitize=address)"))
    assert [one["reason"] for one in done.json["items"]] == ["sanitizer_off"] * 2
    assert "adds `no_sanitize` to `ops.c`" in done.markdown
    assert "`ops.so` was not built with `-fsanitize=address`" in done.markdown


def test_a_runtime_that_is_not_loaded_is_not_the_bug(native):
    keys = "sanitizer = 'asan'\nenv.LD_PRELOAD = ''"
    done = native.run(item(TEST_FILE, more=keys), host=build("-fsanitize=address"))
    assert done.verdict == ("UNVERIFIED", "sanitizer_off")
    assert "does not come first" in done.item["detail"]


def test_a_tool_that_the_host_lacks_is_named_before_any_build(native):
    tools = ["asan", "valgrind", "compute-sanitizer"]
    items = [item(more=f"sanitizer = '{t}'\nenv.PATH = '/absent'").replace("bug", t) for t in tools]
    done = native.run(FIX + "".join(items), host=build(""))
    assert [one["reason"] for one in done.json["items"]] == ["setup_failed"] * 3
    for one, package in zip(
        done.json["items"], ["libasan", "apt", "cuda-sanitizer-api"], strict=True
    ):
        assert package in one["detail"]
    assert done.json["hosts"][0]["builds"] == 0


def test_verify_takes_a_sanitizer_for_the_projects_sweeps_too(native):
    native.git("merge", "-q", "fix")
    other = "def test_pure(): pass\n"
    settings = f"reach = false\n[run]\n{build('-fsanitize=address')}"
    settings += "[[sweep]]\nname = 'all'\nargs = '-k \"first or pure\"'\n"
    native.commit({".patch-console.toml": settings, "tests/test_other.py": other})
    native.save_host("local")
    write(native.repo, {"ops.c": BUGGY})
    done = native.summarised("verify", "--sanitizer", "asan", "--item", "all", cwd=native.repo)
    assert (done.code, done.classes) == (1, {"test_first": "NEW_FAILURE"})
    assert "1 of 2 tests ran no code that it checks" in done.markdown
    assert "--sanitizer asan" in done.json["command"]


ONE_CALL = "from native import lib\ndef test_area(): assert lib.last(4) == 4\n"


@pytest.mark.parametrize(
    ("opens", "advice"),
    [
        ('"libm.so.6", RTLD_NOW | RTLD_DEEPBIND', "without that flag"),
        ('"libmore.so", RTLD_NOW', "LD_LIBRARY_PATH"),
    ],
)
def test_what_asan_itself_breaks_is_no_finding(native, opens, advice):
    source = f"#include <dlfcn.h>\nint last(int n) {{ return dlopen({opens}) ? n : 0; }}\n"
    native.commit({"ops.c": source, TEST_FILE: ONE_CALL})
    compiles = "cc -g -fsanitize=address -shared -fPIC ops.c -o"
    steps = f"mkdir more; {compiles} more/libmore.so; {compiles} ops.so '-Wl,-rpath,$ORIGIN/more'"
    host = f'build = "{steps}"'
    done = native.run(item(more='sanitizer = "asan"'), host=host)
    assert done.verdict == ("UNVERIFIED", "sanitizer_off") and advice in done.markdown


def test_each_leak_is_a_finding(tmp_path):
    def leak(caller):
        frames = ["malloc libsanitizer/asan.cpp:6", "xmalloc /a/b.c:2", f"{caller} /a/b.c:9"]
        lines = [f"    #{n} 0x7f in {frame}\n" for n, frame in enumerate(frames)]
        return f"Direct leak of 9 byte(s) in 1 object(s) allocated from:\n{''.join(lines)}\n"

    report = f"==7==ERROR: LeakSanitizer: detected memory leaks\n\n{leak('old')}{leak('new')}"
    findings = TOOLS["asan"].findings(Remains(tmp_path, {}, report, lambda name: None, []))
    assert [finding.function for finding in findings] == ["xmalloc from old", "xmalloc from new"]
