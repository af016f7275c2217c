"""`acquire` and `release`, and with them the rules that hold for every provider."""

import contextlib
import json
import re
import shutil
import signal
import time
from pathlib import Path

import pexpect
import pytest

from console.model.job import Machine
from console.providers.commands import Commands
from console.providers.provider import Order, ProviderError, Ready
from console.run.control import retries
from tests.support.app import use_app
from tests.support.project import (
    BROKEN,
    CONSOLE,
    FIX,
    TEST_FILE,
    called,
    is_alive,
    over,
    wait_for,
)
from tests.support.sshd import make_key

BODY = FIX + called()
GATED = """
    import time, memo, shapes

    def test_area():
        memo.count("begun")
        while not (memo.HOME / "go").exists():
            time.sleep(0.05)
        assert shapes.area(2, 5) == 10
    """


@pytest.fixture
def project(project):
    project.env["BILL"] = str(project.root / "bill")
    return project


def rented(acquire="", release=""):
    return (
        f"acquire = '''echo acquire >>$BILL\n{acquire}'''\n"
        f"release = '''echo release $CONSOLE_MACHINE >>$BILL\n{release}'''\n"
    )


def without_ssh(project, host, name="recipe.toml"):
    recipe = project.recipe(BODY, host=host, name=name)
    recipe.write_text(recipe.read_text().replace('ssh = "local"\n', ""))
    return name


def bill(project):
    path = project.root / "bill"
    return path.read_text().splitlines() if path.exists() else []


def held(project):
    return list(project.home.glob("machines/*"))


def test_the_last_line_is_the_destination_and_the_console_waits_for_its_login(project, sshd):
    key = make_key(project.root / "key")
    config = sshd.write_config(project.root / "config", IdentityFile=key)
    acquire = """echo "$CONSOLE_MAX_SECONDS $PWD" >>$BILL
        echo Launching...; printf '\\033[32mgpu\\033[0m\\r\\n\\n'; echo done >&2"""
    host = rented(acquire) + f'ssh_config = "{config}"\nmax_time = "2h"'
    process = project.with_bug().start("run", without_ssh(project, host))
    assert any("waiting for the machine" in line and "refused" in line for line in process.stderr)
    sshd.authorize(key)
    process.communicate()
    assert process.returncode == 0 and not held(project)
    assert bill(project) == ["acquire", f"7200 {project.root}", "release gpu"]


@pytest.mark.parametrize(
    ("acquire", "said", "released"),
    [
        ("echo box-7; echo no capacity >&2; false; echo gpu", "code 1: no capacity", "box-7"),
        ("echo Started the machine.", "is no SSH destination: 'Started the machine.'", ""),
        ("echo -oProxyCommand=x", "is no SSH destination", ""),
        ("true", "printed no SSH destination", ""),
    ],
)
def test_an_acquire_that_fails_is_followed_by_release(project, acquire, said, released):
    done = project.with_bug().summarised("run", without_ssh(project, rented(acquire)))
    assert done.verdict == ("UNVERIFIED", "setup_failed") and said in done.item["detail"]
    assert f"CONSOLE_MACHINE={released!r}. Ask the provider whether" in done.stderr
    assert bill(project) == ["acquire", f"release {released}".strip()] and not held(project)


def test_a_machine_that_never_lets_us_in_is_given_back(project, sshd, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_LOGIN_SECONDS", 0.3)
    config = sshd.write_config(project.root / "config", IdentityFile=make_key(project.root / "k"))
    done = project.with_bug().run(BODY, host=over(config) + rented())
    assert done.verdict == ("UNVERIFIED", "host_unreachable")
    assert project.console("attach", "last").returncode == 3
    assert bill(project) == ["acquire", "release gpu"]


@pytest.mark.parametrize(("acquire", "code"), [("", 0), ("false", 3)])
def test_a_batch_and_its_variants_share_one_machine_or_one_failure(project, acquire, code):
    variants = '[[variant]]\nname = "a"\n[[variant]]\nname = "b"\nenv.B = "1"\n'
    project.with_bug().recipe(BODY + variants, host=rented(acquire), name="a.toml")
    project.recipe(BODY, host=rented(acquire), name="b.toml")
    assert project.console("run", "a.toml", "b.toml").returncode == code
    assert bill(project) == ["acquire", "release local"]


def test_ctrl_c_stops_acquire_before_release(project):
    host = rented(
        "sh -c 'echo $$ >$BILL.pid; exec sleep 600'; true", "! kill -0 $(cat $BILL.pid) || exit 1"
    )
    process = project.with_bug().start("run", project.recipe(BODY, host=host))
    pid = project.root / "bill.pid"
    wait_for(lambda: pid.exists() and pid.read_text())
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130 and not is_alive(int(pid.read_text()))
    assert bill(project) == ["acquire", "release local"] and not held(project)


@pytest.mark.parametrize("then", ["attach", "clean"])
def test_an_acquire_outlives_a_killed_console_and_its_machine_is_not_lost(project, then):
    host = rented("echo Provisioning; until [ -e $BILL.go ]; do sleep 0.05; done; echo local")
    process = project.with_bug().start("run", without_ssh(project, host))
    wait_for(lambda: bill(project))
    process.kill()
    process.communicate()
    later = project.start(*(["attach", "last"] if then == "attach" else ["clean"]))
    assert any("acquire" in line for line in later.stderr)
    (project.root / "bill.go").touch()
    later.communicate()
    assert later.returncode == 0
    assert bill(project) == ["acquire", "release local"] and not held(project)


@pytest.mark.parametrize("then", [["attach", "last"], ["cancel", "last"], ["clean"]])
def test_after_detach_the_results_are_copied_before_release(project, then):
    host = rented(release=f"rm -rf '{project.root}/work dir'")
    detached = project.with_bug().console("run", project.recipe(BODY, host=host), "--detach")
    assert "stays up" in detached.stderr and bill(project) == ["acquire"]
    [described] = [
        h for h in json.loads(project.console("hosts", "--json").stdout) if h["machines"]
    ]
    assert described["name"] == "box" and described["machines"][0]["run"] == detached.stdout.strip()
    wait_for(lambda: list(project.root.glob("work dir/*/jobs/*/done")))
    assert project.console(*then).returncode == 0
    assert bill(project) == ["acquire", "release local"] and not held(project)
    assert "green" in project.console("runs").stdout


def test_at_a_terminal_clean_asks_before_it_stops_a_run(project):
    project.with_bug({TEST_FILE: GATED}).recipe(BODY, host=rented())
    project.console("run", "recipe.toml", "--detach")
    for answer, lines in (("n", 1), ("y", 2)):
        with contextlib.closing(pexpect.spawn(CONSOLE, ["clean"], env=project.env)) as terminal:
            terminal.expect("may still be at work")
            terminal.sendline(answer)
            terminal.expect(pexpect.EOF, timeout=90)
        assert len(bill(project)) == lines


def test_a_box_that_two_runs_have_got_goes_after_the_last(project):
    project.with_bug({TEST_FILE: GATED}).recipe(BODY, host=rented())
    first = project.console("run", "recipe.toml", "--detach").stdout.strip()
    project.console("run", "recipe.toml", "--detach")
    assert f"since {first} uses it too" in project.console("cancel", "last").stderr
    assert bill(project) == ["acquire"] * 2
    (project.memo / "go").touch()
    assert project.console("attach", first).returncode == 0
    assert bill(project)[2:] == ["release local"] * 2 and not held(project)


def test_a_release_that_fails_once_is_tried_again(project):
    done = project.with_bug().run(BODY, host=rented(release="[ $(wc -l <$BILL) = 3 ]"))
    assert (done.code, len(bill(project))) == (0, 3) and not held(project)


def test_a_release_that_keeps_failing_cannot_be_missed(project):
    host = rented(release="ls $BILL.mended\necho a later line runs >>$BILL.later")
    done = project.with_bug().run(BODY, "--quiet", host=host)
    assert (done.code, done.json["exit_code"], done.verdict) == (3, 3, ("FIXED", None))
    assert "was not given back" in done.markdown and (project.root / "bill.later").exists()
    assert "MAY STILL COST MONEY" in done.stderr and "No such file" in done.stderr
    assert bill(project).count("release local") == 3
    assert "MAY STILL COST MONEY" in project.console("runs").stderr
    assert project.console("hosts").returncode == 3
    assert project.console("clean", "--older-than", "0").returncode == 3
    (project.root / "bill.mended").touch()
    assert project.console("attach", "last").returncode == 0
    assert not held(project) and bill(project).count("acquire") == 1


@pytest.mark.parametrize(
    ("script", "fails"),
    [
        ("false && echo deleted\necho bye", True),
        ("false | tee /dev/null", True),
        ("false; echo bye", True),
        ("false &&\n  true # why\ntrue", True),
        ("if true; then", True),
        ("false || true\n# a comment\n\nif false; then\n  false\nfi", False),
        ("test a = \\\n  a\ngrep -qx 2 <<END\n1\n2\nEND\n[ $(wc -l <<<'a\nb') = 2 ]", False),
    ],
)
def test_release_has_failed_if_any_of_its_lines_did(tmp_path, script, fails):
    machine = Machine(
        provider={"acquire": "echo local", "release": script, "folder": str(tmp_path)}
    )
    provider = Commands(Order("name", "run", machine, tmp_path, str))
    wait_for(lambda: provider.advance() == Ready(ssh="local"))
    with pytest.raises(ProviderError) if fails else contextlib.nullcontext():
        assert provider.give_back(print) is None


def test_a_box_stays_while_another_run_may_be_about_to_name_it(project):
    slow = "if [ -e $BILL.slow ]; then until [ -e $BILL.go ]; do sleep 0.05; done; fi; echo local"
    name = without_ssh(project.with_bug(), rented(slow))
    first = project.console("run", name, "--detach").stdout.strip()
    (project.root / "bill.slow").touch()
    second = project.start("run", name)
    wait_for(lambda: len(bill(project)) == 2)
    assert "uses it too" in project.console("attach", first).stderr and len(bill(project)) == 2
    (project.root / "bill.go").touch()
    second.communicate()
    assert bill(project)[2:] == ["release local"] * 2


def test_one_failure_to_connect_does_not_cost_the_results(project):
    once = 'activate = "! mv $MEMO/fail $MEMO/failed"'
    project.with_bug().console("run", project.recipe(BODY, host=rented() + once), "--detach")
    wait_for(lambda: list(project.root.glob("work dir/*/jobs/*/done")))
    (project.memo / "fail").touch()
    assert project.console("attach", "last").returncode == 0 and (project.memo / "failed").exists()


def test_an_unknown_host_key_gets_advice_that_needs_no_machine(project, sshd):
    config = sshd.write_config(project.root / "config", UserKnownHostsFile=project.root / "none")
    done = project.with_bug().run(BODY, host=over(config) + rented())
    assert "StrictHostKeyChecking accept-new" in done.item["detail"] and not held(project)


@pytest.mark.parametrize("command", ["run", "shell"])
def test_a_closed_terminal_leaves_no_machine(project, command):
    project.with_bug({TEST_FILE: GATED}).recipe(BODY, host=rented())
    if command == "shell":
        (project.memo / "go").touch()
        project.console("run", "recipe.toml")
    arguments = ["run", "recipe.toml"] if command == "run" else ["shell", "last"]
    terminal = pexpect.spawn(CONSOLE, arguments, env=project.env, timeout=90)
    terminal.expect("box. base" if command == "run" else "patched side")
    terminal.ptyproc.fileobj.close()
    (project.memo / "go").touch()
    wait_for(lambda: not held(project))
    assert bill(project)[-2:] == ["acquire", "release local"]
    wait_for(lambda: not terminal.isalive())


def test_no_host_is_told_the_clouds_key_or_another_hosts(project):
    hosts = {
        "cloud": rented("export CLOUD_API_KEY=secret-of-cloud") + 'env.A_TOKEN = "secret-of-a"',
        "lab": 'env.B_TOKEN = "secret-of-b"',
    }
    project.with_bug({TEST_FILE: GATED}).console(
        "run", project.recipe(BODY, hosts=hosts), "--detach"
    )
    wait_for(lambda: project.count("begun") == 2)
    environs = [Path(f"/proc/{pid}/environ").read_text() for pid in project.worker_pids()]
    told = {frozenset(re.findall(r"secret-of-(\w+)", environ)) for environ in environs}
    assert told == {frozenset("a"), frozenset("b")}


def test_a_machine_that_was_ended_by_hand_can_be_forgotten(project):
    project.with_bug().run(BODY, host=rented("false", "false"))
    wrong = project.console("clean", "--forget", "other")
    name = wrong.stderr.rpartition("--forget ")[2].partition("`")[0]
    assert wrong.returncode == 2 and f"Choose from: {name}" in wrong.stderr
    forgotten = project.console("clean", "--forget", name)
    assert (forgotten.returncode, forgotten.stderr) == (0, "") and not held(project)


def test_a_damaged_record_is_reported(project):
    project.with_bug().console("run", project.recipe(BODY, host=rented()), "--detach")
    next(project.home.glob("machines/*/rental.json")).write_text("{")
    assert "is damaged, so a machine may still be up" in project.console("hosts").stderr


def test_secrets_are_in_no_file_and_no_command_line(project):
    said = "API_TOKEN=hunter2hunter2; echo $API_TOKEN; ps -eww -o args >>$BILL.ps"
    host = rented(said, f"{said}; echo $API_TOKEN >$BILL.got; false")
    project.with_bug().recipe(BODY, host=host)
    outputs = [project.console("run", "recipe.toml", "--detach"), project.console("attach", "last")]
    assert (project.root / "bill.got").read_text() == "hunter2hunter2\n"
    assert "***API_TOKEN***" in outputs[1].stderr
    files = [path for path in project.home.rglob("*") if path.is_file()]
    texts = [path.read_text(errors="replace") for path in (*files, project.root / "bill.ps")]
    assert not any("hunter2" in text for text in texts + [o.stdout + o.stderr for o in outputs])


def test_a_secret_that_is_not_at_hand_does_not_cost_the_results(project):
    recipe = project.with_bug().recipe(BODY, host=rented() + 'env.A_TOKEN = "hunter2hunter2"')
    project.console("run", recipe, "--detach")
    recipe.unlink()
    assert "Export A_TOKEN" in project.console("attach", "last").stderr
    assert bill(project) == ["acquire"]
    project.env["A_TOKEN"] = "hunter2hunter2"
    assert project.console("attach", "last").returncode == 0 and not held(project)


def test_looking_rents_nothing_and_a_shell_does(project):
    project.save_host("cloud", rented())
    project.with_bug().run(BODY, host=rented())
    for command in (["hosts", "--check"], ["hosts", "--recipe", "recipe.toml"], ["clean"]):
        assert project.console(*command).returncode == 0
    assert project.console("attach", "last").returncode == 0
    assert bill(project) == ["acquire", "release local"]
    shell = project.in_a_process("shell", "last", "--side", "base", stdin="cat shapes.py")
    assert shell.stdout == BROKEN and bill(project) == ["acquire", "release local"] * 2


def test_a_bundle_brings_none_of_these_keys(project):
    project.with_bug().run(BODY, host=rented())
    project.console("export", "last", "--format", "bundle", "-o", "run.zip")
    project.save_host("box")
    assert project.console("rerun", "run.zip", "--host", "box", "--yes").returncode == 0
    for command in ("attach", "cancel", "shell"):
        assert project.console(command, "run.zip").returncode == 2
    assert bill(project) == ["acquire", "release local"]


def test_a_branch_that_is_checked_out_brings_neither_the_keys_nor_a_script(project):
    project.env["HOME"] = str(project.root)
    settings = project.host("box", 'acquire = "sh up.sh"\nrelease = "true"')
    project.with_bug({".patch-console.toml": settings, "up.sh": "true"})
    project.git("checkout", "-q", "fix")
    theirs = project.host("box", rented())
    project.commit({".patch-console.toml": theirs, "up.sh": "echo theirs >>$BILL"})
    done = project.summarised("verify", "--host", "box", TEST_FILE, cwd=project.repo)
    assert "up.sh" in done.item["detail"] and bill(project) == []


def test_the_app_shows_what_is_held_and_gives_it_back(project, monkeypatch):
    monkeypatch.setenv("BILL", project.env["BILL"])
    project.save_host("local")
    project.with_bug({TEST_FILE: GATED}).recipe(BODY, host=rented())
    project.console("run", "recipe.toml", "--detach")
    shutil.move(project.root / "recipe.toml", project.root / "moved.txt")

    async def steps(user):
        await user.sees("1 machine held", f"since {time.strftime('%b')}", "machine console-")
        await user.press("q")
        await user.sees("Leaving keeps 1 rented machine")
        await user.press("escape")
        (project.memo / "go").touch()
        await user.until(lambda: "held" not in user.screen)

    use_app(steps, size=(120, 40))
    assert bill(project) == ["acquire", "release local"]
