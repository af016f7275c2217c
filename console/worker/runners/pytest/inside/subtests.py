"""Names unittest's subtests where pytest does not: before pytest 9, without pytest-subtests."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from .status import subtest_name


def name_subtests(hear: Callable[[str, bool], None]) -> None:
    """`hear` gets each one's name, and whether it passed. They run as they would otherwise."""
    from _pytest.unittest import TestCaseFunction

    if "unittest" not in sys.modules or hasattr(TestCaseFunction, "addSubTest"):
        return
    test_case = sys.modules["unittest"].TestCase
    original = test_case.subTest

    class Subtest:  # a class, since a generator would add its frames to a traceback
        def __init__(self, case: Any, /, *message: Any, **parameters: Any) -> None:
            self._inner = original(case, *message, **parameters)
            self._message = parameters.pop("msg", message[0] if message else "")
            self._parameters = parameters

        def __enter__(self) -> Any:
            return self._inner.__enter__()

        def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
            with contextlib.suppress(Exception):  # a parameter may have no text
                hear(subtest_name(self._message, self._parameters), error is None)
            return self._inner.__exit__(kind, error, traceback)

    test_case.subTest = lambda case, /, *args, **kwargs: Subtest(case, *args, **kwargs)
