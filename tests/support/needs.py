import os
import shutil

import pytest


def lack(what):
    """CI must have every part, so there a test fails where elsewhere it skips."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(program):
    return shutil.which(program) or shutil.which(program, path="/usr/sbin") or lack(program)
