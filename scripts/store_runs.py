"""Stores runs made by a released console as test data, each as a bundle beside its JSON summary.

    PATH=/usr/bin:/bin .venv/bin/python -m scripts.store_runs CONSOLE tests/data/format-N

The runs hold paths, `PATH` and the machine's name. So install the release in a folder under /tmp,
and keep `PATH` plain.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import gpus
from tests.support.project import (
    AREA,
    BROKEN,
    CHECK,
    FIX,
    MENDED,
    TEST_FILE,
    Project,
    item,
    wait_for,
)

EXAMPLES = Path(__file__).parents[1] / "recipes"


class Maker:
    def __init__(self, console: Path, target: Path, scratch: Path) -> None:
        self.console, self.target, self.scratch = console, target, scratch

    def project(self, name: str) -> Project:
        project = Project(self.scratch / name, python=str(self.console.with_name("python")))
        project.save_host("local")
        return project

    def call(self, project: Project, *arguments: object) -> str:
        argv = [self.console, *map(str, arguments)]
        done = subprocess.run(argv, cwd=project.root, env=project.env, capture_output=True)
        if done.returncode == 2:
            raise SystemExit(done.stderr.decode())
        return done.stdout.decode()

    def keep(self, project: Project) -> None:
        for suffix in (".zip", ".json"):
            self.call(project, "export", "last", "-o", self.target / (project.root.name + suffix))


def examples(maker: Maker) -> None:
    demo = maker.project("demo")
    maker.call(demo, "demo", "examples")
    for recipe in sorted(EXAMPLES.glob("*.toml")):
        project = maker.project(recipe.stem)
        maker.call(project, "run", demo.root / "examples/recipes" / recipe.name)
        maker.keep(project)


def explain(maker: Maker) -> None:
    """One hunk is needed, one is not, and without one the rest does not import."""
    project = maker.project("explain")
    fix = {
        "shapes.py": "def area(w, h):\n    import helper\n    return w * h\n",
        "helper.py": "",
        "notes.txt": "Unrelated.\n",
    }
    maker.call(project, "run", project.with_bug(fix=fix).recipe())
    maker.call(project, "explain", "last")
    maker.keep(project)


def bisection(maker: Maker) -> None:
    project = maker.project("bisection")
    reported = project.commit({"shapes.py": BROKEN, TEST_FILE: CHECK})
    project.commit({"notes.txt": "1"}, "Add notes")
    project.commit({"shapes.py": MENDED}, "Multiply")
    project.commit({"notes.txt": "2"}, "Edit the notes")
    maker.call(project, "run", project.recipe(item(more=f'reported_at = "{reported}"')))
    maker.keep(project)


def rerun(maker: Maker) -> None:
    project = maker.project("rerun").with_bug(fix={"shapes.py": BROKEN.replace("+", "-")})
    maker.call(project, "run", project.recipe(FIX + item() + '[[check]]\ncommand = "true"\n'))
    project.branch("fix", {"shapes.py": MENDED})
    maker.call(project, "rerun", "last")
    maker.keep(project)


def review(maker: Maker) -> None:
    project = maker.project("review").with_bug()
    maker.call(project, "run", project.recipe(top='issue = "owner/repo#5"\nnotes = "A *typo*."'))
    maker.call(project, "review", "last", "--verdict", "strong-accepted", "--notes", "Repeated.")
    maker.keep(project)


def obstacles(maker: Maker) -> None:
    """A build that fails, a conflict, a lack of GPUs, a failed `activate`, and a mistyped sweep."""
    project = maker.project("obstacles").with_bug()
    project.branch("unbuildable", {"fails": ""})
    project.branch("stale", {"shapes.py": "changed\n"})
    project.export("stale.patch", "diff", "stale", "fix")
    body = f"""{FIX}
        [[patch]]\nbranch = "unbuildable"
        [[patch]]\nfile = "stale.patch"
        {item()}
        [[item]]\nname = "greedy"\ntests = "{AREA}"\ngpus = 3
        [[sweep]]\ntests = ["tests", "tests/test_absent.py"]
        [[check]]\nname = "lint"\ncommand = "grep -qF + shapes.py"
        [[check]]\ncommand = "false"
        """
    two_gpus = gpus.install(project.root / "bin", "nvidia-smi", gpus.NVIDIA) + "devices = [0, 1]\n"
    hosts = {
        "gpu": two_gpus + 'build = "test ! -e fails"\nrecord.compiler = "echo cc 1.0"',
        "unready": 'activate = "false"',
        "nightly": "reproduce_only = true",
    }
    maker.call(project, "run", project.recipe(body, hosts=hosts))
    maker.keep(project)


def experiments(maker: Maker) -> None:
    """One patch for each experiment beyond the first runs."""
    test = """
        import shapes
        def test_area():
            for width in shapes.WIDTHS:
                assert shapes.area(width, 5) == int(open("golden").read())
        def test_sides():
            assert shapes.SIDES == 4
        """
    rest = "WIDTHS = [2]\nSIDES = 4\n"
    project = maker.project("experiments")
    project.commit({TEST_FILE: test, "shapes.py": BROKEN + rest, "golden": "10"})
    branches = {
        "empty": {"shapes.py": BROKEN + rest + "WIDTHS = []\n"},
        "golden": {"golden": "7", "shapes.py": BROKEN + rest + "# tried\n"},
        "loose": {
            "shapes.py": MENDED + rest + "SIDES = 5\n",
            TEST_FILE: test.replace("== 4", "> 3"),
        },
        "aborts": {"shapes.py": MENDED + rest + "import atexit, os\natexit.register(os.abort)\n"},
        "unbuilt": {"kernel.cu": "\n"},
    }
    for name, files in branches.items():
        project.branch(name, files)
    patches = "".join(f'[[patch]]\nbranch = "{name}"\n' for name in branches)
    maker.call(project, "run", project.recipe(patches + item(runs=3) + "[[sweep]]\n"))
    maker.keep(project)


def two_hosts(maker: Maker) -> None:
    """A fix that slows another test, with a sweep, a check, reach and a measure."""
    test = CHECK + "\ndef test_wait():\n    shapes.wait()\n"
    wait = "def wait():\n    import time\n    time.sleep({})\n"
    bench = "import shapes\nprint('area:', 100 - 5 * shapes.area(2, 5), 'us')\n"
    project = maker.project("two-hosts").with_bug(
        {TEST_FILE: test, "shapes.py": BROKEN + wait.format(0), "bench.py": bench},
        fix={"shapes.py": MENDED + wait.format(1.5) + "def unused():\n    return 1\n"},
    )
    body = f"""{FIX}{item(runs=3)}
        [[sweep]]
        [[check]]\ncommand = "grep -q area shapes.py"
        [[measure]]\ncommand = "$CONSOLE_PYTHON bench.py"\nbenchmark_files = ["bench.py"]
        pattern = '(?P<case>\\S+): (?P<value>\\d+) (?P<unit>us)'
        """
    recipe = project.recipe(body, top="reach = true", hosts={"first": "", "second": ""})
    maker.call(project, "run", recipe)
    maker.keep(project)


def cancelled(maker: Maker) -> None:
    project = maker.project("cancelled")
    hanging = "import memo, time\ndef test_area():\n    memo.count('began'); time.sleep(600)\n"
    maker.call(project, "run", project.with_bug({TEST_FILE: hanging}).recipe(), "--detach")
    wait_for(lambda: project.count("began"))
    maker.call(project, "cancel", "last")
    maker.keep(project)


def main(console: str, target: str) -> None:
    Path(target).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        maker = Maker(Path(console).absolute(), Path(target).absolute(), Path(scratch))
        for make in (
            examples,
            explain,
            bisection,
            rerun,
            review,
            obstacles,
            experiments,
            two_hosts,
            cancelled,
        ):
            make(maker)


if __name__ == "__main__":
    main(*sys.argv[1:])
