"""Makes the exit code say whether anything but a test has failed."""

import atexit
import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

from ..messages import Exit, SessionFailed
from . import heap
from .wire import Real, Wire


class SessionEnd:
    """A project may fail its session at the end, as for a thread that is left running.

    Where a test has failed too, the exit code would hide that, and many such guards would not even
    look. So pytest's count of failed tests is cleared after the last one, and whoever then sets a
    bad status is named to the worker. The state is whether a test had failed.
    """

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._has_failed_test = False

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        errors_of_collection = session.testsfailed
        yield
        self._has_failed_test = session.testsfailed > errors_of_collection
        session.testsfailed = 0

        def set_and_tell(target: Any, name: str, value: Any) -> None:
            caller = sys._getframe(1)
            is_pytests = caller.f_globals.get("__name__", "").startswith("_pytest.")
            if target is session and name == "exitstatus" and value and not is_pytests:
                file = os.path.basename(caller.f_code.co_filename)
                self._wire.send(SessionFailed(by=f"{caller.f_code.co_name} in {file}"))
            object.__setattr__(target, name, value)

        setattr(type(session), "__setattr__", set_and_tell)  # noqa: B010

    def leave(self, code: int, way: Exit, root: str) -> NoReturn:
        if code:
            self._wire.send(SessionFailed())
        if way is Exit.QUICK or (way is Exit.FULL_IF_PASSED and self._has_failed_test):
            threading._shutdown()  # type: ignore[attr-defined]
            # Unregistering torch's operators is teardown too, and takes longer than all the rest.
            for finalizer in list(weakref.finalize._registry.values()):  # type: ignore[attr-defined]
                finalizer.atexit &= getattr(finalizer.func, "__module__", "") != "torch.library"
            atexit._run_exitfuncs()
            with contextlib.suppress(Exception):
                sys.stdout.flush()
            Real.exit(code)
        heap.thaw(root)
        raise SystemExit(code)
