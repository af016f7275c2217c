"""A stand-in for `docker` and `podman`, after their manuals, and for `srun` with pyxis.

A container is bubblewrap. In it, $FAKE_ENGINE's parent has only what was mounted, and the
environment only what was given. $FAKE_ENGINE/images has each image's digest.
"""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path

STATE = Path(os.environ["FAKE_ENGINE"])
NAME, *ARGUMENTS = sys.argv[1:]
FLAGS = "rm interactive init tty no-container-mount-home no-container-remap-root"
WITH_VALUES = (
    "label hostname shm-size log-driver security-opt user userns group-add gpus device env volume "
    "ipc entrypoint nodes ntasks container-image container-mounts"
)


def parse(words):
    parser = argparse.ArgumentParser(NAME, allow_abbrev=False)
    for flag in FLAGS.split():
        parser.add_argument(f"--{flag}", action="store_true")
    for option in WITH_VALUES.split():
        parser.add_argument(f"--{option}", action="append", default=[])
    parser.add_argument("rest", nargs=argparse.REMAINDER)
    options = parser.parse_args(words)
    with open(STATE / "runs", "a") as runs:
        print(json.dumps({"engine": NAME, **vars(options)}), file=runs)
    return options


def start(mounts, env, command, hostname=()):
    binds = [word for mount in mounts for word in ("--bind", *mount.split(":"))]
    tools = ["--bind", STATE / "tools", STATE / "tools"]
    root = ["--dev-bind", "/", "/", "--tmpfs", STATE.parent, "--chdir", "/", *tools, *binds]
    apart = ["--unshare-pid", "--proc", "/proc", "--unshare-uts", *hostname]
    env |= {"PATH": f"{STATE}/tools:/usr/bin:/bin"}
    os.execve(shutil.which("bwrap"), ["bwrap", *root, *apart, *command], env)


def fail(text, code=1):
    print(text, file=sys.stderr)
    sys.exit(code)


if NAME == "srun":
    given = parse(ARGUMENTS)
    start(given.container_mounts[0].split(","), dict(os.environ), given.rest)
if ARGUMENTS == ["--version"]:
    print({"docker": "Docker version 28.2.2", "podman": "podman version 5.4.2"}[NAME])
elif (STATE / f"{NAME} is down").exists():
    fail("Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is it running?")
elif ARGUMENTS == ["info"]:
    is_rootless = (STATE / "rootless").exists()
    of_docker = " Security Options:\n  seccomp" + "\n  rootless" * is_rootless
    print(of_docker if NAME == "docker" else f"    rootless: {str(is_rootless).lower()}")
elif ARGUMENTS[0] == "pull":
    time.sleep(0.1)
    if not (STATE / "registry" / ARGUMENTS[1]).exists():
        fail(f"Error response from daemon: pull access denied for {ARGUMENTS[1]}")
    shutil.copy(STATE / "registry" / ARGUMENTS[1], STATE / "images")
elif ARGUMENTS[:3] == ["image", "inspect", "--format"]:
    image = STATE / "images" / ARGUMENTS[4]
    if not image.exists():
        fail(f"Error: No such image: {image.name}")
    print(f"{image.name}@sha256:{image.read_text()}" if "Repo" in ARGUMENTS[3] else "sha256:0")
else:
    given = parse(ARGUMENTS[1:])
    if (STATE / "fails from").exists():
        runs = len((STATE / "runs").read_text().splitlines())
        if runs >= int((STATE / "fails from").read_text()):
            fail('docker: could not select device driver "" with capabilities: [[gpu]].', 125)
    variables = dict(variable.split("=", 1) for variable in given.env)
    command = [*given.entrypoint, *given.rest[1:]]
    start(given.volume, variables, command, ["--hostname", *given.hostname])
