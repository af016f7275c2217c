"""What a reviewer reads first, and what is folded."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from console.model import events as ev
from console.model.vocabulary import Colour, Reason
from console.report.markdown.summary import render_markdown
from console.report.next_steps import BY_REASON, next_step
from console.report.repeating import plain_commands, portable_recipe
from console.run.store.bundle import open_bundle
from console.run.store.state import RunState
from console.tui.widgets.documents import with_plain_folds
from tests.support.marks import inline
from tests.support.project import AREA, BROKEN, CHECK, FIX, MENDED, TEST_FILE, item, write
from tests.support.stored import FAILS, fixes, store

pytestmark = inline

BUNDLES = sorted((Path(__file__).parents[1] / "data").glob("format-*/*.zip"))
TORCH = {
    "torch/__init__.py": "from . import version\n__version__ = '2.9.0+cu128'\n",
    "torch/version.py": "cuda = '12.8'\nhip = None\ngit_version = '0123456789abcdef'\n",
    "triton.py": "__version__ = '3.5.0'\n",
    "jax.py": "__version__ = '0.7'\n",
}
PRIVATE = """
env.DATA = "/mnt/customer"
env.TORCH_HOME = "/home/ann"
env.TORCH_LOGS = "all"
pythonpath = [".", "/home/ann/lib"]
args = ["--cluster=inner"]
"""


def in_sight(state):
    return with_plain_folds(render_markdown(state), unfolded=False)


def test_the_frameworks_that_tests_and_scripts_load_and_a_line_that_repeats_them(project):
    test = "import os, torch\n" + CHECK + "    assert os.environ['MODE'] == 'a b'\n"
    script = "python -c 'import triton, shapes; assert shapes.area(2, 5) == 10'"
    body = (
        item("test_area", more="env.MODE = 'a b'") + f'[[item]]\ncommand = "{script}"\nruns = 1\n'
    )
    done = project.with_bug(TORCH | {TEST_FILE: test}).run(FIX + body, top='[run]\ncwd = "tests"')
    torch = "2.9.0+cu128 (CUDA 12.8, git 0123456789)"
    assert done.json["hosts"][0]["frameworks"] == {"torch": torch, "triton": "3.5.0"}
    assert f"torch {torch}, triton 3.5.0" in "".join(done.markdown.splitlines()[:5])
    lines = re.search(r"```sh\n(.*?)```", done.markdown, re.DOTALL)[1].splitlines()
    assert "MEMO" not in done.markdown and len(lines) == 2
    env = project.env | {"PATH": f"{Path(project.python).parent}:{os.environ['PATH']}"}
    for branch, code in (("main", 1), ("fix", 0)):
        project.git("checkout", "-q", branch)
        for line in lines:
            ran = subprocess.run(
                ["bash", "-c", line], cwd=project.repo, env=env | {"PYTHONDONTWRITEBYTECODE": "1"}
            )
            assert ran.returncode == code, line


def test_the_gpu_and_a_version_that_differs_by_side(project):
    card = ev.Device("nvidia", "0", "H100", driver="590.1")
    events = [
        ev.HostDescribed("box", "3.12.1", "python", devices=[card, card._replace(number="1")])
    ]
    for number, side in enumerate(["base", "patched"], 1):
        events.append(ev.ProcessLaunched(number, "other", side, side, side, slot=0))
        events.append(ev.FrameworksLoaded(number, {"torch": f"2.{number}"}))
    markdown = render_markdown(store(project.with_bug().recipe(), events=events))
    assert "2× H100 (driver 590.1), torch 2.1 on base and 2.2 on patched, Python" in markdown


def test_a_green_stack_shows_only_what_counts(project):
    project.with_bug()
    tip = project.branch("fix", {"a.py": ""}, {"shapes.py": MENDED}, {"b.py": ""})
    name = f"{project.base}..{tip}"
    recipe = project.recipe(f'[[patch]]\ncommits = "{name}"\nstack = true\n{item()}[[sweep]]\n')

    def draw(side, test):
        return "passed" if test != AREA or side[-2:] in (".2", ".3") else FAILS

    state = store(recipe, draw, tests=[AREA, f"{TEST_FILE}::test_bystander"])
    shown, whole = in_sight(state), render_markdown(state)
    assert state.colour == "green" and "test_area` | failed 1/1" in shown
    for word in ("NOT_FIXED", "NOT_REPRODUCED", "test_bystander` |", "E  assert", "BROKEN_BASE"):
        assert word in whole and word not in shown
    assert f"`{project.base[:10]}..{tip[:10]}.2` is the part that fixes bug" in shown
    assert tip not in shown and len(list(filter(None, shown.splitlines()))) < 38


@pytest.mark.parametrize(
    ("top", "commits", "heading"),
    [
        ('title = "Pad fails (#123) for C# <b>"', 1, r"Pad fails (#123) for C\# &lt;b&gt;"),
        ("", 1, "Work on fix"),
        ("", 2, "Work on fix"),
    ],
)
def test_the_title(project, top, commits, heading):
    project.with_bug().branch("fix", *[{"shapes.py": MENDED + "#" * n} for n in range(commits)])
    assert render_markdown(store(project.recipe(top=top))).startswith(f"## Verified: {heading}\n")


def test_a_trigger_and_the_side_that_has_another_error(project):
    project.with_bug().branch("race", {"memo.py": "ALWAYS = True\n"})
    project.export("race.patch", "diff", "main", "race")
    recipe = project.recipe(FIX + item(more='trigger = "race.patch"\nexpect = "7 == 10"'))
    reported = FAILS | {"shows_expect": True}

    state = store(recipe, lambda side, test: reported if side == "base" else "passed")
    assert "`race.patch`. With the patch and no trigger: passed 1/1." in in_sight(state)
    assert "+ALWAYS = True" in render_markdown(state)

    after = in_sight(store(recipe, lambda side, test: reported if side == "base" else FAILS))
    assert "1 test failed with the patch and the trigger, but not with" in after
    assert "name it in `expect_after`" in after
    before = in_sight(store(recipe, fixes))
    assert "failed without the patch, but not with" in before and "expect_after" not in before


def test_one_clean_run_is_not_put_in_percent(project):
    markdown = render_markdown(store(project.with_bug().recipe(), lambda *_: "passed"))
    assert "One clean run says little" in markdown and "95%" not in markdown


def test_the_folded_recipe_names_no_machine_and_runs_elsewhere(project):
    project.with_bug({"shapes.py": BROKEN})
    write(
        project.repo,
        {".patch-console.toml": "[run]\nargs = ['-x']\nteardown = 'ssh bmc'\nenv.DATA = 'data'\n"},
    )
    recipe = project.recipe(FIX + item(more='hosts = ["box"]'), host=PRIVATE)
    state = store(recipe)
    assert plain_commands(state) == [f"DATA=data TORCH_LOGS=all python -m pytest -x {AREA}"]
    text = portable_recipe(state.manifest)
    assert tomllib.loads(text) == {
        "base": project.base,
        "run": {"args": ["-x"], "env": {"DATA": "data"}},
        "patch": [{"branch": "fix"}],
        "item": [{"name": "bug", "tests": [AREA], "runs": 1}],
    }
    write(project.repo, {"again.toml": text})
    assert store(project.repo / "again.toml").colour == "green"


def test_every_result_that_is_not_green_has_a_next_step(project):
    assert set(BY_REASON) == set(Reason)
    steps = 0
    for state in (RunState(open_bundle(bundle)) for bundle in BUNDLES):
        shown = in_sight(state)
        assert plain_commands(state) and "{run}" not in shown
        for answer in state.judgement.answers:
            is_due = answer.counts and answer.colour is not Colour.GREEN
            assert bool(next_step(state, answer)) == is_due
            assert not is_due or "What to do next" in shown
            steps += is_due
    assert steps > 20
