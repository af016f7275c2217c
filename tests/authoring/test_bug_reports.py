import random
import subprocess
import sys

import pytest
import tomli

from console.authoring.drafts import from_report
from console.authoring.known_tests import KnownTests
from console.authoring.toml_writer import to_toml
from console.errors import ConsoleError
from console.trees.sources import open_repository
from tests.support.project import Project, write

TILES = "test/test_tiles.py"
FILES = {
    TILES: """
        class TestTiles:
            def test_split(self): ...
            def test_split_rows(self): ...
        def test_join(): ...
        def test_pad(): ...
        """,
    "test/xpu/test_ops_xpu.py": "from test_ops import (\n    TestCommon,\n)\n",
    "test/a/test_twin.py": "def test_same(): ...\ndef test_of_a(): ...\n",
    "test/b/test_twin.py": "def test_same(): ...\n",
    "examples/train.py": "",
}
SPLIT, JOIN, PAD = f"{TILES}::TestTiles::test_split", f"{TILES}::test_join", f"{TILES}::test_pad"
NONE_KNOWN = KnownTests()


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("known"))
    commit = project.commit(FILES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONSOLE_HOME", str(project.home))
        return KnownTests(open_repository(project.repo), [commit])


def drafted(text, known=NONE_KNOWN):
    return tomli.loads(to_toml(from_report(text, known))).get("item", [])


def entries(text, known):
    return [entry for item in drafted(text, known) for entry in item["tests"]]


def expects(text, known):
    return {item["name"]: item.get("expect") for item in drafted(text, known)}


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("see `test/test_a.py::TestA::test_x`.", "test/test_a.py::TestA::test_x"),
        (
            "2026-01-02T03:04:05.6Z test_a.py::TestA::test_x FAILED [0.1s] [ 10%]",
            "test_a.py::TestA::test_x",
        ),
        ("FAILED [0.09s] test_a.py::test_x[a b-1] - oops", "test_a.py::test_x[a b-1]"),
        ("[gw4] [ 93%] FAILED test_a.py::TestA::test_x_xpu", "test_a.py::TestA::test_x_xpu"),
        ("FAILED CONSISTENTLY: test/test_a.py::TestA::test_x", "test/test_a.py::TestA::test_x"),
        ("ERROR [0.010s]: test_x (__main__.SomeTest)", "SomeTest.test_x"),
        ("DISABLED test_x_cuda (TestFooCUDA)", "TestFooCUDA.test_x_cuda"),
        ("TestFooCUDA.test_x_cuda", "TestFooCUDA.test_x_cuda"),
        ("python test\\reg\\test_a.py TestA.test_x", "test/reg/test_a.py::TestA::test_x"),
        ("pytest -v test/test_a.py -k test_x", "test/test_a.py::test_x"),
        (
            "Cases:\nop_ut,third_party.a-b.test.test_a.TestA,test_x",
            "third_party.a-b.test.test_a.TestA.test_x",
        ),
    ],
)
def test_each_spelling(line, entry):
    assert [item["tests"] for item in drafted(line)] == [[entry]]


def test_passing_struck_and_repeated_tests_are_left_out():
    text = """
        test_a.py::TestA::test_ok PASSED [0.1s]
        test_a.py::TestA::test_skip SKIPPED
        ~~op_ut,test.test_a.TestA,test_mended~~
        FAILED test_a.py::TestA::test_mended
        DISABLED test_bad (__main__.TestA)
        FAILED test/test_a.py::TestA::test_bad - RuntimeError: shape mismatch at 0x7f00 for "x"
        SLOW=1 DB_PASSWORD=short CUDA_VISIBLE_DEVICES=3 python test/test_a.py TestA.test_bad
        """
    wanted = {
        "name": "test_bad",
        "tests": ["test/test_a.py::TestA::test_bad"],
        "expect": "shape mismatch at",
        "env": {"SLOW": "1"},
    }
    assert drafted(text) == [wanted]


def test_each_test_gets_its_own_error():
    text = """
        test_a.py::test_one FAILED
        test_a.py::test_two FAILED
        ________ test_one ________
        >   raise ValueError: not this
        E   ValueError: the first problem
        ________ test_two ________
        E   KeyError: 'k'
        FAIL: test_three (__main__.TestB)
        AssertionError: the third problem
        """
    assert [item["expect"] for item in drafted(text)] == [
        "the first problem",
        "KeyError",
        "the third problem",
    ]


def test_keywords_that_are_no_name_stay_keywords():
    (found,) = drafted('pytest test_a.py -k "pad and not half"')
    assert (found["tests"], found["args"]) == (["test_a.py"], ["-k", "pad and not half"])


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Since Tuesday, test_join is slow.", [JOIN]),
        ("FAILED /ci/src/x/test/test_tiles.py::TestTiles::test_split", [SPLIT]),
        ("| test_tiles.py | TestTiles | test_split | fails |", [SPLIT]),
        ("- [ ] test_tiles::test_join", [JOIN]),
        ("test\\_join fails", [JOIN]),
        ("FAIL: test_split (test.test_tiles.TestTiles.test_split)", [SPLIT]),
        ("test_join_cuda_float32 fails", [f"{JOIN}_cuda_float32"]),
        ("[31mFAILED[0m test_tiles.py::[1mtest_join[a[0] b][0m - oops", [f"{JOIN}[a[0] b]"]),
        ("FAILED test_tiles.py::T_{n=4, m=2}::test_x.a", [f"{TILES}::T_{{n=4, m=2}}::test_x.a"]),
        (
            "python test/test_ops.py TestCommonXPU.test_out_abs_xpu",
            ["test/xpu/test_ops_xpu.py::TestCommonXPU::test_out_abs_xpu"],
        ),
        ("op_ut,,third_party.x-y.test.test_tiles", [TILES]),
        ("ERROR test/test_tiles.py - ImportError: no", [TILES]),
        ("FAILED test_twin.py::test_of_a", ["test/a/test_twin.py::test_of_a"]),
        ("test_same fails, see b/test_twin.py", ["test/b/test_twin.py::test_same"]),
        ("test_same fails", ["test_twin.py::test_same"]),
        ("test_join fails\nFAILED test_tiles.py::test_join[2]", [f"{JOIN}[2]"]),
        ("- test.test_tiles.py::test_join[8]", [f"{JOIN}[8]"]),
        ("FAIL: test_split2 (__main__.TestTiles)\ntest_split(5)", [f"{SPLIT}2"]),
        ("test_join fails on test_data and test_machine", [JOIN]),
    ],
)
def test_names_are_found_in_the_repository(known, text, wanted):
    assert entries(text, known) == wanted


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("FAILED {}[dtype=half-n=3]", "{}[dtype=half-n=3]"),
        ("{}[N=3] pytest calls it broken", "{}[N=3]"),
        ("FAILED {}[N=3 python a]", "{}[N=3 python a]"),
        ("pytest {}\\[a\\=1\\]", "{}[a=1]"),
        ('pytest {}"[a=1]" -x', "{}[a=1]"),
        ("test\\_join\\[a=1\\] fails", "{}[a=1]"),
        ("{}[a=1]=FAILED", "{}[a=1]"),
        ("{}=FAILED", "{}"),
        ("FAILED {}[tag=<b>]", "{}[tag=<b>]"),
        ("test_join[n=3] fails and test_join[n=4] passes", "{}[n=3]"),
        ("test_join[n=2] passes, test_join[n=3] fails, test_join[n=4] is slow", "{}[n=3]"),
        ("FAILED {}_n=3_dtype=half", "{}_n=3_dtype=half"),
        ("pytest {}_n=3", "{}_n=3"),
        ("- test_join_n=3 fails", "{}_n=3"),
        ("test_join fails with test_pad_mode=3\ntest_size=0.2\n  test_pad_n=1,", "{}"),
        ("test_dir={} fails", "{}"),
        ("test_join fails\nFAILED {}_wide", "{}_wide"),
        ("- Test.test_tiles.py::test_join", "{}"),
        ("- test_suite.test_tiles.py.test_join", "{}"),
    ],
)
def test_a_name_with_values_is_read_whole_and_sets_no_variable(known, text, entry):
    (found,) = drafted(text.format(JOIN), known)
    assert found == {"name": found["name"], "tests": [entry.format(JOIN)]}


@pytest.mark.parametrize(
    "name",
    [
        "test_join[raises=OSError: no such thing-n=3]",
        "TestTiles::test_split_lr=0.5_shape=(2, 3.5)",
        "TestTiles::test_split_a-b_+x_1e-05",
        "TestTiles::test_split_cuda_lib.types.half",
        "TestTiles_n=3::test_split",
        "TestTiles_0_(1, 2)::test_split",
        "TestTiles_{a={b=1}, c=2}::test_split[x]",
    ],
)
@pytest.mark.parametrize(
    "log",
    [
        "FAILED {id} - {error}",
        "FAILED {id}@group - {error}",
        "___ {head} ___\nE   {error}\nFAILED {id}",
    ],
)
def test_a_generated_name_keeps_its_error(known, name, log):
    entry = f"{TILES}::{name}"
    text = log.format(id=entry, head=name.replace("::", "."), error="ValueError: its own problem")
    found = drafted(f"{text}\nFAILED {PAD} - KeyError: another problem", known)
    assert [(item["tests"], item["expect"]) for item in found] == [
        ([entry], "its own problem"),
        ([PAD], "another problem"),
    ]


@pytest.mark.parametrize(
    "prefix",
    [
        *("2026-01-02 03:04:05 ", "[2026-01-02 03:04:05,678] ", "2026-01-02T03:04:05+01:00 "),
        *("2026-01-02T03:04:05.6Z 01O ", "_bk;t=1767323045000 ", "[default1]:", "[1,0]<stdout>:"),
    ],
)
def test_what_a_log_puts_before_each_line(known, prefix):
    lines = [f"{PAD} starting", "PASSED", f"{JOIN} starting", "FAILED"]
    assert entries("\n".join(prefix + line for line in lines), known) == [JOIN]


@pytest.mark.parametrize("escape", ["", "ESC", "<ESC>", "#x1B"])
@pytest.mark.parametrize("reset", ["0", "", "39"])
def test_colours_without_their_escape(known, escape, reset):
    text = f"{escape}[31mFAILED{escape}[{reset}m {TILES}::{escape}[1mtest_join{escape}[{reset}m"
    assert entries(text, known) == [JOIN]


@pytest.mark.parametrize("text", ["{} fails, {} too.", "{} failed and so did `{}`"])
def test_a_verdict_is_handed_on(known, text):
    assert entries(text.format("test_join", "test_pad"), known) == [JOIN, PAD]


def test_a_traceback_is_not_given_to_a_namesake_that_passed(known):
    text = "a/test_twin.py::test_same PASSED\nb/test_twin.py::test_same FAILED\n___ test_same ___"
    assert entries(text, known) == ["test/b/test_twin.py::test_same"]


@pytest.mark.parametrize(
    "text",
    [
        "test_join fails, test_pad is slow",
        f"{PAD} hello\nPASSED      [ 50%]\n{JOIN} hello\nFAILED      [100%]",
        "Already fixed:\n- test_pad\nOpen:\n- test_join",
        "test_join fails, but test_pad passes.",
        "test_pad passes and test_join fails",
        "Passing: test_pad. Failing: test_join",
        "PASSED test_pad FAILED test_join",
        "test_join passes on CPU but fails on XPU. test_pad does not fail.",
        "test_join no longer passes. See also how test_pad is written.",
        "These pass:\n- test_pad\n\nThese do not:\n- test_join",
        "- [x] test_pad\n- [ ] test_join",
        "test_tiles.py::test_pad hello\nPASSED\ntest_tiles.py::test_join an error\nFAILED [ 50%]",
        "test_tiles.py::test_pad PASSED\ntest_tiles.py::test_join",
        "== slowest 2 durations ==\n1.2s call test_tiles.py::test_pad\n== x ==\nFAILED test_join",
        "pytest test_tiles.py::test_join --deselect test_tiles.py::test_pad",
        "FAILED test_tiles.py::test_join\ntest_tiles.py::test_join PASSED",
        "test_join fails\n```\ndef test_pad():\n```",
        "@maria test_join fails",
        "test_pad ... skipped\ntest_join ... FAIL",
        "=== PASSES ===\n___ test_pad ___\nFAIL: test_join",
        "test_pad (3, 'a') (m.test_pad)\nChecks test_split. ... ok\ntest_join",
    ],
)
def test_the_words_around_a_name_decide(known, text):
    assert entries(text, known) == [JOIN]


def test_what_is_left_out_is_said(known):
    draft = from_report("~~test_pad~~\ntest_split passes\ntest_join fails\ntest_gone fails", known)
    assert draft.remarks == [
        "Left out, as struck out: `test_pad`.",
        "Left out, as shown as passing or skipped: `test_split`.",
        "Left out, as not in this repository: `test_gone`.",
    ]
    assert to_toml(draft).startswith("# Left out, as struck out")
    with pytest.raises(ConsoleError, match=r"(?s)No failing test.*struck out"):
        from_report("~~test_pad~~", known)
    assert "does not seem to have `test_gone`" in from_report("test_gone fails", known).remarks[0]


ONE, TWO = "ValueError: the first problem", "KeyError: the second problem"
TRACEBACK = (
    'Traceback (most recent call last):\n  File "/ci/test_tiles.py", line 4, in {}\n    f()\n'
)
CHAIN = "\n\nDuring handling of the above exception, another exception occurred:\n\n"


@pytest.mark.parametrize(
    ("text", "join", "pad"),
    [
        (f"test_join\ntest_pad\n\n{ONE}", "the first problem", "the first problem"),
        (f"test_join\ntest_pad\n\n{ONE}\n{TWO}", None, None),
        (f"test_join\n{ONE}\ntest_pad\n{TWO}", "the first problem", "the second problem"),
        (f"# {ONE}\ntest_join\n# {TWO}\ntest_pad", "the first problem", "the second problem"),
        (f"test_join\ntest_pad\n{TRACEBACK.format('test_pad')}{ONE}", None, "the first problem"),
        (
            f"test_pad\n{TRACEBACK.format('test_join')}{ONE}{CHAIN}{TRACEBACK.format('f')}{TWO}"
            "\ntest_join",
            "the second problem",
            None,
        ),
        (f"test_pad\n___ test_join ___\nE   {ONE}{CHAIN}", None, None),
        (f"test_pad\ntest_join fails with {ONE} on our nightly", "ValueError", None),
        (f"test_pad\ntest_join fails with `{ONE}` on our nightly", "the first problem", None),
        (f"FAILED test_join - assert 1 == 2\nFAILED test_pad\n{ONE}", None, None),
        ("FAILED test_join - Failed: Unexpected success\ntest_pad", None, None),
    ],
)
def test_an_expect_is_surely_the_tests_own(known, text, join, pad):
    assert expects(text, known) == {"test_join": join, "test_pad": pad}


@pytest.mark.parametrize(
    ("error", "expect"),
    [
        ("OSError: no weights at /home/ci/x.bin", "no weights at"),
        ("RuntimeError: Process 0 terminated after 300.1 seconds", "terminated after"),
        ("RuntimeError: the tile size must div...", "the tile size must div"),
        ("KeyError: 7", "KeyError"),
    ],
)
def test_an_expect_that_is_cut_is_marked(known, error, expect):
    text = to_toml(from_report(f"FAILED {JOIN} - {error}", known))
    assert f'# This expect is cut from: {error}\nexpect = "{expect}"' in text


REAL = """
    import pytest
    @pytest.fixture
    def broken(): raise OSError("the fixture cannot start")
    class TestTiles:
        def test_split(self):
            "RuntimeError: only a docstring"
            try:
                {}["handled"]
            except KeyError:
                raise ValueError("the rows do not divide")
        def test_split_rows(self): print("TypeError: only printed")
    @pytest.mark.parametrize("n", ["a b", "fine"])
    def test_join(n):
        print("TypeError: only printed")
        if n != "fine": raise LookupError("nothing to join")
    def test_pad(broken): pass
    """


@pytest.mark.parametrize("mode", ["-v --color=yes -rA", "--tb=native -rN", "--junitxml=r.xml"])
def test_what_pytest_really_prints(known, project, mode):
    write(project.repo, {TILES: REAL})
    command = [sys.executable, "-m", "pytest", "--durations=0", "-vv", *mode.split()]
    done = subprocess.run(command, cwd=project.repo, env=project.env, capture_output=True)
    text = (project.repo / "r.xml").read_text() if "xml" in mode else done.stdout.decode()
    assert expects(text, known) == {
        "test_split": "the rows do not divide",
        "test_join[a b]": "nothing to join",
        "test_pad": "the fixture cannot start",
    }


def test_xml_that_breaks_off(known):
    case = (
        '<testcase classname="test.test_tiles" name="test_join"><failure message="x"/></testcase>'
    )
    draft = from_report(f"<testsuite>{case}<testcase na", known)
    assert draft.data["item"][0]["tests"] == [JOIN] and "cut off" in draft.remarks[0]


def test_xml_gives_each_error_whole_and_leaves_the_text_around_it_alone(known):
    text = """<testsuite>
        <testcase classname="test.test_tiles.TestTiles" name="test_split (rows=3)">
        <error type="ValueError" message="the rows do not divide"/></testcase>
        <testcase classname="test.test_tiles" name="test_pad"><failure message="KeyError"/>
        </testcase></testsuite>\n```\nimport os\nf()\n```"""
    assert expects(text, known) == {"test_split": "the rows do not divide", "test_pad": "KeyError"}
    assert "script at line 6" in from_report(text, known).remarks[0]


SCRIPT = "import os\nassert os.sep == '\\\\', '$HOME `id`'  # on cuda"


def test_a_script_becomes_a_command_with_its_launcher(known):
    text = f"Repro:\n```python\n{SCRIPT}\n```\n`A=1 torchrun --nproc_per_node=2 x.py -v; rm -r y`"
    (found,) = drafted(f"{text}\n{ONE}", known)
    assert f"\n{SCRIPT}\n" in found["command"]
    assert found["command"].endswith(' torchrun --nproc_per_node=2 "$folder/repro.py" -v')
    assert (found["gpus"], found["env"], found["expect"]) == (2, {"A": "1"}, "the first problem")


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        (
            "$ python3 ../x/examples/train.py \\\n --n '$(id)' > log",
            "examples/train.py --n '$(id)'",
        ),
        ("torchrun --nproc-per-node 2 ci/test/test_tiles.py -k test_join", f"{TILES} -k test_join"),
        (f"torchrun --nproc-per-node gpu -m pytest ci/{JOIN}", f"gpu -m pytest {JOIN}"),
        (f"torchrun --nnodes=2 -m pytest {JOIN}", f"pytest {JOIN}"),
        (f"mpirun pytest -n 2 {JOIN}", f"-n 2 {JOIN}"),
        (f"mpirun -n '2;id' pytest {JOIN}", f"'2;id' pytest {JOIN}"),
    ],
)
def test_a_command_runs_the_repositorys_own_file(known, line, ending):
    (found,) = drafted(line, known)
    assert found["command"].endswith(ending)


@pytest.mark.parametrize(
    "start",
    [
        "torchrun --nproc-per-node 2 -m pytest",
        "$ /env/bin/torchrun --standalone --nproc_per_node=2 --master_port 29511 -m pytest -n 4",
        "MASTER_PORT=29511 torchrun --nnodes 1 --nproc 2 --module pytest -x",
        "python -m torch.distributed.run --nproc_per_node 2 -m pytest",
        "python3 -u -m torch.distributed.launch --use_env --nproc_per_node=2 -m pytest",
        "torchrun --nproc-per-node=2 --no-python pytest",
        "torchrun --nproc-per-node=2 --no-python python -m pytest",
        "torchrun --nproc-per-node=2 $(which pytest)",
        "torchrun --nproc-per-node=2 `which pytest`",
        'torchrun --nproc-per-node=2 "$(command -v pytest)"',
        "torchrun --nproc-per-node=2 /opt/env/bin/pytest",
        "torchrun \\\n  --nproc-per-node 2 \\\n  -m pytest \\\n",
        "pip install pytest && torchrun --nproc-per-node 2 -m pytest",
        "Start pytest with `torchrun --nproc-per-node 2 -m pytest",
    ],
)
def test_pytest_under_torchrun_is_an_item_with_ranks(known, start):
    assert drafted(f"{start} ci/{JOIN}", known) == [
        {"name": "test_join", "tests": [JOIN], "ranks": 2}
    ]


RANKS = "torchrun --nproc-per-node {} -m pytest"


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (
            f"A=1 {RANKS.format(4)} {TILES} -k 'join or pad'",
            {"tests": [TILES], "args": ["-k", "join or pad"], "env": {"A": "1"}, "ranks": 4},
        ),
        (f"{RANKS.format(2)} {TILES}", {"tests": [TILES], "ranks": 2}),
        (f"torchrun -m pytest {JOIN}", {"ranks": 1}),
        (f"mpirun -np 2 pytest {JOIN}", {"launcher": "mpirun -n 2"}),
        (
            f"On CUDA:\nmpiexec --host a,b -x A=1 -n 4 python -m pytest -n 3 --with-mpi {JOIN}",
            {"launcher": "mpiexec -n 4", "gpus": 4, "env": {"A": "1"}, "args": ["--with-mpi"]},
        ),
        (
            f"A=1 {RANKS.format(2)} {TILES}\n[rank1]: FAILED {JOIN} - {ONE}",
            {"env": {"A": "1"}, "ranks": 2, "expect": "the first problem"},
        ),
        (f"{RANKS.format(2)} ../ours/test/\nFAILED {JOIN}", {"ranks": 2}),
        (f"{RANKS.format(2)} -x\nFAILED {JOIN}", {"ranks": 2}),
        (f"{RANKS.format(2)} test/a\nFAILED {JOIN}", {}),
        (f"{RANKS.format(2)} test/a/test_twin.py\nFAILED {JOIN}", {}),
        (f"`{RANKS.format(4)} {JOIN}` passes\n`{RANKS.format(2)} {JOIN}` fails", {"ranks": 2}),
        (f"{RANKS.format(4)} {TILES}\n{RANKS.format(2)} {JOIN}", {"ranks": 2}),
    ],
)
def test_which_tests_get_a_commands_ranks(known, text, keys):
    (found,) = drafted(text, known)
    assert found == {"name": found["name"], "tests": [JOIN]} | keys


LOGS = {
    "verbose": "{id} {status}      [ 5%]",
    "absl": "[ RUN      ] TestTiles.{name}\n[  {mark}  ] TestTiles.{name}",
    "xdist": "{id}\n[gw1] [ 5%] {status} {id}",
    "with output": "{id} starting\nan error is logged\n{status}",
    "twice": "{id} {status}\n0.1s call {id}\n{status} {id}",
    "unittest": "{name} (test.test_tiles.TestTiles.{name}) ... {word}",
    "docstring": "{name} (test.test_tiles.TestTiles.{name})\nIt fails if wrong. ... {word}",
    "junit": '<testcase classname="test.test_tiles.TestTiles" name="{name}">{failure}</testcase>',
}


@pytest.mark.parametrize("shape", LOGS)
def test_the_middle_of_a_long_log_counts_as_its_ends_do(known, shape):
    def lines(number):
        name, fails = f"test_split_{number}", number == 500
        status, word, failure = ("FAILED", "FAIL", "<failure/>") if fails else ("PASSED", "ok", "")
        values = {"name": name, "status": status, "word": word, "failure": failure}
        return LOGS[shape].format(
            id=f"{SPLIT}_{number}", mark="FAILED" if fails else "OK", **values
        )

    log = "\n".join(map(lines, range(1000)))
    if shape == "junit":
        log = f'<?xml version="1.0"?><testsuite>{log}</testsuite><?xml version="1.0"?><testsuite/>'
    draft = from_report(f"- test_split_400\n- test_split_600 fails at times\n\n{log}", known)
    assert [item["tests"] for item in draft.data["item"]] == [[f"{SPLIT}_600"], [f"{SPLIT}_500"]]
    (remark,) = draft.remarks
    assert "passing or skipped: `test_split_400`" in remark and remark.endswith(" and 990 more.")


def test_a_test_that_hangs_in_a_long_log_takes_no_later_verdict(known):
    passes = [f"{PAD}[{number}] PASSED" for number in range(1000)]
    passes[500] = f"{JOIN} starting\n{PAD}[late] starting\nPASSED"
    assert entries("\n".join(passes), known) == [JOIN]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("```\nimport os\nf(os, y)\n```", "does not define `f`, `y`"),
        ("```\nimport os\nos.abort()", "never closed"),
        ("```\nimport os\nos.abort(\n```", "not valid Python"),
        ("run python mine.py", "`mine.py` is left out"),
    ],
)
def test_a_reproducer_that_cannot_run_is_not_drafted(known, text, why):
    with pytest.raises(ConsoleError, match=why):
        from_report(text, known)


@pytest.mark.parametrize(
    "text",
    [
        f"{PAD} SKIPPED (broken on windows)",
        f"{PAD} XFAIL (known failure)  [ 5%]",
        f"XFAIL {PAD} - it fails",
        f"{PAD} ERROR: a line of its log\nPASSED",
        "test_pad (test.test_tiles.test_pad) ... skipped 'broken'",
        "test_pad (test.test_tiles.test_pad) ... ERROR: a line of its log\nok",
        "test_pad (test.test_tiles.test_pad)\nRaises if it fails. ... ok",
        "test_join (test.test_tiles.test_join)\nAs test_pad does. ... FAIL",
    ],
)
def test_a_reason_a_docstring_or_a_log_line_is_no_verdict(known, text):
    assert entries(f"{text}\n{JOIN} FAILED", known) == [JOIN]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"pytest {PAD} -k Phi-4", {"tests": [PAD], "args": ["-k", "Phi-4"]}),
        (f"export A=1 && B=2 pytest {PAD}", {"tests": [PAD], "env": {"A": "1", "B": "2"}}),
        (f"A=1 pytest {TILES}\nFAILED {PAD}", {"tests": [PAD], "env": {"A": "1"}}),
        (f"FAILED {PAD}\nRuntimeError: test_tiles 1/2 failed! Signal: SIGSEGV", {"tests": [PAD]}),
        (f"~~{JOIN}~~\n{PAD}\n### ValueError: whose is it\n___ test_join ___", {"tests": [PAD]}),
        (
            '  |   File "a.py", line 4, in test_pad\n  | ExceptionGroup: many things (2 sub-exc'
            "eptions)\n    | ValueError: a part of it\nE   KeyError: that of the next test",
            {"tests": [PAD], "expect": "many things"},
        ),
        (
            "ERROR: test_tiles (unittest.loader._FailedTest.test_tiles)\n"
            "ImportError: Failed to import test module: test_tiles\n"
            "Traceback (most recent call last):\nModuleNotFoundError: No module named 'x'",
            {"tests": [TILES], "expect": "No module named 'x'"},
        ),
    ],
)
def test_the_whole_item(known, text, wanted):
    (found,) = drafted(text, known)
    assert found == wanted | {"name": found["name"]}


def test_a_class_that_fails_to_set_up_beside_a_failing_test(known):
    text = f"FAILED {PAD}\nERROR: setUpClass (test.test_tiles.TestTiles)"
    assert entries(text, known) == [PAD, f"{TILES}::TestTiles"]


def test_a_function_and_a_method_of_one_name_keep_their_errors():
    text = "___ test_x ___\nE   OSError: a function's\n___ U.test_x ___\nE   OSError: a method's"
    assert expects(text, NONE_KNOWN) == {"test_x": "a function's", "U.test_x": "a method's"}


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (f"pytest test/a/test_twin.py {PAD}", "not said to fail: `test/a/test_twin.py`"),
        ("test_same fails", "Several files may hold `test_same`"),
    ],
)
def test_what_is_in_doubt_is_said(known, text, remark):
    assert remark in from_report(text, known).remarks[0]


def test_any_mixture_gives_a_valid_draft_or_an_error(known):
    pieces = [
        *("test_join", "TestTiles", "test_tiles.py", "::", ".", "[", "]", "(", ")", "{", "~~", "`"),
        *("\n", "\n", " ", " ", "```", "FAILED", "passes", ONE, "E   ", "___ ", " ___", "python "),
        *("pytest ", " -k ", "'", '"', "\\", "import os", "\x00", "<testsuite><testcase ", "A=1 "),
    ]
    chance = random.Random(1)
    drafts = 0
    for _ in range(1500):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 25)))
        try:
            drafts += bool(drafted(text, known))
        except ConsoleError as error:
            assert str(error).startswith("No failing test"), text
    assert drafts > 100


PRINTS = "```python\nimport lib\nprint(lib.f())\n```\n"
SWALLOWS = (
    "```python\nimport lib\ntry:\n    assert lib.f()\nexcept Exception as e:\n    print(e)\n```\n"
)


@pytest.mark.parametrize(
    ("report", "keys"),
    [
        (PRINTS, {"bad_output": "", "good_output": ""}),
        (f"{PRINTS}It prints `0`, but should print `2`.", {"bad_output": "0", "good_output": "2"}),
        (
            f"{PRINTS}### Expected\n```\n2\n```\n### Actual\n```\n$ python a.py\n0\n```\n"
            "### Versions\n```\n1.0\n```",
            {"bad_output": "0", "good_output": "2"},
        ),
        (f"{PRINTS}### Versions\n```\n1.0\n```", {"bad_output": "", "good_output": ""}),
        (PRINTS.replace("())", "())  # 0, expected 2"), {"bad_output": "0", "good_output": ""}),
        ("```pycon\n>>> import lib\n>>> lib.f()\n0\n```", {"bad_output": "0", "good_output": ""}),
        (f"It does not crash.\n{SWALLOWS}", {"bad_output": "", "good_output": ""}),
        (
            f"{SWALLOWS}```\nValueError: unsupported\n```",
            {"expect": "unsupported", "fail_regex": "unsupported"},
        ),
        *[
            (f"{PRINTS}{lead}\n```\n0\n```", {"bad_output": "0", "good_output": ""})
            for lead in (
                "It is not what I expected:",
                "Output (expected 2):",
                "This should be 2. Instead:",
            )
        ],
        (
            f"{PRINTS}On 1.1 it prints `2`, but on 1.2 I get `0`.",
            {"bad_output": "0", "good_output": ""},
        ),
        (
            f"{PRINTS}On 1.1 it prints `2`. On 1.2 it prints `0`.",
            {"bad_output": "", "good_output": ""},
        ),
        (
            f"{PRINTS}Actual:\n```\n0\n```\nExpected:\n```\nValueError: negative\n```",
            {"bad_output": "0", "good_output": "ValueError: negative"},
        ),
        (
            PRINTS.replace("print", "assert lib\nprint") + "Actual:\n```\n0\n```",
            {"fail_regex": r"^\s*0\s*$"},
        ),
        (f"This segfaults:\n{PRINTS}", {}),
        (PRINTS.replace("print", "assert "), {}),
    ],
)
def test_what_a_script_that_asserts_nothing_is_judged_by(report, keys):
    [item] = drafted(report)
    assert {key: value for key, value in item.items() if key not in ("name", "command")} == keys


def test_the_index_of_one_sample_is_left_out():
    [item] = drafted(f"PYTORCH_OPINFO_SAMPLE_INPUT_INDEX=3 A=1 python {TILES} test_join")
    assert item["env"] == {"A": "1"}
