"""What can be typed beside a command: a branch, variables, a Python and pytest's arguments."""

import pytest

from tests.support.marks import inline, pretended
from tests.support.project import AREA, CHECK, HOST_PYTHON, MENDED, TEST_FILE, item, write

pytestmark = inline

TOKEN = "it's-a-long-secret"
NEEDY = {
    "conftest.py": "def pytest_addoption(parser): parser.addoption('--device')",
    TEST_FILE: """
        import os, pytest, shapes
        def test_area(request):
            given = request.config.option.device, os.environ.get("MODE"), os.environ.get("HF_TOKEN")
            if not (all(given) and os.environ.get("RUN_SLOW") and os.environ.get("DB_NAME")):
                pytest.skip()
            assert shapes.area(2, 5) == 10
        """,
}


def test_another_branch_with_all_that_its_tests_need(project):
    project.with_bug(NEEDY).save_host("local", 'python = "/absent"\nreach = false\nconfirm = false')
    project.env |= {"RUN_SLOW": "1", "DB_NAME": "private", "TRITON_INTERPRET": "1", "UNREAD": "1"}
    project.env["PYTEST_ADDOPTS"] = "-o cache_dir=private"
    flags = ["--env", "MODE=a=b", "--env", f"HF_TOKEN={TOKEN}", "--python", HOST_PYTHON]
    words = ["verify", "fix", "test_area", "--runs", "1", *flags, "--", "--device", "cuda"]
    done = project.console(*words, cwd=project.repo)
    assert done.returncode == 0 and "**1 test failed without the patch and passed" in done.stdout
    assert "with `TRITON_INTERPRET=1`, `RUN_SLOW=1`." in done.stdout
    assert "- pytest ran with `--device cuda`." in done.stdout
    (line,) = [line for line in done.stdout.splitlines() if "python -m pytest" in line]
    assert (
        line.startswith("MODE=a=b ") and f"RUN_SLOW=1 python -m pytest --device cuda {AREA}" in line
    )
    stored = "".join(path.read_text() for path in project.home.glob("runs/**/*.json"))
    assert "long-secret" not in done.stdout + stored and "private" not in done.stdout
    assert "Export HF_TOKEN" in project.console("rerun", "last").stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["fxi"], "has no branch or test 'fxi'. Did you mean 'fix'?"),
        (["test-fix", "test_area"], "no branch or test 'test-fix'"),
        (["me/fix"], "no branch or test 'me/fix'"),
        (["fix", "--budget", "soon"], "--budget must be seconds above 0"),
        (["fix", "--env", "MODE"], "--env takes NAME=VALUE"),
        (["fix", "-k", "area"], "Options for pytest go after `--`"),
        (["fix", "--no-sweep"], "With --no-sweep nothing is left"),
    ],
)
def test_mistakes_are_named_before_anything_runs(project, words, said):
    done = project.with_bug().console("verify", *words, cwd=project.repo)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr
    assert not list(project.home.glob("runs/*"))


@pretended
def test_a_word_that_is_a_test_and_a_branch_is_the_test(project):
    project.with_bug().git("branch", "tests", "main")
    project.save_host("local", "reach = false")
    write(project.repo, {"shapes.py": MENDED})
    done = project.console("verify", "--runs", "1", "--", "tests", cwd=project.repo)
    assert done.returncode == 0 and done.stdout.startswith("## Verified: Uncommitted work")


@pretended
def test_no_sweep_says_so_and_a_test_that_passes_anyway_is_offered_a_measure(project):
    more = CHECK + "def test_square(): assert shapes.area(2, 2) == 4\n"
    project.with_bug(fix={"shapes.py": MENDED, TEST_FILE: more}).save_host("local", "reach = false")
    done = project.summarised("verify", "fix", "--runs", "1", "--no-sweep", cwd=project.repo)
    assert (done.code, done.json["sweeps"], list(done.tests)) == (3, [], ["test_square"])
    assert "No other tests ran" in done.markdown.splitlines()[4]
    assert "`console measure" in done.item["next"]


@pytest.mark.parametrize(
    ("framework", "user", "advises_installing"),
    [
        ("__version__ = '9.1'", "from torch import gone", False),
        ("raise OSError('no libcudnn')", "import torch", False),
        ("__version__ = '9.1'", "import torch, absent", True),
    ],
)
def test_the_version_is_shown_when_an_import_fails(project, framework, user, advises_installing):
    metadata = "Metadata-Version: 2.1\nName: torch\nVersion: 9.1\n"
    site = {"torch/__init__.py": framework, "torch-9.1.dist-info/METADATA": metadata}
    write(project.root / "site", site)
    project.with_bug({"conftest.py": user})
    done = project.run(item(), host=f'env.PYTHONPATH = "{project.root}/site"')
    assert done.json["hosts"][0]["frameworks"] == {"torch": "9.1"}
    assert done.item["next"].startswith("To install the missing package") == advises_installing
