"""The user's own `kubectl`, held to one cluster and namespace."""

import json
import os
import re
import subprocess
from typing import Any, NamedTuple

from console.base.text import one_line
from console.providers.provider import NoAnswer, ProviderError

CALL_SECONDS = 60
_DENIAL = re.compile(
    r"\((Forbidden|NotFound|BadRequest|Invalid)\)| is invalid|denied (the )?request"
)


class Denied(ProviderError):
    """The cluster has answered, and did not do it. The text is its own."""


class Kubectl(NamedTuple):
    """A later console must find a pod again, whatever the current context is by then."""

    config: str  # as in KUBECONFIG
    context: str
    namespace: str
    server: str = ""  # to which the context led

    @classmethod
    def pinned(cls, context: str, namespace: str) -> "Kubectl":
        """What is left empty comes from the user's settings as they are now."""
        paths = filter(None, os.environ.get("KUBECONFIG", "").split(os.pathsep))
        loose = cls(os.pathsep.join(map(os.path.abspath, paths)), context, namespace)
        try:
            settings = loose.json("config", "view", "--minify")
        except NoAnswer as error:
            if "KUBERNETES_SERVICE_HOST" in os.environ and not context:
                return loose  # in a pod, kubectl takes its service account
            raise ProviderError(
                f"kubectl knows no such cluster: {error}. Choose one of "
                "`kubectl config get-contexts` with `kubernetes.context`, or set KUBECONFIG."
            ) from None
        [found] = settings["contexts"]
        namespace = namespace or found["context"].get("namespace") or "default"
        return cls(loose.config, found["name"], namespace, _server_in(settings))

    def require_same_server(self) -> None:
        """Another cluster's not having a pod says nothing."""
        if self.server and _server_in(self.json("config", "view", "--minify")) != self.server:
            raise NoAnswer(f"The context {self.context} no longer leads to {self.server}")

    def __str__(self) -> str:
        namespace = f"the namespace {self.namespace}" if self.namespace else "this pod's namespace"
        return f"{namespace} (context {self.context})" if self.context else namespace

    def command(self, *arguments: str) -> list[str]:
        chosen = {"context": self.context, "namespace": self.namespace}
        options = [f"--{name}={value}" for name, value in chosen.items() if value]
        return ["env", f"KUBECONFIG={self.config}", "kubectl", *options, *arguments]

    def call(self, *arguments: str, stdin: str = "") -> str:
        done = self._run(arguments, stdin)
        if done.returncode:
            raise _failure(done)
        return done.stdout

    def json(self, *arguments: str) -> Any:
        return json.loads(self.call(*arguments, "--output=json"))

    def may(self, verb: str, resource: str) -> bool:
        kind, _, part = resource.partition("/")
        done = self._run(("auth", "can-i", verb, kind, f"--subresource={part}"))
        if not done.stdout.startswith(("yes", "no")):
            raise _failure(done)
        return done.stdout.startswith("yes")

    def _run(self, arguments: tuple[str, ...], stdin: str = "") -> subprocess.CompletedProcess[str]:
        try:
            done = subprocess.run(
                self.command(*arguments),
                input=stdin,
                capture_output=True,
                errors="replace",
                timeout=CALL_SECONDS,
                start_new_session=True,  # Ctrl-C must not cut it short
            )
        except subprocess.TimeoutExpired:
            raise NoAnswer(f"kubectl gave no answer in {CALL_SECONDS} s") from None
        if done.returncode == 127:
            raise ProviderError("kubectl was not found on this machine. Install it.")
        return done


def _server_in(settings: Any) -> str:
    return "".join(entry["cluster"].get("server", "") for entry in settings.get("clusters") or [])


def _failure(done: subprocess.CompletedProcess[str]) -> ProviderError:
    lines = [line for line in done.stderr.splitlines() if not line.startswith(("E0", "E1", "Warn"))]
    said = one_line(" ".join(lines)).rstrip(".") or f"kubectl exited with code {done.returncode}"
    if _DENIAL.search(said):
        return Denied(said.rpartition('"STDIN": ')[2])
    return NoAnswer(said)
