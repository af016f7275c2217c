"""Bad input ends quickly and clearly, and spoils only its own recipe."""

import io
import subprocess
import sys
import time

import pytest

from console.cli import flags
from console.errors import ConsoleError
from console.recipe.load import load_recipe
from console.worker.errors import SlowPattern
from console.worker.job import patterns
from console.worker.job.output_search import OutputSearch
from tests.support.marks import inline
from tests.support.project import CONSOLE, FIX, called
from tests.support.stored import listed, never_fixes, said, store

pytestmark = inline


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("runs = 1" + "0" * 5000, "line 8: a number is too large"),
        ("timeout = 0x" + "f" * 400, "line 8: a number is too large"),
        (r"expect_regex = '\d{99999999999}'", "is not a regular expression"),
    ],
    ids=["digits", "hex", "regex"],
)
def test_a_huge_number(project, line, message):
    with pytest.raises(ConsoleError, match=message):
        load_recipe(project.recipe(f"[[item]]\nname = 'a'\ncommand = 'false'\n\n{line}\n"))


def test_a_slow_pattern_stops_only_its_question(project, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 1)
    body = f"""{FIX}{called()}
        [[measure]]
        command = "head -c 1000000 /dev/zero | tr '\\\\0' .; echo; echo 'a: 1 us'"
        pattern = '(?P<case>\\S+): (?P<value>[\\d.]+)'
        """
    done = project.with_bug().run(body, "--quiet")
    assert (done.code, done.verdict) == (3, ("FIXED", None))
    assert "`pattern` took more than 1 s" in done.json["measures"][0]["detail"]


def test_a_slow_fail_regex_is_not_taken_for_silence(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    search = OutputSearch("(a+)+$", key="fail_regex")
    search.feed(b"a" * 60 + b"!\n")
    with pytest.raises(SlowPattern, match="fail_regex"):
        search.finish()


def test_a_piped_report_past_the_limit(monkeypatch):
    monkeypatch.setattr(flags, "MAX_REPORT_SIZE", 1 << 20)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(bytes(2 << 20))))
    with pytest.raises(ConsoleError, match="piped report is over the limit of 1 MiB"):
        flags.read_report("-")


def test_a_batch_past_the_limit_on_open_files_stores_nothing(project):
    project.with_bug()
    recipes = " ".join(project.recipe(name=f"{n}.toml").name for n in range(2))
    command = f"ulimit -n 30; '{CONSOLE}' run {recipes}"
    done = subprocess.run(["bash", "-c", command], env=project.env, capture_output=True, text=True)
    assert done.returncode == 2 and "ulimit -n" in done.stderr
    assert not list(project.home.glob("runs/*"))


def test_last_is_the_last_whatever_the_clock_did(project, monkeypatch):
    recipe, now = project.with_bug().recipe(), time.time()
    for days in range(4):
        monkeypatch.setattr(time, "time", lambda days=days: now + (days + 1) * 86400)
        monkeypatch.setattr(time, "strftime", lambda *_, days=days: f"2999010{days}-0000")
        store(recipe)
    monkeypatch.setattr(time, "time", lambda: now)
    monkeypatch.setattr(time, "strftime", lambda *_: "20000101-0000")
    last = store(recipe, never_fixes).run.id
    assert "NOT_FIXED" in said("export", "last") and listed("runs")[0]["run"] == last
    change = listed("compare")[0]
    assert (change["was"], change["now"]) == ("FIXED", "NOT_FIXED")
