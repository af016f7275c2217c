"""The pytest plugin: collects, waits to be told which tests to run, and reports each one."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from .....base.text import plain
from .....judge.run_request import Watch
from .....model.test_ids import function_of, repeated_id
from .....model.vocabulary import FAILURES, PASSES, Status
from ...loaded_file import LoadedFile
from .. import messages
from . import probes, reports
from .checks import CheckWatch
from .descriptions import describe
from .imports import ChosenImports
from .options import set_options
from .retries import RetryWatch
from .stop_point import StopPoint
from .wire import Real, Wire, for_worker

Wrapper = Generator[None, Any, None]


class Plugin:
    """Reports the collection, puts the worker's tests in its place, and reports each as it ends.

    pytest's own loop runs them. The state is each test's id, the reports and warnings of the one
    that is running, and the watchers of retries, checks and modules.
    """

    def __init__(self, wire: Wire, spec: messages.Spec, stop_point: StopPoint) -> None:
        self.exit = messages.Exit.FULL  # as the order says
        self._retries = RetryWatch()
        self.helpers: list[object] = [self._retries]  # plugins of their own
        self._wire = wire
        self._spec = spec
        self._stop_point = stop_point
        self._modules = probes.ModuleWatch(spec.watched_modules)
        self._from_root = functools.cache(lambda path: for_worker(os.path.relpath(path, spec.root)))
        self._left_out = set(spec.left_out)
        self._ids: dict[pytest.Item, str] = {}
        self._deselected: set[int] = set()
        self._offers_deselected = spec.offers_deselected or spec.describes_tests
        self._reports: list[Any] = []  # of the test that is running
        self._stopped_at: list[str] = []  # the subtest that ended it, if pytest has none
        self._warnings: list[str] = []
        self._has_told_binaries = False
        self._checks: CheckWatch | None = None
        self._optional: set[pytest.Item] = set()
        self._deadline = 0.0  # for those to begin
        self._imports = None
        if spec.imports:
            self._imports = ChosenImports(messages.Imports(*spec.imports), self._from_root)
            self.helpers.append(self._imports)
        self._unskipper = None
        if spec.unskipped_files or spec.lifts_marks:
            from .unskip import Unskipper  # it imports unittest, which pytest itself puts off

            self._unskipper = Unskipper(spec.unskipped_files)
            self.helpers.append(self._unskipper)

    def _id_of(self, node: Any) -> str:
        """Ours start at the tree's root, since pytest's rootdir depends on the arguments."""
        _, separator, names = node.nodeid.partition("::")
        return f"{self._from_root(node.path)}{separator}{names}"

    # Collecting

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            self._tell_of(_broken("", outcome.excinfo[1].__cause__ or outcome.excinfo[1]))

    def _tell_of(self, broken: messages.Broken) -> None:
        """A framework's version matters most when an import has failed."""
        versions = self._modules.frameworks(failed_in=[file for file, _, _ in broken.stack])
        self._wire.send(broken._replace(modules=versions))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        for options in (config.option, config.known_args_namespace):  # pytest-cov reads the second
            set_options(options, self._spec.seed)
        yield

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        if self._left_out and self._from_root(collection_path) in self._left_out:
            return True
        return None  # False would overrule the project's own choice

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        is_file = isinstance(collector, pytest.File)
        if is_file:
            self._wire.send(messages.Importing(path=self._id_of(collector)))
            _keep_watching_lines()
        outcome = yield
        if outcome.excinfo:
            self._tell_of(_broken("", outcome.excinfo[1]))
            return
        report = outcome.get_result()
        if report.skipped or report.failed:
            self._tell_of(_broken_in_report(self._id_of(collector), report))
        if is_file:
            self._wire.send(messages.Importing(path=""))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item], config: Any) -> Wrapper:
        all_items = list(items)
        as_defined = {id(item): number for number, item in enumerate(items)}
        outcome = yield
        if outcome.excinfo:
            return
        kept = set(map(id, items))
        left_out = [i for i in all_items if id(i) not in kept and self._offers_deselected]
        if not self._spec.offers_deselected:  # a listing shows only the functions that are lost
            functions = {function_of(item.nodeid) for item in items} if left_out else set()
            left_out = [item for item in left_out if function_of(item.nodeid) not in functions]
        by_id = self._by_id([*items, *left_out])
        deselected = {
            test: id(item) in self._deselected
            for test, item in by_id.items()
            if id(item) not in kept
        }
        unshuffled = sorted(by_id, key=lambda test: as_defined.get(id(by_id[test]), 0))
        if unshuffled == list(by_id):
            unshuffled = []
        origins, modules = _generated_from(by_id), self._modules.news()
        collected = messages.Collected(list(by_id), unshuffled, origins, modules, deselected)
        if self._imports:
            collected = collected._replace(not_imported=self._imports.not_imported)
        if self._spec.describes_tests:
            described = {test: describe(item, self._from_root) for test, item in by_id.items()}
            collected = collected._replace(descriptions=described)
        self._wire.send(collected)
        self._stop_point.stop()
        order: messages.Order = self._wire.receive(messages.Order)
        self.exit = messages.Exit(order.exit)
        self._ids = {by_id[test]: test for test in order.tests}
        items[:] = self._ids
        self._optional = set(items[len(items) - order.optional :])
        self._deadline = Real.now_ns() + order.seconds * 1e9
        if self._unskipper:
            self._unskipper.lift(items, config)
        if self._spec.name_subtests:
            reports.name_subtests(self._hear_of_subtest)
        if order.watches:
            watches = [Watch(*sent) for sent in order.watches]
            self._checks = CheckWatch(watches, self._spec.root, config)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        """A mark such as `uncollect_if` drops cases that make no sense."""
        for item in items if self._offers_deselected else ():
            if not any(mark.name.startswith("uncollect") for mark in item.iter_markers()):
                self._deselected.add(id(item))

    def _by_id(self, items: list[pytest.Item]) -> dict[str, pytest.Item]:
        by_id: dict[str, pytest.Item] = {}
        repeats: Counter[str] = Counter()
        for item in items:
            repeats[(test := self._id_of(item))] += 1
            by_id[repeated_id(test, repeats[test]) if test in by_id else test] = item
        return by_id

    # Running

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        self._reports, self._stopped_at, self._warnings = [], [], []
        test = self._ids[item]
        self._wire.send(messages.Began(test=test))
        self._retries.begin(item)
        if self._checks:
            self._checks.begin(test)
        _keep_watching_lines()
        started = Real.now_ns()
        outcome = yield
        if outcome.excinfo:  # pytest.exit or an interrupt: the test has not run to its end
            return
        status, details = reports.status_of(self._reports)
        if self._stopped_at and status in FAILURES:
            details["failed_subtests"] = self._stopped_at[:1]
        first_try = self._retries.end()
        if first_try and (status in PASSES or self._has_last_try_passed()):
            status, details = first_try
        if self._checks and status in PASSES and (missed := self._checks.end(test)) is not None:
            details["missed"] = missed
            details["watch_problem"] = self._checks.problem
            details["unawaited"] = self._checks.unawaited
        logged = self._spec.fail_regex and _logged(self._spec.fail_regex, item, self._warnings)
        is_last = False
        if device_error := probes.device_error(self._spec.torch_backends):
            details["device_error"] = device_error
            is_last = True
        elif status in FAILURES:
            is_last = any(text in details["error"] for text in self._spec.alarming_texts)
        ms = (Real.now_ns() - started) // 10**6
        modules = self._newly_loaded(item)
        self._wire.send(messages.Ended(status, ms, details, modules, logged, is_last))
        if is_last:
            Real.exit(1)
        if self._spec.is_a_rank and self._wire.receive(messages.Next).stops:
            _end_after(item)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """Once the budget is spent, the session ends as if this test had been its last."""
        if nextitem in self._optional and Real.now_ns() > self._deadline:
            _end_after(item)
            item.session._setupstate.teardown_exact(None)

    def pytest_warning_recorded(self, warning_message: Any, when: str) -> None:
        if self._spec.fail_regex and when == "runtest":
            self._warnings.append(f"{warning_message.category.__name__}: {warning_message.message}")

    def _hear_of_subtest(self, name: str, has_passed: bool) -> None:
        if not has_passed:
            self._stopped_at.append(name)
        elif self._checks:
            self._checks.hear_of_passed_subtest(name)

    def _has_last_try_passed(self) -> bool:
        calls = [r for r in self._reports if r.when == "call" and not reports.is_subtest(r)]
        return bool(calls and calls[-1].passed) and not any(r.failed for r in self._reports)

    def _newly_loaded(self, item: pytest.Item) -> list[LoadedFile]:
        modules = self._modules.news()
        # Looking for binaries is slow, so it is done after the first test and the last.
        is_due = not self._has_told_binaries or item is item.session.items[-1]
        if self._spec.report_binaries and is_due:
            self._has_told_binaries = True
            modules += self._modules.binaries(self._spec.root)
        return modules

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        outcome = yield
        report = outcome.get_result()
        if call.excinfo:
            report.console_error = reports.error_text(call.excinfo.value)
            if report.failed or hasattr(report, "wasxfail"):
                report.console_stack = reports.frames_of(call.excinfo.value)
            self._retries.hear_of(report, call.excinfo.value)
        if report.failed and (owner := getattr(item, "cls", None)):
            report.console_expects_failure = any(
                getattr(marked, "__unittest_expecting_failure__", False)
                for marked in (owner, getattr(owner, item.name, None))
            )

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._checks and _is_passed_subtest(report):
            self._checks.hear_of_passed_subtest(reports.name_of_subtest(report))
        # A test can have a million subtests, and one that passed stands for the rest.
        if _is_passed_subtest(report) and self._reports and _is_passed_subtest(self._reports[-1]):
            return
        self._reports.append(report)


def _end_after(item: pytest.Item) -> None:
    items = item.session.items
    del items[items.index(item) + 1 :]


def _logged(pattern: str, item: pytest.Item, warnings: list[str]) -> str:
    logs = [text for _, kind, text in item._report_sections if kind == "log"]
    log = plain("\n".join([*logs, *warnings]))
    found = re.search(pattern, log, re.MULTILINE)
    return log[log.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0] if found else ""


def _keep_watching_lines() -> None:
    if line_watch := sys.modules.get("console_line_watch"):  # only a traced run has it
        line_watch.resume()


def _is_passed_subtest(report: Any) -> bool:
    return bool(report.passed) and reports.is_subtest(report)


def _broken(path: str, error: BaseException) -> messages.Broken:
    if isinstance(error, pytest.skip.Exception):
        return messages.Broken(path, Status.SKIPPED, str(error), "", [])
    text, stack = reports.error_text(error), reports.frames_of(error)
    return messages.Broken(path, Status.UNCOLLECTABLE, text, "", stack)


def _broken_in_report(path: str, report: Any) -> messages.Broken:
    if report.skipped:
        return messages.Broken(path, Status.SKIPPED, reports.skip_reason(report), "", [])
    raised = getattr(getattr(report, "call", None), "excinfo", None)
    if not raised:
        text = reports.error_of(report)
        return messages.Broken(path, Status.UNCOLLECTABLE, text, report.longreprtext, [])
    is_wrapper = type(raised.value).__name__ in ("CollectError", "ConftestImportFailure")
    error = (is_wrapper and raised.value.__cause__) or raised.value
    return _broken(path, error)._replace(trace=report.longreprtext)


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
