"""Writes down which versions the tests get, and whether they are those that a patch asks for."""

from __future__ import annotations

import os
import subprocess

from ...base.files import digest
from ...base.text import listed
from ...model import events as ev
from ...model.requirements import normal_name, package_of
from ...model.vocabulary import Reason, Side
from ..errors import UnusableTree
from ..job.context import JobContext
from ..job.interpreter import Interpreter, site_packages
from ..workspace import installed
from .supply import TreePackages

CHECK_SECONDS = 120
# pytest needs `packaging`, so the tests' Python has it.
_PRINT_THOSE_MET = """
import sys
from importlib.metadata import version
from packaging.requirements import Requirement
for line in sys.stdin.read().splitlines():
    try:
        asked = Requirement(line)
        is_idle = asked.marker and not asked.marker.evaluate({"extra": ""})
        if is_idle or (not asked.url and asked.specifier.contains(version(asked.name), True)):
            print(line)
    except Exception:
        pass
"""


def tell_of_packages(
    context: JobContext, tree: str, label: str, python: Interpreter, packages: TreePackages | None
) -> None:
    """`tree` is empty for the base. Of another, only news is told."""
    job, journal = context.job, context.journal
    sides = {(t.patch, side) for t in job.trials for side, key in t.sides.items() if key == tree}
    patches = [patch for patch in job.patches if patch.pins.files]
    is_compared = any(
        (p.name, side) in sides for p in patches for side in (Side.BASE, Side.PATCHED)
    )
    if tree in journal.evidence.packages or not (packages or is_compared):
        return
    pins = [line for p in patches if (p.name, Side.PATCHED) in sides for line in p.pins.lines]
    of_base = journal.evidence.packages.get("")
    layers = packages.layers if packages else ()
    in_layers = installed.versions([folder for one in layers for folder in site_packages(one)])
    named = {*in_layers, *map(package_of, pins), *(packages.asked if packages else ())}
    named.update(of_base.versions if of_base else ())
    seen = installed.versions(python.install_folders)
    versions = {name: seen[name] for name in sorted(named) if name in seen}
    if of_base and versions == of_base.versions and not is_compared:
        return
    # No version tells which URL a package came from, but a layer has it for no other reason.
    from_urls = installed.versions(python.layer_folders)
    unmet = _unmet([p for p in pins if not ("@" in p and package_of(p) in from_urls)], python)
    own = set(map(normal_name, installed.pointers(python))).difference(in_layers)
    content = digest([layer.name for layer in layers], {n: seen[n] for n in seen.keys() - own})
    journal.emit(ev.PackagesFound(tree, label, versions, sorted(in_layers), unmet, content))
    if unmet:
        asked = listed([f"`{line}`" for line in unmet], 5)
        journal.notice(f"The patch asks for {asked}, which the tests did not get.")


def _unmet(lines: list[str], python: Interpreter) -> list[str]:
    if not lines:
        return []
    done = subprocess.run(
        [python.executable, "-c", _PRINT_THOSE_MET],
        input="\n".join(lines).encode(),
        capture_output=True,
        cwd="/",
        env=python.activated(dict(os.environ)),
        timeout=CHECK_SECONDS,
    )
    return [line for line in lines if line.encode() not in done.stdout.splitlines()]


def refuse_if_replaced(python: Interpreter, packages: TreePackages) -> None:
    """A build's own pip may install another version of one, which would then be the one tested."""
    assert python.layer
    asked = installed.versions(packages.python.install_folders)
    from_folders = set(map(normal_name, installed.pointers(python)))
    for name, version in installed.versions(site_packages(python.layer)).items():
        if name in packages.asked - from_folders and asked.get(name, version) != version:
            raise UnusableTree(
                Reason.SETUP_FAILED,
                f"`build` has put {name} {version} in place of {asked[name]}, which `packages` "
                "asks for. Give its pip `--no-deps`, or choose a version that the project allows.",
            )
