"""Lost links, and controllers and workers that are killed."""

import contextlib
import signal

import pexpect
import pytest

from console.hosts.link import Unreachable
from console.hosts.process_link import ProcessLink
from console.hosts.session import AgentSession
from console.protocol import calls
from console.protocol.frames import Frame, FrameKind
from console.recipe.load import load_recipe
from console.run.control.retries import Retries
from tests.support.project import (
    AREA,
    CONSOLE,
    FIX,
    TEST_FILE,
    called,
    is_alive,
    kill,
    over,
    wait_for,
    write,
)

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


def gated(project, host=""):
    project.with_bug({TEST_FILE: GATED}).recipe(host=host)


def at_the_gate(project, times=1):
    wait_for(lambda: project.count("began") >= times)
    return int((project.memo / "pid").read_text())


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
    terminal.expect("## Cancelled: Work on fix")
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
    assert (project.with_bug().run(FIX + called(), host=host).verdict, relay.connections) == (
        verdict,
        3,
    )


@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
def test_a_refused_login_is_not_tried_again(project, sshd, relay, transport):
    config = sshd.write_config(
        project.root / "config", Port=relay.port, IdentityFile=project.root / "absent"
    )
    done = project.with_bug().run(host=over(config) + f'transport = "{transport}"')
    assert (done.verdict, relay.connections) == (("UNVERIFIED", "host_unreachable"), 1)


def with_agent_that(project, statement):
    """The host's Python does this whenever the agent is about to follow a job."""
    hook = f"""
        import os, sys
        def trace(frame, event, _):
            if frame.f_code.co_name == "_follow":
                print("x", end="", file=open(os.environ["MEMO"] + "/agents", "a"), flush=True)
                {statement}
        if "import gc, glob" in open("/proc/self/cmdline").read():
            sys.setprofile(trace)
        """
    write(project.root, {"site/sitecustomize.py": hook})
    return f'env.PYTHONPATH = "{project.root}/site"\n'


@pytest.mark.parametrize(
    ("statement", "words", "agents"),
    [("os._exit(1)", "agent keeps stopping", 5), ("1 / 0", "ZeroDivisionError", 1)],
)
def test_an_agent_that_crashes_is_given_up(project, sshd, statement, words, agents):
    host = over(sshd.config) + with_agent_that(project, statement)
    done = project.with_bug().run(FIX + called(), "--quiet", host=host)
    assert (done.code, project.count("agents")) == (3, agents) and words in done.item["detail"]


def test_a_link_that_always_ends_at_once_is_given_up():
    retries, waits = Retries(reconnect_timeout=900), []
    with pytest.raises(Unreachable, match="15 connections in a row"):
        for number in range(100):
            retries.note_connection()
            if number == 10:
                retries.note_progress()
            waits.append(retries.seconds_to_wait(Unreachable("cut"), "advice"))
    assert len(waits) == 25


def test_a_cancel_that_comes_with_another_frame_is_heard(project):
    gated(project)
    run = project.console("run", "recipe.toml", "--detach").stdout.strip()
    pid = at_the_gate(project)
    [host] = load_recipe(project.root / "recipe.toml").hosts
    follow = calls.Follow(f"{run}-000-box", events_from=0, output_from=0, patience=60)
    frames = [Frame(FrameKind.CALL, calls.encode_call(follow)), Frame(FrameKind.INTERRUPT)]
    with contextlib.closing(AgentSession(host, ProcessLink(["bash", "-s"]))) as session:
        session._stream.send(b"".join(frame.pack() for frame in frames))
        wait_for(lambda: session.receive().kind is FrameKind.REPLY, seconds=30)
    assert not is_alive(pid)


def test_a_command_that_kills_the_worker_has_crashed(project):
    command = "grep -q '[*]' shapes.p? || { printf x >> $MEMO/kills; kill -9 $PPID; sleep 9; }"
    done = project.with_bug().run(
        FIX + f'[[item]]\ncommand = "{command}"\nruns = 1\nconfirm = false'
    )
    assert (done.test["before"]["status"], project.count("kills")) == ("crashed", 3)


def test_a_teardown_that_kills_the_worker_is_told(project):
    done = project.with_bug().run(FIX + called(), host="teardown = 'kill -9 $PPID; sleep 9'")
    assert done.verdict == ("FIXED", None)
    assert "keeps stopping, last at: teardown" in done.json["notices"][-1]
