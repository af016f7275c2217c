"""Which tests an item with `find` takes: the rules on the judge, the listings in real pytest."""

from array import array
from types import SimpleNamespace

import pytest

from console.judge.job_evidence import JobEvidence
from console.model import events as ev
from console.model.vocabulary import Bucket, Colour, Outcome, Reason
from console.questions.item.finding import with_found_tests
from console.questions.judgement import judge_job
from console.worker.runners.pytest.inside.descriptions import describe
from tests.support.marks import inline
from tests.support.project import CHECK, MENDED, TEST_FILE, write
from tests.support.simulation import TEST, job_for, launch, simulate


def found_by(old, new, again=None, edited=(), **old_fields):
    """Each listing has each test's case."""
    job, evidence = (
        job_for(tests=True, find="changed", edited_functions=list(edited)),
        JobEvidence(),
    )
    job = job._replace(questions=[job.questions[0]._replace(tests=[])])
    listings = [
        ("original", Bucket.LISTED, old, old_fields),
        ("patched", Bucket.LISTED, new, {}),
        ("patched", Bucket.RELISTED, again or new, {}),
    ]
    for tree, bucket, cases, fields in listings:
        process, tests = launch(evidence, "item:bug", tree, bucket), [f"t.py::{t}" for t in cases]
        evidence.apply(ev.Collected(process, tests, cases=list(cases.values()), **fields))
    return [
        entry.removeprefix("t.py::") for entry in with_found_tests(job, evidence).questions[0].tests
    ]


@pytest.mark.parametrize(
    ("old", "new", "entries"),
    [
        ({"a": ""}, {"a": "", "b[1]": "x", "b[2]": "y"}, ["b"]),
        ({"a[1]": "x"}, {"a[1]": "x", "a[2]": "y"}, ["a[2]"]),
        ({"a[c0]": "x", "a[c1]": "z"}, {"a[c0]": "x", "a[c1]": "y", "a[c2]": "z"}, ["a[c1]"]),
        ({"a[c0]": "x", "a[c1]": "z"}, {"a[c0]": "y", "a[c1]": "z"}, ["a[c0]"]),
        ({"a[f0]": "f"}, {"a[f0]": "f", "a[f1]": "f"}, ["a"]),
        ({"a[1]": "x", "a[2]": "y"}, {"a[2]": "y"}, []),
    ],
)
def test_a_case_is_known_by_its_values(old, new, entries):
    assert found_by(old, new) == entries


def test_a_random_parameter_is_no_new_case():
    new, again = {"a[2]": "y", "a[new]": "n"}, {"a[3]": "z", "a[new]": "n"}
    assert found_by({"a[1]": "x"}, new, again) == ["a[new]"]


@pytest.mark.parametrize(
    ("old", "new"),
    [(lambda n: n + 1, lambda n: n + 2), (array("i", [1]), array("i", [2])), ({"n": 1}, {"n": 2})],
)
def test_an_edited_value_makes_another_case(old, new):
    def case(value):
        callspec = SimpleNamespace(params={"value": value}, marks=[])
        return describe(SimpleNamespace(function=case, callspec=callspec), str)[1]

    assert case(old) == case(old) != case(new)


def test_of_a_file_that_does_not_import_only_edited_tests_stay():
    job, evidence = job_for(tests=True, find="changed"), JobEvidence()
    item = job.questions[0]._replace(tests=[], edited_functions=["t.py::make", "t.py::A::test_a"])
    for tree in ("original", "patched"):
        process = launch(evidence, item.key, tree, Bucket.LISTED)
        evidence.apply(ev.Collected(process, ["t.py"], broken=["t.py"]))
    (found,) = with_found_tests(job._replace(questions=[item]), evidence).questions
    assert found.tests == ["t.py::test_a"]


@inline
@pytest.mark.parametrize(
    ("work", "said"),
    [
        ({TEST_FILE: CHECK + "def test_big(): assert 0\n"}, "not_collected"),
        ({"tests/util.py": "N = 1"}, "No test ran"),
    ],
)
def test_finding_nothing_to_run_is_no_green(project, work, said):
    project.with_bug().save_host("local")
    write(project.repo, work)
    done = project.console("verify", "--no-sweep", "--", "-k", "not big", cwd=project.repo)
    assert done.returncode == 3 and said in done.stdout


@pytest.mark.parametrize("unknown", ["broken", "not_imported"])
def test_a_file_with_no_old_listing_gives_only_its_edited_tests(unknown):
    assert found_by({}, {"a": "", "b": ""}, edited=["t.py::b"], **{unknown: ["t.py"]}) == ["b"]


def with_a_sweep():
    job, sweep = job_for(find="newly_passing"), job_for(kind="sweep")
    questions = [job.questions[0]._replace(tests=[]), *sweep.questions]
    return job._replace(questions=questions, trials=job.trials + sweep.trials)


def test_a_test_that_turns_to_passing_is_proven_after_the_sweep():
    job = with_a_sweep()
    assert [a.question.kind for a in judge_job(job, JobEvidence()).answers] == ["sweep"]
    judgement, _ = simulate(job, lambda run: "failed" if run.tree == "base" else "passed")
    (item,) = judgement.items
    assert (item.outcome, item.question.tests, item.tests[0].sides.base.runs) == (
        Outcome.FIXED,
        [TEST],
        3,
    )


def test_the_cases_of_one_function_do_not_crowd_out_the_next():
    tests = [*(f"t.py::many[{number}]" for number in range(12)), "t.py::next"]
    job = with_a_sweep()
    judgement, _ = simulate(
        job, lambda run: "failed" if run.tree == "base" else "passed", lambda tree: tests
    )
    assert judgement.items[0].question.tests == [tests[0], "t.py::next", *tests[1:9]]


def test_one_that_was_only_flaky_leaves_no_item_and_no_doubt():
    statuses = iter(["failed"])
    judgement, evidence = simulate(with_a_sweep(), lambda run: next(statuses, "passed"))
    assert evidence.side("item:bug", "base").results
    assert (judgement.items, judgement.colour) == ([], Colour.GREEN)


def test_a_host_that_is_lost_before_the_listing_leaves_the_item_undecided():
    job = job_for(tests=True, find="changed")
    job = job._replace(questions=[job.questions[0]._replace(tests=[])])
    judgement, _ = simulate(job, None, events=[ev.JobHalted(Reason.HOST_UNREACHABLE)])
    assert (judgement.items[0].reason, judgement.colour) == (
        Reason.HOST_UNREACHABLE,
        Colour.UNDECIDED,
    )


MIXIN = "import shapes\nclass Checks:\n    def check_area(self): assert {}\n"
USER = """
    import pytest, shapes, checks
    from sizes import SIZES
    class TestWide(checks.Checks): size = 5
    class TestOther:
        def check_area(self): pass
    @pytest.mark.parametrize("size", SIZES)
    def check_row(size): assert shapes.area(*size) == size[0] * size[1]
    """


@inline
def test_verify_asks_pytest_with_the_projects_settings(project):
    poke = "import memo, shapes\nmemo.count('poked')\ndef check_it(): shapes.area(1, 1)\n"
    base = {
        "pytest.ini": "[pytest]\ntestpaths = tests\npython_files = *_spec.py test_*.py\n"
        "python_functions = check_*\n",
        "tests/test_shapes.py": None,
        "tests/conftest.py": "collect_ignore = ['test_ignored.py']",
        "tests/test_ignored.py": poke,
        "bench/test_long.py": poke,
        "tests/checks.py": MIXIN.format("True"),
        "tests/sizes.py": "SIZES = [(2, 2), (0, 0)]",
        "tests/area_spec.py": USER,
    }
    project.with_bug(base).save_host("local", "reach = false\nconfirm = false")
    work = {
        "shapes.py": MENDED,
        "tests/checks.py": MIXIN.format("shapes.area(2, self.size) == 10"),
        "tests/sizes.py": "SIZES = [(2, 2), (3, 4), (0, 0)]",
        "bench/test_long.py": poke + "def check_new(): pass\n",
    }
    write(project.repo, work)
    done = project.summarised("verify", "--runs", "1", cwd=project.repo)
    outcomes = {name: test["outcome"] for name, test in done.tests.items()}
    assert outcomes == {"TestWide::check_area": "FIXED", "check_row[size1]": "FIXED"}
    assert (done.code, project.count("poked"), done.json["sweeps"][0]["after"]) == (
        0,
        0,
        {"passed": 5},
    )
    assert "`bench/test_long.py`, where pytest collects no test" in done.markdown
