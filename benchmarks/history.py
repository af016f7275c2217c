"""Home and `history`, with thousands of stored runs."""

import json
import shutil
import time
from pathlib import Path

import pexpect

from benchmarks.rig import Rig, call, report
from tests.support.project import CHECK, CONSOLE, FIX, TEST_FILE, Project, item

RUNS, RECIPES, SWEPT = 5000, 20, 200


def _store_copies(project: Project, originals: list[Path]) -> None:
    """An hour apart. Running each for real would only take longer."""
    for number in range(len(originals), RUNS):
        original = originals[number % len(originals)]
        created = time.time() - 3600 * number
        run_id = f"{time.strftime('%Y%m%d-%H%M', time.localtime(created))}-{number:010x}"
        copy = shutil.copytree(original, original.with_name(run_id))
        manifest = json.loads((copy / "run.json").read_text())
        (copy / "run.json").write_text(json.dumps(manifest | {"id": run_id, "created": created}))


def history(rig: Rig) -> None:
    """5,000 stored runs of 20 recipes, each with an item and a sweep of 200 tests"""
    many = f"import pytest\n@pytest.mark.parametrize('n', range({SWEPT}))\ndef test_n(n): pass\n"
    project = rig.project().with_bug({TEST_FILE: CHECK, "tests/test_many.py": many})
    body = FIX + item() + '[[sweep]]\ntests = "tests/test_many.py"\n'
    recipes = [str(project.recipe(body, name=f"r{n:02}.toml")) for n in range(RECIPES)]
    call([CONSOLE, "run", *recipes], project, 0)
    _store_copies(project, sorted((project.home / "runs").iterdir()))

    def open_home() -> float:
        """Until the last recipe shows with its outcome."""
        started = time.perf_counter()
        env = project.env | {"TERM": "xterm-256color"}
        app = pexpect.spawn(
            CONSOLE,
            env=env,
            cwd=project.root,
            dimensions=(50, 200),
            encoding="utf-8",
            maxread=1 << 20,
        )
        app.expect(rf"r{RECIPES - 1}\.toml[^\n]{{0,200}}1 FIXED", timeout=120)
        seconds = time.perf_counter() - started
        app.close(force=True)
        return seconds

    def command(*words: str) -> float:
        started = time.perf_counter()
        call([CONSOLE, *words], project, 0)
        return time.perf_counter() - started

    shutil.rmtree(project.home / "index")
    report("Home, with no index", open_home(), unit=" s")
    shutil.rmtree(project.home / "index")
    report("building the index", command("history", "test_area"), unit=" s")
    report(
        "its size", sum(f.stat().st_size for f in project.home.glob("index/*")) / 1e6, unit=" MB"
    )
    times = rig.race(
        {
            "Home": open_home,
            "history": lambda: command("history", "test_area"),
            "history --json": lambda: command("history", "test_area", "--json"),
            "runs": lambda: command("runs"),
            "compare": lambda: command("compare"),
        }
    )
    for name in ("Home", "history", "history --json"):
        report(name, times[name], 1, " s")
    (project.home / "runs").rename(project.home / "aside")
    shutil.rmtree(project.home / "index")
    (project.home / "runs").mkdir()
    for run in sorted((project.home / "aside").iterdir())[-RECIPES:]:
        run.rename(project.home / "runs" / run.name)
    rig.race({f"Home, with only {RECIPES} runs": open_home})


BENCHMARKS = {"history": history}
