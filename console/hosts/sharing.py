"""One login for many sessions to the same destination."""

import os
import shutil
import subprocess
import tempfile
import threading
from typing import TYPE_CHECKING

from console.hosts.link import Link, NeedsOpenSSH, Prompter, Stream
from console.hosts.ssh.config import SshConfig, ssh_command

if TYPE_CHECKING:
    from console.hosts.ssh.paramiko_link import ParamikoLink

MASTER_SECONDS = 60  # after its last session; it ends by itself if the console is killed


class _Borrowed:
    """A link that its session cannot close."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def open(self) -> Stream:
        return self._link.open()

    def close(self) -> None:
        """`SharedConnection` does."""


class SharedConnection:
    """For any thread. It connects when it is first needed, and again after a loss or a `close`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._link: ParamikoLink | None = None
        self._lack: NeedsOpenSSH | None = None
        self._master: tuple[SshConfig, str] | None = None  # with the folder of its socket

    def paramiko_link(self, config: SshConfig, prompter: Prompter) -> Link:
        from console.hosts.ssh.paramiko_link import ParamikoLink  # slow to import

        with self._lock:
            if self._lack:
                raise self._lack
            if self._link is None or not self._link.is_open:
                self._close_link()
                try:
                    self._link = ParamikoLink(config, prompter)
                except NeedsOpenSSH as lack:
                    self._lack = lack
                    raise
            return _Borrowed(self._link)

    def openssh_options(self, config: SshConfig) -> list[str]:
        """Makes the system's ssh keep a master connection of ours."""
        with self._lock:
            if self._master is None:
                # A socket's path may hold only about 100 characters, and TMPDIR can be longer.
                self._master = config, tempfile.mkdtemp(prefix="patch-console-", dir="/tmp")
            path = f"{self._master[1]}/master"
        return ["ControlMaster=auto", f"ControlPath={path}", f"ControlPersist={MASTER_SECONDS}"]

    def close(self) -> None:
        """It does not wait for a thread that is logging in, which may be waiting for the user."""
        if not self._lock.acquire(blocking=False):
            return
        try:
            self._close_link()
            self._close_master()
        finally:
            self._lock.release()

    def _close_link(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def _close_master(self) -> None:
        if self._master is None:
            return
        (config, folder), self._master = self._master, None
        if os.path.exists(path := f"{folder}/master"):
            stop = [*ssh_command(config.file), "-S", path, "-O", "exit", "--", config.destination]
            subprocess.run(stop, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        shutil.rmtree(folder, ignore_errors=True)
