"""Cheaper ways to run a job, for the tests that are about something else."""

import pytest

inline = pytest.mark.usefixtures("inline_host")  # see inline_host.py
pretended = pytest.mark.usefixtures("fake_pytest")  # inline, and see plain_functions.py
