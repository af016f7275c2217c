"""Verifies host keys as OpenSSH does. paramiko cannot read many real known_hosts files."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import paramiko

from console.hosts.link import NeedsOpenSSH, Prompter, Untrusted
from console.hosts.ssh.config import SshConfig


class _Entry(NamedTuple):
    """A line of a known_hosts file."""

    file: Path
    marker: str  # @revoked, @cert-authority, or none
    key_type: str
    key: str


class KnownHost:
    """A changed or revoked key is always refused, whatever the user's settings say."""

    def __init__(self, config: SshConfig) -> None:
        self._config = config
        alias = config.get("hostkeyalias")
        bare_name = alias or config.hostname
        self._name = bare_name
        if config.port != 22 and not alias:
            self._name = f"[{bare_name}]:{config.port}"
        self._entries = self._look_up(self._name)
        self._own_keys = [entry for entry in self._entries if not entry.marker]
        if not self._own_keys and self._name != bare_name:  # OpenSSH then tries without the port
            self._entries += self._look_up(bare_name)

    @property
    def key_types(self) -> list[str]:
        return [entry.key_type for entry in self._entries if not entry.marker]

    def verify(self, key: paramiko.PKey, prompter: Prompter) -> None:
        config = self._config
        about = f"{key.get_name()} key {key.fingerprint}"
        markers = {entry.marker for entry in self._entries if entry.key == key.get_base64()}
        if "@revoked" in markers:
            raise Untrusted(
                f"The host key of {self._name} is revoked ({about}). Ask the host's administrator."
            )
        if config.get("revokedhostkeys") or config.get("knownhostscommand"):
            raise NeedsOpenSSH("RevokedHostKeys and KnownHostsCommand need OpenSSH")
        if "" in markers:
            return
        if any(entry.marker == "@cert-authority" for entry in self._entries):
            raise NeedsOpenSSH("a host certificate needs OpenSSH")
        if self._own_keys:
            file = self._own_keys[0].file
            raise Untrusted(
                f"The host key of {self._name} has changed: it now offers the {about}, "
                f"which {file} lacks. If the administrator confirms it, remove the old one: "
                f"ssh-keygen -R '{self._name}' -f '{file}'"
            )
        policy = config.get("stricthostkeychecking")
        question = f"{self._name} is not a known host. It offers the {about}. Trust it?"
        if policy in ("true", "yes") or (policy == "ask" and not prompter.confirm(question)):
            raise Untrusted(
                f"The host key of {self._name} is unknown ({about}). "
                f"Check it and accept it with `ssh {config.destination}`."
            )
        self._remember(key)

    def _look_up(self, name: str) -> list[_Entry]:
        entries = []
        for setting in ("userknownhostsfile", "globalknownhostsfile"):
            for file in self._config.paths(setting):
                if file.is_file():
                    entries += _entries_in(file, name)
        return entries

    def _remember(self, key: paramiko.PKey) -> None:
        files = self._config.paths("userknownhostsfile")
        if not files:
            return
        file = files[0]
        name = self._name
        if self._config.get("hashknownhosts") == "yes":
            name = paramiko.HostKeys.hash_host(name)
        line = f"{name} {key.get_name()} {key.get_base64()}\n"
        if file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n"):
            line = "\n" + line
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(file, "a") as known_hosts:
            known_hosts.write(line)


def _entries_in(file: Path, name: str) -> list[_Entry]:
    argv = ["ssh-keygen", "-F", name, "-f", str(file)]
    found = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    entries = []
    for line in found.stdout.splitlines():
        words = line.split()
        marker = words.pop(0) if words and words[0].startswith("@") else ""
        if len(words) >= 3 and not line.startswith("#"):
            entries.append(_Entry(file=file, marker=marker, key_type=words[1], key=words[2]))
    return entries
