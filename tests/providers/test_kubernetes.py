"""Pods. Most of these run on the stand-in, and again on a real cluster if one is given."""

import contextlib
import json
import re
import signal

import pytest

from console.providers import kubernetes
from console.run.control import renting
from tests.support.clusters import Real, StandIn
from tests.support.project import BROKEN, CHECK, FIX, TEST_FILE, called, item, wait_for, write

BODY = FIX + called().replace("python", "python3")  # an image need not have `python`
SWEEP = '[[sweep]]\ntests = ["tests"]\n'
OTHERS = {f"tests/test_other_{n}.py": "def test_a(): pass\ndef test_b(): pass\n" for n in range(3)}
# Once the patch is in place, it waits for a file in its pod.
GATED = """
    import os, time, shapes

    def test_area():
        if shapes.area(2, 5) == 10:
            print("at the gate", flush=True)
            while not os.path.exists(os.environ["GATE"]):
                time.sleep(0.05)
        assert shapes.area(2, 5) == 10
    """


@pytest.fixture(params=[StandIn, Real], ids=["stand-in", "real"])
def cluster(request, project):
    with contextlib.closing(request.param(project)) as made:
        yield made


@pytest.fixture
def stand_in(project):
    with contextlib.closing(StandIn(project)) as made:
        yield made


def start_gated(project, host, test=GATED):
    project.with_bug({TEST_FILE: test}).recipe(BODY, host=host)
    process = project.start("run", "recipe.toml", "--json", "summary.json")
    wait_at_gate(project, 1)
    return process


def wait_at_gate(project, arrivals):
    logs = lambda: project.home.glob("runs/*/parts/*/output.log")  # noqa: E731
    wait_for(lambda: sum(log.read_text().count("at the gate") for log in logs()) >= arrivals)


def summary_of(project, process):
    errors = process.communicate(timeout=200)[1]
    return json.loads((project.root / "summary.json").read_text()), errors


def nothing_is_left(project, cluster):
    return not cluster.pods() and not list(project.home.glob("machines/*"))


@pytest.mark.parametrize("shards", [1, 3])
def test_an_item_and_a_sweep_also_with_more_shards_than_gpus(project, cluster, shards):
    host = cluster.host(f"shards = {shards}")
    done = project.with_bug(OTHERS).run(FIX + item() + SWEEP, host=host)
    assert (done.code, done.verdict) == (0, ("FIXED", None))
    assert "After: 7 passed." in done.markdown
    assert len(set(re.findall(r"giving back pod (\S+)", done.stderr))) == shards
    assert ("Insufficient nvidia.com/gpu" in done.stderr) == (shards == 3)
    [described] = done.json["hosts"]
    assert described["image"] == cluster.image
    assert re.fullmatch("sha256:[0-9a-f]{64}", described["image_digest"])
    assert f"`{cluster.image}` (`{described['image_digest']}`)" in done.markdown
    assert nothing_is_left(project, cluster)


@pytest.mark.parametrize("how", ["deleted", "evicted"])
def test_the_work_of_a_lost_pod_goes_on_in_another(project, cluster, how):
    process = start_gated(project, cluster.host())
    [first] = cluster.names()
    cluster.evict(first) if how == "evicted" else cluster.kubectl("delete", "pod", first)
    wait_at_gate(project, 2)
    [second] = cluster.names()
    cluster.open_gate(second)
    summary, errors = summary_of(project, process)
    [test] = summary["items"][0]["tests"]
    assert (process.returncode, test["outcome"], test["after"]["runs"]) == (0, "FIXED", 1)
    assert any(f"Pod {first} was {how}" in notice for notice in summary["notices"])
    # The base ran once before, and once to confirm. Its first result came along.
    assert errors.count("AssertionError") == 2 and "needs bash" not in errors
    assert nothing_is_left(project, cluster)


def test_pods_are_replaced_three_times_and_no_test_is_blamed(project, cluster):
    process = start_gated(project, cluster.host())
    for arrivals in range(1, renting.MAX_REPLACEMENTS + 2):
        wait_at_gate(project, arrivals)
        cluster.evict(*cluster.names())
    [answer] = summary_of(project, process)[0]["items"]
    assert (process.returncode, answer["outcome"]) == (3, "UNVERIFIED")
    assert "That is 4 in one run" in answer["detail"]
    assert project.console("attach", "last").returncode == 3
    assert nothing_is_left(project, cluster)


def test_ctrl_c_leaves_nothing(project, cluster):
    process = start_gated(project, cluster.host())
    process.send_signal(signal.SIGINT)
    assert summary_of(project, process)[0]["status"] == "cancelled"
    assert nothing_is_left(project, cluster)


def test_ctrl_c_while_a_pod_is_pending_leaves_nothing(project, cluster):
    project.with_bug().recipe(host=cluster.host(kubernetes="gpus = 3"))
    process = project.start("run", "recipe.toml")
    assert any("Insufficient nvidia.com/gpu" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130 and nothing_is_left(project, cluster)


def test_after_a_kill_clean_removes_the_consoles_pod_and_no_other(project, cluster):
    process = start_gated(project, cluster.host('env.HUB_TOKEN = "hunter2hunter2"'))
    [pod] = cluster.pods()
    assert "hunter2" not in json.dumps(pod)
    assert pod["spec"]["activeDeadlineSeconds"] == 12 * 3600
    container = {"name": "a", "image": cluster.image, "command": ["sleep", "600"]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    metadata = {"name": "theirs", "labels": {"app.kubernetes.io/managed-by": "patch-console"}}
    theirs = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    cluster.kubectl("create", "--filename=-", stdin=theirs)
    assert project.console("clean").returncode == 0 and len(cluster.pods()) == 2  # it is followed
    process.kill()
    process.communicate()
    name = pod["metadata"]["name"]
    assert f"pod {name}, held since" in project.console("hosts").stdout
    assert f"would give back pod {name}" in project.console("clean", "--dry-run").stdout
    assert len(cluster.pods()) == 2
    assert f"gave back pod {name}" in project.console("clean").stdout
    assert cluster.names() == ["theirs"]
    assert "cancelled" in project.console("runs").stdout


def test_detach_waits_for_the_shard_that_has_no_gpu_yet(project, cluster):
    project.with_bug(OTHERS).recipe(BODY + SWEEP, host=cluster.host("shards = 3"))
    detached = project.console("run", "recipe.toml", "--detach")
    assert detached.returncode == 0 and len(detached.stdout.split()) == 1
    assert cluster.names() and all(f"pod {n} stays up" in detached.stderr for n in cluster.names())
    assert project.summarised("attach", "last").verdict == ("FIXED", None)
    assert nothing_is_left(project, cluster)


def test_a_batch_shares_one_pod(project, cluster):
    project.with_bug()
    for name in ("a.toml", "b.toml"):
        project.recipe(BODY, host=cluster.host(), name=name)
    done = project.console("run", "a.toml", "b.toml")
    assert done.returncode == 0 and len(set(re.findall(r"pod (console-\w+)", done.stderr))) == 1
    assert nothing_is_left(project, cluster)


def test_a_shell_gets_a_pod_and_gives_it_back(project, cluster):
    project.with_bug().run(BODY, host=cluster.host())
    shell = project.in_a_process("shell", "last", "--side", "base", stdin="cat shapes.py; exit 5")
    assert (shell.returncode, shell.stdout) == (5, BROKEN)
    assert nothing_is_left(project, cluster)


@pytest.mark.parametrize(
    ("image", "said"),
    [
        ("localhost/absent:1", "The image localhost/absent:1 cannot be pulled: failed to pull"),
        ("localhost/pause:1", "executable file not found in $PATH: unknown. The image needs bash"),
    ],
)
def test_an_image_that_cannot_be_used(project, cluster, monkeypatch, image, said):
    monkeypatch.setattr(kubernetes, "TROUBLE_SECONDS", 0)
    done = project.with_bug().run(host=cluster.host(image=image))
    assert done.verdict == ("UNVERIFIED", "setup_failed") and said in done.item["detail"]
    assert nothing_is_left(project, cluster)


def test_a_quota_ends_the_run_unless_its_own_pods_fill_it(project, cluster, monkeypatch):
    cluster.allow_one_gpu()
    done = project.with_bug(OTHERS).run(BODY + SWEEP, host=cluster.host("shards = 2"))
    assert done.code == 0 and "waiting for another of this run's pods" in done.stderr
    monkeypatch.setattr(kubernetes, "QUOTA_SECONDS", 0)
    done = project.run(host=cluster.host(kubernetes="gpus = 2"))
    assert done.code == 3 and "does not fit the quota" in done.item["detail"]
    assert "limited: requests.nvidia.com/gpu=1" in done.item["detail"]
    assert nothing_is_left(project, cluster)


def test_missing_rights_are_named_and_no_pod_is_made(project, cluster):
    cluster.allow_only_reading()
    said = "You lack the right to create pods, delete pods, create pods/exec"
    assert said in project.with_bug().run(host=cluster.host()).item["detail"]
    looked = project.console("hosts", "--recipe", "recipe.toml")
    assert looked.returncode == 3 and said in looked.stdout
    assert nothing_is_left(project, cluster)


def test_a_pod_at_its_deadline_is_not_replaced(project, cluster):
    host = cluster.host('max_time = "6s"')
    done = project.with_bug({TEST_FILE: GATED}).run(BODY, host=host)
    assert done.code == 3 and "reached its `max_time`" in done.item["detail"]
    assert nothing_is_left(project, cluster)


def test_looking_makes_no_pod(project, cluster):
    project.save_host("pods", cluster.host())
    project.with_bug().recipe(host=cluster.host())
    assert f"as a pod in the namespace {cluster.namespace}" in project.console("hosts").stdout
    for command in (["hosts", "pods", "--check"], ["plan", "recipe.toml"], ["clean"]):
        assert project.console(*command).returncode == 0
    assert not cluster.pods() and not (project.home / "machines").exists()


def test_a_pod_is_found_after_the_context_has_changed(project, stand_in):
    project.with_bug({TEST_FILE: GATED}).recipe(BODY, host=stand_in.host())
    project.console("run", "recipe.toml", "--detach")
    (stand_in.folder / "context").write_text("other")
    assert project.console("cancel", "last").returncode == 0
    (stand_in.folder / "context").write_text("one")
    assert nothing_is_left(project, stand_in)


def test_a_pod_that_cannot_be_deleted_keeps_its_record(project, stand_in):
    project.with_bug({TEST_FILE: GATED}).recipe(BODY, host=stand_in.host())
    project.console("run", "recipe.toml", "--detach")
    (stand_in.folder / "logged out").touch()
    cancelled = project.console("cancel", "last")
    assert cancelled.returncode == 3 and "MAY STILL COST MONEY" in cancelled.stderr
    assert "Unauthorized" in cancelled.stderr
    (stand_in.folder / "logged out").unlink()
    assert project.console("clean").returncode == 0 and nothing_is_left(project, stand_in)


def test_a_volume_keeps_the_results_of_a_pod_that_nobody_followed(project, stand_in):
    counted = CHECK.replace("    assert", "    __import__('memo').count('runs')\n    assert")
    host = stand_in.host(kubernetes='volume = "claim"')
    project.with_bug({TEST_FILE: counted}).recipe(BODY, host=host)
    project.console("run", "recipe.toml", "--detach")
    wait_for(lambda: list(stand_in.folder.glob("volume/*/jobs/*/done")))
    stand_in.evict(*stand_in.names())
    runs = project.count("runs")
    assert project.summarised("attach", "last").verdict == ("FIXED", None)
    assert project.count("runs") == runs and nothing_is_left(project, stand_in)


def test_an_item_gets_as_many_gpus_as_the_pod_has(project, stand_in):
    body = FIX + called(more="gpus = 2")
    assert project.with_bug().run(body, host=stand_in.host()).verdict == ("UNVERIFIED", "no_device")
    assert project.run(body, host=stand_in.host(kubernetes="gpus = 2")).code == 0


def test_no_cluster(project, stand_in):
    host = stand_in.host(kubernetes='context = "absent"')
    assert "kubectl knows no such cluster" in project.with_bug().run(host=host).item["detail"]
    write(project.root, {"bin/kubectl": "#!/bin/sh\nexit 127"})
    done = project.run(host=stand_in.host())
    assert done.code == 3 and "kubectl was not found" in done.item["detail"]
    assert not list(project.home.glob("machines/*"))
    write(project.root, {"bin/kubectl": "#!/bin/sh"})


def fail_pod(stand_in, **status):
    """With a status that the recorded cluster cannot produce, after Kubernetes's documentation."""
    [pod] = stand_in.names()
    (stand_in.folder / "contexts/one" / pod / "status.json").write_text(json.dumps(status))
    stand_in.evict(pod)


def test_a_pod_that_runs_out_of_memory_is_never_green(project, stand_in):
    process = start_gated(project, stand_in.host())
    killed = {"name": "console", "state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}
    fail_pod(stand_in, phase="Failed", containerStatuses=[killed])
    [answer] = summary_of(project, process)[0]["items"]
    assert process.returncode == 3 and "ran out of memory" in answer["detail"]
    assert nothing_is_left(project, stand_in)


def test_after_a_node_ran_short_the_item_starts_over(project, stand_in):
    process = start_gated(project, stand_in.host())
    fail_pod(stand_in, phase="Failed", reason="Evicted", message="The node was low on memory.")
    wait_at_gate(project, 2)
    stand_in.open_gate(*stand_in.names())
    errors = summary_of(project, process)[1]
    assert process.returncode == 0 and errors.count("AssertionError") == 3


@pytest.mark.parametrize(("keys", "code"), [("gpus = 1", 0), ('volume = "claim"', 3)])
def test_a_pod_on_a_dead_node_is_replaced_unless_it_may_write_to_the_volume(
    project, stand_in, monkeypatch, keys, code
):
    monkeypatch.setattr(kubernetes, "DELETE_SECONDS", 0)
    project.with_bug().recipe(BODY, host=stand_in.host(kubernetes=keys))
    project.console("run", "recipe.toml", "--detach")
    [pod] = stand_in.names()
    (stand_in.folder / "contexts/one" / pod / "stuck").touch()
    stand_in.evict(pod)
    done = project.summarised("attach", "last")
    assert done.code == code and "Its node may be down" in done.markdown
    assert bool(list(project.home.glob("machines/*"))) == bool(code)


def test_clean_copies_the_results_of_a_job_that_was_given_up(project, stand_in):
    project.with_bug().recipe(BODY, host=stand_in.host("reconnect_timeout = 0.1"))
    project.console("run", "recipe.toml", "--detach")
    wait_for(lambda: list(stand_in.folder.glob("contexts/one/*/work/*/jobs/*/done")))
    (stand_in.folder / "logged out").touch()
    assert project.console("attach", "last").returncode == 3
    (stand_in.folder / "logged out").unlink()
    assert project.console("clean").returncode == 0
    assert "green" in project.console("runs").stdout and nothing_is_left(project, stand_in)


def test_another_cluster_under_the_same_name_does_not_count_as_given_back(project, stand_in):
    project.with_bug({TEST_FILE: GATED}).recipe(BODY, host=stand_in.host())
    project.console("run", "recipe.toml", "--detach")
    stand_in.kubectl("delete", "pods", "--all")
    (stand_in.folder / "server").write_text("https://other.example")
    assert "no longer leads to" in project.console("cancel", "last").stderr


@pytest.mark.parametrize(
    ("error", "code"),
    [('Error from server: admission webhook "a" denied the request: no team', 3), ("EOF", 0)],
)
def test_an_error_in_making_a_pod_is_no_loss_of_one(project, stand_in, error, code):
    (stand_in.folder / "next error").write_text(error)
    done = project.with_bug().run(BODY, host=stand_in.host())
    assert done.code == code and "deleted" not in done.stderr
    assert ("no team" in done.markdown) == bool(code)


def test_a_claim_that_does_not_exist(project, monkeypatch):
    monkeypatch.setattr(kubernetes, "TROUBLE_SECONDS", 0)
    with contextlib.closing(Real(project)) as real:
        done = project.with_bug().run(host=real.host(kubernetes='volume = "absent"'))
        assert "Check `kubernetes.volume`" in done.item["detail"] and nothing_is_left(project, real)


def test_artifacts_that_went_with_a_pod_stop_nothing(project, stand_in):
    dump = GATED.replace(
        "        if shapes", "        open('dump.txt', 'w').close()\n        if shapes"
    )
    host = stand_in.host('artifacts = ["dump.txt"]\nconfirm = false')
    process = start_gated(project, host, dump)
    stand_in.evict(*stand_in.names())
    wait_at_gate(project, 2)
    stand_in.open_gate(*stand_in.names())
    notices = summary_of(project, process)[0]["notices"]
    assert process.returncode == 0 and "The artifacts from before that are lost." in notices
