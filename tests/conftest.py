import pytest

from tests.support.needs import need
from tests.support.project import Project
from tests.support.sshd import PROGRAM, Sshd


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path)
    monkeypatch.setenv("CONSOLE_HOME", str(made.home))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", made.env["GIT_CONFIG_GLOBAL"])
    monkeypatch.chdir(tmp_path)
    return made


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    need(PROGRAM or "sshd")
    server = Sshd(tmp_path_factory.mktemp("sshd"))
    yield server
    server.close()
