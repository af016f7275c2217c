"""The pytest plugin: collects, waits to be told which tests to run, and reports each one."""

from __future__ import annotations

import functools
import gc
import os
import sys
import time
from collections.abc import Generator
from typing import Any

import pytest

from .....model.vocabulary import FAILURES, Status
from ...loaded_file import LoadedFile
from .. import messages
from . import probes
from .side_effects import SideEffects
from .status import error_of, error_text, is_subtest, skip_reason, status_of
from .wire import Wire

Wrapper = Generator[None, Any, None]
# Options that would hide results, or move tests into other processes.
_NEUTRAL_OPTIONS = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "lf": False,
    "failedfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "usepdb": False,
    "trace": False,
    # pytest-xdist
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
    # Other plugins
    "reruns": 0,
    "force_reruns": None,
    "testmon": False,
    "forked": False,
}


class Plugin:
    """It runs exactly the tests that it is told to, in that order."""

    def __init__(self, wire: Wire, spec: messages.Spec, side_effects: SideEffects | None) -> None:
        self._wire = wire
        self._spec = spec
        self._side_effects = side_effects
        self._modules = probes.ModuleWatch(spec["watched_modules"])
        self._from_root = functools.cache(lambda path: os.path.relpath(path, spec["root"]))
        self._left_out = set(spec["left_out"])
        self._ids: dict[pytest.Item, str] = {}
        self._reports: list[Any] = []  # of the test that is running
        self._fork = False
        self._has_told_binaries = False

    def _id_of(self, node: Any) -> str:
        """Ours start at the tree's root, since pytest's rootdir depends on the arguments."""
        _, separator, names = node.nodeid.partition("::")
        return f"{self._from_root(node.path)}{separator}{names}"

    # Collecting

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            cause = outcome.excinfo[1].__cause__ or outcome.excinfo[1]
            if isinstance(cause, pytest.skip.Exception):
                self._abort(Status.SKIPPED, str(cause))
            else:
                self._abort(Status.UNCOLLECTABLE, error_text(cause))

    def _abort(self, status: Status, error: str) -> None:
        self._wire.send(messages.Aborted(kind="aborted", status=status, error=error))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        for name, value in _NEUTRAL_OPTIONS.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        yield

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        if self._left_out and self._from_root(collection_path) in self._left_out:
            return True
        return None  # False would overrule the project's own choice

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        is_file = isinstance(collector, pytest.File)
        if is_file:
            self._wire.send(messages.Importing(kind="importing", path=self._id_of(collector)))
        outcome = yield
        if outcome.excinfo:
            self._abort(Status.UNCOLLECTABLE, error_text(outcome.excinfo[1]))
            return
        report = outcome.get_result()
        if report.skipped or report.failed:
            self._wire.send(_broken(self._id_of(collector), report))
        if is_file:
            self._wire.send(messages.Importing(kind="importing", path=""))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            return
        by_id = {self._id_of(item): item for item in items}
        collected = messages.Collected(
            kind="collected",
            tests=list(by_id),
            generated_from=_generated_from(by_id),
            modules=self._modules.news(),
            holds_gpu=probes.holds_gpu(self._spec["device_files"]),
            side_effect=self._side_effects.stop() if self._side_effects else "",
        )
        self._wire.send(collected)
        order: messages.Order = self._wire.receive()
        self._fork = order["fork"]
        self._ids = {by_id[test]: test for test in order["tests"]}
        items[:] = self._ids

    # Running

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self._fork:
            return None
        gc.freeze()  # a collection in the child would copy every page
        for item in session.items:
            if code := self._run_forked(item):
                self._wire.send(messages.ForkDied(kind="fork_died", code=code))
                break
        return True

    def _run_forked(self, item: pytest.Item) -> int:
        sys.stdout.flush()
        pid = os.fork()
        if pid == 0:
            self._wire.pid = os.getpid()
            try:
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
                sys.stdout.flush()
            finally:
                os._exit(0)
        _, wait_status = os.waitpid(pid, 0)
        return os.waitstatus_to_exitcode(wait_status)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        self._reports = []
        self._wire.send(messages.Began(kind="began", test=self._ids[item]))
        started = time.perf_counter_ns()
        outcome = yield
        if outcome.excinfo:  # pytest.exit or an interrupt: the test has not run to its end
            return
        status, details = status_of(self._reports)
        if modules := self._newly_loaded(item):
            details["modules"] = modules
        is_last = False
        if device_error := probes.device_error(self._spec["torch_backends"]):
            details["device_error"] = device_error
            is_last = True
        elif status in FAILURES:
            is_last = any(text in details["error"] for text in self._spec["alarming_texts"])
        ms = (time.perf_counter_ns() - started) // 10**6
        self._wire.send(
            messages.Ended(kind="ended", status=status, ms=ms, details=details, is_last=is_last)
        )
        if is_last:
            os._exit(1)

    def _newly_loaded(self, item: pytest.Item) -> list[LoadedFile]:
        modules = self._modules.news()
        # Looking for binaries is slow, so it is done after the first test and the last.
        is_due = not self._has_told_binaries or item is item.session.items[-1]
        if self._spec["report_binaries"] and is_due:
            self._has_told_binaries = True
            modules += self._modules.binaries(self._spec["root"])
        return modules

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        outcome = yield
        report = outcome.get_result()
        if call.excinfo:
            report.console_error = error_text(call.excinfo.value)
        if report.failed and (owner := getattr(item, "cls", None)):
            report.console_expects_failure = any(
                getattr(marked, "__unittest_expecting_failure__", False)
                for marked in (owner, getattr(owner, item.name, None))
            )
        # Plugins that rerun a test never log its failed tries.
        if report.failed and call.when == "call" and "flaky" in report.keywords:
            self._reports.append(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A test can have a million subtests, and one that passed stands for the rest.
        if _is_passed_subtest(report) and self._reports and _is_passed_subtest(self._reports[-1]):
            return
        self._reports.append(report)


def _is_passed_subtest(report: Any) -> bool:
    return bool(report.passed) and is_subtest(report)


def _broken(path: str, report: Any) -> messages.Broken:
    if report.skipped:
        return messages.Broken(
            kind="broken", path=path, status=Status.SKIPPED, error=skip_reason(report), trace=""
        )
    raised = getattr(getattr(report, "call", None), "excinfo", None)
    error: Any = raised and raised.value
    is_wrapper = isinstance(error, pytest.Collector.CollectError)
    if is_wrapper or type(error).__name__ == "ConftestImportFailure":
        error = error.__cause__ or error
    return messages.Broken(
        kind="broken",
        path=path,
        status=Status.UNCOLLECTABLE,
        error=error_text(error) if error else error_of(report),
        trace=report.longreprtext,
    )


def _generated_from(by_id: dict[str, pytest.Item]) -> dict[str, str]:
    """PyTorch's generated tests keep the name of the function that they were made from."""
    origins = {}
    for test, item in by_id.items():
        name = item.name.partition("[")[0]
        function = getattr(getattr(item, "cls", None), name, None)
        origin = getattr(function, "__name__", name)
        if origin != name:
            origins[test] = origin
    return origins
