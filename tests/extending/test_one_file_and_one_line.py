"""Adds each of `examples/` to a copy of the package, as the manual says, and uses it."""

import re
import shutil
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

import console
from tests.support import gpus
from tests.support.project import FIX, TEST_FILE, item

EXAMPLES = Path(__file__).with_name("examples")


@pytest.fixture
def add(project):
    package = project.root / "extended" / "console"
    shutil.copytree(Path(console.__file__).parent, package)
    project.env["PYTHONPATH"] = str(package.parent)
    project.console = project.in_a_process

    def add(module, folder, entry):
        shutil.copy(EXAMPLES / f"{module}.py", package / folder)
        table = package / folder / "table.py"
        text = table.read_text()
        opening = re.search(r"^\w+(: .+)? = \[\n", text, re.MULTILINE)[0]
        added = f"from . import {module}\n{opening}    {module}.{entry},\n"
        table.write_text(text.replace(opening, added))

    return add


def test_a_kind_of_question(project, add):
    add("refusal", "questions", "Refusal()")
    table = '[[refusal]]\ncommand = "grep {} shapes.py"\nbecause = "sums are wrong"\n'
    done = project.with_bug().run(FIX + table.format("+") + table.format("def"))
    assert done.code == 1
    assert [(answer["refusal"], answer["verdict"]) for answer in done.json["refusals"]] == [
        ("grep + shapes.py", "refused"),
        ("grep def shapes.py", "not refused"),
    ]
    page = project.console("export", "last", "--format", "html").stdout
    junit = project.console("export", "last", "--format", "junit").stdout
    for report in (done.markdown, page):
        assert "Refusals: not refused, refused" in report
        assert "It must be refused because sums are wrong." in report
    failing = [suite.get("name") for suite in xml.fromstring(junit) if suite.get("failures") != "0"]
    assert failing == ["grep def shapes.py / fix / box"]
    assert project.run(table.format("+")).json["refusals"][0]["verdict"] == "not refused"
    assert '"refusal"' in project.console("schema").stdout
    assert "give command and because" in project.run(FIX + '[[refusal]]\ncommand = "true"').stderr


def test_a_runner(project, add):
    add("tap", "worker/runners", "TapRunner")
    script = "echo ok exists; grep -q + shapes.py && echo not ok area || echo ok area"
    project.with_bug({"check.sh": script})
    done = project.run(FIX + '[[item]]\ncommand = "tap bash check.sh"\nruns = 2\nmax_runs = 2\n')
    assert {name: test["outcome"] for name, test in done.tests.items()} == {
        "area": "FIXED",
        "exists": "NOT_REPRODUCED",
    }


def test_a_scheduler(project, add):
    add("spool", "schedulers", "Spool")
    test = """
        import os, shapes
        def test_area():
            assert os.environ["SPOOL_JOB"] and os.environ["LANE"] == "fast"
            assert shapes.area(2, 5) == 10
        """
    done = project.with_bug({TEST_FILE: test}).run(host='spool = "LANE=fast"')
    assert done.verdict == ("FIXED", None)


def test_a_gpu_vendor(project, add):
    add("acme", "worker/devices", "VENDOR")
    path = gpus.install(project.root / "bin", "acme-smi", "#!/bin/sh\necho 4,Acme One,acme-4")
    tests = """
        import os, shapes
        trapped = []

        def test_culprit():
            assert os.environ["ACME_DEVICES"] == "4"
            if shapes.area(2, 5) != 10:
                trapped.append(True)
                raise RuntimeError("ACME trap")

        def test_innocent():
            assert not trapped
        """
    body = FIX + item(TEST_FILE, more="max_runs = 1")
    done = project.with_bug({TEST_FILE: tests}).run(body, host=path)
    assert done.verdict == ("FIXED", None)
    assert "Acme One" in done.markdown
    assert done.tests["test_innocent"]["before"]["status"] == "passed"


def test_a_provider(project, add):
    add("loaner", "providers", "Loaner")
    (loans := project.root / "loans").mkdir()
    test = f"""
        import os, shapes
        def test_area():
            assert os.listdir("{loans}") and shapes.area(2, 5) == 10
        """
    done = project.with_bug({TEST_FILE: test}).run(host=f'loaner = "{loans}"')
    assert done.verdict == ("FIXED", None) and "the loan is being noted" in done.stderr
    assert not list(loans.iterdir())
    assert '"loaner"' in project.console("schema").stdout
