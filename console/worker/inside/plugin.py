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

from . import outcome, probes
from .side_effects import SideEffects
from .wire import Wire

Wrapper = Generator[None, Any, None]
# Options that hide results, or move tests into other processes.
NEUTRAL_OPTIONS = {
    "maxfail": 0, "numprocesses": 0, "dist": "no", "distload": False, "tx": [], "reruns": 0, "force_reruns": None,
    "lf": False, "failedfirst": False, "stepwise": False, "stepwise_skip": False, "stepwise_reset": False,
    "looponfail": False, "usepdb": False, "trace": False, "testmon": False, "forked": False,
    "continue_on_collection_errors": True,
}  # fmt: skip


class Plugin:
    def __init__(self, wire: Wire, spec: dict[str, Any], side_effects: SideEffects | None) -> None:
        self.wire, self.spec, self.side_effects = wire, spec, side_effects
        self.modules = probes.ModuleWatch(spec["modules"])
        self.relative = functools.cache(lambda path: os.path.relpath(path, spec["root"]))
        self.ids: dict[Any, str] = {}
        self.reports: list[Any] = []
        self.left_out = set(spec["left_out"])
        self.fork = False
        self.told_binaries = False

    def id_of(self, node: Any) -> str:
        """pytest's ids start at a rootdir that depends on the arguments; ours, at the tree's root."""
        _, separator, names = node.nodeid.partition("::")
        return f"{self.relative(node.path)}{separator}{names}"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Wrapper:
        if failure := (yield).excinfo:
            cause = failure[1].__cause__ or failure[1]
            if isinstance(cause, pytest.skip.Exception):
                self.wire.send("aborted", status="skipped", error=str(cause))
            else:
                self.wire.send("aborted", status="uncollectable", error=outcome.error_text(cause))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        for name, value in NEUTRAL_OPTIONS.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        yield

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        return True if self.left_out and self.relative(collection_path) in self.left_out else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        is_file = isinstance(collector, pytest.File)
        if is_file:
            self.wire.send("importing", path=self.id_of(collector))
        done = yield
        if done.excinfo:
            self.wire.send("aborted", status="uncollectable", error=outcome.error_text(done.excinfo[1]))
            return
        report = done.get_result()
        if report.skipped:
            self.wire.send("broken", path=self.id_of(collector), status="skipped", error=outcome.skip_reason(report))
        elif report.failed:
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            error: Any = raised and raised.value
            if isinstance(error, pytest.Collector.CollectError) or type(error).__name__ == "ConftestImportFailure":
                error = error.__cause__ or error
            text = outcome.error_text(error) if error else outcome.error_of(report)
            path = self.id_of(collector)
            self.wire.send("broken", path=path, status="uncollectable", error=text, trace=report.longreprtext)
        if is_file:
            self.wire.send("importing", path="")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Wrapper:
        if (yield).excinfo:
            return
        by_id = {self.id_of(item): item for item in items}
        functions = {}
        for test, item in by_id.items():
            # PyTorch's generated tests keep the name of the function that they were made from.
            name = item.name.partition("[")[0]
            origin = getattr(getattr(getattr(item, "cls", None), name, None), "__name__", name)
            if origin != name:
                functions[test] = origin
        self.wire.send(
            "collected", tests=list(by_id), functions=functions, modules=self.modules.news(),
            holds_gpu=probes.holds_gpu(), side_effect=self.side_effects.stop() if self.side_effects else "",
        )  # fmt: skip
        order = self.wire.receive()
        self.fork = order["fork"]
        self.ids = {by_id[test]: test for test in order["tests"]}
        items[:] = self.ids

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self.fork:
            return None
        gc.freeze()  # a collection in the child would copy every page
        for item in session.items:
            if code := self._run_forked(item):
                self.wire.send("died", code=code)
                break
        return True

    def _run_forked(self, item: pytest.Item) -> int | None:
        sys.stdout.flush()
        pid = os.fork()
        if pid == 0:
            self.wire.pid = os.getpid()
            try:
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
                sys.stdout.flush()
            finally:
                os._exit(0)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        self.reports = []
        self.wire.send("began", test=self.ids[item])
        started = time.perf_counter_ns()
        if (yield).excinfo:  # pytest.exit or an interrupt: the test has not run to its end
            return
        fields = outcome.summarise(self.reports)
        if modules := self.modules.news():
            fields["modules"] = modules
        if self.spec["binaries"] and (item is item.session.items[-1] or not self.told_binaries):
            self.told_binaries = True
            fields["modules"] = modules + self.modules.binaries(self.spec["root"])
        if wedged := probes.device_error():
            fields["wedged"] = wedged
        failed = fields["status"] in ("failed", "error", "xfailed")
        poisoned = bool(wedged) or (failed and any(text in fields["error"] for text in self.spec["stop_texts"]))
        self.wire.send("ended", ms=(time.perf_counter_ns() - started) // 10**6, last=poisoned, **fields)
        if poisoned:
            os._exit(1)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        report = (yield).get_result()
        if call.excinfo:
            report.console_error = outcome.error_text(call.excinfo.value)
        if report.failed and (owner := getattr(item, "cls", None)):
            marked = (owner, getattr(owner, item.name, None))
            report.console_expects_failure = any(getattr(m, "__unittest_expecting_failure__", False) for m in marked)
        # Plugins that rerun a test never log its failed tries.
        if report.failed and call.when == "call" and "flaky" in report.keywords:
            self.reports.append(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A test can have a million subtests, and one that passed stands for the rest.
        if not (_is_passed_part(report) and self.reports and _is_passed_part(self.reports[-1])):
            self.reports.append(report)


def _is_passed_part(report: Any) -> bool:
    return bool(report.passed) and hasattr(report, "context")
