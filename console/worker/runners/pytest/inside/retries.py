"""Notices a test that passes only because a plugin or a decorator tried it again."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import traceback
from collections.abc import Callable, Generator
from types import CodeType, FunctionType
from typing import Any

import pytest

from .....model.vocabulary import Status
from ..messages import Details
from .reports import MAX_TEXT_LENGTH, error_text, frames_of

Wrapper = Generator[None, Any, None]
# A try of a decorated function: the identities of its arguments, and its error.
_Try = tuple[tuple[int, ...], "BaseException | None"]
_SETUP_METHODS = ("setUp", "asyncSetUp", "setUpClass", "setup_method", "setup_class")
_RETRY_LIBRARIES = ("tenacity", "stamina", "retry", "retrying")
_NO_FAILURES = ("Skipped", "SkipTest", "XFailed")
_Failure = tuple[Status, Details]


class RetryWatch:
    """Plugins hide a failed try in many ways, but all of them run some step of the test twice.

    A decorator that could retry gets a stand-in for the function that it wraps, which notes each
    try. The state is the running test's steps, tries and first failure, and those stand-ins.
    """

    def __init__(self) -> None:
        self._steps: list[str] = []
        self._failure: _Failure | None = None
        self._tries: list[list[_Try]] = []  # for each decorator that could retry
        self._swapped: list[tuple[Any, FunctionType]] = []  # cells, and what they held

    def begin(self, item: pytest.Item) -> None:
        self._steps, self._failure, self._tries = [], None, []
        owner = getattr(item.parent, "obj", None) if isinstance(item, pytest.Function) else None
        function = getattr(owner, getattr(item, "originalname", ""), None)
        self._watch_decorators(function, item.name, seen=set())
        steps = [getattr(owner, name, None) for name in _SETUP_METHODS]
        fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        steps += [definitions[-1].func for definitions in fixtures.values() if definitions]
        for step in (getattr(step, "__func__", step) for step in steps):
            if isinstance(step, FunctionType) and step.__closure__:
                self._watch_decorators(step, step.__name__, seen=set())

    def end(self) -> _Failure | None:
        """The first failed try, if the test was tried again."""
        while self._swapped:
            cell, function = self._swapped.pop()
            cell.cell_contents = function
        for tries in self._tries:
            # An error keeps its arguments alive, so no later try has their identities by chance.
            errors: dict[tuple[int, ...], BaseException] = {}
            for arguments, error in tries:
                if error is None and arguments in errors:
                    return _failure_of(errors[arguments], Status.FAILED)
                if error is not None and _is_a_failure(error):
                    errors.setdefault(arguments, error)
        was_repeated = len(set(self._steps)) < len(self._steps)
        return self._failure if was_repeated else None

    # Plugins

    def _step(self, name: str, status: Status) -> Wrapper:
        self._steps.append(name)
        outcome = yield
        if outcome.excinfo and self._failure is None and _is_a_failure(outcome.excinfo[1]):
            self._failure = _failure_of(outcome.excinfo[1], status)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Wrapper:
        yield from self._step("setup", Status.ERROR)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        yield from self._step("call", Status.FAILED)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_pyfunc_call(self) -> Wrapper:
        yield from self._step("function", Status.FAILED)

    def hear_of(self, report: Any, error: BaseException) -> None:
        """unittest catches a test's error, so that only its report shows it."""
        if report.failed and self._failure is None:
            status = Status.FAILED if report.when == "call" else Status.ERROR
            self._failure = _failure_of(error, status)

    # Decorators

    def _watch_decorators(self, function: Any, name: str, seen: set[object]) -> bool:
        """Follows closures from a wrapper to the test. Returns whether they lead there."""
        if not isinstance(function, FunctionType) or function in seen:
            return False
        seen.add(function)
        own = function.__name__
        is_named = name == own or (own.startswith("test") and name.startswith(own))
        if function.__globals__.get("__name__", "").startswith("hypothesis"):
            return is_named  # it calls a test again and again, and errors steer it
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # an empty cell
                inner = cell.cell_contents
                if self._watch_decorators(inner, name, seen):
                    if _could_retry(function, inner):
                        self._tries.append([])
                        self._swapped.append((cell, inner))
                        cell.cell_contents = _noting_tries(inner, self._tries[-1])
                    return True
        return is_named


def _could_retry(wrapper: FunctionType, inner: FunctionType) -> bool:
    """Other decorators are left alone, since some look into the function, or compile it."""
    if wrapper.__globals__.get("__name__", "").partition(".")[0] in _RETRY_LIBRARIES:
        return True
    names = wrapper.__code__.co_names
    helpers = [wrapper, *map(wrapper.__globals__.get, names)]  # it may leave its loop to another
    for cell in wrapper.__closure__ or ():
        with contextlib.suppress(ValueError):
            held = cell.cell_contents
            helpers += [held, *map(vars(type(held)).get, (*names, "__call__"))]
    functions = [f for f in helpers if type(f) is FunctionType and f is not inner]
    return any(_tries_again(function.__code__) for function in functions)


@functools.cache
def _tries_again(code: CodeType) -> bool:
    """Whether it catches an error, and loops or calls something twice."""
    steps = list(dis.get_instructions(code))
    if not any(step.opname == "POP_EXCEPT" for step in steps):
        return False
    loops = any(
        "JUMP" in step.opname and "NO_INTERRUPT" not in step.opname and step.argval < step.offset
        for step in steps
    )
    loaded = [step.argval for step in steps if step.opname == "LOAD_DEREF"]
    return loops or code.co_name in loaded or len(set(loaded)) < len(loaded)


def _noting_tries(function: FunctionType, tries: list[_Try]) -> Callable[..., Any]:
    """It uses no global, so that it can be pickled for another process as the test can."""

    def noted(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        arguments = tuple(map(id, (*args, *kwargs.values())))
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            tries.append((arguments, error))
            raise
        tries.append((arguments, None))
        return result

    async def noted_later(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        arguments = tuple(map(id, (*args, *kwargs.values())))
        try:
            result = await function(*args, **kwargs)
        except BaseException as error:
            tries.append((arguments, error))
            raise
        tries.append((arguments, None))
        return result

    return functools.wraps(function)(
        noted_later if inspect.iscoroutinefunction(function) else noted
    )


def _is_a_failure(error: BaseException) -> bool:
    return not any(kind.__name__ in _NO_FAILURES for kind in type(error).__mro__)


def _failure_of(error: BaseException, status: Status) -> _Failure:
    """Only texts are kept: the error would keep the test's tensors alive."""
    stack = frames_of(error)
    lines = [f'  File "{file}", line {line}, in {name}\n' for file, line, name in stack[-10:]]
    trace = "".join([*lines, *traceback.format_exception_only(type(error), error)])
    texts = {"error": error_text(error), "trace": trace[-MAX_TEXT_LENGTH:]}
    return status, {**texts, "stacks": [stack], "was_retried": True}
