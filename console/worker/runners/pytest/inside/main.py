"""Starts pytest with the console's plugins."""

import gc
import inspect
import os
import sys

from ...file_watch import sitecustomize as file_watch
from ..messages import NoPytest, SessionFailed, Spec
from .wire import Wire, from_worker


def main(orders: str, messages: str) -> None:
    wire = Wire(int(orders), int(messages))
    spec: Spec = wire.receive(Spec)
    spec = spec._replace(args=list(map(from_worker, spec.args)), root=from_worker(spec.root))
    gc.disable()  # these imports make many objects and little garbage
    try:
        import pytest
    except ImportError as error:
        wire.send(NoPytest(error=str(error)))
        return
    from .capture import LiveCapture, OwnWords
    from .plugin import Plugin
    from .session_end import SessionEnd
    from .stack_dumps import StackDumps
    from .stop_point import StopPoint

    gc.freeze()  # pytest collects garbage several times as it ends, and need not walk its own code
    gc.enable()
    # `python -c` has no module. Unless told so, `inspect` searches them all for each traceback.
    inspect.modulesbyfile.setdefault("<string>", "")
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *spec.args]
    if spec.file_watch:
        file_watch.watch(spec.file_watch)
    os.environ.update(spec.env_of_children)
    session_end = SessionEnd(wire)
    plugins = [session_end, LiveCapture(spec.capture_files), StackDumps(spec)]
    if spec.fail_regex:
        plugins.append(OwnWords(wire))
    plugin = Plugin(wire, spec, StopPoint(wire, spec))
    try:
        code = int(pytest.main(spec.args, plugins=[plugin, *plugin.helpers, *plugins]))
    except BaseException:
        wire.send(SessionFailed())
        raise
    session_end.leave(code, plugin.exit, spec.root)
