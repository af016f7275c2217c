"""A pod of the host's image, through the user's `kubectl`."""

import contextlib
import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from console.base.files import read_json, write_json, write_whole
from console.base.text import listed
from console.model import values
from console.model.job import Machine
from console.model.values import Key, ValueType, WrongValue
from console.providers import pod_spec
from console.providers.kubectl import Denied, Kubectl
from console.providers.pod_spec import CONTAINER, NAME_LABEL, OWNER_LABEL, Json, selector
from console.providers.provider import (
    Exhausted,
    HostTable,
    Lost,
    NoAnswer,
    Order,
    Provider,
    ProviderError,
    Ready,
    Waiting,
)

TROUBLE_SECONDS = 15  # for trouble that may pass. A node pulls a second time after 10 s
QUOTA_SECONDS = 10  # a quota may still count a pod that has just gone
DELETE_SECONDS = 40  # a template may allow it Kubernetes's usual 30 s to end
_RIGHTS = ["create pods", "get pods", "list pods", "delete pods", "create pods/exec"]
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError")
_WRONG_IMAGE = ("InvalidImageName", "ErrImageNeverPull")
_ABOUT_VOLUME = (
    "`kubernetes.volume` is mounted at `workdir`. Use it with one user only, "
    "and let that user write there, as with `fsGroup` in the template."
)
_TEMPLATE = ValueType(
    lambda value: value if isinstance(value, dict) else values.WORD.read(value),
    {"type": ["string", "object"]},
)
_KEYS = {
    "gpus": values.number(0, 1024),
    "context": values.NAME,
    "namespace": values.NAME,
    "resource": values.NAME,
    "volume": values.NAME,
    "template": _TEMPLATE,
}


def _read_table(table: Any) -> Json:
    if not isinstance(table, dict):
        raise WrongValue("must be a table, such as { gpus = 1 }")
    read = {}
    for name, value in table.items():
        if name not in _KEYS:
            raise WrongValue(f"has no key {name!r}. Choose from: {', '.join(_KEYS)}")
        try:
            read[name] = _KEYS[name].read(value)
        except WrongValue as wrong:
            raise WrongValue(f"has {name}, which {wrong}") from None
    return read


_SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "properties": {name: value_type.schema for name, value_type in _KEYS.items()},
}


class Kubernetes(Provider):
    """`cluster.json` says where the pod is. With `asked` it may exist, and with `made` it once did.

    A pod is always found by its labels, so another's of the same name is never touched.
    """

    key = "kubernetes"
    keys = {
        "kubernetes": Key(
            ValueType(_read_table, _SCHEMA),
            "Run `image` in a [Kubernetes pod](../how-to/use-containers-and-clouds.md). "
            f"A table with any of the keys {', '.join(f'`{name}`' for name in _KEYS)}.",
        )
    }
    noun = "pod"
    runs_image = True
    serves_one_shard = True

    def __init__(self, order: Order) -> None:
        super().__init__(order)
        self._own: Json = self.settings[self.key]
        self._cluster_file = order.folder / "cluster.json"
        self._asked = order.folder / "asked"
        self._made = order.folder / "made"
        self._first_seen: dict[str, float] = {}  # each trouble that may pass
        self._has_rights = False

    @classmethod
    def read(cls, host: HostTable) -> None:
        settings = host.values
        own = settings["provider"][cls.key] = {"gpus": 1} | settings["provider"][cls.key]
        if "image" not in settings:
            host.complain('kubernetes needs image, as in image = "pytorch/pytorch".')
        if settings["ssh"] not in ("", "local"):
            host.complain("a pod is reached with this machine's kubectl. Leave ssh out.")
        settings["ssh"] = ""
        if not settings.setdefault("workdir", pod_spec.WORKDIR).startswith("/"):
            host.complain("workdir is a path in the pod, so start it with a slash.")
        template = own.pop("template", None)
        try:
            if isinstance(template, dict):
                own["template"] = pod_spec.checked_template(template)
            elif template:
                text = host.read_file("kubernetes.template", template, "pod template")
                own["template"] = {} if text is None else pod_spec.parse_template(text)
        except WrongValue as wrong:
            name = "" if isinstance(template, dict) else f" {template}"
            host.complain(f"the pod template{name} {wrong}.")

    @classmethod
    def check(cls, machine: Machine) -> str:
        kubectl = _pinned(machine.provider[cls.key])
        _require_rights(kubectl)
        return f"as a pod in {kubectl}"

    def advance(self) -> Ready | Waiting:
        if not self._cluster_file.exists():
            write_json(self._cluster_file, _pinned(self._own), durable=True)
        pod = self._pod() if self._asked.exists() else None
        if pod is None and not self._made.exists():
            if waiting := self._create():
                return waiting
            pod = self._pod()
        self._made.touch()
        if pod is None:
            raise Lost(f"Pod {self.order.name} was deleted")
        return self._state_of(pod)

    def give_back(self, tell: Callable[[str], None]) -> str | None:
        """It waits, since a pod that still runs holds its GPUs, and may write to the volume."""
        if not self._asked.exists():
            return None
        name, deadline = self.order.name, time.monotonic() + DELETE_SECONDS
        self._kubectl.call("delete", "pods", selector(NAME_LABEL, name), "--wait=false")
        while (pod := self._pod()) and time.monotonic() < deadline:
            time.sleep(0.2)
        stuck = (
            f"Pod {name} is deleted, but has not ended in {DELETE_SECONDS} s. Its node may be down."
        )
        if pod and pod_spec.outlasts_pod(pod, self.order.machine.workdir):
            raise ProviderError(f"{stuck} It may still be writing to the volume.")
        self._made.unlink(missing_ok=True)
        self._asked.unlink()
        return f"{stuck} The cluster removes it when it can." if pod else None

    @property
    def _kubectl(self) -> Kubectl:
        return Kubectl(*read_json(self._cluster_file))

    def _pod(self) -> Json | None:
        if pods := self._pods(NAME_LABEL, self.order.name):
            return pods[0]
        self._kubectl.require_same_server()
        return None

    def _pods(self, label: str, value: str) -> list[Json]:
        pods: list[Json] = self._kubectl.json("get", "pods", selector(label, value))["items"]
        return pods

    def _has_lasted(self, trouble: str, seconds: float) -> bool:
        now = time.monotonic()
        return now - self._first_seen.setdefault(trouble, now) >= seconds

    def _create(self) -> Waiting | None:
        kubectl = self._kubectl
        if not self._has_rights:  # a pod that cannot be deleted must not be made
            _require_rights(kubectl)
            self._has_rights = True
        pod = pod_spec.pod_for(self.order, self._own)
        write_whole(self._asked, b"", durable=True)
        try:
            kubectl.call("create", "--filename=-", stdin=json.dumps(pod))
        except Denied as denied:
            self._asked.unlink()
            return self._after_denial(str(denied).rpartition("is forbidden: ")[2])
        self._made.touch()
        return None

    def _after_denial(self, said: str) -> Waiting:
        kubectl = self._kubectl
        if not said.startswith("exceeded quota"):
            advice = "`kubernetes.template` can add what the cluster requires."
            if said.startswith("namespaces "):
                advice = "Check `kubernetes.namespace`."
            raise ProviderError(f"Kubernetes refused the pod in {kubectl}: {said}. {advice}")
        if self._pods(OWNER_LABEL, self.order.owner):
            self._first_seen.pop("quota", None)
            return Waiting(f"waiting for another of this run's pods to end: {said}")
        if not self._has_lasted("quota", QUOTA_SECONDS):
            return Waiting(f"waiting for the quota: {said}")
        raise ProviderError(
            f"The pod does not fit the quota of {kubectl}: {said}. "
            "Ask for fewer `gpus`, end other pods there, or have the quota raised."
        )

    def _state_of(self, pod: Json) -> Ready | Waiting:
        name, status = self.order.name, pod.get("status", {})
        statuses = status.get("containerStatuses", [])
        own: Json = next((entry for entry in statuses if entry["name"] == CONTAINER), {})
        ended = own.get("state", {}).get("terminated")
        has_ended = ended or status.get("phase") in ("Failed", "Succeeded")
        if has_ended or pod["metadata"].get("deletionTimestamp"):
            raise self._why_it_ended(pod, ended or {})
        if "running" in own.get("state", {}):
            command = ["exec", name, f"--container={CONTAINER}", "--stdin"]
            return Ready(
                command=self._kubectl.command(*command, "--"),
                terminal_command=self._kubectl.command(*command, "--tty", "--"),
                image=own.get("imageID", ""),
                node=pod["spec"].get("nodeName", ""),
                gpus=self._own["gpus"],
                advice=_ABOUT_VOLUME if "volume" in self._own else "",
            )
        for entry in [*status.get("initContainerStatuses", []), *statuses]:
            if why := self._trouble_of(entry):
                return Waiting(f"pod {name} is pending: {why}")
        scheduled = _condition(pod, "PodScheduled")
        why = scheduled.get("message", "") if scheduled.get("status") == "False" else self._news()
        absent = re.search(r'persistentvolumeclaim "[^"]*" not found', why)
        if absent and self._has_lasted("volume", TROUBLE_SECONDS):
            raise ProviderError(f"The pod cannot start: {absent[0]}. Check `kubernetes.volume`.")
        return Waiting(f"pod {name} is pending: {why}" if why else f"starting pod {name}")

    def _trouble_of(self, container: Json) -> str:
        """Raises once it is clear that the container will not start."""
        waiting = container.get("state", {}).get("waiting", {})
        reason = waiting.get("reason", "")
        said = str(waiting.get("message") or reason).rstrip(".")
        if reason in _WRONG_IMAGE + _PULL_FAILURES:
            if reason in _WRONG_IMAGE or self._has_lasted("pull", TROUBLE_SECONDS):
                raise ProviderError(
                    f"The image {container['image']} cannot be pulled: {said}. Check its name. "
                    "For a private one, give `imagePullSecrets` in `kubernetes.template`."
                )
            return said
        if reason.startswith("CreateContainer"):
            if self._has_lasted("create", TROUBLE_SECONDS):
                raise ProviderError(f"The pod cannot start: {said}. Check `kubernetes.template`.")
            return said
        return ""

    def _news(self) -> str:
        """Only events tell of a long pull, or of a volume that will not mount."""
        if self._has_lasted("start", 3):
            with contextlib.suppress(ProviderError):  # the user need not have the right to them
                about = f"--field-selector=involvedObject.name={self.order.name}"
                events = self._kubectl.json("get", "events", about)["items"]
                told = [e for e in events if e.get("reason", "").startswith(("Pulling", "Failed"))]
                told.sort(key=lambda event: event.get("lastTimestamp") or "")
                if told and told[-1]["reason"] != "FailedScheduling":
                    return str(told[-1]["message"])
        return ""

    def _why_it_ended(self, pod: Json, container: Json) -> ProviderError:
        name, status = self.order.name, pod.get("status", {})
        if status.get("reason") == "DeadlineExceeded":
            return ProviderError(
                f"Pod {name} reached its `max_time` before its results were copied. "
                "Raise that. After --detach, attach before then."
            )
        if container.get("reason") in ("StartError", "ContainerCannotRun"):
            said = container.get("message", "").rpartition("container process: ")[2]
            return ProviderError(f"The pod could not start: {said}. The image needs bash.")
        if container.get("reason") == "OOMKilled":
            return ProviderError(  # a second try would hide what the patch may have done
                f"Pod {name} ran out of memory. If the tests rightly need more, raise "
                "`resources.limits.memory` in `kubernetes.template`."
            )
        why = _condition(pod, "DisruptionTarget").get("message") or status.get("message")
        if why:
            # A node gives that reason when memory or disk runs short.
            loss = Exhausted if status.get("reason") == "Evicted" else Lost
            return loss(f"Pod {name} was evicted ({why.strip(' .')})")
        if pod["metadata"].get("deletionTimestamp"):
            return Lost(f"Pod {name} was deleted")
        for entry in status.get("initContainerStatuses", []):
            if entry.get("state", {}).get("terminated", {}).get("exitCode"):
                return ProviderError(
                    f"The pod's init container {entry['name']} failed. Check `kubernetes.template`."
                )
        return Exhausted(f"Pod {name} ended with exit code {container.get('exitCode')}")


def _condition(pod: Json, name: str) -> Json:
    conditions = pod.get("status", {}).get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == name), {})


def _pinned(own: Json) -> Kubectl:
    of_template = own.get("template", {}).get("metadata", {}).get("namespace", "")
    return Kubectl.pinned(own.get("context", ""), own.get("namespace", str(of_template)))


def _require_rights(kubectl: Kubectl) -> None:
    try:
        with ThreadPoolExecutor(len(_RIGHTS)) as pool:
            answers = list(pool.map(lambda right: kubectl.may(*right.split()), _RIGHTS))
    except NoAnswer as error:
        raise ProviderError(
            f"kubectl cannot use {kubectl}: {error}. Check that `kubectl get pods` works."
        ) from None
    if lacking := [right for right, has in zip(_RIGHTS, answers, strict=True) if not has]:
        raise ProviderError(
            f"You lack the right to {listed(lacking)} in {kubectl}. "
            "Ask the cluster's administrator, or choose another `kubernetes.namespace`."
        )
