"""How a module of the uploaded package is started in a new interpreter."""

from __future__ import annotations

import os
import sys

PACKAGE = __name__.partition(".")[0]
LIBRARY = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

# `-c` puts the current folder on sys.path, where an unbuilt ./torch would shadow the installed one.
STARTER = (
    "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; "
    "main = __import__(sys.argv[2], fromlist=['main']).main; del sys.path[0]; main(*sys.argv[3:])"
)


def command(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-c", STARTER, LIBRARY, f"{PACKAGE}.worker.{module}", *arguments]
