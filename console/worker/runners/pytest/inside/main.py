"""Starts pytest with the console's plugin."""

from __future__ import annotations

import faulthandler
import gc
import os
import signal
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from ...file_watch import sitecustomize as file_watch
from ..messages import Finished, NoPytest, Overlay, Spec
from .side_effects import SideEffects
from .wire import Wire, from_worker


class OverlayFinder:
    """pytest puts the tree's root first on sys.path, where the unbuilt package would win."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._overlay["package"]:
            return None
        return PathFinder.find_spec(name, [self._overlay["folder"]])


def main(orders: str, messages: str) -> None:
    wire = Wire(int(orders), int(messages))
    spec: Spec = wire.receive()
    spec["args"], spec["root"] = list(map(from_worker, spec["args"])), from_worker(spec["root"])
    os.set_inheritable(spec["stacks_file"], False)
    faulthandler.register(signal.SIGURG, file=spec["stacks_file"])  # shows where a hung test is
    if spec["overlay"]:
        sys.meta_path.insert(0, OverlayFinder(spec["overlay"]))
    gc.disable()  # these imports make many objects and little garbage
    try:
        import pytest
    except ImportError as error:
        wire.send(NoPytest(kind="no_pytest", error=str(error)))
        return
    from .capture import LiveCapture
    from .plugin import Plugin

    gc.freeze()  # pytest collects garbage several times as it ends, and need not walk its own code
    gc.enable()
    side_effects = SideEffects() if spec["watch_side_effects"] else None
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *spec["args"]]
    if spec["file_watch"]:
        file_watch.watch(spec["file_watch"])
    os.environ.update(spec["env_of_children"])
    plugin = Plugin(wire, spec, side_effects)
    plugins = [plugin, *plugin.helpers, LiveCapture(spec["capture_files"])]
    code = int(pytest.main(spec["args"], plugins=plugins))
    wire.send(Finished(kind="finished", code=code))
    plugin.end_if_forked()
    raise SystemExit(code)
