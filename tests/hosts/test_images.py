"""`image`, against a stand-in for the engines."""

import contextlib
import json
import os
import sys
from pathlib import Path

import pytest

from console.hosts import containers
from tests.support import gpus
from tests.support.needs import need
from tests.support.project import BROKEN, CHECK, FIX, TEST_FILE, called, over, wait_for, write
from tests.support.slurm import Cluster
from tests.support.sshd import Sshd, make_key

BODY = FIX + called()
OLD, NEW = "a" * 64, "b" * 64


class Engine:
    def __init__(self, project):
        need("bwrap")
        self.folder, self.devices = project.root / "engine", project.root / "dev"
        write(self.folder, {"images/torch:1": OLD, "registry/torch:2": NEW, "tools/none": ""})
        script = Path(gpus.__file__).with_name("fake_engine.py")
        for name in ("docker", "podman", "srun"):
            start = (
                f'FAKE_ENGINE="{self.folder}" exec "{sys.executable}" -IS "{script}" {name} "$@"'
            )
            gpus.install(project.root / "bin", name, f"#!/bin/sh\n{start}\n")
        project.env["PATH"] = f"{project.root}/bin:{project.env['PATH']}"
        self.keys = f'image = "torch:1"\nimage_args = "--volume {project.memo}:{project.memo}"\n'

    @property
    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]


@pytest.fixture
def engine(project, monkeypatch):
    made = Engine(project)
    monkeypatch.setattr(containers, "DEVICES", str(made.devices))
    return made


def test_a_job_outlives_its_connection_in_a_container_of_the_users(project, engine):
    test = CHECK + "    import os; open(os.path.expanduser('~/model'), 'w').close()\n"
    host = engine.keys + 'env.A_TOKEN = "hunter2hunter2"'
    with contextlib.closing(Sshd(project.root / "sshd")) as sshd:
        key = make_key(project.root / "key")
        sshd.authorize(key, f'command="PATH={project.root}/bin:$PATH bash -s"')
        config = sshd.write_config(project.root / "config", IdentityFile=key)
        host += f'\n{over(config)}workdir = "~/a cache"'
        project.with_bug({TEST_FILE: test}).recipe(BODY, host=host)
        assert project.console("run", "recipe.toml", "--detach").returncode == 0
        wait_for(lambda: list(sshd.home.glob("a cache/*/jobs/*/done")))
        done = project.summarised("attach", "last")
    assert done.verdict == ("FIXED", None) and list(sshd.home.glob("a cache/*/homes/*/model"))
    assert f"in the image `torch:1` (`sha256:{OLD}`)" in done.markdown
    for run in engine.runs:
        assert (run["user"], run["shm_size"]) == ([f"{os.getuid()}:{os.getgid()}"], ["32g"])
        assert run["rm"] and f"{project.root}/locks:{project.root}/locks" in run["volume"]
    assert "hunter2" not in str(engine.runs)


def test_builds_outlive_the_container_and_never_serve_another_image(project, engine):
    build = 'build = "echo >>$MEMO/builds; touch product"\nbuild_outputs = ["product"]'
    project.with_bug().run(BODY, host=engine.keys + build)
    built = project.count("builds")
    assert project.run(BODY, host=engine.keys + build).code == 0
    assert project.count("builds") == built > 0
    write(engine.folder, {"images/torch:1": NEW})
    again = project.summarised("rerun", "last")
    assert again.json["hosts"][0]["image_digest"] == f"sha256:{NEW}"
    assert project.count("builds") == 2 * built
    assert f"torch:1 sha256:{NEW[:12]}" in project.console("compare", "last").stdout
    assert project.console("clean", "--host", "box").returncode == 0
    assert not list(project.root.glob("work dir/*/hosts/*/images/*/*/*/"))


def test_the_tests_get_the_leased_gpu(project, engine):
    for folder in (project.root / "bin", engine.folder / "tools"):
        gpus.install(folder, "nvidia-smi", gpus.NVIDIA)
    (project.memo / "busy0").touch()
    test = CHECK + "    import os; assert os.environ['CUDA_VISIBLE_DEVICES'] == '1'\n"
    done = project.with_bug({TEST_FILE: test}).run(BODY, host=engine.keys)
    assert done.verdict == ("FIXED", None) and engine.runs[-1]["gpus"] == ["all"]
    assert (project.root / "locks/nvidia-GPU-card-1.lock").exists()


@pytest.mark.parametrize("name", ["docker", "podman"])
@pytest.mark.parametrize("is_rootless", [False, True])
def test_each_vendors_devices_are_passed(project, engine, name, is_rootless):
    write(engine.devices, {"nvidiactl": "", "kfd": "", "dri/renderD128": ""})
    write(engine.folder, {"rootless": ""} if is_rootless else {})
    write(engine.folder, {"docker is down": ""} if name == "podman" else {})
    project.save_host("box", engine.keys)
    assert project.console("hosts", "box").returncode == 0
    [run] = engine.runs
    nodes = [f"{engine.devices}/kfd", f"{engine.devices}/dri"]
    assert (run["engine"], run["gpus"], run["device"]) == (
        (name, ["all"], nodes) if name == "docker" else (name, [], ["nvidia.com/gpu=all", *nodes])
    )
    assert (run["userns"] == []) == is_rootless and (run["user"] == ["0:0"] or not is_rootless)
    assert ("keep-groups" in run["group_add"]) == (is_rootless and name == "podman")
    project.save_host("box", engine.keys + "devices = []")
    project.console("hosts", "box")
    assert engine.runs[-1]["gpus"] == engine.runs[-1]["device"] == []


def test_a_card_is_not_used_without_a_lease_because_the_image_lacks_its_tool(project, engine):
    write(engine.devices, {"dri/renderD128": ""})
    gpus.install(project.root / "bin", "xpu-smi", gpus.INTEL)
    done = project.with_bug().run(BODY, host=engine.keys)
    assert done.code == 3 and "The host has xpu-smi, but its image does not" in done.item["detail"]
    gpus.install(engine.folder / "tools", "xpu-smi", gpus.INTEL)
    assert "Fake B580" in project.run(BODY, host=engine.keys).markdown


def test_the_hosts_build_is_never_compared_with_the_images(project, engine):
    project.with_bug().git("clone", "-q", ".", project.root / "built")
    host = engine.keys + 'checkout = "built"\n'
    assert project.run(BODY, host=host).verdict == ("FIXED", None)
    done = project.run(BODY, host=host + 'build = "true"')
    assert done.code == 3 and "the base would run with its build" in done.item["detail"]


def test_the_hosts_own_shared_memory_gets_no_size(project, engine):
    project.save_host("box", 'image = "torch:1"\nimage_args = "--ipc=host"')
    assert project.console("hosts", "box").returncode == 0 and engine.runs[0]["shm_size"] == []


def test_a_run_pulls_and_a_look_does_not(project, engine):
    project.with_bug().recipe(BODY, host=engine.keys.replace("torch:1", "torch:2"))
    assert "not on the host yet" in project.console("hosts", "--recipe", "recipe.toml").stdout
    assert not (engine.folder / "images/torch:2").exists()
    done = project.summarised("run", "recipe.toml")
    assert done.code == 0 and "[box] pulling torch:2" in done.stderr
    shell = project.in_a_process("shell", "last", "--side", "base", stdin="cat shapes.py; exit 5")
    assert (shell.returncode, shell.stdout) == (5, BROKEN)


@pytest.mark.parametrize(
    ("files", "keys", "said"),
    [
        ({"images/torch:1": None}, "", "The image torch:1 cannot be pulled: Error response"),
        (
            {"docker is down": "", "podman is down": ""},
            "",
            "docker does not answer: Cannot connect",
        ),
        ({}, 'engine = "absent"', "absent: command not found"),
        ({"fails from": "1"}, "", "could not select device driver"),
        ({"fails from": "2"}, "", "could not select device driver"),
    ],
)
def test_what_stops_a_container_is_named(project, engine, files, keys, said):
    write(engine.folder, files)
    done = project.with_bug().run(BODY, host=engine.keys + keys)
    assert done.verdict == ("UNVERIFIED", "setup_failed") and said in done.item["detail"]


def test_with_slurm_pyxis_starts_it(project, engine):
    (folder := project.root / "slurm").mkdir()
    with contextlib.closing(Cluster(folder)) as cluster:
        host = f'slurm = []\nenv.SLURM_CONF = "{cluster.config}"\nimage = "nvcr.io/nvidia/torch:1"'
        done = project.with_bug().run(BODY, host=host)
    assert done.verdict == ("FIXED", None)
    assert "`nvcr.io/nvidia/torch:1` (digest unknown)" in done.markdown
    [run] = engine.runs
    assert (run["engine"], run["container_image"]) == ("srun", ["nvcr.io#nvidia/torch:1"])


@pytest.mark.parametrize(
    "image",
    ["pytorch/pytorch:2.9", "ubuntu:24.04", "/images/a.b/torch.sqsh", "./a/b.sqsh", "a.io#b/c"],
)
def test_names_that_pyxis_takes_as_they_are(image):
    assert containers.for_pyxis(image) == image
