"""The console beside a shell loop, and beside pytest's plugins."""

import subprocess
import time
from pathlib import Path

from benchmarks.rig import Rig, call, report
from tests.support.project import CHECK, FIX, MENDED, TEST_FILE, Project, item
from tests.support.relay import Relay

SWEEP = FIX + '[[sweep]]\ntests = "tests"\n'


def trivial_tests(count: int) -> dict[str, str | None]:
    """Each file imports the patched module, or a sweep of them would be traced, and undecided."""
    body = "try: import shapes\nexcept ImportError: pass\n"  # xdist's remote worker cannot
    body += "".join(f"def test_{number}():\n    assert {number} >= 0\n" for number in range(100))
    return {TEST_FILE: None} | {
        f"tests/test_{number:03}.py": body for number in range(count // 100)
    }


def _beside_loop(rig: Rig, project: Project, runs: int, goal: float) -> None:
    trees = [tree for tree in rig.sides(project) for _ in range(runs)]
    times = rig.race(
        {
            "console": rig.console(project, FIX + item(runs=runs)),
            "ssh host pytest": rig.ssh(project, trees, TEST_FILE),
            "the same with a ControlMaster": rig.ssh(project, trees, TEST_FILE, shared=True),
        }
    )
    report("against ssh", times["console"] / times["ssh host pytest"], goal)
    report("against a ControlMaster", times["console"] / times["the same with a ControlMaster"])


def trivial(rig: Rig) -> None:
    """one trivial test, runs = 3, both sides"""
    _beside_loop(rig, rig.project().with_bug(), 3, 0.6)


def torch(rig: Rig) -> None:
    """one test that imports torch, runs = 10, both sides"""
    _beside_loop(
        rig, rig.project("torch").with_bug({TEST_FILE: "import torch\n" + CHECK}), 10, 0.65
    )


def sweep(rig: Rig) -> None:
    """a sweep of 5,000 trivial tests, both sides"""
    project = rig.project().with_bug(trivial_tests(5000))
    trees, python = rig.sides(project), rig.python("xdist")

    def xdist() -> None:
        for tree in trees:
            worker = f"ssh=gpu//ssh_config={rig.sshd.config}//python={python}//chdir={tree}-copy"
            call(
                [
                    python,
                    "-m",
                    "pytest",
                    "-v",
                    "--dist",
                    "load",
                    "--tx",
                    worker,
                    "--rsyncdir=tests",
                    f"{tree}/tests",
                ],
                project,
                0,
                cwd=tree,
            )

    times = rig.race(
        {
            "one slot": rig.console(project, SWEEP),
            "two slots": rig.console(project, SWEEP, "slots = 2"),
            "ssh": rig.ssh(project, trees, "-v", "tests"),
            "a ControlMaster": rig.ssh(project, trees, "-v", "tests", shared=True),
            "xdist with --tx ssh": xdist,
        }
    )
    for slots, goal in (("one slot", 1.1), ("two slots", 0.7)):
        for peer in ("ssh", "a ControlMaster", "xdist with --tx ssh"):
            report(
                f"{slots} against {peer}",
                times[slots] / times[peer],
                goal if peer == "ssh" else None,
            )


def fork(rig: Rig) -> None:
    """100 torch tests, isolation = "fork", one run of one side"""
    tests = "import torch\n" + "".join(
        f"def test_{n}():\n    assert torch.ones({n}).sum() == {n}\n" for n in range(100)
    )
    project = rig.project("torch").with_bug({TEST_FILE: tests})
    base = rig.sides(project)[:1]
    peers = {
        f"{name}{' with a ControlMaster' * shared}": rig.ssh(
            project, base, "-v", flag, TEST_FILE, python=rig.python(flag[2:]), shared=shared
        )
        for shared in (False, True)
        for name, flag in (("pytest-isolate", "--isolate"), ("pytest-forked", "--forked"))
    }
    times = rig.race(
        {"console": rig.console(project, item(TEST_FILE, more='isolation = "fork"')), **peers}
    )
    report(
        "against the faster",
        times["console"] / min(times["pytest-isolate"], times["pytest-forked"]),
        1.0,
    )
    report(
        "against a ControlMaster",
        times["console"] / min(times[name] for name in peers if "Master" in name),
    )


def builds(rig: Rig) -> None:
    """builds for three patches with items and a sweep"""
    project = rig.project().with_bug()
    for name in "bc":
        project.branch(
            name,
            {
                "shapes.py": MENDED + f"# {name}\n",
                f"tests/test_{name}.py": CHECK.replace("area()", f"{name}()"),
            },
        )
    body = (
        FIX
        + '[[patch]]\nbranch = "b"\n[[patch]]\nbranch = "c"\n'
        + item(runs=3)
        + '[[sweep]]\ntests = "tests"\n'
    )
    run = rig.console(
        project,
        body,
        "build = 'printf x >> $MEMO/builds; cp shapes.py made.out'\nbuild_outputs = '*.out'",
    )
    run()
    first = project.count("builds")
    project.branch("b", {"shapes.py": MENDED + "# edited\n"}, start="b")
    run()
    report("on the first run", first, 4)
    report("after one patch is edited", project.count("builds") - first, 1)


def latency(rig: Rig) -> None:
    """the trivial test, runs = 3, with 100 ms round trips, to a host that has nothing yet"""
    project, relay = rig.project().with_bug(), Relay(rig.sshd.port, round_trip=0.1)
    far = rig.sshd.write_config(rig.folder / "far_config", Port=relay.port)

    def contender(config: Path) -> float:
        subprocess.run(["rm", "-rf", project.root / "work dir"], check=True)
        run, started = rig.console(project, FIX + item(runs=3), config=config), time.perf_counter()
        run()
        return time.perf_counter() - started

    times = rig.race(
        {"loopback": lambda: contender(rig.sshd.config), "100 ms": lambda: contender(far)}
    )
    relay.close()
    report("more", times["100 ms"] - times["loopback"], 2, " s")


def large(rig: Rig) -> None:
    """a new one-line patch to a repository of 20,000 files that the host has seen"""
    sent = []

    def contender(files: int):
        project = rig.project().with_bug(
            {f"src/{n // 100}/file{n}.py": f"N = {n}\n" for n in range(files - 3)}
        )
        run = rig.console(project, FIX + item(runs=3))

        def edit_and_run() -> float:
            project.branch("fix", {"shapes.py": MENDED + f"# {time.time()}\n"})
            packs = set(project.root.glob("work dir/*/stores/*/objects/pack/*.pack"))
            started = time.perf_counter()
            run()
            seconds = time.perf_counter() - started
            new = set(project.root.glob("work dir/*/stores/*/objects/pack/*.pack")) - packs
            sent.append(sum(pack.stat().st_size for pack in new))
            return seconds

        return edit_and_run

    times = rig.race({"10 files": contender(10), "20,000 files": contender(20_000)})
    report("more", times["20,000 files"] - times["10 files"], 1.5, " s")
    report("git objects, as the host stored them", sent[-1] / 1000, 20, " kB")


BENCHMARKS = {task.__name__: task for task in (trivial, torch, sweep, fork, builds, latency, large)}
