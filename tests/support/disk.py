"""A small file system that a test can fill."""

import contextlib
import subprocess

import pytest


class Disk:
    def __init__(self, folder, megabytes=24):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("needs the right to mount a tmpfs")
        self.ballast = folder / "ballast"

    def fill(self, leave=0):
        with contextlib.suppress(OSError), open(self.ballast, "ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        with open(self.ballast, "ab") as file:
            file.truncate(max(0, file.tell() - leave))

    def free(self):
        self.ballast.unlink(missing_ok=True)

    def close(self):
        subprocess.run(["umount", "--lazy", self.folder], check=True)
