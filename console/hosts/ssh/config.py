"""SSH settings as `ssh -G` resolves them, so that ssh_config is never parsed here."""

import getpass
import os
import re
import socket
import subprocess
from pathlib import Path

from console.hosts.link import Refused

DEFAULT_CONNECT_SECONDS = 20.0


def ssh_command(config_file: str) -> list[str]:
    return ["ssh", "-F", config_file] if config_file else ["ssh"]


class SshConfig:
    """The settings for one destination. Keys are in lower case, as `ssh -G` prints them."""

    def __init__(self, destination: str, config_file: str) -> None:
        self.destination = destination
        self.file = config_file
        try:
            done = subprocess.run(
                [*ssh_command(config_file), "-G", "--", destination],
                capture_output=True,
                text=True,
                stdin=subprocess.DEVNULL,
            )
        except FileNotFoundError:
            raise Refused("ssh was not found on this machine. Install OpenSSH's client.") from None
        if done.returncode:
            raise Refused(
                f"ssh cannot read its settings: {done.stderr.strip()}. "
                "Check `ssh` and `ssh_config`."
            )
        self._values: dict[str, list[str]] = {}
        for line in done.stdout.splitlines():
            key, _, value = line.partition(" ")
            self._values.setdefault(key, []).append(value)
        self.hostname = self.get("hostname")
        self.user = self.get("user")
        self.port = int(self.get("port"))

    def has(self, key: str) -> bool:
        return key in self._values

    def get(self, key: str) -> str:
        value = self._values.get(key, [""])[0]
        return "" if value == "none" else value

    @property
    def connect_timeout(self) -> float:
        return float(self.get("connecttimeout") or 0) or DEFAULT_CONNECT_SECONDS

    def expand(self, text: str) -> str:
        """Fills in tokens such as %h."""
        tokens = {
            "%": "%",
            "h": self.hostname,
            "p": str(self.port),
            "r": self.user,
            "n": self.destination.rpartition("@")[2],
            "d": str(Path.home()),
            "u": getpass.getuser(),
            "i": str(os.getuid()),
            "l": socket.gethostname(),
            "L": socket.gethostname().partition(".")[0],
            "k": self.get("hostkeyalias") or self.hostname,
        }
        return re.sub(r"%(.)", lambda found: tokens.get(found[1], found[0]), text)

    def paths(self, key: str) -> list[Path]:
        values = [value for value in self._values.get(key, []) if value != "none"]
        if key.endswith("knownhostsfile"):  # on one line, with their quotes lost
            values = [path for value in values for path in re.split(r" (?=[/~])", value)]
        return [Path(os.path.expandvars(self.expand(value))).expanduser() for value in values]

    def has_live_master(self) -> bool:
        if not self.get("controlpath"):
            return False
        check = [*ssh_command(self.file), "-O", "check", "--", self.destination]
        return subprocess.run(check, capture_output=True, stdin=subprocess.DEVNULL).returncode == 0

    def jump(self) -> "SshConfig | None":
        """The last hop before this host, which in turn knows the hops before it."""
        if not self.get("proxyjump"):
            return None
        earlier, _, last = self.expand(self.get("proxyjump")).rpartition(",")
        last = re.sub(r"\[([\d.]+)\]", r"\1", last)
        if re.search(r":\d+$", last) and "://" not in last:  # only as a URL can it have a port
            last = f"ssh://{last}"
        hop = SshConfig(last, self.file)
        if earlier:
            hop._values["proxyjump"] = [earlier]
        return hop
