"""Lost links, and controllers and workers that are killed."""

import contextlib
import os
import random
import signal
import time

import pexpect
import pytest

from tests.support.project import AREA, CONSOLE, FIX, TEST_FILE, is_alive, item, over, wait_for
from tests.support.relay import Relay

FAULTS, FAULTS_A_RUN = int(os.environ.get("CONSOLE_TEST_FAULTS", "20")), 5
GATED = """
    import os, time, memo, shapes
    def test_area():
        print("before the gate")
        (memo.HOME / "pid").write_text(str(os.getpid()))
        memo.count("began")
        while not (memo.HOME / "open").exists(): time.sleep(0.02)
        print("after the gate")
        assert shapes.area(2, 5) == 10
    """
TEARDOWN = "teardown = 'printf x >> $MEMO/teardown'\n"


@pytest.fixture
def relay(sshd):
    with contextlib.closing(Relay(sshd.port)) as made:
        yield made


def gated(project, host=""):
    project.with_bug({TEST_FILE: GATED}).recipe(host=host)


def at_the_gate(project, times=1):
    wait_for(lambda: project.count("began") >= times)
    return int((project.memo / "pid").read_text())


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_ctrl_c_on_a_terminal_stops_the_host_and_still_writes_the_summary(project, sshd):
    gated(project, over(sshd.config) + TEARDOWN)
    terminal = pexpect.spawn(
        CONSOLE,
        ["run", "recipe.toml"],
        env=project.env | {"TERM": "xterm"},
        timeout=60,
        encoding="utf-8",
    )
    terminal.expect("before the gate")
    terminal.expect(f"░ 0/2 {AREA} 0:0")
    pid = at_the_gate(project)
    terminal.sendintr()
    terminal.expect("## Cancelled: recipe")
    terminal.expect(pexpect.EOF)
    assert (terminal.wait(), is_alive(pid), project.count("teardown")) == (130, False, 1)


def test_detach_and_cancel(project, sshd):
    gated(project, over(sshd.config))
    run = project.console("run", "recipe.toml", "--detach").stdout.strip()
    pid = at_the_gate(project)
    with project.start("attach", run) as follower:
        next(line for line in follower.stderr if "before the gate" in line)
        follower.send_signal(signal.SIGINT)
    assert follower.returncode == 130 and is_alive(pid)
    assert project.console("cancel", run[:-1]).returncode == 0 and not is_alive(pid)
    done = project.summarised("attach", run)
    assert (done.code, done.verdict) == (130, ("UNVERIFIED", "cancelled"))


def test_after_a_reboot_attach_names_the_test_and_goes_on(project):
    gated(project)
    project.console("run", "recipe.toml", "--detach")
    pid = at_the_gate(project)
    wait_for(
        lambda: b"Began" in next(project.root.glob("work dir/*/jobs/*/events.jsonl")).read_bytes()
    )
    kill(project.worker_pids())
    with project.start("attach", "last") as follower:
        at_the_gate(project, 2)
        assert not is_alive(pid)
        (project.memo / "open").touch()
        summary = follower.communicate()[0].replace("\\", "")
    assert follower.returncode == 0 and f"stopped while {AREA} on base ran" in summary


@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
def test_a_silent_link_is_noticed_and_output_resumes(project, sshd, relay, transport):
    gated(
        project,
        over(sshd.write_config(project.root / "config", Port=relay.port))
        + f'transport = "{transport}"',
    )
    with project.start("run", "recipe.toml") as controller:
        at_the_gate(project)
        relay.silence()
        (project.memo / "open").touch()
        live = controller.communicate()[1]
    assert (controller.returncode, relay.connections) == (0, 2)
    assert [live.count(f"[box {side}] after the gate") for side in ("base", "patched")] == [2, 1]


@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
@pytest.mark.parametrize(
    ("cuts", "verdict"), [(2, ("FIXED", None)), (3, ("UNVERIFIED", "host_unreachable"))]
)
def test_a_first_connection_gets_three_tries(project, sshd, relay, transport, cuts, verdict):
    relay.cut_first = cuts
    host = (
        over(sshd.write_config(project.root / "config", Port=relay.port))
        + f'transport = "{transport}"'
    )
    assert (project.with_bug().run(host=host).verdict, relay.connections) == (verdict, 3)


@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
def test_a_refused_login_is_not_tried_again(project, sshd, relay, transport):
    config = sshd.write_config(
        project.root / "config", Port=relay.port, IdentityFile=project.root / "absent"
    )
    done = project.with_bug().run(host=over(config) + f'transport = "{transport}"')
    assert (done.verdict, relay.connections) == (("UNVERIFIED", "host_unreachable"), 1)


@pytest.mark.parametrize("seed", range(FAULTS // FAULTS_A_RUN))
def test_faults_at_random_points(project, sshd, relay, seed):
    tests = """
        import os, subprocess, time, pytest, memo, shapes
        @pytest.mark.parametrize("n", range(12))
        def test_area(n):
            daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
            print(daemon.pid, os.getpid(), file=open(memo.HOME / "pids", "a"))
            if memo.count("turns") > 40:  # the run must not end before its last fault
                while not (memo.HOME / "open").exists(): time.sleep(0.02)
            time.sleep(0.1)
            assert n % 2 or shapes.area(2, 5) == 10
        """
    host = over(sshd.write_config(project.root / "config", Port=relay.port))
    project.with_bug({TEST_FILE: tests}).recipe(FIX + item(runs=2), host=host)
    dice, controller = random.Random(seed), project.start("run", "recipe.toml", "--quiet")
    wait_for(lambda: list(project.home.glob("runs/2*")))
    for _ in range(FAULTS_A_RUN):
        time.sleep(dice.uniform(0, 2))
        fault = dice.choice(["link", "controller", "worker", "host"])
        if fault == "link":
            relay.cut()
        elif fault in ("worker", "host"):
            kill(sorted(wait_for(project.worker_pids))[-1 if fault == "worker" else 0 :])
        if fault == "controller" or controller.poll() is not None:
            controller.kill()
            controller.communicate()
            controller = project.start("attach", "last", "--quiet")
    (project.memo / "open").touch()
    controller.communicate()
    done = project.summarised("attach", "last")
    seen = [
        (test["before"]["runs"], test["before"]["failures"], test["after"]["runs"], test["outcome"])
        for test in done.item["tests"]
    ]
    assert (done.code, seen) == (0, [(2, 2, 2, "FIXED"), (2, 0, 2, "NOT_REPRODUCED")] * 6)
    for name in ("events.jsonl", "output.log"):
        copy, original = (
            next(project.home.glob(f"runs/*/parts/*/{name}")),
            next(project.root.glob(f"work dir/*/jobs/*/{name}")),
        )
        assert copy.read_bytes() == original.read_bytes()
    wait_for(lambda: not project.worker_pids())
    assert not any(map(is_alive, set((project.memo / "pids").read_text().split())))
