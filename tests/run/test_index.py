"""History, filters and proofs, from an index that never has the last word."""

import itertools
import shutil
import sqlite3
import zipfile
from pathlib import Path

import pytest

from console.model import events as ev
from console.model.vocabulary import Reason
from console.run.store.index.proofs import proofs_of
from console.run.store.index.results import remember
from console.run.store.runs import find_by_id
from console.trees.change_ids import change_id
from tests.support.marks import inline
from tests.support.project import AREA, BROKEN, FIX, MENDED, TEST_FILE, called, item
from tests.support.stored import FAILS, fixes, listed, never_fixes, said, store

DATA = Path(__file__).parents[1] / "data"
OTHER = f"{TEST_FILE}::test_other"
TWO_ITEMS = FIX + item() + item(OTHER).replace('"bug"', '"other"')


def statuses(name="test_area"):
    return [(row["run"], row["side"], row["status"]) for row in listed("history", name)]


def test_history_has_each_side_of_each_run_newest_first(project):
    recipe = project.with_bug().recipe()
    first, second = store(recipe).run.id, store(recipe, never_fixes).run.id
    assert statuses() == [
        (second, "base", "failed"),
        (second, "patched", "failed"),
        (first, "base", "failed"),
        (first, "patched", "passed"),
    ]
    row = listed("history", AREA)[0]
    assert (row["commit"], row["error"], row["host"]) == (project.base, "assert 7 == 10", "box")
    assert "failed 1/1  assert 7 == 10" in said("history", "test_shapes.test_area")
    assert listed("history", "test_area", "--host", "other") == []


def test_a_name_is_no_pattern_and_does_not_select_its_neighbours(project):
    tests = [f"{TEST_FILE}::test_a[5%]", f"{TEST_FILE}::test_a[5x]", f"{TEST_FILE}::test_ab"]
    store(project.with_bug().recipe(FIX + item(TEST_FILE)), tests=tests)
    assert {row["test"] for row in listed("history", "test_a[5%]")} == {tests[0]}
    assert {row["test"] for row in listed("history", "test_a")} == set(tests[:2])


def test_a_pass_that_kills_its_process_is_no_pass(project):
    def dies(side, test):
        return {"status": "passed", "dies": "SIGSEGV"} if side != "base" else "passed"

    store(project.with_bug().recipe(FIX + item(runs=3)), dies)
    assert [row[1:] for row in statuses()] == [("base", "passed"), ("patched", "crashed")]


@pytest.mark.parametrize("harm", ["deleted", "garbage", "cut", "unwritable"])
def test_the_index_is_rebuilt_from_the_runs(project, harm):
    store(project.with_bug().recipe())
    before = statuses()
    [index] = project.home.glob("index/*.sqlite")
    if harm in ("garbage", "cut"):
        index.write_bytes(b"no database" * 99 if harm == "garbage" else index.read_bytes()[:5000])
    else:
        shutil.rmtree(index.parent)
    if harm == "unwritable":
        index.parent.write_text("the user's own file")
    assert statuses() == before != []


def test_the_index_follows_runs_that_go_or_are_damaged(project):
    recipe = project.with_bug().recipe()
    gone, damaged, whole = (store(recipe).run for _ in range(3))
    assert len(statuses()) == 6
    shutil.rmtree(gone.path)
    damaged.jobs()[0].events.write_text("")
    assert [run["status"] for run in listed("runs")] == ["green", "damaged"]
    assert {row[0] for row in statuses()} == {whole.id}


def test_the_runs_of_the_release_have_a_history(project):
    for bundle in DATA.glob("format-1/*.zip"):
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(project.home / "unpacked")
        folder = project.home / "unpacked"
        run_id = (folder / "run.json").read_text().split('"id": "')[1].split('"')[0]
        (project.home / "runs").mkdir(exist_ok=True)
        folder.rename(project.home / "runs" / run_id)
    rows = listed("history", "test_parent_error_is_raised")
    assert {(row["side"], row["status"]) for row in rows} >= {
        ("base", "failed"),
        ("patched", "passed"),
        ("untriggered", "passed"),
    }


def test_runs_are_filtered(project):
    project.with_bug().branch("try", {"shapes.py": MENDED + "# b\n"})
    green = store(project.recipe(name="a.toml")).run.id
    other = project.recipe('[[patch]]\nbranch = "try"\n' + item(), hosts={"b2": ""}, name="b.toml")
    red = store(other, never_fixes).run.id

    def ids(*flags):
        return [run["run"] for run in listed("runs", *flags)]

    assert ids("--recipe", "a.toml") == ids("--recipe", "a") == ids("--patch", "fix") == [green]
    assert ids("--host", "b2") == ids("--status", "red") == [red]
    assert ids("--recipe", project.root) == ids("--host", "box", "--host", "b2") == [red, green]
    assert ids("--host", "b2", "--status", "green") == []


def proof(state):
    change = state.manifest.patches[0].change
    return [(one.lane.host, one.colour, one.is_proven) for one in proofs_of([change])[change]]


def test_a_proof_goes_by_the_latest_run_of_each_item(project):
    recipe = project.with_bug().recipe(TWO_ITEMS)
    assert proof(store(recipe)) == [("box", "green", True)]
    assert proof(store(recipe, never_fixes)) == [("box", "red", False)]
    assert proof(store(recipe, items=["bug"])) == [("box", "red", False)]
    assert proof(store(recipe, items=["other"])) == [("box", "green", True)]


def test_a_run_that_was_cut_short_or_narrowed_proves_nothing(project):
    recipe = project.with_bug().recipe(TWO_ITEMS)
    assert proof(store(recipe, events=[ev.JobHalted(Reason.HOST_UNREACHABLE)])) == []
    stopped = ev.QuestionBlocked("item:other", Reason.CANCELLED, "")
    assert proof(store(recipe, events=[stopped])) == [("box", "undecided", False)]
    narrowed = project.recipe(TWO_ITEMS, name="narrowed.toml")
    assert proof(store(recipe)) == [("box", "green", True)]
    assert proof(store(narrowed, items=["bug"])) == [("box", "undecided", False)]


def test_a_green_sweep_proves_nothing_and_a_beaten_rival_fails(project):
    recipe = project.with_bug().recipe(FIX + "[[sweep]]\n")
    assert proof(store(recipe, lambda *_: "passed")) == [("box", "green", False)]
    project.branch("better", {"shapes.py": MENDED + "# b\n"})
    rivals = project.recipe(FIX + '[[patch]]\nbranch = "better"\n' + item(), name="rivals.toml")
    state = store(rivals, lambda side, test: FAILS if side == "patched fix" else fixes(side, test))
    assert state.colour == "green" and proof(state) == [("box", "red", False)]


def test_a_change_keeps_its_id_in_a_mail_but_not_in_a_twin_function():
    diff = b"diff --git a/f b/f\nindex 1..2\n@@ -1,2 +1,2 @@ class A:\n a\n-b\n+c\n"
    mail = b"Subject: Fix\n\n" + diff.replace(b"1..2", b"111..222") + b"-- \n2.39.5\n\n"
    assert change_id(diff) == change_id(mail)
    assert change_id(diff) != change_id(diff.replace(b"1,2", b"9,2"))
    assert change_id(diff) != change_id(diff.replace(b"+c", b"+  c"))


def test_any_page_in_the_wrong_place_is_noticed(project):
    store(project.with_bug().recipe())
    before = statuses()
    [index] = project.home.glob("index/*.sqlite")
    good = index.read_bytes()
    pages = [good[start : start + 4096] for start in range(0, len(good), 4096)]
    for source, target in itertools.permutations(range(1, len(pages)), 2):
        if (source + target) % 3 == 0:
            index.write_bytes(b"".join([*pages[:target], pages[source], *pages[target + 1 :]]))
            assert statuses() == before, (source, target)


def test_a_locked_index_is_waited_for_once(project, monkeypatch):
    state = store(project.with_bug().recipe())
    statuses()
    waits, connect = [], sqlite3.connect
    holder = connect(next(project.home.glob("index/*.sqlite")), isolation_level=None)
    holder.execute("BEGIN IMMEDIATE")

    def noting(path, timeout, **options):
        waits.append(timeout)
        return connect(path, timeout=0, **options)

    monkeypatch.setattr(sqlite3, "connect", noting)
    for _ in range(3):
        remember(state)
    holder.close()
    assert waits == [10, 0, 0]


def test_a_later_proof_outweighs_an_earlier_failure_to_set_up(project):
    failed = [ev.JobHalted(Reason.SETUP_FAILED, "no pytest")]
    both = project.with_bug().recipe(TWO_ITEMS, name="both.toml")
    assert proof(store(both, events=failed)) == [("box", "undecided", False)]
    assert proof(store(project.recipe())) == [("box", "green", True)]
    assert proof(store(both, events=failed)) == [("box", "undecided", False)]
    assert proof(store(both, items=["bug"])) == [("box", "undecided", False)]  # `other` never ran


def test_a_stack_that_is_proven_proves_its_branch(project):
    project.with_bug().branch("fix", {"shapes.py": MENDED}, {"a.py": "a = 1\n"})
    change = change_id(project.git("diff", "--full-index", "main", "fix").encode() + b"\n")
    recipe = project.recipe('[[patch]]\nname = "s"\ncommits = "main..fix"\nstack = true\n' + item())

    def proofs():
        return [(found.colour, found.is_proven) for found in proofs_of([change])[change]]

    store(recipe, patches=["s.1"])
    assert proofs() == []
    store(recipe)
    assert proofs() == [("green", True)]
    store(recipe, lambda side, test: "passed" if side == "patched s.1" else FAILS)
    assert proofs() == [("red", False)]


def test_a_failure_to_set_up_washes_out_no_red_run(project):
    first, second = project.with_bug().recipe(name="a.toml"), project.recipe(name="b.toml")
    store(first, never_fixes)
    store(first, events=[ev.JobHalted(Reason.SETUP_FAILED, "no pytest")])
    assert proof(store(second)) == [("box", "red", False)]


@inline
def test_a_stack_whose_top_undoes_the_fix_is_not_proven(project):
    project.with_bug().branch("fix", {"shapes.py": MENDED}, {"shapes.py": BROKEN + "#\n"})
    stack = '[[patch]]\nname = "s"\ncommits = "main..fix"\nstack = true\n'
    done = project.run(stack + called(more='patches = ["s.1"]') + '[[check]]\ncommand = "true"')
    change = find_by_id(done.json["run"]).manifest.patches[-1].stack_change
    assert done.verdict == ("FIXED", None)
    assert [found.is_proven for found in proofs_of([change])[change]] == [False]
