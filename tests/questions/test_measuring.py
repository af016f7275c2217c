"""Measures, `same_output` and `fail_regex`, end to end."""

import json
import re
import xml.etree.ElementTree as xml

import pytest

from tests.support import gpus
from tests.support.benchmark import BENCH, PATTERN, costs, measure, with_benchmark
from tests.support.marks import inline
from tests.support.project import FIX, MEMO, kill, over, unconfirmed, wait_for, write

pytestmark = inline


def outcomes(done):
    return {case["case"]: case["outcome"] for case in done.json["measures"][0]["cases"]}


def test_over_ssh_through_a_lost_worker_and_into_every_export(project, sshd):
    cases = {"<b>|x": 10, "large": 100}
    with_benchmark(project, costs(**cases | {"<b>|x": 13, "large": 50}), costs(**cases))
    (project.memo / "hold").touch()
    recipe = project.recipe(FIX + measure(), host=over(sshd.write_config(project.root / "config")))
    project.console("run", recipe, "--detach")
    wait_for(lambda: project.count("runs") == 5)
    kill(project.worker_pids())
    done = project.summarised("attach")
    [answer] = done.json["measures"]
    assert (done.code, outcomes(done)) == (1, {"<b>|x": "WORSE", "large": "BETTER"})
    assert (answer["ratio"], answer["cases"][0]["runs"]) == (pytest.approx(0.806, abs=0.003), 4)
    assert re.search(r"\| `<b>\\\|x` \| 10.01 us \| 13.0\d us \| 1.\d+× \| .* WORSE", done.markdown)
    assert project.count("runs") == 11  # two warm-ups, and the one that was killed

    page = project.console("export", "--format", "html").stdout
    assert "<b>" not in page and (page.count("<svg"), page.count("<circle")) == (2, 16)
    junit = xml.fromstring(project.console("export", "--format", "junit").stdout)
    assert (junit.get("tests"), junit.get("failures")) == ("2", "1")
    project.console("export", "-o", "run.zip")
    project.save_host("local")
    assert outcomes(project.summarised("rerun", "run.zip", "--yes")) == outcomes(done)


def test_no_edit_to_the_benchmark_is_a_gain(project):
    script = "import json, lib, timer\nprint('x:', timer.of(json.load(open('size.json'))), 'us')\n"
    base = {"benchmarks/run.py": script, "benchmarks/timer.py": "of = float\n", "size.json": "100"}
    edits = {"benchmarks/timer.py": "of = lambda n: n / 2\n", "size.json": "10"}
    with_benchmark(project, costs(other=1) | edits, base)
    done = project.run(FIX + measure(command="$CONSOLE_PYTHON benchmarks/run.py"))
    [answer] = done.json["measures"]
    assert (answer["outcome"], answer["cases"][0]["before"]) == ("SAME", 5)
    assert answer["benchmark_files"] == ["benchmarks/timer.py", "size.json"]


def test_a_script_that_is_the_code_needs_benchmark_files(project):
    with_benchmark(project, {"op.py": "print('x: 20 us')"}, {"op.py": "print('x: 10 us')"})
    body = FIX + measure(command="$CONSOLE_PYTHON op.py").replace("runs = 4", "runs = 6")
    assert project.run(body).json["measures"][0]["reason"] == "benchmark_changed"
    done = project.run(body + "benchmark_files = []\n")
    assert (done.code, outcomes(done)) == (1, {"x": "WORSE"})
    assert "each side ran its own copy of `op.py`" in done.markdown


def test_another_copy_of_the_code_is_not_measured(project):
    write(project.root / "site", costs(small=10) | {"memo.py": MEMO})
    host = f'pythonpath = []\nenv.PYTHONPATH = "{project.root}/site"'
    done = with_benchmark(project).run(FIX + measure(), host=host)
    assert (done.code, done.json["measures"][0]["reason"]) == (3, "wrong_import")


@pytest.mark.parametrize(
    ("outputs", "order", "builds"),
    [("", "blocks", 3), ("build_outputs = 'lib.py'", "alternating", 2)],
)
def test_builds(project, outputs, order, builds):
    base = {"lib.in": "COST = {'x': 10}", "benchmarks/run.py": BENCH, "memo.py": MEMO}
    project.commit(base)
    project.branch("fix", {"lib.in": "COST = {'x': 5}"})
    done = project.run(FIX + measure(), host=f"build = 'cp lib.in lib.py'\n{outputs}")
    [answer], [host] = done.json["measures"], done.json["hosts"]
    assert (answer["outcome"], answer["order"], host["builds"]) == ("BETTER", order, builds)
    assert f"{builds} builds" in project.console("plan", "recipe.toml").stdout


def test_a_stack_needs_one_part_that_is_better_and_a_rerun_knows_that(project):
    with_benchmark(project).branch("fix", {"notes.py": ""}, costs(small=10, large=50))
    stack = '[[patch]]\nname = "s"\ncommits = "main..fix"\nstack = true\n'
    done = project.run(stack + measure() + "claim = 'better'")
    seen = [(one["outcome"], one["counts"]) for one in done.json["measures"]]
    assert (done.code, seen) == (0, [("SAME", False), ("BETTER", True)])
    assert done.markdown.startswith("## Verified")
    assert "large" in project.console("export", "--format", "patch").stdout
    project.git("checkout", "-q", "fix")
    project.git("reset", "-q", "--hard", "HEAD^")
    project.commit(costs(small=10, large=100) | {"more.py": ""})
    project.git("checkout", "-q", "main")
    assert project.summarised("rerun").code == 1


def test_only_rows_that_the_process_wrote_count(project):
    script = """
        import os, sys, lib
        is_new = not os.path.exists(sys.argv[1])
        with open(sys.argv[1], "a") as file:
            file.write("shape,ms\\n" * is_new + f"large,{lib.COST['large']}\\n")
        """
    old_rows = {"out.csv": "shape,ms\nlarge,1\nlarge,1\n"}
    with_benchmark(project, costs(large=200) | old_rows, {"benchmarks/run.py": script})
    write(project.root, old_rows)
    body = FIX
    for path in ("out.csv", project.root / "out.csv"):
        keys = f"results = '{path}'\ncase_columns = 'shape'\nvalue_column = 'ms'"
        body += measure(keys, f"$CONSOLE_PYTHON benchmarks/run.py {path}").replace("ops", str(path))
    done = project.run(body + measure("results = 'out.json'", "true"))
    *tables, unwritten = done.json["measures"]
    assert [(m["outcome"], m["ratio"]) for m in tables] == [("WORSE", pytest.approx(2))] * 2
    assert unwritten["reason"] == "no_number" and "did not write it" in unwritten["detail"]
    assert (project.root / "out.csv").read_text() == old_rows["out.csv"]


def test_nothing_else_runs_on_the_host_meanwhile(project):
    (with_benchmark(project).memo / "hold").touch()
    first = project.start("run", project.recipe(FIX + measure()).name)
    wait_for(lambda: project.count("runs") == 5)
    check = "[[check]]\ncommand = 'cp $MEMO/runs $MEMO/seen'\n"
    second = project.start("run", project.recipe(check, name="other.toml").name)
    assert any("waiting for a measure" in line for line in second.stderr)
    (project.memo / "hold").unlink()
    assert [(one.communicate(), one.returncode)[1] for one in (first, second)] == [0, 0]
    assert project.count("seen") == 10


def test_the_summary_tells_of_the_gpu(project):
    clocks = """  *clocks*) echo "index, uuid, clocks.current.sm [MHz], clocks.current.memory [MHz]"
        echo "0, GPU-card-0, $((1900 + $(wc -c < $MEMO/runs))) MHz, 2619 MHz" ;;
      *apps*) echo "gpu_uuid, pid"; [ $(wc -c < $MEMO/runs) = 3 ] && echo "GPU-card-0, 7" ;;\n"""
    tool = gpus.NVIDIA.replace("  *--query-gpu*)", clocks + "  *--query-gpu*)")
    host = gpus.install(project.root / "bin", "nvidia-smi", tool)
    done = with_benchmark(project).run(FIX + measure(), host=host)
    facts = "clock 1901 to 1910 MHz, memory clock 2619 MHz, in use by other processes 1 of 10 times"
    assert facts in done.markdown


def test_the_command_measures_uncommitted_work_from_any_folder(project):
    with_benchmark(project, base={".patch-console.toml": "[[check]]\ncommand = 'false'\n"})
    project.save_host("local")
    write(project.repo, costs(small=10, large=50))
    summary, folder = project.root / "summary.json", project.repo / "benchmarks"
    flags = ["--json", summary, "--pattern", PATTERN, "--runs", 4, "--claim", "better"]
    done = project.console("measure", *flags, "--", project.python, "run.py", "a b", cwd=folder)
    assert (done.returncode, json.loads(summary.read_text())["checks"]) == (0, [])
    assert "is 2.0× faster in 1 of 2 cases" in done.stdout and "--claim better -- " in done.stdout


def test_the_command_measures_a_branch_with_a_script_that_git_does_not_know(project):
    with_benchmark(project).git("checkout", "-q", "fix")
    project.save_host("local")
    write(project.repo, {"scratch.py": BENCH})
    words = [
        "measure",
        "--pattern",
        PATTERN,
        "--runs",
        4,
        project.python,
        project.repo / "scratch.py",
    ]
    done = project.console(*words, cwd=project.repo)
    assert done.returncode == 0 and "with `fix`: BETTER" in done.stdout
    project.git("checkout", "-q", "main")
    assert "no patch by itself" in project.console(*words, cwd=project.repo).stderr


def test_with_no_pattern_the_number_is_the_wall_time(project):
    done = with_benchmark(project).run(FIX + measure("max_runs = 4", "sleep 0.05"))
    [case] = done.json["measures"][0]["cases"]
    assert (case["case"], case["unit"], case["runs"]) == ("wall time", "s", 4)
    assert case["before"] >= 0.05


def test_same_output_reads_only_standard_output_and_shows_the_difference(project):
    def check(name, code):
        command = f"$CONSOLE_PYTHON -c 'import lib; print({code})'; echo $$ >&2"
        return f'[[check]]\nname = "{name}"\ncommand = "{command}"\nsame_output = true\n'

    done = with_benchmark(project).run(FIX + check("n", "len(lib.COST)") + check("all", "lib.COST"))
    assert [one["after"] for one in done.json["checks"]] == ["passed", "failed"]
    assert "-{'small': 10, 'large': 100}\n+{'small': 10, 'large': 50}" in done.markdown


@pytest.mark.parametrize("capture", ["fd", "no"])
def test_fail_regex_fails_the_test_that_prints_or_logs_it(project, capture):
    tests = """
        import logging, os, time, warnings, shapes
        word = "passed" if shapes.area(2, 5) == 10 else "failed"
        def test_prints():
            os.write(1, b"check "); time.sleep(0.2); print(word)
        def test_logs():
            logging.getLogger("ops").warning("check %s", word)
        def test_warns():
            warnings.warn(f"check {word}")
        def test_failed_in_its_name_only(): pass
        """
    on_import = (
        "import shapes\nif shapes.area(2, 5) != 10: print('failed')\ndef test_import(): pass\n"
    )
    project.with_bug({"tests/test_a.py": tests, "tests/test_b.py": on_import})
    keys = f"fail_regex = 'check failed|^failed|name_only'\nargs = '--capture={capture}'"
    done = project.run(FIX + unconfirmed("tests/test_a.py", "tests/test_b.py", more=keys))
    seen = [test["outcome"] for test in done.tests.values()]
    assert seen == ["FIXED", "FIXED", "FIXED", "NOT_REPRODUCED", "FIXED"]
    assert done.test["before"]["message"] == "printed: check failed"


def test_a_results_file_in_a_checkout_is_the_users_and_costs_no_build(project):
    script = "import lib\nopen('out.csv', 'w').write(f'ms\\n{lib.COST[\"large\"]}')\n"
    with_benchmark(project, base={"benchmarks/run.py": script, ".gitignore": "*.csv\n*.pyc\n"})
    project.git("clone", "-q", project.repo, project.root / "checkout")
    write(project.root / "checkout", {"out.csv": "ms\n7\n"})
    host = f"checkout = '{project.root}/checkout'\nbuild = 'true'"
    body = FIX + measure("results = 'out.csv'\nvalue_column = 'ms'")
    done = project.run(body, "--runs", 6, host=host)
    assert (outcomes(done), done.json["hosts"][0]["builds"]) == ({"ms": "BETTER"}, 2)
    assert (project.root / "checkout/out.csv").read_text() == "ms\n7\n"


def test_a_crash_in_a_pipe_is_not_quick(project):
    with_benchmark(project, {"lib.py": "raise SystemExit(1)"})
    done = project.run(FIX + measure("", "$CONSOLE_PYTHON benchmarks/run.py | tail -1"))
    assert (done.code, done.json["measures"][0]["reason"]) == (1, "command_failed")
    assert "| passed 2/2 | failed 2/2" in done.markdown


def test_same_output_with_a_script_that_the_patch_adds_or_edits(project):
    show = "import lib\nprint({})\n".format
    fix = costs(x=1.2) | {"new.py": show("len(lib.COST)"), "old.py": show("int(lib.COST['x'])")}
    with_benchmark(project, fix, costs(x=1) | {"old.py": show("lib.COST['x']")})
    check = "[[check]]\ncommand = '$CONSOLE_PYTHON {}'\nsame_output = true\n".format
    new, old = project.run(FIX + check("new.py") + check("old.py")).json["checks"]
    assert (new["before"], new["reason"], old["reason"]) == ("passed", None, "original_still_fails")
