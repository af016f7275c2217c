"""Whatever fails at whatever moment, the run ends as it would have, and nothing is harmed."""

import os
import random
import time

import pytest

from tests.support.project import FIX, TEST_FILE, is_alive, item, kill, over, wait_for, write

FAULTS, FAULTS_A_RUN = int(os.environ.get("CONSOLE_TEST_FAULTS", "20")), 5
KINDS = ["link", "controller", "worker", "host", "host's disk", "own disk", "clean"]
TESTS = """
    import os, subprocess, time, pytest, memo, shapes
    @pytest.mark.parametrize("n", range(12))
    def test_area(n):
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
        print(daemon.pid, os.getpid(), file=open(memo.HOME / "pids", "a"))
        print("a line of output " * 300)
        if memo.count("turns") > 40:  # the run must not end before its last fault
            while not (memo.HOME / "open").exists(): time.sleep(0.02)
        time.sleep(0.1)
        assert n % 2 or shapes.area(2, 5) == 10
    """


class Faults:
    """Keeps some console following the run."""

    def __init__(self, project, relay, disks, seed):
        self.project, self.relay, self.disks = project, relay, disks
        self.dice = random.Random(seed)
        self.controller = project.start("run", "recipe.toml", "--quiet")
        wait_for(lambda: list(project.home.glob("runs/2*")))

    def inject(self):
        time.sleep(self.dice.uniform(0, 2))
        fault = self.dice.choice(KINDS)
        print(fault)
        if fault == "link":
            self.relay.cut()
        elif fault == "controller":
            self.controller.kill()
            self.controller.wait()
        elif fault == "clean":
            assert self.project.console("clean", "--older-than", "0").returncode in (0, 3)
        elif fault in self.disks:
            self.disks[fault].fill(leave=self.dice.choice([0, 0, 4096, 20_000]))
            time.sleep(self.dice.uniform(0.2, 2))
            self.disks[fault].free()
        else:
            pids = wait_for(lambda: self.follow() or self.project.worker_pids())
            kill(sorted(pids)[-1 if fault == "worker" else 0 :])
        self.follow()

    def follow(self):
        if self.controller.poll() is not None:
            summary, errors = self.controller.communicate()
            print(summary[:700], errors)
            assert "Traceback" not in errors and self.controller.returncode in (3, -9), errors
            self.controller = self.project.start("attach", "last", "--quiet")


@pytest.mark.parametrize("seed", range(FAULTS // FAULTS_A_RUN))
def test_faults_at_random_points(project, sshd, relay, disk, seed):
    """Every other run borrows a checkout."""
    disks = {"host's disk": disk(project.root / "host"), "own disk": disk(project.home)}
    checkout = project.root / "host/checkout"
    host = over(sshd.write_config(project.root / "config", Port=relay.port))
    host += f'workdir = "{project.root}/host/work"\n' + f'checkout = "{checkout}"\n' * (seed % 2)
    project.with_bug({TEST_FILE: TESTS, ".gitignore": "__pycache__\n*.bin\n"})
    project.git("clone", "-q", "--no-local", "--single-branch", ".", checkout)
    write(checkout, {"data/weights.bin": "mine"})
    project.recipe(FIX + item(runs=2), host=host)
    project.save_host("local")

    faults = Faults(project, relay, disks, seed)
    for _ in range(FAULTS_A_RUN):
        faults.inject()
    (project.memo / "open").touch()
    faults.controller.communicate()
    done = project.summarised("attach", "last")
    seen = [
        (test["before"]["runs"], test["before"]["failures"], test["after"]["runs"], test["outcome"])
        for test in done.item["tests"]
    ]
    assert (done.code, seen) == (0, [(2, 2, 2, "FIXED"), (2, 0, 2, "NOT_REPRODUCED")] * 6)
    for name in ("events.jsonl", "output.log"):
        [copy] = project.home.glob(f"runs/*/parts/*/{name}")
        [original] = project.root.glob(f"host/work/*/jobs/*/{name}")
        assert copy.read_bytes() == original.read_bytes()
    wait_for(lambda: not project.worker_pids())
    assert not any(map(is_alive, set((project.memo / "pids").read_text().split())))
    assert project.git("status", "--short", "--branch", cwd=checkout) == "## main...origin/main"
    assert (checkout / "data/weights.bin").read_text() == "mine"
