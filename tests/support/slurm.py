"""A one-node Slurm cluster on loopback, with its own settings and munge."""

import os
import socket
import subprocess

from tests.support.needs import lack, need
from tests.support.project import wait_for
from tests.support.sshd import free_port


class Cluster:
    def __init__(self, folder):
        if os.geteuid():
            lack("root, to start slurmd")
        self.config = folder / "slurm.conf"
        self.env = os.environ | {"SLURM_CONF": str(self.config)}
        node = socket.gethostname().partition(".")[0]
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{node}(127.0.0.1)",
            "SlurmUser": "root",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "AuthInfo": f"socket={folder}/munge",
            "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "MpiDefault": "none",
            "GresTypes": "gpu",
            "SelectType": "select/cons_tres",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "ReturnToService": 2,
            "SlurmctldPidFile": folder / "ctld.pid",
            "SlurmdPidFile": folder / "d.pid",
            "MailProg": "/bin/true",
            "NodeName": f"{node} NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:1",
            "PartitionName": "gpu Nodes=ALL Default=YES",
        }
        self.config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        munge = [
            f"--{name}={folder}/munge{end}"
            for name, end in (
                ("socket", ""),
                ("key-file", ".key"),
                ("pid-file", ".pid"),
                ("seed-file", ".seed"),
            )
        ]
        self._daemons = []
        self._start(folder, "munged", "--foreground", "--force", *munge)
        wait_for((folder / "munge").exists)
        self._start(folder, "slurmctld", "-D")
        self._start(folder, "slurmd", "-D")

    def _start(self, folder, name, *arguments):
        with open(folder / f"{name}.log", "w") as log:
            self._daemons.append(
                subprocess.Popen(
                    [need(name), *arguments], env=self.env, stdout=log, stderr=log, cwd=folder
                )
            )

    def ask(self, *command):
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout.strip()

    def close(self):
        self.ask("scancel", "--partition=gpu")
        for daemon in reversed(self._daemons):
            daemon.terminate()
            daemon.wait()
