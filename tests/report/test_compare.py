"""What `console compare` says has changed."""

import pytest

from console.errors import ConsoleError
from console.model import events as ev
from console.model.vocabulary import Reason
from tests.support.project import AREA, FIX, MENDED, TEST_FILE, item
from tests.support.stored import FAILS, fixes, listed, never_fixes, said, store

OTHER = f"{TEST_FILE}::test_other"


def changes(*runs, results=True):
    found = listed("compare", *runs)
    return [(one["item"], one["was"], one["now"]) for one in found if one["is_result"] == results]


def test_against_the_recipes_own_run_before(project):
    recipe = project.with_bug().recipe()
    first = store(recipe).run.id
    with pytest.raises(ConsoleError, match="no earlier run"):
        said("compare")
    store(recipe)
    assert (listed("compare"), said("compare", "--results-only")) == ([], "")
    store(project.recipe(name="other.toml"), never_fixes)
    store(recipe, events=[ev.JobHalted(Reason.CANCELLED)])
    last = store(recipe, never_fixes).run.id
    assert changes() == changes(first, last) == [("bug", "FIXED", "NOT_FIXED")]
    assert changes(last, first) == [("bug", "NOT_FIXED", "FIXED")]


def test_what_they_ran_on(project):
    recipe = project.with_bug().recipe(top='base = "main"')
    store(recipe)
    newer = project.commit({"README": "x"})
    store(recipe, python="3.13.0")
    assert changes(results=False) == [("base", project.base, newer), ("Python", "3.12.1", "3.13.0")]
    assert said("compare", "--results-only") == ""
    project.branch("fix", {"shapes.py": MENDED + "# more\n"})
    store(recipe, python="3.13.0")
    [(what, was, now)] = changes(results=False)
    assert what == "patch fix" and "+1 −1" in was and "+2 −1" in now


def test_another_failure_behind_the_same_headline(project):
    def breaks(broken):
        return lambda side, test: FAILS if side != "base" and test == broken else "passed"

    recipe = project.with_bug().recipe(FIX + "[[sweep]]\n")
    for broken in (AREA, OTHER):
        store(recipe, breaks(broken), tests=[AREA, OTHER])
    assert changes() == [(OTHER, None, "NEW_FAILURE"), (AREA, "NEW_FAILURE", None)]


def test_another_error_behind_the_same_outcome(project):
    recipe = project.with_bug().recipe()
    store(recipe, never_fixes)
    store(recipe, lambda side, test: FAILS | {"message": "KeyError: 'k'"})
    [change] = listed("compare")
    assert (change["kind"], change["detail"]) == ("test", "KeyError: 'k'")


def test_a_sweep_that_has_come_to_skip_its_tests(project):
    recipe = project.with_bug().recipe(FIX + "[[sweep]]\n")
    store(recipe, lambda *_: "passed", tests=[AREA, OTHER])
    store(recipe, lambda _, test: "passed" if test == AREA else "skipped", tests=[AREA, OTHER])
    assert changes() == [("all tests", "2 passed", "1 passed, 1 skipped")]


def test_a_run_of_some_items_hides_no_change_and_invents_none(project):
    recipe = project.with_bug().recipe(FIX + item() + item().replace('"bug"', '"other"'))
    store(recipe, fixes)
    store(recipe, items=["bug"])
    assert changes() == []
    store(recipe, never_fixes)
    assert changes() == [("bug", "FIXED", "NOT_FIXED"), ("other", "FIXED", "NOT_FIXED")]
    store(project.recipe(), never_fixes)
    assert changes() == [("other", "NOT_FIXED", None)]
