"""Stored runs that are damaged, or come from a later release."""

import zipfile
from pathlib import Path

import pytest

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
