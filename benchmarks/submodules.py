"""What unchanged submodules add to a run on a host that has them."""

import itertools
from collections.abc import Callable

from benchmarks.rig import Rig, report
from tests.support.project import MENDED, Project, item
from tests.support.submodules import commit_in


def _after_an_edit(rig: Rig, project: Project) -> Callable[[], None]:
    """The patch is new each time, so its trees are made and shipped."""
    run, edits = rig.console(project, "[[patch]]\nuncommitted = true\n" + item()), itertools.count()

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


BENCHMARKS = {submodules.__name__: submodules}
