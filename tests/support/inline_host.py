"""A local host whose worker is a fork of the test's own process.

That spares the starts of an agent and of a worker, which cost more than the rest of a small job.
The plan, the trees, the worker and the reports are the real ones. A host that needs a shell's help
to start goes the usual way.
"""

import contextlib
import functools
import gc
import json
import os
import site
import sys
import sysconfig
import tempfile
import threading
import traceback
from pathlib import Path

from console.hosts.agent_client import secrets_for_host
from console.hosts.bootstrap import library
from console.protocol import entry, layout
from console.run.control.driver import Driver
from console.run.store.jobs import Contact
from console.trees import packs
from console.trees.repository import Repository
from console.worker import main as worker
from console.worker.runners.pytest import pool
from console.worker.workspace import installed
from console.worker.workspace.snapshots import SnapshotStore
from tests.support.library import unpacked_wheels
from tests.support.project import HOST_PYTHON, OTHER_PYTHON

_DRIVE = Driver._drive_through_lost_links
_CACHED_PROPERTIES = [own for own in gc.get_objects() if type(own) is functools.cached_property]


def run_jobs_inline(monkeypatch, process=pool.PytestProcess):
    """`process` stands in for a process of pytest."""

    def drive(driver, follows):
        if follows and _is_plain(driver._masked_job.host):
            _work_in_a_fork(driver, process)
        else:
            _DRIVE(driver, follows)

    monkeypatch.setattr(Driver, "_drive_through_lost_links", drive)


def run_jobs_on_an_agent(monkeypatch):
    """A batch keeps its order only there, since a worker looks for the job ahead of it."""
    monkeypatch.setattr(Driver, "_drive_through_lost_links", _DRIVE)


def _is_plain(host):
    machine, environment = host.machine, host.environment
    needs_more = (
        machine.wrap or machine.image or machine.provider or environment.activate or OTHER_PYTHON
    )
    is_ready = environment.python == HOST_PYTHON and _library_on(host).exists()
    return machine.is_local and is_ready and not needs_more


def _library_on(host):
    return Path(host.machine.workdir, layout.ROOT_NAME, "lib", library().hash)


def _work_in_a_fork(driver, process):
    folder = driver._folder
    folder.save_contact(Contact(is_submitted=True))
    driver._note_dispatched()
    wheels = Path(f"{_library_on(driver._masked_job.host)}-wheels")
    if driver._masked_job.has_packages:
        with contextlib.suppress(FileExistsError):
            wheels.symlink_to(unpacked_wheels())
    if (pid := os.fork()) == 0:
        try:
            _forget_other_threads()
            _work(driver, process)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    assert folder.done.exists(), "the worker died, which only a real agent would mend"
    folder.save_contact(Contact(is_submitted=True, is_complete=True))


def _forget_other_threads():
    """One of them may wait for a pipe to close, or have held a lock at the moment of the fork."""
    gc.freeze()
    nothing = os.open(os.devnull, os.O_RDWR)
    for fd in map(int, os.listdir("/proc/self/fd")):
        if fd > 2 and fd != nothing:
            os.dup2(nothing, fd, inheritable=False)
    for cached in _CACHED_PROPERTIES:
        cached.lock = threading.RLock()  # Python 3.11 has one for all instances


def _work(driver, process):
    job = driver._masked_job
    _become(job.host, secrets_for_host(job, driver._secrets()))
    _ship(Repository(driver._source), job)
    sys.stderr, pool.PytestProcess = sys.__stderr__, process
    worker._guard(driver._folder, lambda: worker._work(driver._folder))


def _become(host, secrets):
    """Leaves this process as `hosts/bootstrap.py` would have started it."""
    python = Path(HOST_PYTHON)
    os.environ.update(secrets.unmask(host.environment.env))
    os.environ["PATH"] = f"{python.parent}:{os.environ['PATH']}"
    os.environ[entry.SECRETS_VARIABLE] = json.dumps(secrets.by_mask)
    standard = sysconfig.get_path("stdlib")
    sys.executable, sys.prefix = HOST_PYTHON, str(python.parents[1])
    site.PREFIXES[:] = [sys.prefix]
    sysconfig.get_config_vars().update(base=sys.prefix, platbase=sys.prefix)
    assert all(folder.is_relative_to(sys.prefix) for folder in installed.writable_folders())
    sys.path[:] = [
        *filter(None, os.environ.get("PYTHONPATH", "").split(":")),
        *(standard, f"{standard}/lib-dynload"),
        *site.getsitepackages(),
    ]
    entry.LIBRARY = layout.LIBRARY = str(_library_on(host))


def _ship(git, job):
    store = SnapshotStore(layout.WorkFolder().store(job.project))
    if lacking := sorted(set(job.commits()).difference(store.commits())):
        store.create(job.object_format)
        with tempfile.NamedTemporaryFile() as pack:
            pack.writelines(packs.pack(git, lacking, receiver_has=[]))
            pack.flush()
            store.receive(Path(pack.name), packs.parents_of(git, lacking))
