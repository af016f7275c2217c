"""What each Python process of a test runs as it starts. This folder goes on its PYTHONPATH."""

import os


def at_python_start(env: dict[str, str], variable: str, orders: str) -> dict[str, str]:
    """The variables to add to `env`, so that `sitecustomize.py` finds these orders."""
    paths = [os.path.dirname(__file__), *env.get("PYTHONPATH", "").split(os.pathsep)]
    return {variable: orders, "PYTHONPATH": os.pathsep.join(filter(None, dict.fromkeys(paths)))}
