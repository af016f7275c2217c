"""A real OpenSSH server on loopback, with keys and a client config of its own."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

PROGRAM = shutil.which("sshd") or shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def make_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return Path(path)


def public(key):
    return " ".join(Path(f"{key}.pub").read_text().split()[:2])


class Sshd:
    def __init__(self, folder, settings=""):
        self.folder, self.port = folder, free_port()
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        self.host_key, self.user_key = make_key(folder / "host_key"), make_key(folder / "user_key")
        self.authority = make_key(folder / "authority")
        self.authorized = folder / "authorized_keys"
        self.authorize(self.user_key)
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"gpu-key {public(self.host_key)}\n")
        subprocess.run(
            [
                "ssh-keygen",
                "-q",
                "-s",
                self.authority,
                "-h",
                "-I",
                "gpu",
                "-n",
                "gpu-key",
                f"{self.host_key}.pub",
            ],
            check=True,
        )
        (folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {self.host_key}
            HostCertificate {self.host_key}-cert.pub
            AuthorizedKeysFile {self.authorized}
            TrustedUserCAKeys {self.authority}.pub
            SetEnv HOME={self.home}
            PidFile none
            StrictModes no
            UsePAM no
            PermitUserRC no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            MaxStartups 100
            {settings}
            """)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.process = subprocess.Popen(
            [PROGRAM, "-D", "-f", folder / "sshd_config", "-E", folder / "log"]
        )
        for _ in range(200):
            try:
                socket.create_connection(("127.0.0.1", self.port)).close()
                break
            except OSError:
                time.sleep(0.05)
        self.config = self.write_config(folder / "ssh_config")

    def authorize(self, key, options=""):
        with open(self.authorized, "a") as file:
            file.write(f"{options} {public(key)}\n".lstrip())

    def entry(self, name="gpu", **changes):
        settings = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "User": getpass.getuser(),
            "HostKeyAlias": "gpu-key",
            "IdentityFile": self.user_key,
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "UserKnownHostsFile": self.known_hosts,
            "GlobalKnownHostsFile": os.devnull,
            "UpdateHostKeys": "no",
        } | changes
        return f"Host {name}\n" + "".join(
            f"  {key} {value}\n" for key, value in settings.items() if value is not None
        )

    def write_config(self, path, more="", **changes):
        """In it, this server is the host `gpu`."""
        path.write_text(self.entry(**changes) + more)
        return path

    def close(self):
        self.process.terminate()
        self.process.wait()
