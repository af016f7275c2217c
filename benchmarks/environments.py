"""What unchanged submodules and packages add to a run on a host that has them."""

import itertools
from collections.abc import Callable

from benchmarks.rig import Rig, report
from tests.support.project import MENDED, Project, item
from tests.support.submodules import commit_in


def _after_an_edit(rig: Rig, project: Project, host: str = "") -> Callable[[], None]:
    """The patch is new each time, so its trees are made and shipped."""
    run = rig.console(project, "[[patch]]\nuncommitted = true\n" + item(), host)
    edits = itertools.count()

    def edit_and_run() -> None:
        (project.repo / "shapes.py").write_text(f"{MENDED}EDIT = {next(edits)}\n")
        run()

    return edit_and_run


def submodules(rig: Rig) -> None:
    """a second run, with 10 submodules of 1,000 files each and with none"""
    project = rig.project()
    for number in range(10):
        files = {f"include/{n // 20}/{n}.h": f"// {number} {n}\n" * 100 for n in range(1000)}
        commit_in(project, project.root / f"lib{number}", files)
        project.git("submodule", "-q", "add", f"../lib{number}", f"third_party/lib{number}")
    times = rig.race(
        {
            "with submodules": _after_an_edit(rig, project.with_bug()),
            "with none": _after_an_edit(rig, rig.project().with_bug()),
        }
    )
    report("more", times["with submodules"] - times["with none"], 1, " s")


def packages(rig: Rig) -> None:
    """a second run, with `-e .[test]` for NumPy, SciPy and pandas, and with no packages"""
    pyproject = (
        '[project]\nname = "shapes"\nversion = "1"\n'
        'optional-dependencies.test = ["numpy", "scipy", "pandas"]\n'
        '[tool.setuptools]\npy-modules = ["shapes"]\n'
    )
    projects = [rig.project().with_bug({"pyproject.toml": pyproject}) for _ in range(2)]
    times = rig.race(
        {
            "with packages": _after_an_edit(rig, projects[0], 'packages = ["-e .[test]"]'),
            "with none": _after_an_edit(rig, projects[1]),
        }
    )
    report("more", times["with packages"] - times["with none"], 1, " s")


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (submodules, packages)}
