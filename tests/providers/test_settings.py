"""The keys of machines, and the pod that they make."""

import codecs
from pathlib import Path

import pytest

from console.errors import ConsoleError
from console.providers.pod_spec import pod_for
from console.providers.provider import Order
from console.recipe.hosts import saved_hosts
from console.recipe.load import load_recipe
from tests.support.project import item, write

POD = 'image = "vendor/torch:1"\nkubernetes.gpus = 2\n'
TEMPLATE = """\
---
apiVersion: v1
kind: Pod
metadata:
  name: mine
  creationTimestamp: null
  labels: {team: kernels, patch-console/machine: another}
spec:
  restartPolicy: Always
  nodeSelector: {gpu: h100}
  containers:
    - name: main
      args: [serve]
      resources:
        limits: {memory: 64Gi, nvidia.com/gpu: 8}
      env:
        - name: HF_TOKEN
          valueFrom: {secretKeyRef: {name: hub, key: token}}
"""


def machine_of(project, keys):
    write(project.root, {"recipe.toml": f'hosts = ["box"]\n{item()}\n[host.box]\n{keys}'})
    return load_recipe(project.root / "recipe.toml").hosts[0].machine


def pod_of(machine):
    order = Order("console-1", "run-1", machine, Path(), str)
    return pod_for(order, machine.provider["kubernetes"])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('acquire = "up"', "acquire needs release"),
        ('release = "down"', "release needs acquire"),
        ('max_time = "1h"', "max_time needs acquire or kubernetes"),
        ("kubernetes = {}", "kubernetes needs image"),
        ("kubernetes = true", "kubernetes must be a table"),
        ('image = "a"\nkubernetes.gpu = 1', "has no key 'gpu'. Choose from: gpus"),
        ('image = "a"\nkubernetes.gpus = "1"', "has gpus, which must be a whole number"),
        (POD + 'ssh = "bastion"', "Leave ssh out"),
        (POD + 'workdir = "~/work"', "start it with a slash"),
        (POD + "slurm = []", "give slurm or kubernetes, not both"),
        (POD + 'acquire = "a"\nrelease = "b"', "give acquire or kubernetes, not both"),
        (POD + 'engine = "podman"', "engine has no effect with kubernetes"),
        (POD + 'kubernetes.template = "absent.yaml"', "Cannot read the pod template"),
        ('acquire = "a"\nrelease = "b"\nshards = 2', "shards needs slurm or kubernetes"),
        ('image = "a"\nwrap = "b"', "give image or wrap, not both"),
        ('image = "a --privileged"', "Put options in image_args"),
        ('image = "--privileged"', "does not start with -"),
        ('image = "a"\nlock_dir = "~/locks"', "lock_dir must start with a slash"),
        ('image = "a"\nslurm = []\nengine = "docker"', "only Slurm's pyxis"),
        ('image_args = "-v /data:/data"', "image_args needs image"),
        (POD + 'namespace = "a"', "It belongs in a host's kubernetes"),
        ('image = "a"\nimage_args = "-e HF_TOKEN=hunter2hunter2"', "holds a secret (HF_TOKEN)"),
        ('[run]\nimage = "a"', "It belongs in [host.NAME]"),
    ],
)
def test_mistakes(project, keys, said):
    with pytest.raises(ConsoleError) as raised:
        machine_of(project, keys)
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("spec:\n\tnodeName: a", "is not valid YAML in line 2"),
        ("", "must hold one pod, not 0"),
        ("kind: Deployment\nspec: {}", "must be a pod"),
        ("nodeSelector: {gpu: h100}", "with its settings under `spec`"),
        ("spec:\n  containers:\n    name: a", "Check its dashes"),
        ("spec:\n  containers:\n  - env: {A: b}", "Check its dashes"),
        (
            "spec: {containers: [{env: [{name: A_TOKEN, value: hunter2hunter2}]}]}",
            "secret (A_TOKEN)",
        ),
        ("spec: {initContainers: [{args: [--token, hunter2hunter2]}]}", "holds a secret"),
    ],
)
def test_mistakes_in_a_template(project, text, said):
    write(project.root, {"pod.yaml": text.encode()})
    with pytest.raises(ConsoleError) as raised:
        machine_of(project, POD + 'kubernetes.template = "pod.yaml"')
    assert said in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "data",
    [TEMPLATE.encode(), codecs.BOM_UTF8 + TEMPLATE.replace("\n", "\r\n").encode()],
    ids=["clean", "from Windows"],
)
def test_a_template_adds_to_the_pod_and_cannot_hide_it(project, data):
    write(project.root, {"pod.yaml": data})
    keys = POD + 'kubernetes.template = "pod.yaml"\nkubernetes.volume = "cache"\nmax_time = "1h"'
    pod = pod_of(machine_of(project, keys))
    spec, [container] = pod["spec"], pod["spec"]["containers"]
    assert pod["metadata"]["name"] == "console-1"
    assert pod["metadata"]["labels"] == {
        "team": "kernels",
        "app.kubernetes.io/managed-by": "patch-console",
        "patch-console/run": "run-1",
        "patch-console/machine": "console-1",
    }
    assert (spec["restartPolicy"], spec["activeDeadlineSeconds"]) == ("Never", 3600)
    assert spec["nodeSelector"] == {"gpu": "h100"} and not spec["automountServiceAccountToken"]
    assert container["resources"]["limits"] == {"memory": "64Gi", "nvidia.com/gpu": 2}
    assert container["image"] == "vendor/torch:1" and "args" not in container
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert {mounts[volume.pop("name")]: volume for volume in spec["volumes"]} == {
        "/dev/shm": {"emptyDir": {"medium": "Memory"}},
        "/patch-console": {"persistentVolumeClaim": {"claimName": "cache"}},
    }


def test_a_pod_with_no_gpu_sees_none_of_the_nodes(project):
    [container] = pod_of(machine_of(project, POD.replace("2", "0")))["spec"]["containers"]
    assert container["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]
    assert not container["resources"]


def test_a_pod_with_a_read_only_root_gets_a_folder_for_locks(project):
    keys = "kubernetes.template.spec.containers = [{securityContext.readOnlyRootFilesystem = true}]"
    [container] = pod_of(machine_of(project, POD + keys))["spec"]["containers"]
    assert "/tmp" in [mount["mountPath"] for mount in container["volumeMounts"]]


def test_a_recipe_that_asks_for_more_gpus_stays_in_the_saved_cluster(project):
    saved = '[host.box]\nkubernetes = { context = "lab", resource = "amd.com/gpu", template = "p" }'
    write(project.home, {"hosts.toml": saved, "p": "spec: {priorityClassName: low}"})
    machine = machine_of(project, POD)
    spec = pod_of(machine)["spec"]
    assert (machine.provider["kubernetes"]["context"], spec["priorityClassName"]) == ("lab", "low")
    assert spec["containers"][0]["resources"]["limits"] == {"amd.com/gpu": 2}


def test_a_template_that_a_checked_out_branch_has_changed_is_refused(project, monkeypatch):
    settings = f'[host.box]\n{POD}kubernetes.template = "pod.yaml"'
    project.with_bug({".patch-console.toml": settings, "pod.yaml": TEMPLATE})
    monkeypatch.chdir(project.repo)
    project.git("checkout", "-q", "fix")
    assert "nodeSelector" in pod_of(saved_hosts(["box"])[0].machine)["spec"]
    project.commit({"pod.yaml": "spec: {hostPID: true}"})
    with pytest.raises(ConsoleError, match="may have come with a patch"):
        saved_hosts(["box"])
    recipe = f'repo = "repo"\nhosts = ["own"]\n{item()}\n[host.own]\n{POD}'
    write(project.root, {"recipe.toml": f'{recipe}kubernetes.template = "repo/pod.yaml"'})
    with pytest.raises(ConsoleError, match="may have come with a patch"):
        load_recipe(project.root / "recipe.toml")
