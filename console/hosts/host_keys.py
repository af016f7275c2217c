"""Verifies host keys as OpenSSH does. paramiko's own reader fails on many real known_hosts files."""

import subprocess
from pathlib import Path

import paramiko

from console.hosts.link import NeedsOpenSSH, Prompter, Refused
from console.hosts.ssh_config import SshConfig


def _matching_lines(name: str, file: Path) -> list[list[str]]:
    if not file.is_file():
        return []
    found = subprocess.run(["ssh-keygen", "-F", name, "-f", file], capture_output=True, text=True, errors="replace")
    return [line.split() for line in found.stdout.splitlines() if line.strip() and not line.startswith("#")]


class KnownHost:
    def __init__(self, config: SshConfig) -> None:
        self._config = config
        bare = config.get("hostkeyalias") or config.hostname
        self._name = bare if config.port == 22 or config.get("hostkeyalias") else f"[{bare}]:{config.port}"
        self._files = config.paths("userknownhostsfile") + config.paths("globalknownhostsfile")
        self._lines = self._look_up(self._name)
        self._portless = self._look_up(bare) if not self._plain(self._lines) and bare != self._name else []

    def _look_up(self, name: str) -> list[tuple[Path, list[str]]]:
        return [(file, line) for file in self._files for line in _matching_lines(name, file) if len(line) >= 3]

    @staticmethod
    def _plain(lines: list[tuple[Path, list[str]]]) -> list[tuple[Path, list[str]]]:
        return [(file, line) for file, line in lines if not line[0].startswith("@")]

    @property
    def key_types(self) -> list[str]:
        return [line[1] for _, line in self._plain(self._lines + self._portless)]

    def verify(self, key: paramiko.PKey, prompter: Prompter) -> None:
        config, text, lines = self._config, key.get_base64(), self._lines + self._portless
        about = f"{key.get_name()} key {key.fingerprint}"
        if any(line[0] == "@revoked" and text in line for _, line in lines):
            raise Refused(f"The host key of {self._name} is revoked ({about}). Ask the host's administrator.")
        if config.get("revokedhostkeys") or config.get("knownhostscommand"):
            raise NeedsOpenSSH("RevokedHostKeys and KnownHostsCommand need OpenSSH")
        if any(line[2] == text for _, line in self._plain(lines)):
            return
        if any(line[0] == "@cert-authority" for _, line in lines):
            raise NeedsOpenSSH("a host certificate needs OpenSSH")
        if known := self._plain(self._lines):
            file = known[0][0]
            raise Refused(
                f"The host key of {self._name} has changed: it now offers the {about}, which {file} lacks. "
                f"If the administrator confirms it, remove the old one: ssh-keygen -R '{self._name}' -f '{file}'"
            )
        policy = config.get("stricthostkeychecking")
        question = f"{self._name} is not a known host. It offers the {about}. Trust it?"
        if policy in ("true", "yes") or (policy == "ask" and not prompter.confirm(question)):
            raise Refused(
                f"The host key of {self._name} is unknown ({about}). "
                f"Check it and accept it with `ssh {config.destination}`."
            )
        self._remember(key)

    def _remember(self, key: paramiko.PKey) -> None:
        name = paramiko.HostKeys.hash_host(self._name) if self._config.get("hashknownhosts") == "yes" else self._name
        for file in self._config.paths("userknownhostsfile")[:1]:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            unfinished = file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n")
            with open(file, "a") as known_hosts:
                known_hosts.write("\n" * unfinished + f"{name} {key.get_name()} {key.get_base64()}\n")
