"""Tests that run once for each rank, under a small launcher, Open MPI and torchrun."""

import os

import pytest

from console.worker.runners.pytest import ranks
from tests.support.marks import inline
from tests.support.needs import need
from tests.support.project import FIX, TEST_FILE, is_alive, item, rivals, unconfirmed, write

pytestmark = inline

LAUNCH = """\
    #!/bin/bash
    for rank in 0 1; do RANK=$rank WORLD_SIZE=2 setsid "$@" </dev/null & done
    wait
    """
HEAD = "import memo, os, pytest, shapes, time\nRANK = int(os.environ['RANK'])\n"
TORCH = os.environ.get("CONSOLE_TEST_TORCH")


@pytest.fixture
def launcher(project):
    write(project.root, {"launch": LAUNCH})
    (project.root / "launch").chmod(0o755)
    return f'launcher = "{project.root}/launch"\n'


def test_only_a_patch_that_mends_the_failing_rank_is_a_fix(project, launcher):
    test = HEAD + "def test_area():\n    for size in shapes.sizes(RANK):\n        assert size\n"
    code = "import pytest\ndef sizes(rank): return {}\n"
    project.with_bug({TEST_FILE: test, "shapes.py": code.format("[1 - rank]")})
    patches = {
        "mends": "[1]",
        "skips": "pytest.skip() if rank else [1]",
        "checks-nothing": "[] if rank else [1]",
    }
    done, verdicts = rivals(
        project,
        {name: {"shapes.py": code.format(text)} for name, text in patches.items()},
        unconfirmed(more=launcher),
        host="reach = false",
    )
    assert {name: verdict[0] for name, verdict in verdicts.items()} == {
        "mends": "FIXED",
        "skips": "skipped_after",
        "checks-nothing": "check_not_made",
    }
    assert done.test["before"]["message"].endswith("assert 0 (on rank 1)")
    assert "/launch python -m pytest" in done.markdown and "[rank 1] " in done.stderr


def test_a_rank_that_fails_dies_or_hangs_takes_the_others_down(project, launcher, monkeypatch):
    monkeypatch.setattr(ranks, "GRACE_SECONDS", 0.2)
    tests = """
def wait():
    (memo.HOME / f"pid-{os.getpid()}").touch()
    time.sleep(600)
def test_fails():
    assert RANK == 0
    wait()
def test_dies(): os.abort() if RANK else wait()
def test_hangs(): RANK or wait()
@pytest.mark.parametrize("n", [RANK])
def test_passes(n): pass
"""
    project.with_bug({TEST_FILE: HEAD + tests})
    done = project.run(item(TEST_FILE, more=launcher + "timeout = 3"))
    befores = {name: test["before"] for name, test in done.tests.items()}
    assert {name: (b["status"], (b["message"] or "")[-11:]) for name, b in befores.items()} == {
        "test_fails": ("failed", "(on rank 1)"),
        "test_dies": ("crashed", "(on rank 1)"),
        "test_hangs": ("timeout", "(on rank 0)"),
        "test_passes[0]": ("passed", ""),
    }
    pids = [int(path.name[4:]) for path in project.memo.glob("pid-*")]
    assert pids and not any(map(is_alive, pids))


def test_a_sweep_keeps_its_ranks_to_one_budget(project, launcher):
    slow = "def test_slow(): time.sleep(1.1 * RANK)\ndef test_late(): memo.count('late')\n"
    project.with_bug({TEST_FILE: HEAD + slow})
    done = project.run(f"[[sweep]]\nbudget = 1\n{launcher}")
    assert (done.code, done.json["sweeps"][0]["not_run"], project.count("late")) == (0, 1, 0)


def test_a_file_that_one_rank_skips_is_not_passed_over(project, launcher):
    skips = "if RANK: pytest.skip(allow_module_level=True)\ndef test_area(): assert 0\n"
    project.with_bug({TEST_FILE: HEAD + skips, "tests/test_other.py": "def test_it(): pass"})
    done = project.run(f"[[sweep]]\n{launcher}")
    assert done.code == 3 and "ranks collect different tests" in done.json["sweeps"][0]["detail"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('launcher = "mpirum -n 2"', "no launcher mpirum"),
        ('launcher = "./tools/launch"', "./tools/launch is not in the base's tree"),
        ("ranks = 2", "needs torchrun"),
    ],
)
def test_a_missing_launcher_is_named_before_any_build(project, keys, said):
    build = "" if "./" in keys else 'build = "touch $MEMO/built"'
    done = project.with_bug().run(
        FIX + item(more=keys), host=f'{build}\nenv.PATH = "/usr/bin:/bin"'
    )
    assert done.verdict == ("UNVERIFIED", "setup_failed") and said in done.item["detail"]
    assert not (project.memo / "built").exists()


def test_a_launcher_that_starts_nothing_is_no_result(project):
    done = project.with_bug().run(item(more="launcher = ['bash', '-c', 'echo no slots']"))
    assert done.verdict == ("UNVERIFIED", "setup_failed")
    assert done.item["detail"].endswith("after it had started 0 ranks.\nno slots")


def test_a_command_is_started_for_each_rank(project, launcher):
    project.with_bug().run(f"[[item]]\ncommand = 'touch $MEMO/$RANK'\nruns = 1\n{launcher}")
    assert sorted(path.name for path in project.memo.iterdir()) == ["0", "1"]


def test_open_mpi(project):
    need("mpirun")
    test = "import os\ndef test_area(): assert os.environ['OMPI_COMM_WORLD_RANK'] != '2'\n"
    launcher = "mpirun --allow-run-as-root --oversubscribe -n 3"
    done = project.with_bug({TEST_FILE: test}).run(item(), "--launcher", launcher)
    assert done.test["before"]["message"].endswith("(on rank 2)")


@pytest.mark.skipif(not TORCH, reason="opt-in: set CONSOLE_TEST_TORCH")
def test_torchrun_on_gloo(project):
    test = """
        import shapes, torch, torch.distributed as dist
        def test_area():
            dist.init_process_group("gloo")
            total = torch.tensor(shapes.area(2, 2 + 3 * dist.get_rank()))
            assert total == 4 + 6 * dist.get_rank()
            dist.all_reduce(total)
            assert total == 14
            dist.destroy_process_group()
        """
    project.python = TORCH
    done = project.with_bug({TEST_FILE: test}).run(FIX + unconfirmed(more="ranks = 2"))
    assert done.verdict == ("FIXED", None) and "(on rank 1)" in done.test["before"]["message"]
    assert "torchrun --no-python --nproc-per-node 2 python -m pytest" in done.markdown
