"""`wrap` with a real sandbox, and `slurm` with a real scheduler."""

import contextlib
import os

import pytest

from tests.support import gpus
from tests.support.needs import need
from tests.support.project import CHECK, FIX, TEST_FILE, called, item, over, wait_for
from tests.support.slurm import Cluster
from tests.support.sshd import Sshd

HELD = """
    import os, time, memo, shapes
    def test_area():
        memo.count("began")
        where = os.environ.get("INSIDE", "") + os.environ.get("CUDA_VISIBLE_DEVICES", "")
        (memo.HOME / "where").write_text(where)
        while (memo.HOME / "hold").exists(): time.sleep(0.02)
        assert shapes.area(2, 5) == 10
    """


@pytest.fixture
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("slurm"))) as made:
        wait_for(lambda: made.ask("sinfo", "-ho", "%t") == "idle")
        yield made


def on(cluster, sshd, options):
    return over(sshd.config) + f'env.SLURM_CONF = "{cluster.config}"\nslurm = "{options}"\n'


def test_everything_runs_inside_the_wrapper(project, sshd):
    wrap = f'wrap = "{need("bwrap")} --dev-bind / / --unshare-pid --proc /proc --setenv INSIDE yes"'
    project.with_bug({TEST_FILE: HELD}).recipe(FIX + called(), host=over(sshd.config) + wrap)
    (project.memo / "hold").touch()
    project.console("run", "recipe.toml", "--detach")
    wait_for(lambda: project.count("began"))
    (project.memo / "hold").unlink()
    assert project.summarised("attach", "last").verdict == ("FIXED", None)
    assert (project.count("began"), (project.memo / "where").read_text()) == (3, "yes")
    assert project.in_a_process(
        "shell", "last", stdin="echo $INSIDE; cat shapes.py"
    ).stdout.startswith("yes\ndef area")


def test_shards_split_the_work(project, sshd, cluster):
    many = "import os, memo, pytest\n@pytest.mark.parametrize('n', range(20))\n"
    many += "def test_many(n): memo.count('job' + os.environ['SLURM_JOB_ID'])\n"
    project.with_bug({"tests/test_many.py": many, TEST_FILE: CHECK})
    once_only = f'test -z "$LOADED"; export LOADED=1 SLURM_CONF={cluster.config}'
    keys = f"activate = '{once_only}'\nslurm = []\nshards = 2"
    done = project.run(FIX + item() + "[[sweep]]\n", host=over(sshd.config) + keys)
    assert (done.code, len(done.json["items"]), done.json["sweeps"][0]["after"]) == (
        0,
        1,
        {"passed": 21},
    )
    counts = [project.count(name) for name in os.listdir(project.memo)]
    assert len(counts) == 2 and sum(counts) == 40


def test_the_queue_a_cancel_and_a_requeue(project, sshd, cluster):
    project.with_bug({TEST_FILE: HELD}).recipe(
        FIX + called(), host=on(cluster, sshd, "--gres=gpu:1")
    )
    (project.memo / "hold").touch()
    first = project.console("run", "recipe.toml", "--detach").stdout.strip()
    wait_for(lambda: project.count("began"))
    with project.start("run", "recipe.toml") as second:
        next(line for line in second.stderr if "PENDING" in line)
        second.terminate()
        second.communicate()
    assert second.returncode == 130
    (job,) = cluster.ask("squeue", "-ho", "%i").split()
    cluster.ask("scontrol", "requeue", job)
    wait_for(lambda: cluster.ask("squeue", "-ho", "%T") == "PENDING")
    (project.memo / "hold").unlink()
    cluster.ask("scontrol", "update", f"JobId={job}", "StartTime=now")
    done = project.summarised("attach", first)
    assert (done.verdict, project.count("began"), (project.memo / "where").read_text()) == (
        ("FIXED", None),
        4,
        "0",
    )
    assert (
        "Check `slurm`"
        in project.run(FIX + called(), host=on(cluster, sshd, "--partition=absent")).item["detail"]
    )


def test_a_wrapper_where_the_server_allows_one_session(project):
    with contextlib.closing(Sshd(project.root / "sshd", "MaxSessions 1")) as server:
        done = project.with_bug().run(FIX + called(), host=over(server.config) + 'wrap = "env A=1"')
    assert done.verdict == ("FIXED", None)


def test_a_job_is_submitted_once_though_the_agent_dies_before_it_has_the_id(project, sshd, cluster):
    shim = f"""#!/bin/sh
        printf x >> $MEMO/submitted; {need("sbatch")} "$@"; kill -9 $PPID"""
    host = gpus.install(project.root / "bin", "sbatch", shim) + on(cluster, sshd, "")
    project.with_bug({TEST_FILE: HELD}).recipe(FIX + called(), host=host)
    (project.memo / "hold").touch()
    assert project.console("run", "recipe.toml", "--detach").returncode == 0
    (project.memo / "hold").unlink()
    assert project.summarised("attach", "last").verdict == ("FIXED", None)
    assert project.count("submitted") == 1
