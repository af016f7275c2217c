import contextlib
import gc

import pytest

from tests.support.disk import Disk
from tests.support.inline_host import run_jobs_inline
from tests.support.needs import need
from tests.support.plain_functions import plain_functions
from tests.support.project import Project
from tests.support.relay import Relay
from tests.support.sshd import PROGRAM, Sshd

gc.set_threshold(100_000)  # as the command does


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path)
    monkeypatch.setenv("CONSOLE_HOME", str(made.home))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", made.env["GIT_CONFIG_GLOBAL"])
    monkeypatch.chdir(tmp_path)
    yield made
    made.end_processes()


@pytest.fixture
def inline_host(monkeypatch):
    run_jobs_inline(monkeypatch)


@pytest.fixture
def fake_pytest(inline_host, monkeypatch):
    run_jobs_inline(monkeypatch, plain_functions)


@pytest.fixture
def disk():
    """Mounts a small file system on a folder."""
    with contextlib.ExitStack() as mounted:
        yield lambda *arguments: mounted.enter_context(contextlib.closing(Disk(*arguments)))


@pytest.fixture
def relay(sshd):
    with contextlib.closing(Relay(sshd.port)) as made:
        yield made


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    need(PROGRAM or "sshd")
    server = Sshd(tmp_path_factory.mktemp("sshd"))
    yield server
    server.close()
