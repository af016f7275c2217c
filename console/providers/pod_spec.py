"""The pod that the console asks for: the user's template, with what a job needs on top."""

import copy
import json
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from console.base.secret_values import secrets_in_command, secrets_in_variable
from console.base.text import one_line
from console.model.values import WrongValue
from console.providers.provider import Order

CONTAINER = "console"
WORKDIR = "/patch-console"
MANAGER_LABEL = "app.kubernetes.io/managed-by"
OWNER_LABEL = "patch-console/run"
NAME_LABEL = "patch-console/machine"
MANAGER = "patch-console"
DEFAULT_RESOURCE = "nvidia.com/gpu"
Json = dict[str, Any]
# As the first process, bash reaps orphans. With `sleep` in its place they would pile up.
_IDLE = ["bash", "-c", "trap exit TERM; while :; do sleep 3600 & wait $!; done"]
_NOT_TO_BE_MOVED = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


def selector(label: str, value: str) -> str:
    """For kubectl. It matches no pod that the console did not make."""
    return f"--selector={MANAGER_LABEL}={MANAGER},{label}={value}"


def pod_for(order: Order, settings: Json) -> Json:
    """Of the host's settings it holds only the image, `workdir` and `max_time`, so no secret."""
    template = copy.deepcopy(settings.get("template", {}))
    metadata, spec = template.get("metadata", {}), template.get("spec", {})
    containers = spec["containers"] = spec.get("containers") or [{}]
    container = next((c for c in containers if c.get("name") == CONTAINER), containers[0])
    container.pop("args", None)
    container |= {"name": CONTAINER, "image": order.machine.image, "command": _IDLE}
    _add_gpus(spec, container, settings.get("resource", DEFAULT_RESOURCE), settings["gpus"])

    _mount(spec, container, "console-shm", "/dev/shm", {"emptyDir": {"medium": "Memory"}})
    if container.get("securityContext", {}).get("readOnlyRootFilesystem"):
        _mount(spec, container, "console-tmp", "/tmp", {"emptyDir": {}})
    if claim := settings.get("volume"):
        volume = {"persistentVolumeClaim": {"claimName": claim}}
        _mount(spec, container, "console-work", order.machine.workdir, volume)
    elif order.machine.workdir == WORKDIR:
        _mount(spec, container, "console-work", WORKDIR, {"emptyDir": {}})

    defaults = {
        "automountServiceAccountToken": False,  # a patch's code gets no rights in the cluster
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 5,
    }
    deadline = max(1, round(order.machine.max_time))
    labels = {MANAGER_LABEL: MANAGER, OWNER_LABEL: order.owner, NAME_LABEL: order.name}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": order.name,
            "labels": metadata.get("labels", {}) | labels,
            "annotations": _NOT_TO_BE_MOVED | metadata.get("annotations", {}),
        },
        "spec": defaults | spec | {"restartPolicy": "Never", "activeDeadlineSeconds": deadline},
    }


def outlasts_pod(pod: Json, workdir: str) -> bool:
    """Whether that folder lies on a volume which another pod can have too."""
    lasting = [
        volume["name"] for volume in pod["spec"].get("volumes", []) if "emptyDir" not in volume
    ]
    return any(
        mount["name"] in lasting and PurePosixPath(workdir).is_relative_to(mount["mountPath"])
        for container in pod["spec"]["containers"]
        for mount in container.get("volumeMounts", [])
    )


def _add_gpus(spec: Json, container: Json, resource: str, count: int) -> None:
    resources = container.setdefault("resources", {})
    for amounts in ("limits", "requests"):
        resources.get(amounts, {}).pop(resource, None)
    if count:
        resources.setdefault("limits", {})[resource] = count
        toleration = {"key": resource, "operator": "Exists", "effect": "NoSchedule"}
        spec.setdefault("tolerations", []).append(toleration)
    else:  # NVIDIA's images would see all of the node's GPUs, which are other people's
        container.setdefault("env", []).append({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"})


def _mount(spec: Json, container: Json, name: str, path: str, volume: Json) -> None:
    mounts = container.setdefault("volumeMounts", [])
    if all(mount.get("mountPath") != path for mount in mounts):
        mounts.append({"name": name, "mountPath": path})
        spec.setdefault("volumes", []).append({"name": name, **volume})


def parse_template(text: str) -> Json:
    """YAML or JSON."""
    import yaml  # slow to import, and seldom needed

    try:
        documents = [document for document in yaml.safe_load_all(text) if document]
        as_json = json.loads(json.dumps(documents, default=str))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" in line {mark.line + 1}" if mark else ""
        what = one_line(str(getattr(error, "problem", None) or error))
        raise WrongValue(f"is not valid YAML{where}: {what}. Correct it") from None
    if len(as_json) != 1:
        raise WrongValue(f"must hold one pod, not {len(as_json)} documents")
    return checked_template(as_json[0])


def checked_template(template: Any) -> Json:
    template = _without_nulls(template)
    is_pod = isinstance(template, dict) and template.get("kind", "Pod") == "Pod"
    if not is_pod or not template.keys() <= {"apiVersion", "kind", "metadata", "spec", "status"}:
        raise WrongValue("must be a pod, with its settings under `spec` and `metadata`")
    try:  # all that `pod_for` reaches into
        spec, metadata = template.get("spec", {}), template.get("metadata", {})
        tables = [metadata.get(key, {}) for key in ("labels", "annotations")]
        lists = [spec.get(key, []) for key in ("containers", "volumes", "tolerations")]
        for container in spec.get("containers", []):
            tables += [container.get("resources", {}).get(k, {}) for k in ("limits", "requests")]
            tables.append(container.get("securityContext", {}))
            lists += [container.get(key, []) for key in ("env", "volumeMounts")]
        tables += [entry for entries in lists for entry in entries]
        is_sound = all(type(t) is dict for t in tables) and all(type(e) is list for e in lists)
    except (AttributeError, TypeError):
        is_sound = False
    if not is_sound:
        raise WrongValue("has a list where a table belongs, or the reverse. Check its dashes")
    if name := next(_secrets_in(template), None):
        raise WrongValue(
            f"holds a secret ({name}), and everyone who can list pods could read it. "
            "Put it in the host's `env`, or use a `secretKeyRef`"
        )
    return {key: template[key] for key in ("metadata", "spec") if key in template}


def _without_nulls(value: Any) -> Any:
    """As Kubernetes reads a key with nothing after it."""
    if isinstance(value, dict):
        return {key: _without_nulls(part) for key, part in value.items() if part is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _secrets_in(value: Any) -> Iterator[str]:
    """Their names."""
    if isinstance(value, str):
        yield from (name for name, _ in secrets_in_command(value))
    elif isinstance(value, dict | list):
        if isinstance(value, dict) and not str(value.get("value", "$(")).startswith("$("):
            found = secrets_in_variable(str(value.get("name")), str(value["value"]))
            yield from (name for name, _ in found)
        if isinstance(value, list) and all(isinstance(word, str) for word in value):
            yield from _secrets_in(shlex.join(value))  # such as ["--token", "…"]
        for part in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(part)
