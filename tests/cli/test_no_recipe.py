"""`reproduce`, `bisect` and `verify`, and the drafts of `init`, end to end."""

import pytest
import tomli

from console.errors import ConsoleError
from console.recipe.load import load_recipe, read_recipe
from console.recipe.model import Options
from console.run.planning.plan import make_plan
from console.trees.sources import open_repository
from tests.support.marks import inline, pretended
from tests.support.project import AREA, BROKEN, CHECK, FIX, MENDED, TEST_FILE, item, write

pytestmark = inline

ONCE = ("--runs", "1")


@pytest.fixture
def inside(project):
    project.save_host("local")
    return lambda *words, **more: project.summarised(*words, *ONCE, cwd=project.repo, **more)


@pretended
def test_reproduce_a_name_a_report_and_a_script(project, inside):
    script = "import shapes  # from shapes.py\nassert shapes.area(2, 5) == 10, 'it adds up'\n"
    report = f"To reproduce:\n```\n{script}```\nAssertionError: it adds up\n~~test_area~~\n"
    write(project.with_bug().root, {"report.txt": report, "mine.py": script})
    write(project.repo, {"shapes.py": MENDED})
    done = inside("reproduce", f"/ci/{AREA}", "../report.txt", "../mine.py", "--yes")
    assert (done.code, [one["outcome"] for one in done.json["items"]]) == (1, ["REPRODUCED"] * 3)
    assert "Where the bug shows" in done.markdown
    assert done.json["notices"][0] == "Left out, as struck out: `test_area`."
    assert "without the uncommitted edits to shapes.py" in done.json["notices"][1]

    drafted = project.console("init", "../report.txt", "--branch", "fix", cwd=project.repo).stdout
    write(project.repo, {"r.toml": drafted})
    assert inside("run", "r.toml", "--item", "1").verdict == ("FIXED", None)


@pretended
def test_reproduce_at_another_revision_and_a_report_that_is_not_there(project, inside):
    project.with_bug()
    done = inside("reproduce", "-", "--base", "fix", stdin="test_area fails")
    assert (done.code, done.verdict) == (0, ("NOT_REPRODUCED", None))
    refused = inside("reproduce", "nil.txt")
    assert refused.code == 2 and "Cannot read the report nil.txt" in refused.stderr


@pretended
def test_bisect(project, inside):
    good = project.commit({"shapes.py": MENDED})
    culprit = project.commit({"shapes.py": BROKEN}, "Add, do not multiply")
    project.commit({TEST_FILE: CHECK})
    done = inside("bisect", "test_area", "--good", good)
    assert (done.code, done.item["broken_by"]) == (1, culprit)
    assert f"Broken by {culprit[:12]} (Add, do not multiply)" in done.markdown.splitlines()[2]
    assert "is the base itself" in inside("bisect", "test_area", "--good", "HEAD").stderr


@pretended
def test_verify_a_patch_with_no_test_until_a_test_reaches_it(project, inside):
    code = MENDED + "def side(a):\n    return a\n"
    project.commit({"shapes.py": code, TEST_FILE: CHECK})
    write(project.repo, {"shapes.py": code.replace("return a", "return +a")})
    done = inside("verify", "--junit", "../j.xml")
    assert (done.code, done.json["unreached"]) == (3, ["uncommitted"])
    assert done.json["reach"][0]["missed"] == [4]
    assert done.markdown.splitlines()[2] == "**No passing test ran a changed line.**"
    assert 'errors="1"' in (project.root / "j.xml").read_text()

    write(project.repo, {"shapes.py": code.replace("w * h", "h * w")})
    done = project.summarised("rerun", "last")
    assert (done.code, done.json["reach"][0]["ran"]) == (0, [2])
    assert done.markdown.startswith("## No regression") and "not a fix" in done.markdown
    assert done.json["sweeps"][0]["why"] == [f"`{TEST_FILE}` is named after `shapes.py`."]


@pretended
def test_verify_proves_an_old_test_that_turns_to_passing(project, inside):
    write(project.with_bug().repo, {"shapes.py": MENDED})
    done = inside("verify")
    assert (done.code, done.verdict, done.test["id"]) == (0, ("FIXED", None), AREA)
    said = project.console("review", "last", "--verdict", "weak-accepted").stdout
    assert "item=1" in said


@pretended
def test_verify_a_patch_that_deletes_code_and_its_test(project, inside):
    project.commit({"shapes.py": MENDED, TEST_FILE: CHECK, "tests/test_b.py": "def test_b(): pass"})
    write(project.repo, {"shapes.py": "", TEST_FILE: None})
    done = inside("verify")
    assert (done.code, done.classes) == (3, {"test_area": "REMOVED"})
    assert "not measured, as the patch adds no line of code" in done.markdown


@pretended
def test_verify_a_candidate_from_a_clean_tree(project, inside):
    project.with_bug({TEST_FILE: "def test_old(): pass\n"}, {"shapes.py": MENDED, TEST_FILE: CHECK})
    done = inside("verify", "--try", "fix")
    assert (done.verdict, done.item["patch"]) == (("FIXED", None), "fix")


def test_init_drafts_a_stack_and_says_that_the_report_gave_nothing(project):
    project.commit({"shapes.py": BROKEN, "other.py": ""})
    more = {"other.py": "x = 1\n", "tests/test_other.py": "import other\ndef test_x(): other.x\n"}
    project.branch("work", {TEST_FILE: CHECK}, {"shapes.py": MENDED}, more)
    words = ["init", "--branch", "work", "--stack", "-o", "r.toml"]
    done = project.console(*words, cwd=project.repo, stdin="It is slow.")
    assert "No failing test was found" in done.stderr
    plan = make_plan(load_recipe(project.repo / "r.toml"))
    assert [(trial.question, trial.patch) for trial in plan.jobs[0].trials] == [
        *(("item:test_area (work.1)", f"work.{number}") for number in (1, 2, 3)),
        ("item:tests that the patch turns to passing (work.2)", "work.2"),
        ("item:test_x (work.3)", "work.3"),
        ("item:tests that the patch turns to passing (work.3)", "work.3"),
        ("sweep:related tests (work.2)", "work.2"),
        ("sweep:related tests (work.3)", "work.3"),
    ]


def planned(project, text, **options):
    return make_plan(read_recipe(tomli.loads(text), project.repo, Options(**options)))


@pytest.mark.parametrize("checked_out", ["main", "fix"])
def test_a_range_has_the_same_base_whether_or_not_head_holds_it(project, checked_out):
    project.with_bug().git("checkout", "-q", checked_out)
    manifest = planned(project, '[[patch]]\ncommits = "main..fix"\n' + item()).manifest
    assert (manifest.base, manifest.patches[0].problem) == (project.base, None)


def test_a_search_from_a_merged_side_branch_starts_at_the_merge(project):
    project.with_bug().commit({"other": "1"}, "Innocent")
    project.git("merge", "-q", "-m", "Merge", "fix")
    project.commit({"shapes.py": BROKEN}, "Guilty")
    (trial,) = planned(project, item(more='worked_at = "fix"')).jobs[0].trials
    assert trial.history.subjects == ["", "Merge", "Guilty"]


def test_a_range_that_ends_before_head_says_so(project):
    project.with_bug().git("checkout", "-q", "fix")
    project.commit({"later": "1"})
    manifest = planned(project, '[[patch]]\ncommits = "HEAD^"\n' + item()).manifest
    assert "The commits after them were not tested" in manifest.notices[0]


def test_an_item_by_its_number_unless_that_is_a_name(project):
    project.with_bug()
    items = "".join(item().replace("bug", name) for name in ("a", "b", "1"))
    assert planned(project, FIX + items, items=["2", "1"]).manifest.questions == [
        "item:b",
        "item:1",
    ]
    with pytest.raises(ConsoleError, match="nothing is named or numbered 4"):
        planned(project, FIX + items, items=["4"])


def test_a_repository_on_a_host_needs_no_user(project, sshd, monkeypatch):
    project.with_bug()
    config = project.root / "ssh_config"
    sshd.write_config(config)
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh -F {config}")
    assert open_repository(project.root, f"gpu:{project.repo}")("rev-parse", "main") == project.base


def test_reproduce_takes_edited_tests_and_not_the_fix(project, inside):
    project.with_bug({TEST_FILE: "def test_area(): pass\n"})
    write(project.repo, {"shapes.py": MENDED, TEST_FILE: CHECK, "tests/test_new.py": CHECK})
    done = inside("reproduce", AREA, "tests/test_new.py::test_area")
    assert [one["outcome"] for one in done.json["items"]] == ["REPRODUCED"] * 2
    assert "without the uncommitted edits to shapes.py." in done.markdown


def test_reproduce_names_the_earlier_test_that_makes_one_fail(project, inside):
    tests = "import os, shapes\ndef test_dies(): os._exit(1)\ndef test_a(): pass\n"
    tests += f"def test_leaks(): shapes.area = max\ndef test_b(): pass\n{CHECK}"
    project.with_bug({"shapes.py": MENDED, TEST_FILE: tests}, {"other.py": ""})
    done = inside("reproduce", AREA)
    assert (done.code, done.test["fails_after"]) == (1, f"{TEST_FILE}::test_leaks")


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        (BROKEN, ("REPRODUCED", None)),
        (MENDED, ("NOT_REPRODUCED", None)),
        (BROKEN.replace("+", "-"), ("UNVERIFIED", "output_unclear")),
        ("raise OSError('no card')", ("UNVERIFIED", "other_error")),
    ],
)
def test_reproduce_compares_a_scripts_output_with_the_reports(project, inside, code, verdict):
    report = "```python\nimport shapes\nprint('area', shapes.area(2, 5))\n```\n"
    report += "```\narea 7\n```\nExpected:\n```\narea 10\n```\n"
    write(project.with_bug({"shapes.py": code}, {"other.py": ""}).root, {"report.md": report})
    done = inside("reproduce", "../report.md", "--yes")
    assert done.verdict == verdict
    assert ("area -3\n--- With the bug, it is said to print:\narea 7" in done.markdown) == (
        "-" in code
    )
