"""What green needs beyond the absence of a failure, on the pure judges."""

import itertools

import pytest

from console.judge.job_evidence import JobEvidence
from console.model import events as ev
from console.model.vocabulary import Bucket
from console.questions.judgement import judge_job
from tests.support.simulation import TEST, answer_of, job_for, launch, simulate

NO_DRIVER = {"status": "failed", "message": "RuntimeError: 0 active drivers ([])."}
NO_DATA = {"status": "failed", "message": "ValueError: bad header", "lacks": "golden.npy"}
WRONG = {"status": "failed", "message": "AssertionError: assert 1 == 2"}
HOST_LACKS = ("UNVERIFIED", "host_lacks")


def sides(base, patched):
    return lambda run: patched if run.tree == "patched" else base


def test_a_sweep_in_which_nothing_passes_shows_nothing():
    answer = answer_of(job_for(kind="sweep"), lambda run: NO_DRIVER)
    assert (answer.colour, answer.reason) == ("undecided", "nothing_ran")
    assert "0 active drivers" in answer.detail and "unrelated" not in answer.headline


@pytest.mark.parametrize(
    ("base", "patched", "colour"),
    [
        (NO_DRIVER, NO_DRIVER, "green"),
        (NO_DATA, NO_DATA, "undecided"),
        ("passed", NO_DATA, "undecided"),
    ],
)
def test_a_file_that_did_not_travel_is_no_fault_and_no_excuse(base, patched, colour):
    def draw(run):
        return sides(base, patched)(run) if run.test == TEST else "passed"

    answer = answer_of(job_for(kind="sweep"), draw, collect=lambda tree: [TEST, "t.py::other"])
    assert answer.colour == colour


@pytest.mark.parametrize(
    ("base", "patched", "verdict"),
    [
        (NO_DRIVER, None, HOST_LACKS),
        (
            NO_DRIVER | {"message": "ModuleNotFoundError: No module named 'triton'"},
            None,
            HOST_LACKS,
        ),
        (
            WRONG | {"message": "ModuleNotFoundError: No module named 'lib.ops'"},
            None,
            ("REPRODUCED", None),
        ),
        (NO_DRIVER | {"shows_expect": True}, None, ("REPRODUCED", None)),
        (NO_DRIVER, NO_DRIVER, HOST_LACKS),
        (NO_DRIVER, "passed", ("FIXED", None)),
        ("passed", NO_DRIVER, ("NOT_FIXED", "broken_by_patch")),
        (WRONG, NO_DATA, HOST_LACKS),
    ],
)
def test_what_the_host_lacks_is_not_the_bug(base, patched, verdict):
    assert answer_of(job_for(patched=bool(patched)), sides(base, patched)).verdict == verdict


@pytest.mark.parametrize(
    ("first", "later", "outcome"),
    [
        ("RuntimeError: CUDA out of memory", ["ConnectionError: 503"], "UNVERIFIED"),
        ("RuntimeError: CUDA out of memory", ["RuntimeError: NCCL timeout"], "UNVERIFIED"),
        ("ValueError: bad size 3", ["ValueError: bad size 71"], "FIXED"),
        ("AssertionError: assert [a] == []", ["AssertionError: assert [b, c] == []"], "FIXED"),
        ("KeyError: 'a'", ["IndexError: torn read", "KeyError: 'b'"], "FIXED"),
    ],
)
def test_the_confirming_run_shows_the_same_error(first, later, outcome):
    errors = itertools.chain([first, first], itertools.cycle(later))

    def draw(run):
        return "passed" if run.tree == "patched" else {"status": "failed", "message": next(errors)}

    assert answer_of(job_for(), draw).outcome == outcome


@pytest.mark.parametrize(("kind", "reason"), [("item", "check_not_made"), ("check", "nothing_ran")])
def test_a_report_of_tests_that_vanishes_is_no_pass(kind, reason):
    job = job_for(kind=kind, command="python test_it.py")
    assert answer_of(job, sides(WRONG | {"tests_run": 2}, "passed")).reason == reason


def test_a_linter_that_passes_does_not_run_on_the_base():
    judgement, evidence = simulate(
        job_for(kind="check", command="ruff check"), lambda run: "passed"
    )
    assert (judgement.colour, evidence.results_seen) == ("green", 1)


def test_a_strict_mark_that_fails_pytest_is_no_sign_that_the_bug_is_gone():
    answer = answer_of(
        job_for(patched=False), lambda run: {"status": "xpassed", "fails_pytest": True}
    )
    assert (answer.colour, answer.flags) == ("undecided", ["unexpected_success"])


@pytest.mark.parametrize(("kind", "base"), [("item", WRONG), ("sweep", "passed")])
@pytest.mark.parametrize(
    ("read", "written", "colour"),
    [
        ([], "gold/v2.txt", "undecided"),
        (["gold/v1.txt"], "gold/v1.txt", "undecided"),
        (["gold/v1.txt"], "gold/out.txt", "green"),
        ([], "logs/v2.txt", "green"),
    ],
)
def test_a_test_that_records_its_own_reference(kind, base, read, written, colour):
    job, evidence = job_for(kind=kind), JobEvidence()
    key = job.questions[0].key
    evidence.apply(ev.FilesOpened(launch(evidence, key, "base"), references=["gold/v1.txt"]))
    process = launch(evidence, key, "patched", Bucket.MAIN)
    evidence.apply(ev.FilesOpened(process, references=read, written={written: ["test"]}))
    simulate(job, sides(base, "passed"), evidence=evidence)
    assert judge_job(job, evidence).colour == colour
