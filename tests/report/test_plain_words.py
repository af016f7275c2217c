"""The summary's first lines need no manual."""

import re
from pathlib import Path

import pytest

from console.judge.estimate import Estimate
from console.model import events as ev
from console.model import vocabulary
from console.model.titles import title_of_command
from console.model.vocabulary import MeasureOutcome, Reason
from console.questions.measure.cases import Case
from console.questions.measure.wording import in_brief
from console.report.markdown.cells import TestNames as Names
from console.report.markdown.summary import render_markdown
from console.run.store.bundle import open_bundle
from console.run.store.state import RunState
from console.tui.widgets.documents import with_plain_folds
from tests.support.project import AREA, FIX, MENDED, TEST_FILE, item
from tests.support.stored import FAILS, fixes, never_fixes, store

BUNDLES = sorted((Path(__file__).parents[1] / "data/format-2").glob("*.zip"))
OTHER = f"{TEST_FILE}::test_other"
ENUMS = ("Outcome", "MeasureOutcome", "SweepClass", "Reproduction", "Reason", "Flag")
CODES = {c for name in ENUMS for c in getattr(vocabulary, name) if c.isupper() or "_" in c}


def lines(state):
    return list(filter(None, render_markdown(state).splitlines()))


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: path.stem)
def test_no_code_stands_above_the_first_table(project, bundle):
    top = re.split(r"(?m)^(?:\||###|<details)", render_markdown(RunState(open_bundle(bundle))))[0]
    assert CODES.isdisjoint(re.findall(r"\w+", top.replace("\\", "")))


@pytest.mark.parametrize(
    ("area", "other", "verdict", "finding"),
    [
        (FAILS, "passed", "Still fails", "1 test still failed with the patch."),
        (
            "passed",
            FAILS,
            "Breaks 1 test",
            "1 test passed without the patch and failed with it.",
        ),
        (FAILS, FAILS, "Breaks 1 test, still fails", "1 test still failed with the patch."),
        (
            "skipped",
            "passed",
            "Skips a test",
            "1 test ran without the patch, but got skipped with it.",
        ),
        ("passed", "passed", "Verified", "1 test failed without the patch and passed with it."),
    ],
)
def test_the_heading_and_the_bold_line_tell_the_worst(project, area, other, verdict, finding):
    def draw(side, test):
        if side == "base":
            return FAILS if test == AREA else "passed"
        return area if test == AREA else other

    state = store(project.with_bug().recipe(FIX + item() + "[[sweep]]\n"), draw, [AREA, OTHER])
    assert lines(state)[:2] == [f"## {verdict}: Work on fix", f"**{finding}**"]


def test_a_refused_login_is_told_once_and_first(project):
    recipe = project.with_bug().recipe(FIX + item() + "[[sweep]]\n")
    state = store(recipe, events=[ev.JobHalted(Reason.HOST_UNREACHABLE, "Permission denied")])
    assert lines(state)[:2] == [
        "## Could not run: Work on fix",
        "**Could not connect to `box`. Permission denied.**",
    ]
    shown = with_plain_folds(render_markdown(state), unfolded=False)
    assert shown.count("Permission denied") == 1 and CODES.isdisjoint(re.findall(r"\w+", shown))
    assert "**UNVERIFIED** | `fix` | `host_unreachable`" in render_markdown(state)


def test_hosts_that_differ_are_named(project):
    recipe = project.with_bug().recipe(hosts={"a": "", "b": ""})
    state = store(recipe, by_host=lambda host: (fixes if host == "a" else never_fixes, []))
    assert lines(state)[:3] == [
        "## Partly fixed: Work on fix",
        "**On `b`: 1 test still failed with the patch.**",
        "- On `a`: 1 test failed without the patch and passed with it.",
    ]


def test_two_half_fixes_are_each_named_with_their_host(project):
    project.with_bug().branch("other", {"shapes.py": MENDED + "#\n"})
    recipe = project.recipe(
        FIX + '[[patch]]\nbranch = "other"\n' + item(), hosts={"a": "", "b": ""}
    )

    def by_host(host):
        passing = "patched fix" if host == "a" else "patched other"
        return (lambda side, _: "passed" if side == passing else FAILS), []

    top = "\n".join(lines(store(recipe, by_host=by_host))[:5])
    assert "With `fix` on `b`: 1 test still failed" in top
    assert "With `other` on `a`: 1 test still failed" in top and "verified" not in top


def test_a_beaten_rival_names_every_patch_that_fixes_the_bug(project):
    project.with_bug()
    for name in ("other", "weak"):
        project.branch(name, {"shapes.py": f"{MENDED}# {name}\n"})
    rivals = '[[patch]]\nbranch = "other"\n[[patch]]\nbranch = "weak"\n'
    state = store(
        project.recipe(FIX + rivals + item()),
        lambda side, _: "passed" if side in ("patched fix", "patched other") else FAILS,
    )
    assert "No effect on the verdict: fixed by fix, other." in render_markdown(state)


def test_rivals_have_one_table_the_date_and_their_diffs(project):
    project.with_bug().branch("r<i>", {"shapes.py": MENDED + "#\n"})
    sweeps = "".join(
        f'[[sweep]]\nname = "near ({p})"\npatches = ["{p}"]\n' for p in ("fix", "r<i>")
    )
    recipe = project.recipe(FIX + '[[patch]]\nbranch = "r<i>"\n' + item() + sweeps)
    state = store(
        recipe,
        lambda side, test: "passed" if test == OTHER or side == "patched fix" else FAILS,
        [AREA, OTHER],
    )
    whole = render_markdown(state)
    shown = with_plain_folds(whole, unfolded=False)
    assert lines(state)[1:4] == [
        "**Of 2 patches, only `fix` is verified.**",
        "- With `fix`: 1 test failed without the patch and passed with it. "
        "2 regression tests ran, and none broke.",
        "- With `r<i>`: 1 test still failed with the patch. "
        "2 regression tests ran, and none broke.",
    ]
    assert "| bug | ✓ FIXED | ✗ NOT_FIXED `still_failing` |" in shown
    assert "| Regression tests near | ✓ no new failure | ✓ no new failure, 1 failing" in shown
    assert "| Size | 1 file, +1 −1 | 1 file, +2 −1 |" in shown
    assert re.search(r"Run on 20\d\d-\d\d-\d\d, from base commit", shown)
    assert "`r<i>`:\n\n```diff" in whole
    assert whole.count("+    return w * h") == 2 and "+    return w * h" not in shown


def test_a_large_diff_is_cut_at_a_line_and_says_so(project):
    project.with_bug(fix={"shapes.py": MENDED + "# padding\n" * 20_000})
    summary = render_markdown(store(project.recipe()))
    left_out = int(re.search(r"And (\d+) more lines", summary)[1])
    assert len(summary) < 60_000 and summary.count("+# padding\n") + left_out == 20_000
    assert "Tracebacks" in summary


def test_a_token_in_the_patch_stays_out_of_the_summary(project):
    token = "hf_" + "aB3" * 11
    files = {"shapes.py": MENDED + f'TOKEN = "{token}"\n', ".env": "A=private\n"}
    summary = render_markdown(store(project.with_bug(fix=files).recipe()))
    assert token not in summary and "private" not in summary
    assert "+    return w * h\n+(left out: this line looks like a secret)" in summary


def test_only_tests_that_ran_are_counted_and_each_once(project):
    recipe = project.with_bug().recipe(FIX + '[[sweep]]\n[[sweep]]\nname = "again"\n')
    statuses = {AREA: "passed", OTHER: "skipped", "tests/test_b.py": "uncollectable"}
    state = store(recipe, lambda _, test: statuses[test], list(statuses))
    assert lines(state)[1].startswith("**1 regression test ran (1 more skipped), and none broke.")


def test_the_title_stays_when_the_branch_gains_a_commit(project):
    project.with_bug().git("checkout", "-q", "fix")
    project.commit({"a.py": ""}, "Address review")
    assert lines(store(project.recipe()))[0] == "## Verified: Work on fix"


def case(outcome, ratio, better="lower", is_time=True):
    return Case("x", Estimate([], [], ratio=ratio), MeasureOutcome(outcome), "", better, is_time)


@pytest.mark.parametrize(
    ("cases", "words"),
    [
        ([case("BETTER", 0.302)], "3.3× faster"),
        ([case("WORSE", 1.08)], "1.08× slower"),
        ([case("BETTER", 2, "higher", False)], "2.0× better (higher)"),
        ([case("WORSE", float("inf"), is_time=False)], "worse (higher)"),
        ([case("BETTER", 0.5), case("BETTER", 0.125)], "4.0× faster on average in both cases"),
        (
            [case("SAME", 1), case("BETTER", 0.1)],
            "10× faster in 1 of 2 cases, unchanged (within 5%) in 1 of 2 cases",
        ),
        ([case("UNCLEAR", 0.5)], "too noisy to compare"),
    ],
)
def test_a_benchmark_in_words(cases, words):
    assert in_brief(cases, 0.05) == words


@pytest.mark.parametrize(
    ("command", "title"),
    [
        ('"$CONSOLE_PYTHON" benchmarks/pool.py --size 4096', "pool.py"),
        ("CUDA_VISIBLE_DEVICES=0 python -m timeit 'f()'", "timeit"),
        ("ruff check --quiet a.py", "ruff check"),
        ("python -c 'import a; a.f()'", "inline script"),
    ],
)
def test_a_command_gets_a_name(command, title):
    assert title_of_command(command) == title


def test_long_ids_lose_what_they_share_and_can_break():
    start = "tests/geometry/transform/test_crop2d.py::TestCrop"
    tests = [f"{start}::test_a[{'-'.join(['float32'] * 12)}]", f"{start}::test_b"]
    names = Names(tests)
    assert (names.caption, names.cell(tests[1])) == (f"In `{start}`:", "`test_b`")
    pieces = names.cell(tests[0]).replace("`", "").split()
    assert f"{start}::{''.join(pieces)}" == tests[0] and max(map(len, pieces)) <= 60
    assert (Names([AREA]).caption, Names([AREA]).cell(AREA)) == ("", f"`{AREA}`")
