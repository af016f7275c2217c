"""Trying again washes out no failure, and a changed host outdates what was green."""

import itertools

import pytest

from console.authoring.local_patches import LocalPatches
from console.model import events as ev
from console.model.vocabulary import Reason
from console.run.planning.rerun import plan_rerun
from console.run.store.index.proofs import proofs_of
from console.run.store.state import RunState
from tests.support.marks import inline, pretended
from tests.support.project import AREA, FIX, MENDED, TEST_FILE, item
from tests.support.stored import FAILS, finish, fixes, never_fixes, store

pytestmark = inline

NO_FILE = {"status": "failed", "message": "FileNotFoundError: data"}
NO_MEMORY = {"status": "failed", "message": "CUDA out of memory", "needs_recheck": True}
OTHER_NUMBER = FAILS | {"message": "assert 0 == 10"}
CRASH = {"status": "crashed", "message": "killed by SIGSEGV"}
OTHER = f"{TEST_FILE}::test_other"


def host(state="a"):
    return [ev.HostDescribed("box", "3.12.1", "python", fingerprint=state, software=state)]


def drawing(base, patched):
    """Each side gives its results in turn, and then its last for ever."""
    sides = {
        name: itertools.chain(results, itertools.repeat(results[-1]))
        for name, results in {"base": base, "patched": patched}.items()
    }
    return lambda side, test: next(sides[side.split()[0]])


def rerun(state, draw=fixes, on="a", events=(), **more):
    return finish(plan_rerun(state).save(), draw, events=[*host(on), *events], **more)


def verdict(state):
    [answer] = state.judgement.answers
    after = answer.tests[0].sides.after_or_before
    return answer.outcome, after.failures, after.runs


def proof(state):
    change = state.manifest.patches[0].change
    return [one.colour for one in proofs_of([change])[change]]


@pytest.fixture
def recipe(project):
    return project.with_bug().recipe(FIX + item(runs=3))


@pytest.mark.parametrize(
    ("base", "patched", "then"),
    [
        ([FAILS], [FAILS, "passed"], ("NOT_FIXED", 1, 6)),
        ([FAILS], [FAILS], ("NOT_FIXED", 3, 6)),
        ([FAILS], [FAILS | {"message": "assert 3 == 10"}], ("NOT_FIXED", 3, 6)),
        ([OTHER_NUMBER], [OTHER_NUMBER], ("FIXED", 0, 3)),
        ([FAILS], [CRASH, "passed"], ("NOT_FIXED", 1, 6)),
        ([NO_FILE], [NO_FILE], ("FIXED", 0, 3)),
        ([FAILS], [NO_FILE], ("FIXED", 0, 3)),
        ([NO_FILE, FAILS], [NO_FILE, "passed"], ("FIXED", 0, 3)),
        ([FAILS], [NO_MEMORY, "passed"], ("FIXED", 0, 3)),
        (["passed"], ["passed"], ("FIXED", 0, 6)),
    ],
)
def test_which_earlier_failures_count(recipe, base, patched, then):
    again = rerun(store(recipe, drawing(base, patched), events=host()))
    assert verdict(again) == then
    assert proof(again) == [again.colour]


def test_a_failure_outlasts_more_runs_and_reruns_that_were_cut_short(project, recipe):
    state = store(recipe, drawing([FAILS], [FAILS, "passed"]), events=host())
    state = rerun(state, events=[ev.JobHalted(Reason.CANCELLED)])
    project.recipe(FIX + item(runs=5))
    assert verdict(rerun(rerun(state))) == ("NOT_FIXED", 1, 13)


@pytest.mark.parametrize(
    ("base", "patched", "then"),
    [
        ([FAILS], [FAILS, "passed"], ("NOT_FIXED", 1, 6)),
        ([FAILS], [FAILS], ("FIXED", 0, 3)),  # the edit has mended it
        ([FAILS], [{"status": "timeout"}, "passed"], ("FIXED", 0, 3)),
        ([FAILS], ["passed", "skipped"], ("FIXED", 0, 3)),
    ],
)
def test_an_edit_of_the_item_keeps_only_a_failure_that_came_and_went(
    project, recipe, base, patched, then
):
    state = store(recipe, drawing(base, patched), events=host())
    project.recipe(FIX + item(runs=3).replace('"bug"', '"new"') + '\ntimeout = "9h"\nargs = ["-v"]')
    again = rerun(state)
    assert verdict(again) == then
    assert verdict(rerun(again) if again.colour == "red" else again)[:2] == then[:2]


def test_the_same_edit_in_another_project_has_no_proof(project, recipe):
    change = store(recipe).manifest.patches[0].change
    project.git("clone", "-q", ".", project.root / "clone")
    project.git("init", "-q", project.root / "other")
    project.git("commit", "-qm", "Start", "--allow-empty", cwd=project.root / "other")

    def proofs(folder):
        here = LocalPatches(project.root / folder)
        list(here.find([]))
        return proofs_of([change], lambda run: here.shares_history(run.root, run.base))[change]

    assert (len(proofs("clone")), len(proofs("other"))) == (1, 0)


def test_another_patch_or_host_starts_afresh(project, recipe):
    state = store(recipe, never_fixes, events=host())
    assert verdict(rerun(state, on="b")) == ("FIXED", 0, 3)
    project.branch("fix", {"shapes.py": MENDED + "# better\n"})
    assert verdict(rerun(state)) == ("FIXED", 0, 3)


def test_a_rare_bug_stays_reproduced(project):
    state = store(
        project.with_bug().recipe(item(runs=3)), drawing([FAILS, "passed"], [0]), events=host()
    )
    assert verdict(rerun(state, lambda *_: "passed")) == ("REPRODUCED", 1, 6)


def test_a_lucky_run_is_no_proof(recipe):
    store(recipe, drawing([FAILS], [FAILS, "passed"]), events=host())
    assert proof(store(recipe, events=host())) == ["red"]
    assert proof(store(recipe, events=host("b"))) == ["green"]


def test_a_proof_needs_all_items_on_the_host_as_it_is(project):
    recipe = project.with_bug().recipe(FIX + item() + item(OTHER).replace('"bug"', '"other"'))
    store(recipe, events=host())
    assert proof(store(recipe, events=host("b"), items=["bug"])) == ["undecided"]


def test_what_was_green_stands_only_on_the_same_host(recipe):
    green = store(recipe, events=host())
    idle = rerun(green, never_fixes)
    assert (idle.stands_for, idle.colour) == (green.run.id, "green")
    assert verdict(rerun(idle, never_fixes, on="b"))[0] == "NOT_FIXED"

    unreachable = plan_rerun(green).save()
    [job] = unreachable.jobs()
    job.save_contact(job.contact()._replace(reason=Reason.HOST_UNREACHABLE))
    assert RunState(unreachable).colour == "undecided"


def test_a_changed_host_keeps_the_excuse_that_another_gave_it(project):
    recipe = project.with_bug().recipe(hosts={"shows": "", "hides": ""})
    draws = iter([fixes, lambda *_: "passed"])
    state = store(recipe, by_host=lambda name: (next(draws), host()))
    again = finish(
        plan_rerun(state).save(),
        by_host=lambda name: (lambda *_: "passed", host("b" if name == "hides" else "a")),
    )
    [answer] = again.judgement.answers
    assert (answer.host, answer.excuse, again.colour) == ("hides", "fixed on shows", "green")


def test_a_rerun_shuffles_as_before_also_when_it_takes_no_result_over(project):
    first = store(project.with_bug().recipe(), never_fixes, events=host())
    project.commit({"more.py": ""})
    project.branch("fix", {"shapes.py": MENDED})
    [job] = plan_rerun(first).jobs
    assert (job.reuse, job.seed) == (None, first.main_jobs[0].job.seed)


@pretended
def test_a_sweep_reuses_only_passes_and_they_must_show_again(project):
    tests = "tests/test_other.py"
    project.with_bug(
        {
            tests: """
                import memo, pytest, shapes
                def test_passes():
                    memo.count(f"passes {shapes.area(2, 5)}")
                def test_needs_data():
                    assert (memo.HOME / "data").exists() and shapes.area(2, 5) == 7
                def test_loses_its_data():
                    if (memo.HOME / "data").exists():
                        pytest.skip()
                """
        }
    )
    body = f"{FIX}[[sweep]]\ntests = ['{tests}']\n[[sweep]]\nname = 'other'\ntests = ['{AREA}']"
    assert project.run(body).code == 0
    (project.memo / "data").touch()
    project.branch("fix", {"shapes.py": MENDED + "# edited\n"})
    done = project.summarised("rerun")
    assert done.classes == {"test_needs_data": "NEW_FAILURE"} and project.count("passes 7") == 1
