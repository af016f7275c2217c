"""A stand-in for kubectl, on a node with two GPUs. Its words are those in tests/data/kubectl.json.

A pod is a folder in $FAKE_CLUSTER. Its commands run in bubblewrap, with a work folder of its own.
"""

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

CLUSTER = Path(os.environ["FAKE_CLUSTER"])
RECORDED = json.loads((Path(__file__).parents[1] / "data/kubectl.json").read_text())
END = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
OPTIONS = dict(word[2:].partition("=")[::2] for word in sys.argv[1:END] if word.startswith("--"))
WORDS = [word for word in sys.argv[1:END] if not word.startswith("--")]
CONTEXT = OPTIONS.get("context") or (CLUSTER / "context").read_text()
PODS = CLUSTER / "contexts" / CONTEXT
GPU = "nvidia.com/gpu"


def fail(error, name=""):
    sys.exit(RECORDED["errors"][error].replace("console-0000000000", name).strip())


def spec_of(pod):
    return json.loads((pod / "pod.json").read_text())


def gpus_of(spec):
    return spec["spec"]["containers"][0].get("resources", {}).get("limits", {}).get(GPU, 0)


def state_of(pod):
    spec, marked = spec_of(pod), pod / "state"
    by_image = {"localhost/absent:1": "unpullable", "localhost/pause:1": "without bash"}
    if not marked.exists():
        used = sum(gpus_of(spec_of(other.parent)) for other in PODS.glob("*/state"))
        if used + gpus_of(spec) > 2:
            return "unschedulable"
        marked.write_text(by_image.get(spec["spec"]["containers"][0]["image"], "running"))
    if time.time() - marked.stat().st_mtime > spec["spec"].get("activeDeadlineSeconds", 1e9):
        end(pod, "expired")
    return marked.read_text()


def end(pod, state):
    def is_own(folder):
        with contextlib.suppress(OSError):
            return f"FAKE_POD={pod}\0".encode() in (folder / "environ").read_bytes()

    (pod / "state").write_text(state)
    while pids := [int(own.name) for own in filter(is_own, Path("/proc").glob("[0-9]*"))]:
        for number in (19, 9):  # all at once, as in a container: none sees another die
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)


def chosen():
    wanted = dict(pair.split("=") for pair in OPTIONS.get("selector", "").split(",") if pair)
    return [
        pod
        for pod in sorted(PODS.iterdir())
        if wanted.items() <= spec_of(pod)["metadata"].get("labels", {}).items()
        if WORDS[2:] in ([], [pod.name])
    ]


def described(pod):
    spec, recorded = spec_of(pod), RECORDED["pods"][state_of(pod)]
    spec["metadata"] |= recorded["metadata"]
    spec["spec"]["nodeName"] = "node-1"
    own = pod / "status.json"
    return spec | {"status": json.loads(own.read_text()) if own.exists() else recorded["status"]}


def create():
    spec = json.load(sys.stdin)
    name = spec["metadata"]["name"]
    if "raw" in OPTIONS:
        return end(PODS / name, "evicted")
    if (CLUSTER / "next error").exists():
        sys.exit((CLUSTER / "next error").rename(CLUSTER / "last error").read_text())
    used = sum(gpus_of(spec_of(pod)) for pod in PODS.iterdir())
    if (CLUSTER / "quota").exists() and used + gpus_of(spec) > 1:
        fail("quota", name)
    (PODS / name / "work").mkdir(parents=True)
    return (PODS / name / "pod.json").write_text(json.dumps(spec))


def execute(lock):
    pod = PODS / WORDS[1]
    if not pod.exists() or state_of(pod) != "running":
        fail("absent", pod.name)
    has_volume = "persistentVolumeClaim" in json.dumps(spec_of(pod))
    work = ["--bind", CLUSTER / "volume" if has_volume else pod / "work", CLUSTER / "workdir"]
    env = {"PATH": "/usr/bin:/bin", "HOME": str(pod), "HOSTNAME": pod.name, "FAKE_POD": str(pod)}
    command = [shutil.which("bwrap"), "--dev-bind", "/", "/", *work, *sys.argv[END + 1 :]]
    process = subprocess.Popen(command, env=env)
    lock.close()
    while process.poll() is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
        with contextlib.suppress(FileNotFoundError):
            state_of(pod)  # for its deadline
    if process.returncode < 0:
        print(RECORDED["errors"]["killed"], end="", file=sys.stderr)
    sys.exit(137 if process.returncode < 0 else process.returncode)


def main(lock):
    if not PODS.is_dir():
        fail("no context")
    if WORDS[0] == "config":
        clusters = [{"cluster": {"server": (CLUSTER / "server").read_text()}}]
        print(json.dumps({"contexts": [{"name": CONTEXT, "context": {}}], "clusters": clusters}))
    elif (CLUSTER / "logged out").exists():
        fail("logged out")
    elif WORDS[0] == "auth":
        is_denied = (CLUSTER / "only reads").exists() and WORDS[2] not in ("get", "list")
        print("no" if is_denied else "yes")
        sys.exit(is_denied)
    elif WORDS[:2] == ["create", "quota"]:
        (CLUSTER / "quota").touch()
    elif WORDS[0] == "create":
        create()
    elif WORDS[0] == "get":
        print(json.dumps({"items": [] if WORDS[1] == "events" else list(map(described, chosen()))}))
    elif WORDS[0] == "delete":
        for pod in chosen():
            end(pod, "evicted")
            if not (pod / "stuck").exists():
                shutil.rmtree(pod)
    else:
        execute(lock)


with open(CLUSTER / "lock", "w") as held:
    fcntl.flock(held, fcntl.LOCK_EX)
    main(held)
