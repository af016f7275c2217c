"""Runs that a release stored open whole, with the verdicts that they had."""

import json
import zipfile
from pathlib import Path

import pytest

from console.run.store.runs import FORMAT
from tests.support.interface import like

DATA = Path(__file__).parents[1] / "data"
BUNDLES = sorted(DATA.glob("format-*/*.zip"))


def test_every_released_format_has_its_runs():
    assert {bundle.parent.name for bundle in BUNDLES} == {f"format-{n}" for n in range(1, FORMAT)}


def with_any_advice(entry):
    """The next step is a sentence for people, which a release may reword."""
    return entry | {"next": bool(entry["next"])} if "next" in entry else entry


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_summary_is_the_same_as_a_run_and_as_a_bundle(project, bundle):
    released = json.loads(bundle.with_suffix(".json").read_text(), object_hook=with_any_advice)
    with zipfile.ZipFile(bundle) as archive:  # a bundle is the run's folder, and its trees
        own = [name for name in archive.namelist() if not name.startswith("trees.")]
        archive.extractall(project.home / "runs" / released["run"], own)
    for name in (released["run"], bundle):
        text = project.console("export", name, "--format", "json").stdout
        summary = json.loads(text, object_hook=with_any_advice)
        assert like(summary, released) == released and summary["recorded"] is None
    [listed] = json.loads(project.console("runs", "--json").stdout)
    assert (listed["status"], listed["exit_code"]) == (released["status"], released["exit_code"])


def test_a_released_bundle_has_its_log(project):
    bundle = DATA / "first-example.zip"
    summary = json.loads(project.console("export", bundle, "--format", "json").stdout)
    assert [entry["outcome"] for entry in summary["items"]] == ["FIXED", "NOT_REPRODUCED"]
    assert summary["sweeps"][0]["after"] == {"passed": 18}
    assert "DID NOT RAISE" in project.console("logs", bundle, "test_channel_mismatch").stdout


def test_a_released_bundle_can_be_repeated(project):
    project.save_host("local")
    done = project.summarised("rerun", DATA / "format-1/review.zip", "--yes")
    assert (done.code, done.verdict) == (0, ("FIXED", None))


def test_a_stricter_reading_shows_beside_the_recorded_verdict(project):
    """As if a release had called this run green, which today's rules call red."""
    run_id = json.loads((DATA / "format-2/06-sweep-triage.json").read_text())["run"]
    brief = project.home / "runs" / run_id / "outcome.json"
    with zipfile.ZipFile(DATA / "format-2/06-sweep-triage.zip") as archive:
        archive.extractall(brief.parent)
    recorded = {"status": "green", "exit_code": 0, "outcomes": {"TEST_ADDED": 1}}
    brief.write_text(json.dumps(recorded))
    done = project.summarised("attach", run_id)
    assert (done.code, done.json["recorded"], json.loads(brief.read_text())) == (
        1,
        recorded,
        recorded,
    )
    assert "This run was recorded as green (1 TEST" in done.markdown
    assert json.loads(project.console("runs", "--json").stdout)[0]["status"] == "red"
