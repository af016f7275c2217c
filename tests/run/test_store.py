"""Stored runs that are damaged, or come from a later release."""

import json
import os
import time
import zipfile
from pathlib import Path

import pytest

from console.base.files import remove
from console.run.store.runs import new_id
from tests.support.marks import inline, pretended
from tests.support.project import FIX, item, write

pytestmark = inline

BUNDLE = Path(__file__).parents[1] / "data/first-example.zip"


@pytest.fixture
def run(project):
    folder = project.home / "runs/20260101-0000-abcd"
    with zipfile.ZipFile(BUNDLE) as bundle:
        bundle.extractall(folder)
    return folder


@pytest.mark.parametrize("text", ['{"status": "amber"}', '{"status": "green"}', "[1]"])
def test_a_brief_that_cannot_be_read_does_not_hide_the_run(project, run, text):
    (run / "outcome.json").write_text(text)
    listed = project.console("runs")
    assert listed.returncode == 0 and "detached" in listed.stdout


@pytest.mark.parametrize(
    ("file", "text"),
    [("contact.json", '{"reason": "quota"}'), ("../../reviews.json", '[{"verdict": "fine"}]')],
)
def test_a_damaged_file_is_named(project, run, file, text):
    [job] = run.glob("parts/*")
    (job / file).write_text(text)
    done = project.console("export", "last")
    assert done.returncode == 2 and f"{Path(file).name} is damaged" in done.stderr


def test_a_kind_of_question_from_a_later_release_is_refused(project, run):
    [spec] = run.glob("parts/*/job.json")
    spec.write_text(spec.read_text().replace('"item"', '"bench"'))
    done = project.console("export", "last")
    assert done.returncode == 2 and "[[bench]], from a newer console" in done.stderr


def rewritten(bundle, target, change):
    """`change` gives each member's new content, or None to leave it out."""
    with zipfile.ZipFile(bundle) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return target


@pytest.mark.parametrize(
    "part", ["parts/*/job.json", "parts/*/events.jsonl", "parts/*/output.log", "parts/*", "patches"]
)
def test_a_run_that_lacks_a_part_is_damaged(project, run, part):
    remove(next(run.glob(part)))
    done = project.console("attach", "last")
    assert done.returncode == 2 and "is damaged" in done.stderr
    [listed] = json.loads(project.console("runs", "--json").stdout)
    assert (listed["status"], listed["exit_code"]) == ("damaged", None)


def test_a_journal_without_its_last_line_is_damaged(project, run):
    [events] = run.glob("parts/*/events.jsonl")
    events.write_bytes(b"".join(events.read_bytes().splitlines(keepends=True)[:-1]))
    assert "events.jsonl is damaged" in project.console("export", "last").stderr


@pretended
def test_losing_the_red_host_does_not_make_a_run_or_its_bundle_green(project):
    body = FIX + item() + "[[check]]\nhosts = 'b'\ncommand = 'grep -q + shapes.py'"
    assert project.with_bug().run(body, hosts={"a": "", "b": ""}).code == 1
    project.console("export", "last", "-o", "whole.zip")
    for lost in ("parts/001-b/", "parts/001-b/contact.json"):
        cut = rewritten(
            "whole.zip", "cut.zip", lambda n, data, lost=lost: None if lost in n else data
        )
        assert "is damaged" in project.console("export", cut).stderr
    remove(next(project.home.glob("runs/*/parts/001-b")))
    assert "lacks parts/001-b" in project.console("attach", "last").stderr
    [manifest] = project.home.glob("runs/*/run.json")  # as format 1 has it
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"parts": []}))
    assert "is damaged" in project.console("attach", "last").stderr


def test_an_earlier_run_does_not_stand_in_for_a_damaged_last_one(project, run):
    write(project.home, {"runs/29990101-0000-abcd/run.json": ""})
    assert "run.json is damaged" in project.console("attach", "last").stderr


def test_a_bundle_chooses_no_path(project):
    def change(name, data):
        return json.dumps(json.loads(data) | {"id": "../mine"}) if name == "run.json" else data

    done = project.console("export", rewritten(BUNDLE, "id.zip", change))
    assert done.returncode == 2 and "its id is not one" in done.stderr


def test_a_corrupt_bundle_is_refused_in_words(project):
    data = bytearray(BUNDLE.read_bytes())
    with zipfile.ZipFile(BUNDLE) as bundle:
        start = bundle.getinfo("run.json").header_offset + 38
    data[start : start + 4] = b"\xff" * 4
    write(project.root, {"bad.zip": bytes(data)})
    done = project.console("export", "bad.zip")
    assert done.returncode == 2 and done.stderr.startswith("Error: bad.zip is damaged")


def test_an_id_is_never_that_of_a_stored_run(project, monkeypatch):
    monkeypatch.setattr(os, "urandom", bytes)
    monkeypatch.setattr(time, "strftime", lambda _: "20260101-0000")
    (project.home / "runs" / new_id()).mkdir(parents=True)
    assert new_id() == "20260101-0000-0000000001"
