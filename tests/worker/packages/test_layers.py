"""What the tests get from `packages`, and what the host keeps."""

import inspect
import zipfile

from tests.support.marks import inline
from tests.support.packages import (
    BAD,
    GOOD,
    USES_KIT,
    files_in,
    layers,
    needs_controllers_wheels,
    offline,
    python_with,
)
from tests.support.project import FIX, MENDED, called, over
from tests.support.wheels import write_wheel

pytestmark = inline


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


def test_a_failed_install_is_setup_failed_with_pips_reason(project):
    project.with_bug({"requirements.txt": ""}, {"shapes.py": MENDED, "requirements.txt": "kit==9"})
    done = project.run(FIX + called(), host=offline(project, "-r requirements.txt"))
    assert (done.code, done.verdict) == (3, ("UNVERIFIED", "setup_failed"))
    assert "kit==9 (from versions: 1, 2)" in done.item["detail"]
    done = project.run(FIX + called(), host=offline(project, "-r absent.txt"))
    assert "There is no file absent.txt" in done.item["detail"]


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


def test_what_a_test_installs_does_not_outlast_its_run(project, wheels):
    project.with_bug({"shapes.py": USES_KIT})
    host = offline(project, "kit==2")
    check = f'[[check]]\ncommand = "pip install --no-index -f {wheels} kit==1"'
    assert project.run(check, host=host).code == 0
    assert project.run(called(), host=host).verdict == ("REPRODUCED", None)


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


def test_a_module_that_the_new_version_has_dropped_is_not_found_in_the_old_one(project, wheels):
    more = {"kit_compat.py": "", "shared/of_kit.py": "", "kit.pth": "import sys; sys.old_kit = 1"}
    old = write_wheel(wheels, "kit", "0", GOOD, more=more)
    other = write_wheel(wheels, "other", "1", more={"shared/of_other.py": ""})
    project.with_bug()
    gone = "not (find_spec('kit_compat') or find_spec('shared.of_kit') or hasattr(sys, 'old_kit'))"
    code = f"import sys, shared.of_other; from importlib.util import find_spec; assert {gone}"
    check = f"[[check]]\ncommand = '''python -c \"{code}\"'''\n"
    host = python_with(project, old, other)
    assert project.run(check, host=host + offline(project, "kit==0")).code == 1
    assert project.run(check, host=host + offline(project, "kit==1")).code == 0


def test_a_short_token_in_place_of_the_user_is_masked(project):
    project.with_bug()
    done = project.console("plan", project.recipe(), "--with", "-i https://t0ken@127.0.0.1/simple")
    assert "127.0.0.1/simple" in done.stdout and "t0ken" not in done.stdout


def test_what_a_run_writes_into_a_shared_layer_is_gone_in_the_next(project):
    project.with_bug({"shapes.py": USES_KIT})
    host, kit = offline(project, "kit==2"), "$(python -c 'import kit; print(kit.__file__)')"
    for change, check in (("touch F.dat", "! ls F.dat"), ("echo >F", "grep -q times F")):
        for command in (change, check):
            command = command.replace("F", f'"{kit}"')
            assert project.run(f"[[check]]\ncommand = '''{command}'''", host=host).code == 0


def test_a_package_from_sources_is_built_for_each_variant_over_the_others(project, wheels):
    backend = (
        "import os, pathlib, wheels\n"
        "def prepare_metadata_for_build_wheel(folder, config_settings=None):\n"
        "    os.mkdir(info := f'{folder}/ext-1.dist-info')\n"
        "    about = 'Metadata-Version: 2.1\\nName: ext\\nVersion: 1'\n"
        "    pathlib.Path(info, 'METADATA').write_text(about)\n"
        "    return 'ext-1.dist-info'\n"
        "def build_wheel(folder, *_, **__):\n"
        "    import kit\n"
        "    source = f'BUILT = {os.environ[\"ARCH\"] + kit.VERSION!r}'\n"
        "    return wheels.write_wheel(pathlib.Path(folder), 'ext', '1', source).name\n"
    )
    pyproject = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n'
    with zipfile.ZipFile(wheels / "ext-1.zip", "w") as sources:
        sources.writestr("ext-1/own.py", backend)
        sources.writestr("ext-1/pyproject.toml", pyproject)
        sources.write(inspect.getfile(write_wheel), "ext-1/wheels.py")
    project.with_bug()
    command = '[ "$(python -c "import ext; print(ext.BUILT)")" = ${ARCH}2 ]'
    body = f"[[check]]\ncommand = {command!r}\n"
    body += "".join(f'[[variant]]\nname = "{arch}"\nenv.ARCH = "{arch}"\n' for arch in "ab")
    assert project.run(body, host=offline(project, "--no-build-isolation", "ext", "kit")).code == 0


@needs_controllers_wheels
def test_a_pytest_that_is_pinned_too_low_gives_way(project, wheels):
    write_wheel(wheels, "pytest", "6.2")
    done = project.with_bug().run(host=offline(project, "pytest==6.2"))
    assert done.verdict == ("FIXED", None) and "asks for pytest 6.2" in done.markdown


def test_a_conflict_that_ends_in_an_old_broken_release_is_named(project, wheels):
    write_wheel(wheels, "other", "2", needs=["kit==2"])
    with zipfile.ZipFile(wheels / "other-1.zip", "w") as sources:
        sources.writestr("other-1/README", "")
    done = project.with_bug().run(called(), host=offline(project, "kit==1", "other"))
    assert "likely a conflict with what these ask for: other." in done.item["detail"]
