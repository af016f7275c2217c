"""Runs on the host, as the text of a command. It prints a line for each thing that it finds."""

import importlib.util
import inspect
import os
import re
import sys
from typing import Any

import pytest

_RUNS_ASYNC = re.compile("asyncio|anyio|trio|torna|twisted|aiohttp")


def tell(what: str, *words: object) -> None:
    if words:
        print(f"\nsetup found {what}:", *words, flush=True)


class Plugin:
    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            lines = report.longreprtext.strip().splitlines()
            errors = [line[1:].strip() for line in lines if line.startswith("E ")]
            named = [line for line in errors if "Error" in line.partition(":")[0]]
            tell("an error", f"{report.nodeid or '.'}:", (named or errors or lines)[-1])

    def pytest_collection_finish(self, session: Any) -> None:
        lacking: set[str] = set()
        for item in session.items:
            if hasattr(item, "_fixtureinfo") and not item.get_closest_marker("skip"):
                lacking.update(set(item.fixturenames) - set(item._fixtureinfo.name2fixturedefs))
        tell("absent fixtures", *sorted(lacking - {"request"}))
        plugins = " ".join(name for name, _ in session.config.pluginmanager.list_name_plugin())
        functions = [item.obj for item in session.items if type(item) is pytest.Function]
        if any(map(inspect.iscoroutinefunction, functions)) and not _RUNS_ASYNC.search(plugins):
            tell("absent plugins", "pytest-asyncio")
        tell("tests", len(session.items))


if __name__ == "__main__":
    del sys.path[0]  # the tests get the tree only through `pythonpath`
    modules = os.environ["CONSOLE_MODULES"]
    tell("pytest", pytest.__version__)
    tell("absent modules", *(m for m in modules.split() if not importlib.util.find_spec(m)))
    sys.exit(pytest.main([*sys.argv[1:], "--collect-only", "--verbosity=-2"], plugins=[Plugin()]))
