"""The user's files and Python come back as they were."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from console.worker.job.stopping import StopSignal
from console.worker.workspace import keeper
from console.worker.workspace.listing import scan
from console.worker.workspace.safekeeping import Safekeeping
from tests.support.project import FIX, HOST_PYTHON, kill, wait_for, write

MINE = {"out/model.pt": "weights", "out/gone": "data", "out/replaced": "log", "big.so": "x" * 9999}
DAMAGE = "echo toy > out/model.pt; rm out/gone; echo new > out/new; mv out/new out/replaced"
IS_FIXED = "grep -q '[*]' shapes.p?"


def command(text):
    return f"{FIX}[[item]]\ncommand = {json.dumps(text)}\nruns = 1\n"


def borrowed(project):
    checkout = project.root / "checkout"
    project.with_bug({".gitignore": "out/\n*.so\n*.csv\n"}).git("clone", "-q", ".", checkout)
    write(checkout, MINE)
    return checkout, f'checkout = "{checkout}"\n'


def state(folder):
    files = [path for path, found in scan(folder).items() if found]
    return {path: (scan(folder)[path], (folder / path).read_bytes()) for path in files}


def test_ignored_files_come_back_and_only_those_that_are_written_are_copied(project):
    checkout, host = borrowed(project)
    os.link(checkout / "out/model.pt", project.root / "backup.pt")
    before = state(checkout / "out")
    sees = "cat out/* > /dev/null && grep -q weights out/model.pt && [ $(stat -c %h big.so) = 2 ]"
    done = project.run(
        command(f"{sees} || exit 0; {DAMAGE}; truncate -s 0 out/replaced || exit 1; {IS_FIXED}"),
        host=host,
    )
    assert done.verdict == ("FIXED", None) and state(checkout / "out") == before
    assert (checkout / "big.so").stat().st_nlink == 1
    assert (project.root / "backup.pt").read_text() == "weights"
    assert "put back: out/replaced, out/gone, out/model.pt" in done.markdown


def test_a_file_under_a_lease_is_copied_before_a_write_in_place(project):
    checkout, host = borrowed(project)
    test = f"grep -q x big.so || exit 0; echo toy > big.so; {IS_FIXED}"
    assert project.run(command(test), host=host).verdict == ("FIXED", None)
    assert (checkout / "big.so").read_text() == MINE["big.so"]


def test_they_come_back_after_a_kill_unless_their_owner_has_written_since(project):
    checkout, host = borrowed(project)
    recipe = project.recipe(command(f"{DAMAGE}; printf x >> $MEMO/began; sleep 600"), host=host)
    project.console("run", recipe, "--detach")
    wait_for(lambda: project.count("began"))
    kill(project.worker_pids())
    heartbeat = checkout / ".git/patch-console/kept" / keeper.HEARTBEAT

    def write_later():
        (checkout / "big.so").write_text("rebuilt")
        return (checkout / "big.so").stat().st_mtime > heartbeat.stat().st_mtime + 1.1

    wait_for(lambda: subprocess.run(["pgrep", "-f", f"keeper {checkout}"]).returncode)
    wait_for(write_later)
    assert project.console("cancel", "last").returncode == 0
    assert {path: (checkout / path).read_text() for path in MINE} == MINE | {"big.so": "rebuilt"}


def test_with_no_room_for_a_copy_the_write_does_not_happen(project, disk):
    small = disk(project.root / "checkout", 8)
    checkout, host = borrowed(project)
    write(checkout, {"out/model.pt": bytes(5 << 20)})
    done = project.run(command(f"{DAMAGE}; {IS_FIXED}"), host=host)
    assert done.code == 3 and "disk is full" in done.item["detail"]
    assert (small.folder / "out/model.pt").stat().st_size == 5 << 20


def test_without_leases_a_few_files_are_copied_and_the_rest_are_read_only(tmp_path, monkeypatch):
    root, store = tmp_path / "root", tmp_path / "store"
    write(root, MINE)
    before = state(root)
    monkeypatch.setattr(keeper, "_SET_LEASE", None)
    monkeypatch.setattr(keeper, "MAX_COPIED_SIZE", 100)
    monkeypatch.setattr(
        Safekeeping,
        "_start_keeper",
        lambda _, files, mark, copied: keeper.Keeper(store, mark).take(files),
    )
    keeping = Safekeeping(root, store)
    keeping.begin(scan(root), "no job", StopSignal(tmp_path / "cancel"))
    keeping.make_read_only()
    assert [path for path in MINE if not (root / path).stat().st_mode & 0o200] == ["big.so"]
    subprocess.run(DAMAGE, shell=True, cwd=root, check=True)
    keeping.stop()
    assert (
        keeping.put_back(keeping.changes(), lambda path: (root / path).unlink(missing_ok=True))
        == []
    )
    assert state(root) == before


@pytest.mark.parametrize("place", ["checkout/results.csv", "elsewhere/results.csv"])
def test_a_results_file_comes_back_after_a_kill(project, place):
    _, host = borrowed(project)
    write(project.root, {place: "ms\n1\n"})
    results = project.root / place
    body = f"""{FIX}[[measure]]
        command = "echo 2 >> '{results}'; printf x >> $MEMO/began; sleep 600"
        results = "{results}"
        value_column = "ms"
        """
    project.console("run", project.recipe(body, host=host), "--detach")
    wait_for(lambda: project.count("began"))
    kill(project.worker_pids())
    project.console("cancel", "last")
    assert results.read_text() == "ms\n1\n" and list(results.parent.glob("results*")) == [results]


INSTALL = """
import pathlib, shutil, sysconfig
site = pathlib.Path(sysconfig.get_path("purelib"))
shutil.rmtree(site / "shapes", ignore_errors=True)
(site / "shapes").mkdir()
shutil.copy("shapes.py", site / "shapes/__init__.py")
(site / "shapes/new.py").touch()
(site / "pointer.pth").write_text("# the build's")
"""


@pytest.fixture
def own_python(project):
    """A virtual environment with the user's own `shapes`, and a program that names its Python."""
    venv = project.root / "venv"
    subprocess.run([HOST_PYTHON, "-m", "venv", "--without-pip", venv], check=True)
    where = "import pytest, pathlib; print(pathlib.Path(pytest.__file__).parents[1])"
    [site] = venv.glob("lib/*/site-packages")
    inherited = subprocess.check_output([HOST_PYTHON, "-c", where])
    write(site, {"host.pth": inherited, "pointer.pth": "# mine", "shapes/__init__.py": "MINE = 1"})
    project.python = str(venv / "bin/python")
    write(venv, {"bin/installer": f"#!{project.python}\n{INSTALL}"})
    (venv / "bin/installer").chmod(0o755)
    return site


@pytest.mark.parametrize("way", ["layer", "whole path", "checkout"])
def test_the_hosts_python_is_as_it_was_after_a_build_that_installs(project, own_python, way):
    _, checkout = borrowed(project)
    before, scripts = state(own_python), Path(project.python).parent
    host = f"pythonpath = []\nactivate = 'PATH={scripts}:$PATH'\n" + checkout * (way == "checkout")
    installer = scripts / "installer" if way == "whole path" else "installer"
    teardown = f"teardown = 'rm -r {own_python}/shapes'" if way == "checkout" else ""
    test = "$CONSOLE_PYTHON -B -I -c 'area = max; from shapes import *; assert area(2, 5) == 10'"
    done = project.run(command(test), host=f"{host}build = '{installer}'\n{teardown}")
    assert done.verdict == ("FIXED", None) and state(own_python) == before
    assert ("That is undone" in done.markdown) is (way != "layer")


def test_the_hosts_python_comes_back_after_a_kill_in_the_build(project, own_python):
    before = state(own_python)
    build = f"{Path(project.python).with_name('installer')}; printf x >> $MEMO/began; sleep 600"
    project.console("run", project.with_bug().recipe(host=f"build = '{build}'"), "--detach")
    wait_for(lambda: project.count("began"))
    kill(project.worker_pids())
    project.console("cancel", "last")
    assert state(own_python) == before


def test_what_a_person_installs_during_a_build_stays(project, own_python):
    build = "printf x >> $MEMO/began; until [ -e $MEMO/installed ]; do sleep .1; done"
    project.console("run", project.with_bug().recipe(host=f"build = '{build}'"), "--detach")
    wait_for(lambda: project.count("began"))
    write(project.root, {"pip": f"echo > {own_python}/theirs.py; sleep 2; touch memo/installed"})
    subprocess.run(["sh", project.root / "pip", "install", "theirs"], check=True)
    assert project.summarised("attach").code == 0 and (own_python / "theirs.py").exists()
