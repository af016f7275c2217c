"""`packages`, with the real pip and wheels that are made here."""

import base64
import functools
import http.server
import os
import threading
import venv
import zipfile

import pytest

from tests.support.marks import inline
from tests.support.project import AREA, FIX, MENDED, called, over
from tests.support.wheels import write_wheel

pytestmark = inline

USES_KIT = "import kit\n\ndef area(w, h):\n    return kit.times(w, h)\n"
GOOD, BAD = (f"def times(a, b):\n    return a {sign} b\n" for sign in "*+")
PASSWORD = "s3cr3t-Pa55w0rd"


@pytest.fixture(autouse=True)
def wheels(project):
    """kit 1 works, and kit 2 does not."""
    project.env = {name: text for name, text in project.env.items() if name[:4] != "PIP_"}
    project.env["PIP_CONFIG_FILE"] = os.devnull
    write_wheel(project.root / "wheels", "kit", "1", GOOD)
    write_wheel(project.root / "wheels", "kit", "2", BAD)
    return project.root / "wheels"


def offline(project, *lines):
    return f"packages = {['--no-index', f'-f {project.root}/wheels', *lines]!r}\n"


def python_with(project, *wheels):
    venv.create(project.root / "python", symlinks=True)
    [packages] = project.root.glob("python/lib/*/site-packages")
    for wheel in wheels:
        zipfile.ZipFile(wheel).extractall(packages)
    return f'python = "{project.root}/python/bin/python"\n'


def files_in(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


def layers(project):
    return sorted(project.root.glob("work dir/*/hosts/*/builds/packages-*/whole"))


@pytest.fixture
def index(project):
    """A site with the folder `site`, which wants a password."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            if self.headers["Authorization"] == f"Basic {login}":
                super().do_GET()
            else:
                self.send_error(403)

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=project.root / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_python_with_nothing_gets_pip_and_pytest_over_ssh_and_stays_as_it_is(project, sshd):
    host = over(sshd.config) + python_with(project) + offline(project, "kit==1")
    # The user's own settings would send it elsewhere.
    host += f'env.PIP_TARGET = "{project.root}/python/target"\nenv.PIP_USER = "1"\n'
    before = files_in(project.root / "python")
    project.with_bug(fix={"shapes.py": USES_KIT})
    done = project.run(host=host)
    assert done.verdict == ("FIXED", None)
    assert done.json["hosts"][0]["packages"]["kit"] == "1"
    assert files_in(project.root / "python") == before
    assert "[box packages]" in done.stderr
    assert "[box packages]" not in project.run(host=host).stderr


def test_what_the_host_has_is_used_if_it_will_do_and_hidden_if_not(project, wheels):
    zipfile.ZipFile(wheels / "kit-2-py3-none-any.whl").extractall(project.root / "of host")
    host = f'env.PYTHONPATH = "{project.root}/of host"\n'
    project.with_bug(fix={"shapes.py": USES_KIT})
    done = project.run(FIX + called(), host=host + offline(project, "kit>=1"))
    assert (done.verdict, layers(project)) == (("NOT_FIXED", "still_failing"), [])
    done = project.run(FIX + called(), "--with", "kit<2", host=host + offline(project, "kit>=1"))
    assert done.verdict == ("FIXED", None)


def test_a_side_gets_its_own_pins_and_the_bases_version_of_all_else(project, index):
    site = project.root / "site"
    for name, version, source in (("kit", "1", BAD), ("kit", "2", GOOD), ("other", "1", "")):
        write_wheel(site / name, name, version, source)
    project.with_bug(
        {"shapes.py": USES_KIT, "requirements.txt": "kit==1\nother\n".encode("utf-16")},
        fix={"requirements.txt": "kit>=1\nother\n"},
    )
    host = f'packages = ["--index-url {index}", "-r requirements.txt"]'
    assert project.run(called(), host=host).verdict == ("REPRODUCED", None)
    write_wheel(site / "other", "other", "2")
    done = project.run(FIX + called(), host=host)
    assert done.verdict == ("FIXED", None)
    assert done.json["hosts"][0]["package_changes"] == [
        {"side": "patched", "package": "kit", "base": "1", "version": "2"}
    ]
    assert "kit 1 on base and 2 on patched" in done.markdown
    newest = project.run(called(), "--fetch", host=host)
    assert newest.json["hosts"][0]["packages"] == {"kit": "1", "other": "2"}

    kept = [path for top in ("home", "work dir") for path in (project.root / top).rglob("*")]
    assert not [path for path in kept if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    assert PASSWORD not in done.markdown + done.stderr


def test_a_patch_that_drops_a_package_which_is_still_needed_is_red(project):
    project.with_bug(
        {"shapes.py": USES_KIT, "requirements.txt": "kit==1\n"}, fix={"requirements.txt": ""}
    )
    done = project.run(FIX + called(), host=offline(project, "-r requirements.txt"))
    assert done.verdict == ("NOT_FIXED", "broken_by_patch")


def test_a_failed_install_is_setup_failed_with_pips_reason(project):
    project.with_bug({"requirements.txt": ""}, {"shapes.py": MENDED, "requirements.txt": "kit==9"})
    done = project.run(FIX + called(), host=offline(project, "-r requirements.txt"))
    assert (done.code, done.verdict) == (3, ("UNVERIFIED", "setup_failed"))
    assert "kit==9 (from versions: 1, 2)" in done.item["detail"]
    done = project.run(FIX + called(), host=offline(project, "-r absent.txt"))
    assert "There is no file absent.txt" in done.item["detail"]


def test_a_pin_that_nothing_installs_is_not_tried(project, wheels):
    zipfile.ZipFile(wheels / "kit-2-py3-none-any.whl").extractall(project.root / "of host")
    project.with_bug({"shapes.py": USES_KIT, "requirements.txt": "kit\n"})
    noted = f"# A remark\n{USES_KIT}"
    branches = {
        "pin": {"requirements.txt": "kit<2\n"},
        "pin-that-holds": {"requirements.txt": "kit>1\n"},
        "pin-and-code": {"requirements.txt": "kit<2\n", "shapes.py": noted},
        "linter-and-code": {"requirements.txt": "kit\nruff==1\n", "shapes.py": noted},
        "fix-and-pin": {"requirements.txt": "kit<2\n", "shapes.py": MENDED},
    }
    for name, files in branches.items():
        project.branch(name, files)
    patches = "".join(f'[[patch]]\nbranch = "{name}"\n' for name in branches)
    done = project.run(patches + called(), host=f'env.PYTHONPATH = "{project.root}/of host"')
    assert {one["patch"]: one["reason"] or one["outcome"] for one in done.json["items"]} == {
        "pin": "not_installed",
        "pin-that-holds": "not_installed",
        "pin-and-code": "not_installed",
        "linter-and-code": "still_failing",
        "fix-and-pin": "FIXED",
    }


def test_a_sweep_is_not_green_for_a_pin_that_was_not_installed(project):
    project.with_bug({"shapes.py": MENDED, "requirements.txt": ""}, {"requirements.txt": "kit\n"})
    done = project.run(FIX + "[[sweep]]\n")
    assert (done.code, done.json["sweeps"][0]["reason"]) == (3, "not_installed")


def test_a_packages_program_and_an_overlay_come_from_the_layer(project, wheels):
    scripts = {"INFO/entry_points.txt": "[console_scripts]\nkit-check = kit:check\n"}
    source = f"{BAD}\ndef check():\n    assert times(2, 5) == 10\n"
    write_wheel(wheels, "kit", "3", source, more=scripts)
    project.with_bug(
        {"kit.py": f"VERSION = '3'\n{source}"},
        {"kit.py": f"VERSION = '3'\n{source}".replace("+", "*")},
    )
    body = FIX + '[[item]]\ncommand = "kit-check"\nruns = 1\n'
    done = project.run(body, host=offline(project, "kit==3") + 'overlay = "kit"')
    assert done.verdict == ("FIXED", None)


def test_a_build_may_not_replace_the_version_that_was_asked_for(project, wheels):
    project.with_bug(fix={"shapes.py": USES_KIT})
    build = f'build = "pip install --no-index -f {wheels} kit==1"'
    done = project.run(FIX + called(), host=offline(project, "kit==2") + build)
    assert done.verdict == ("UNVERIFIED", "setup_failed")
    assert "kit 1 in place of 2" in done.item["detail"]


def test_what_a_test_installs_does_not_outlast_its_run(project, wheels):
    project.with_bug({"shapes.py": USES_KIT})
    host = offline(project, "kit==2")
    check = f'[[check]]\ncommand = "pip install --no-index -f {wheels} kit==1"'
    assert project.run(check, host=host).code == 0
    assert project.run(called(), host=host).verdict == ("REPRODUCED", None)


PYPROJECT = """
[project]
name = "shapes"
version = "1"
optional-dependencies.test = ["kit==1"]
[tool.setuptools]
py-modules = ["shapes"]
"""


def test_a_plain_editable_project_is_installed_once_for_all_sides_and_runs(project):
    project.with_bug({"pyproject.toml": PYPROJECT}, {"shapes.py": USES_KIT})
    host = offline(project, "-e .[test]") + "pythonpath = []"
    runs = [project.run(FIX + called(), host=host) for _ in range(2)]
    assert [done.verdict for done in runs] == [("FIXED", None)] * 2
    assert [done.json["hosts"][0]["builds"] for done in runs] == [1, 0]


def test_an_extension_is_compiled_for_each_side(project):
    setup = (
        "from setuptools import Extension, setup\n"
        "setup(name='shapes', py_modules=[], ext_modules=[Extension('fast', ['fast.c'])])\n"
    )
    shapes = (
        "import ctypes, importlib.util\n"
        "area = ctypes.CDLL(importlib.util.find_spec('fast').origin).area\n"
    )
    source = '#include "sign.h"\nint area(int w, int h) { return w SIGN h; }\n'
    files = {"setup.py": setup, "shapes.py": shapes, "fast.c": source, "sign.h": "#define SIGN +\n"}
    project.with_bug(files, {"sign.h": "#define SIGN *\n"})
    project.branch("broken", {"sign.h": "#define SIGN ?\n"})
    body = FIX + '[[patch]]\nbranch = "broken"\n' + called(more="confirm = false")
    done = project.run(body, host=offline(project, "-e ."))
    verdicts = [(one["outcome"], one["reason"]) for one in done.json["items"]]
    assert verdicts == [("FIXED", None), ("NOT_FIXED", "build_failed")]
    refused = project.run(body, host=offline(project, "-e .") + 'checkout = "repo"')
    assert refused.code == 3 and "Install it with `build`" in refused.item["detail"]


def test_what_was_built_with_one_sides_packages_is_not_used_with_anothers(project):
    shapes = "from built import times as area\n"
    files = {"shapes.py": shapes, "requirements.txt": "kit==2\n"}
    project.with_bug(files, {"requirements.txt": "kit==1\n"})
    build = "[ -e built.py ] || cp \"$(python -c 'import kit; print(kit.__file__)')\" built.py"
    host = offline(project, "-r requirements.txt") + f"build = '''{build}'''"
    assert project.run(FIX + called(), host=host).verdict == ("FIXED", None)


def test_a_checkout_comes_back_built_with_the_hosts_own_packages(project):
    project.with_bug({".gitignore": "built\n__pycache__\n"}, {"shapes.py": USES_KIT})
    project.git("clone", "-q", project.repo, project.root / "checkout")
    build = "python -c 'import kit' && echo kit > built || echo plain > built"
    host = offline(project, "kit==1") + f'checkout = "checkout"\nbuild = "{build}"'
    assert project.run(FIX + called(), host=host).verdict == ("FIXED", None)
    assert (project.root / "checkout/built").read_text() == "plain\n"


def test_layers_go_past_keep_and_come_back(project):
    project.with_bug(fix={"shapes.py": USES_KIT})
    for _ in range(2):
        done = project.run(FIX + called(), host=offline(project, "kit==1") + "keep = 1")
        assert (done.verdict, layers(project)) == (("FIXED", None), [])


def test_a_bundles_reader_is_shown_its_packages(project):
    project.with_bug(fix={"shapes.py": USES_KIT})
    project.run(FIX + called(), top="[run]\n" + offline(project, "kit==1"))
    project.console("export", "--format", "bundle", "-o", "run.zip")
    project.save_host("local")
    assert "kit==1" in project.console("rerun", "run.zip").stderr
    assert project.summarised("rerun", "run.zip", "--yes").verdict == ("FIXED", None)


class TestBisection:
    def bisect(self, project, *flags):
        project.save_host("local", offline(project, "kit==1"))
        arguments = [AREA, "--package", "kit", "--runs", "1", *flags]
        return project.summarised("bisect", *arguments, cwd=project.repo)

    @pytest.fixture(autouse=True)
    def bug(self, project):
        project.with_bug({"shapes.py": USES_KIT})

    def test_it_names_a_nightly_build_and_steps_over_what_does_not_install(self, project, wheels):
        for version, source in (("1.2", GOOD), ("1.10.dev5", BAD)):
            write_wheel(wheels, "kit", version, source)
        for version in ("1.10", "3"):
            write_wheel(wheels, "kit", version, BAD, needs=["absent"])
        write_wheel(wheels, "kit", "1.1", GOOD)
        done = self.bisect(project, "--good", "1.1.0")
        assert (done.code, done.item["broken_by"]) == (1, "kit==1.10.dev5")
        assert "`kit==3` does not install" in done.markdown

    def test_one_that_does_not_install_may_be_the_cause(self, project, wheels):
        write_wheel(wheels, "kit", "1.5", GOOD, needs=["absent"])
        write_wheel(wheels, "kit", "3", GOOD)
        done = self.bisect(project, "--good", "1", "--bad", "2")
        assert done.item["broken_by"] is None
        assert done.item["broken_by_one_of"] == ["kit==1.5", "kit==2"]

    def test_a_good_release_that_fails_names_none(self, project, wheels):
        write_wheel(wheels, "kit", "3", BAD)
        done = self.bisect(project, "--good", "2")
        assert done.item["broken_by_one_of"] == [] and "No release is named" in done.markdown

    def test_a_version_that_is_not_offered_is_named(self, project):
        done = self.bisect(project, "--good", "7")
        assert done.code == 3 and "offer no kit 7" in done.item["detail"]
