"""A Kubernetes cluster for one test: the stand-in, or a namespace of its own in a real one."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import gpus
from tests.support.needs import need
from tests.support.project import wait_for


class StandIn:
    image = "localhost/py:1"
    namespace = "default"

    def __init__(self, project):
        need("bwrap")
        self.env, self.folder = project.env, project.root / "cluster"
        self.workdir, self.python = self.folder / "workdir", project.python
        for name in ("workdir", "volume", "contexts/one", "contexts/other"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "context").write_text("one")
        (self.folder / "server").write_text("https://cluster.example")
        script = Path(__file__).with_name("fake_kubectl.py")
        start = f'#!/bin/sh\nexec "{sys.executable}" -IS "{script}" "$@"\n'
        gpus.install(project.root / "bin", "kubectl", start)
        self.env["PATH"] = f"{project.root}/bin:{self.env['PATH']}"
        self.env["FAKE_CLUSTER"] = str(self.folder)
        self.env["KUBECONFIG"] = str(self.folder / "config")

    def host(self, more="", kubernetes="gpus = 1", image=""):
        return (
            f'image = "{image or self.image}"\npython = "{self.python}"\n'
            f'workdir = "{self.workdir}"\nenv.GATE = "{self.workdir}/go"\n'
            f'kubernetes = {{ namespace = "{self.namespace}", {kubernetes} }}\n{more}\n'
        )

    def kubectl(self, *arguments, stdin=None):
        command = ["kubectl", f"--namespace={self.namespace}", *arguments]
        data = json.dumps(stdin) if stdin else ""
        return subprocess.check_output(command, input=data, env=self.env, text=True)

    def pods(self):
        return json.loads(self.kubectl("get", "pods", "--output=json"))["items"]

    def names(self):
        return [pod["metadata"]["name"] for pod in self.pods()]

    def open_gate(self, pod):
        self.kubectl("exec", pod, "--", "touch", f"{self.workdir}/go")

    def evict(self, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/eviction"
        self.kubectl("create", f"--raw={path}", "--filename=-", stdin=eviction)

    def allow_one_gpu(self):
        self.kubectl("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=1")

    def allow_only_reading(self):
        (self.folder / "only reads").touch()

    def close(self):
        self.kubectl("delete", "pods", "--context=one", "--all")


class Real(StandIn):
    """It needs an administrator's rights, and a node with two GPUs that nothing else uses."""

    workdir, python = "/patch-console", "python3"

    def __init__(self, project):
        self.image = os.environ.get("CONSOLE_TEST_IMAGE")
        if not (self.image and os.environ.get("KUBECONFIG")):
            pytest.skip("needs a cluster in KUBECONFIG, and CONSOLE_TEST_IMAGE")
        self.env, self.folder = project.env, project.root
        self._administrator = dict(self.env)
        self.namespace = f"patch-console-test-{os.urandom(4).hex()}"
        self.kubectl("create", "namespace", self.namespace)
        wait_for(lambda: "default" in self.kubectl("get", "serviceaccounts", "--output=name"))

    def allow_one_gpu(self):
        super().allow_one_gpu()
        time.sleep(2)  # until the cluster has counted what is used

    def allow_only_reading(self):
        self.kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods")
        self.kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
        config = json.loads(
            self.kubectl("config", "view", "--minify", "--flatten", "--output=json")
        )
        config["users"][0]["user"]["as"] = "reader"
        (self.folder / "kubeconfig").write_text(json.dumps(config))
        self.env["KUBECONFIG"] = str(self.folder / "kubeconfig")

    def close(self):
        self.env = self._administrator
        self.kubectl("delete", "pods", "--all")
        self.kubectl("delete", "namespace", self.namespace, "--wait=false")
