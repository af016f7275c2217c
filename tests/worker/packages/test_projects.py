"""The project itself, and its builds, over layers of packages."""

from tests.support.marks import inline
from tests.support.packages import (
    USES_KIT,
    needs_controllers_wheels,
    offline,
)
from tests.support.project import FIX, called

pytestmark = inline


def test_a_build_may_not_replace_the_version_that_was_asked_for(project, wheels):
    project.with_bug(fix={"shapes.py": USES_KIT})
    build = f'build = "pip install --no-index -f {wheels} kit==1"'
    done = project.run(FIX + called(), host=offline(project, "kit==2") + build)
    assert done.verdict == ("UNVERIFIED", "setup_failed")
    assert "kit 1 in place of 2" in done.item["detail"]


PYPROJECT = """
[project]
name = "shapes"
version = "1"
optional-dependencies.test = ["kit==1"]
[tool.setuptools]
py-modules = ["shapes"]
"""


@needs_controllers_wheels
def test_a_plain_editable_project_is_installed_once_for_all_sides_and_runs(project):
    project.with_bug({"pyproject.toml": PYPROJECT}, {"shapes.py": USES_KIT})
    host = offline(project, "-e .[test]") + "pythonpath = []"
    runs = [project.run(FIX + called(), host=host) for _ in range(2)]
    assert [done.verdict for done in runs] == [("FIXED", None)] * 2
    assert [done.json["hosts"][0]["builds"] for done in runs] == [1, 0]


@needs_controllers_wheels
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


@needs_controllers_wheels
def test_no_file_of_one_sides_install_is_left_for_the_next(project):
    setup = "from setuptools import setup\nsetup(name='x', py_modules=[], scripts=['area.py'])\n"
    script = "#!/usr/bin/env python\nassert 2 {} 5 == 10\n"
    project.with_bug({"setup.py": setup, "bin/area.py": script.format("+")})
    project.commit({"setup.py": setup.replace("area.py", "bin/area.py")})
    project.branch("fix", {"bin/area.py": script.format("*")})
    project.branch("gone", {"setup.py": setup.replace("'area.py'", "")})
    body = FIX + '[[patch]]\nbranch = "gone"\n'
    body += '[[item]]\ncommand = "area.py"\nruns = 1\nconfirm = false'
    done = project.run(body, host=offline(project, "-e ."))
    assert [one["outcome"] for one in done.json["items"]] == ["FIXED", "NOT_FIXED"]
    assert "not found" in done.json["items"][1]["tests"][0]["after"]["message"]
