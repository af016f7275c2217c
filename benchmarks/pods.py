"""What a new pod adds to a run. It needs a cluster in KUBECONFIG, and CONSOLE_TEST_IMAGE."""

import contextlib
import os

from benchmarks.rig import Rig, call, report
from tests.support.clusters import Real
from tests.support.project import CONSOLE, FIX, item


def pod(rig: Rig) -> None:
    """one test in a new pod on a warm node, and over SSH on a host that has run it before"""
    if not (os.environ.get("KUBECONFIG") and os.environ.get("CONSOLE_TEST_IMAGE")):
        print("  left out: it needs a cluster in KUBECONFIG, and CONSOLE_TEST_IMAGE")
        return
    body, project = FIX + item(runs=3), rig.project().with_bug()
    with contextlib.closing(Real(project)) as cluster:
        recipe = project.recipe(body, cluster.host(), name="pod.toml")
        times = rig.race(
            {
                "in a new pod": lambda: call([CONSOLE, "run", str(recipe)], project, 0),
                "over SSH": rig.console(project, body),
            }
        )
    report("more", times["in a new pod"] - times["over SSH"], 15, " s")


BENCHMARKS = {"pod": pod}
