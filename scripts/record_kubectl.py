"""Records a real cluster's answers, from which the tests' stand-in for kubectl speaks.

Usage: KUBECONFIG=… scripts/record_kubectl.py IMAGE IMAGE_WITHOUT_BASH. It needs an administrator's
rights and a node with two `nvidia.com/gpu`, and it works in a namespace of its own.
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

from console.model.job import Machine
from console.providers import pod_spec
from console.providers.provider import Order

FILE = Path(__file__).parents[1] / "tests/data/kubectl.json"
NAMESPACE = "patch-console-recording"
NAME = "console-0000000000"


def kubectl(*arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    command = ["kubectl", f"--namespace={NAMESPACE}", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def create(image: str, *flags: str, gpus: int = 0, seconds: int = 600) -> str:
    machine = Machine(image=image, workdir=pod_spec.WORKDIR, max_time=seconds)
    pod = pod_spec.pod_for(Order(NAME, "run", machine, Path(), str), {"gpus": gpus})
    return kubectl(*flags, "create", "--filename=-", stdin=json.dumps(pod)).stderr


def pod_once_it_shows(pattern: str) -> dict[str, object]:
    for _ in range(600):
        pod = json.loads(kubectl("get", "pod", NAME, "--output=json").stdout)
        if re.search(pattern, json.dumps(pod["status"])):
            deletion = {"deletionTimestamp": pod["metadata"].get("deletionTimestamp")}
            return {"metadata": deletion, "status": pod["status"]}
        time.sleep(0.1)
    raise SystemExit(f"No pod showed {pattern}.")


def record(image: str, without_bash: str) -> dict[str, object]:
    pods, errors = {}, {}
    states = {
        "unschedulable": (lambda: create(image, gpus=3), "Unschedulable"),
        "unpullable": (lambda: create("localhost/absent:1"), "ErrImagePull"),
        "without bash": (lambda: create(without_bash), "StartError"),
        "expired": (lambda: create(image, seconds=3), "DeadlineExceeded"),
    }
    for state, (make, pattern) in states.items():
        make()
        pods[state] = pod_once_it_shows(pattern)
        kubectl("delete", "pod", NAME)
    create(image)
    pods["running"] = pod_once_it_shows('"running"')
    errors["killed"] = kubectl("exec", NAME, "--", "bash", "-c", "kill -9 $$").stderr
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": NAME}}
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/{NAME}/eviction"
    kubectl("create", "--raw", path, "--filename=-", stdin=json.dumps(eviction))
    pods["evicted"] = pod_once_it_shows("DisruptionTarget")
    kubectl("delete", "pod", NAME)
    errors["absent"] = kubectl("exec", NAME, "--", "true").stderr
    errors["no context"] = kubectl("--context=absent", "config", "view", "--minify").stderr
    errors["logged out"] = kubectl("--token=expired", "get", "pods").stderr
    kubectl("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=1")
    time.sleep(2)
    errors["quota"] = create(image, gpus=2)
    version = json.loads(kubectl("version", "--output=json").stdout)["serverVersion"]["gitVersion"]
    return {"version": version, "pods": pods, "errors": errors}


if __name__ == "__main__":
    kubectl("create", "namespace", NAMESPACE)
    time.sleep(2)  # for its service account
    try:
        FILE.write_text(json.dumps(record(*sys.argv[1:]), indent=1) + "\n")
    finally:
        kubectl("delete", "namespace", NAMESPACE)
