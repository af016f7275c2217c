import os
import subprocess
import sys
from pathlib import Path

import pytest

from console.authoring.examples import write_examples
from tests.support.marks import inline
from tests.support.project import Outcome

pytestmark = inline

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    "01-pad-backward": (0, ["FIXED", "NOT_REPRODUCED"], "no new failure"),
    "02-race": (0, ["FIXED"], "`triggered`"),
    "03-wedged-device": (0, ["FIXED"], "test_take_out_of_range` leaves the GPU unusable"),
    "04-stack": (0, ["NOT_FIXED", "NOT_FIXED", "FIXED"], "`kernel` is the part that fixes"),
    "05-backend-crash": (0, ["FIXED"], "[100-ck]` | crashed 1/1"),
    "06-sweep-triage": (1, ["TEST_ADDED"], "1 new failure, 1 flaky, 1 listed as unstable"),
    "07-green-by-skipping": (1, ["NOT_FIXED"], "`skipped_after`"),
    "08-faster-but-one": (1, [], "| `window=4,stride=256` |"),
    "09-silent-overrun": (0, ["FIXED"], "heap-buffer-overflow in blur"),
    "10-two-versions": (0, ["NOT_REPRODUCED", "FIXED"], "no GPU, sizekit 2.0"),
}


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("recipes/*.toml")), ids=lambda path: path.stem)
def test_example(project, recipe):
    project.save_host("local")
    needs_its_runs = recipe.stem in ("02-race", "08-faster-but-one")
    done = project.summarised("run", recipe, *([] if needs_its_runs else ["--runs", "1"]))
    code, outcomes, words = EXAMPLES[recipe.stem]
    assert (done.code, [entry["outcome"] for entry in done.json["items"]]) == (code, outcomes)
    assert words in done.markdown


def test_the_demo_runs_from_a_wheel_with_the_consoles_own_python(project):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", project.root]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    subprocess.run(
        [
            sys.executable,
            "-m",
            "zipfile",
            "-e",
            next(project.root.glob("*.whl")),
            project.root / "site",
        ],
        check=True,
    )
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.root / "bare"], check=True
    )
    env = project.env | {
        "PYTHONPATH": str(project.root / "site"),
        "PATH": f"{project.root}/bare/bin:{os.environ['PATH']}",
    }
    done = Outcome(
        subprocess.run(
            [sys.executable, "-m", "console", "demo", "out"],
            env=env,
            capture_output=True,
            text=True,
        ),
        None,
    )
    assert (
        done.markdown.startswith("## Verified: Pad backward")
        and "console's own interpreter" in done.markdown
    )
    assert (
        len(list(project.root.glob("site/console/examples/recipes/*.toml")))
        == len(list(project.root.glob("out/recipes/*.toml")))
        == len(EXAMPLES)
    )


def test_the_examples_are_no_part_of_the_users_work(project):
    write_examples(project.with_bug().repo / "console-demo")
    assert project.git("status", "--porcelain") == ""
    done = project.console("plan", "console-demo/recipes/01-pad-backward.toml", cwd=project.repo)
    assert done.returncode == 0 and "code padlib/pad.py" in done.stdout
