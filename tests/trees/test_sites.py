"""An issue's site. `ssh` is a stand-in, so that no SSH config of the user's is read."""

import os

import pytest

from console.trees.sites import UNKNOWN_SITE, site_of_issue, sure_site
from tests.support import gpus

SSH = """#!/bin/sh
case $3 in
  work) echo hostname github.com;;
  firm) echo hostname git.firm.example;;
  *) echo hostname $3;;
esac
"""
COMPANY = "git@github.company.com:o/r.git"


@pytest.mark.parametrize(
    ("remotes", "site"),
    [
        ([], ""),
        (["/srv/mirror"], ""),
        ([COMPANY], "github.company.com"),
        (["https://github.com.evil.example/o/r"], "github.com.evil.example"),
        (["https://github.company.com/me/fork"], "github.company.com"),
        (["https://github.com/me/fork", COMPANY], "github.company.com"),
        (["https://github.com/me/fork", "git@github.company.com:me/fork"], UNKNOWN_SITE),
        (["ssh://git@ssh.github.com:443/o/r.git"], "github.com"),
        (["git@github.com-second:o/r.git"], "github.com"),
        (["work:o/r"], "github.com"),
        (["firm:o/r"], "git.firm.example"),
        (["intranet:o/r"], UNKNOWN_SITE),
    ],
)
def test_the_site_is_never_guessed(tmp_path, monkeypatch, remotes, site):
    gpus.install(tmp_path, "ssh", SSH)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert site_of_issue("o/r#5", remotes) == site


def test_a_mirror_elsewhere_is_not_recorded_as_the_site():
    assert sure_site("o/r#5", ["https://gitlab.example/me/mirror"]) == ""
    assert sure_site("o/r#5", [COMPANY]) == "github.company.com"
