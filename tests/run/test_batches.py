"""Several recipes, as one command."""

import json
import re
import shutil
import subprocess
import time
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from console.errors import ConsoleError
from console.model import events as ev
from console.model.vocabulary import Reason
from console.recipe.finding import recipes_to_run
from console.recipe.model import Options
from console.run.planning.batch import plan_batch, plan_batch_again
from console.run.store.batches import BatchState
from tests.support import gpus
from tests.support.project import CONSOLE, FIX, MENDED, item, over, wait_for, write
from tests.support.sshd import free_port
from tests.support.stored import finish, fixes, listed, never_fixes, said, store

WAYS = {
    "green": {},
    "red": {"draw": never_fixes},
    "undecided": {"draw": lambda *_: "passed"},
    "cancelled": {"events": [ev.JobHalted(Reason.CANCELLED)]},
}


def check(command):
    """The cheapest job there is."""
    return f"[[check]]\ncommand = {json.dumps(command)}\n"


def queue(project, bodies, **recipe):
    (project.root / "queue").mkdir(exist_ok=True)
    for name, body in bodies.items():
        top = 'repo = "../repo"\n' + recipe.get("top", "")
        project.recipe(body, **recipe | {"top": top}, name=f"queue/{name}.toml")


def finished(project, *ways):
    bodies = {n: "[[item]]\ntets = 1" if way == "broken" else None for n, way in enumerate(ways)}
    queue(project, bodies)
    plan = plan_batch([Path("queue")], Options())
    for run, way in zip(plan.save(), [way for way in ways if way != "broken"], strict=True):
        finish(run, **WAYS[way])
    return BatchState(plan.batch)


@pytest.mark.parametrize(
    ("ways", "status", "code"),
    [
        (["green", "green"], "green", 0),
        (["undecided", "green"], "undecided", 3),
        (["green", "broken", "undecided"], "undecided", 2),
        (["red", "broken", "green"], "red", 1),
        (["red", "cancelled"], "cancelled", 130),
        (["broken"], "undecided", 2),
    ],
)
def test_the_worst_result_decides(project, ways, status, code):
    finished(project.with_bug(), *ways)
    summary = json.loads(said("export", "last", "--format", "json"))
    assert (summary["status"], summary["exit_code"]) == (status, code)
    assert [run["status"] for run in summary["runs"]] == ways
    suites = xml.fromstring(said("export", "last", "--format", "junit"))
    assert int(suites.get("failures")) + int(suites.get("errors")) == len(ways) - ways.count(
        "green"
    )


def test_the_table_leads_with_what_is_not_green_and_misses_a_lost_run(project):
    batch = finished(project.with_bug(), "green", "red")
    rows = [line for line in said("export", "last").splitlines() if line.startswith("| queue")]
    assert ["NOT_FIXED" in row for row in rows] == [True, False]
    shutil.rmtree(batch.members[1].state.run.path)
    assert BatchState(batch.batch).exit_code == 2


def test_a_recipe_too_broken_to_look_like_one_is_still_counted(project):
    files = {
        "a.toml": item(),
        "b.toml": "[[itme]]",
        "c.toml": "{",
        "d.toml": "",
        "e/f.TOML": item(),
    }
    others = {"ruff.toml": "line-length = 9", "pyproject.toml": "{", "notes.md": ""}
    write(project.root / "queue", files | others)
    (project.root / "queue/circle").symlink_to(project.root / "queue")
    recipes, left_out = recipes_to_run([Path("queue"), Path("queue/../queue/a.toml")])
    assert (recipes, left_out) == (
        [Path("queue", name) for name in files],
        [Path("queue/ruff.toml")],
    )
    with pytest.raises(ConsoleError, match="holds no recipe"):
        recipes_to_run([Path("queue"), project.memo])


def test_item_chooses_among_the_recipes(project):
    queue(project.with_bug(), {"a": None, "b": FIX + item().replace("bug", "other")})
    plan = plan_batch([Path("queue")], Options(items=["other"]))
    assert [member.name for member in plan.batch.members] == ["queue/b.toml"]
    with pytest.raises(ConsoleError, match="Did you mean 'other'"):
        plan_batch([Path("queue")], Options(items=["bug", "othr"]))


def test_a_rerun_keeps_what_is_green_and_takes_up_a_mended_recipe(project):
    earlier = finished(project.with_bug(), "green", "red", "broken")
    queue(project, {2: None})
    plan = plan_batch_again(earlier, fetch=False)
    mended = [ev.HostDescribed("box", "3.12.1", "python", software="mended")]
    states = [finish(run, fixes, events=mended) for run in plan.save()]
    assert [bool(state.judgement.answers) for state in states] == [False, True, True]
    assert BatchState(plan.batch).members[0].member.run == earlier.batch.members[0].run
    assert BatchState(plan.batch).exit_code == 0
    changed = [(one["recipe"], one["now"]) for one in listed("compare") if one["is_result"]]
    assert changed[-2:] == [("queue/1.toml", "FIXED"), ("queue/2.toml", "FIXED")]
    assert "Green before, and not run again: queue/0.toml." in said("export")

    queue(project, {0: FIX + item() + '[[patch]]\nfile = "~nobody-by-this-name/x.patch"'})
    assert BatchState(plan_batch_again(BatchState(plan.batch), fetch=False).batch).exit_code == 2


def test_a_damaged_batch_hides_no_later_run(project):
    batch = finished(project.with_bug(), "red").batch
    (project.home / f"batches/{batch.id}.json").write_text("")
    later = store(project.recipe()).run.id
    assert json.loads(said("export", "last", "--format", "json"))["run"] == later


def logins(sshd):
    return (sshd.folder / "log").read_text().count("Accepted publickey")


@pytest.mark.parametrize(("transport", "count"), [("paramiko", 10), ("openssh", 3)])
def test_jobs_take_turns_in_order_over_one_login(project, sshd, transport, count):
    bodies = {
        n: check(f"mkdir $MEMO/busy && echo {n} >> $MEMO/order && sleep .2 && rmdir $MEMO/busy")
        for n in range(count)
    }
    queue(project.with_bug(), bodies, host=over(sshd.config) + f'transport = "{transport}"')
    before = logins(sshd)
    done = project.summarised("run", "queue")
    assert (done.code, logins(sshd) - before) == (0, 1)
    assert (project.memo / "order").read_text().split() == list(map(str, range(count)))
    assert "[queue/2.toml] ✓ Nothing fails" in done.stderr


def test_a_link_that_drops_while_jobs_are_handed_over_loses_none(project, sshd, relay):
    config = sshd.write_config(project.root / "config", Port=relay.port)
    queue(project.with_bug(), dict.fromkeys("abc", check("true")), host=over(config))
    running = project.start("run", "queue", "--quiet")
    wait_for(lambda: list(project.root.glob("work dir/*/jobs/*")))
    relay.cut_first = relay.connections + 5  # more than a first connection gets
    relay.cut()
    assert running.wait() == 0, running.stdout.read()


def test_a_host_that_is_down_stops_no_other(project, sshd):
    config = sshd.write_config(project.root / "down", Port=free_port())
    queue(project.with_bug(), dict.fromkeys("ab", check("true")), host=over(config))
    queue(project, {"c": check("true")}, hosts={"up": ""})
    done = project.summarised("run", "queue")
    reasons = [run["checks"][0]["reason"] for run in done.json["runs"]]
    assert (done.code, reasons) == (3, ["host_unreachable", "host_unreachable", None])


def test_a_detached_batch_fills_each_gpu_shows_what_waits_and_is_cancelled(project):
    tool = gpus.install(project.root / "bin", "nvidia-smi", gpus.NVIDIA)
    hold = check("echo $CUDA_VISIBLE_DEVICES >> $MEMO/cards; sleep 200")
    queue(project.with_bug(), dict.fromkeys("abc", hold), host=tool)
    batch = project.console("run", "queue", "--detach").stdout.strip()
    try:
        wait_for(lambda: project.count("cards") == 4)

        def waiting():
            [host] = json.loads(
                project.console("hosts", "--recipe", "queue/a.toml", "--json").stdout
            )
            return host["waiting"] and host

        host = wait_for(waiting)
        assert len(host["working"]) == 2 and len(host["waiting"]) == 1
        assert sorted((project.memo / "cards").read_text().split()) == ["0", "1"]
    finally:
        assert project.console("cancel", batch).stdout.count("is cancelled") == 3
    assert project.count("cards") == 4  # the third never began
    done = project.summarised("attach", "last")
    assert (done.code, done.json["batch"]) == (130, batch)


def test_attach_takes_a_batch_over_from_a_console_that_is_killed(project):
    hold = check("touch $MEMO/begun; while [ ! -e $MEMO/go ]; do sleep .1; done")
    queue(project.with_bug(), dict.fromkeys("ab", hold))
    first = project.start("run", "queue", "--quiet")
    wait_for((project.memo / "begun").exists)
    second = project.start("attach", "last")
    assert "queue/" in second.stderr.readline()
    time.sleep(0.5)  # it has now found the jobs taken
    first.kill()
    (project.memo / "go").touch()
    assert "All green" in second.communicate(timeout=90)[0]
    first.communicate()


def test_recipes_share_the_build_of_their_base(project):
    build = 'build = "printf x >> $MEMO/builds; cp shapes.py out"\nbuild_outputs = ["out"]'
    queue(project.with_bug(), {"a": check("test -e out"), "b": check("cat out")}, host=build)
    assert (project.summarised("run", "queue").code, project.count("builds")) == (0, 1)


def test_the_manuals_nightly_job_speaks_only_when_a_result_changes(project):
    manual = (Path(__file__).parents[2] / "docs/how-to/run-many-recipes.md").read_text()
    write(project.root, {"nightly.sh": re.search(r"#!/bin/sh\n.*?(?=```)", manual, re.DOTALL)[0]})
    upstream = project.root / "upstream"
    project.with_bug().git("clone", "-q", project.repo, upstream)
    project.git("remote", "add", "origin", upstream)
    queue(project, {"a": FIX + check("test ! -e broken")})

    def night(files):
        write(upstream, files)
        project.git("add", "-A", cwd=upstream)
        project.git("commit", "-qm", "Upstream", cwd=upstream)
        env = project.env | {"PATH": f"{Path(CONSOLE).parent}:{project.env['PATH']}"}
        ran = subprocess.run(["sh", "nightly.sh", "queue"], env=env, capture_output=True, text=True)
        return ran.stdout + ran.stderr

    assert "✓ passed" in night({"a": ""})
    assert night({"b": ""}) == ""
    assert "origin has no branch fix, so your own copy was used" in said("export", "-f", "json")
    assert "patch_already_applied" in night({"shapes.py": MENDED})
