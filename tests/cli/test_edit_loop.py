"""`verify`, again and again: what comes first, what is reused, and `--watch`."""

import signal
import subprocess

import pytest

from console.judge.job_evidence import SideResults
from console.model.events import Result
from console.model.vocabulary import Status
from console.run.planning.earlier_results import _plain_passes
from tests.support.marks import inline, pretended
from tests.support.project import BROKEN, CHECK, CONSOLE, MENDED, TEST_FILE, kill, wait_for, write

pytestmark = inline

NOTE = """
    import memo, os, shapes, time
    def note(what):
        side = "patched" if "*" in open(shapes.__file__).read() else "before"
        if "CONSOLE_LINE_WATCH" not in os.environ:
            with open(memo.HOME / "order", "a") as file: file.write(f"{what}-{side} ")
        while (memo.HOME / f"hold-{what}").exists(): time.sleep(0.02)
    """
SWEPT = "import notes, shapes\ndef test_old(): notes.note('sweep')\n"
ITEM = "import notes\n" + CHECK.replace("    assert", "    notes.note('item')\n    assert")


@pytest.fixture
def work(project):
    """The new test and the fix are not yet committed."""
    project.with_bug({TEST_FILE: None, "notes.py": NOTE, "tests/test_old.py": SWEPT})
    project.save_host("local")
    write(project.repo, {"shapes.py": MENDED, TEST_FILE: ITEM})
    return project


def order(project):
    """Since the last call. A sweep runs the item's test too."""
    path = project.memo / "order"
    seen = path.read_text().split() if path.exists() else []
    path.unlink(missing_ok=True)
    return seen


def verify(project, *arguments):
    return project.summarised("verify", *arguments, cwd=project.repo)


def test_the_patch_comes_first_the_sweep_last_and_a_second_run_reuses_the_base(work):
    done = verify(work, "--runs", "2")
    assert (done.code, done.verdict) == (0, ("FIXED", None))
    patched, before = "item-patched", "item-before"
    in_sweep = [patched, "sweep-patched"]  # only the changed file has a direct tie
    assert order(work)[:7] == [patched, patched, before, before, patched, *in_sweep]
    assert "Estimate: up to 6:00" in done.stderr
    assert done.stderr.index("] ✓ FIXED: ") < done.stderr.index("test_old")

    write(work.repo, {"shapes.py": MENDED.replace("w * h", "h * w")})
    done = verify(work, "--runs", "2")
    assert (done.code, done.test["before"]["failures"]) == (0, 2)
    assert order(work) == [patched, patched, before, *in_sweep]
    assert "based on earlier runs" in done.stderr
    assert "The base's results are reused" in done.markdown
    assert done.stderr.index("PASSED") < done.stderr.index("FAILED")


def test_an_outage_that_begins_after_the_patched_side_is_no_bug(work):
    fixture = "import memo, pytest\n@pytest.fixture\ndef hub(): assert memo.count('n') < 2\n"
    write(work.repo, {TEST_FILE: fixture + "def test_area(hub): pass\n"})
    assert verify(work, "test_area", "--runs", "1").code == 3


@pretended
def test_verifying_again_does_not_wash_out_a_failure(work):
    work.save_host("local", "reach = false")
    write(work.repo, {TEST_FILE: f"import memo\n{CHECK}    assert memo.count('passes') != 2\n"})
    codes = [verify(work, "test_area", "--runs", "2").code for _ in range(2)]
    assert codes == [1, 1]


@pretended
def test_nor_does_an_edit_that_is_undone(work):
    work.save_host("local", "reach = false")
    write(work.repo, {TEST_FILE: f"import memo\n{CHECK}    assert memo.count('passes') != 2\n"})
    codes = []
    for code in (MENDED, MENDED.replace("w * h", "h * w"), MENDED):
        write(work.repo, {"shapes.py": code})
        codes.append(verify(work, "test_area", "--runs", "2").code)
    assert codes == [1, 0, 1]


def test_of_a_sweep_that_was_cut_short_only_whole_files_are_reused():
    side = SideResults()
    side.tests = dict.fromkeys(["a.py::only", "b.py::registers", "b.py::uses"])
    side.results = {test: [Result(0, test, Status.PASSED)] for test in list(side.tests)[:2]}
    assert [result.test for result in _plain_passes(side)] == ["a.py::only"]


def test_a_crash_at_exit_in_the_last_patched_run_counts(work):
    dies = "    if memo.count('passes') == 2: atexit.register(os.abort)\n"
    write(work.repo, {TEST_FILE: f"import atexit, memo, os\n{CHECK}{dies}"})
    done = verify(work, "test_area", "--runs", "1")
    assert (done.code, done.verdict) == (3, ("UNVERIFIED", "check_not_made"))


@pretended
def test_a_sweep_does_not_reuse_the_bases_failures(work):
    work.save_host("local", "reach = false")
    needs = "import memo, shapes\ndef test_old():\n    assert (memo.HOME / 'up').exists()\n"
    work.git("stash", "-qu")
    work.commit({"tests/test_old.py": needs + "    assert shapes.area(1, 1) == 2\n"})
    write(work.repo, {"shapes.py": MENDED})
    assert verify(work).classes == {"test_old": "BROKEN_BASE"}
    (work.memo / "up").touch()
    write(work.repo, {"shapes.py": MENDED.replace("w * h", "h * w")})
    assert verify(work).classes == {"test_old": "NEW_FAILURE"}


@pytest.fixture
def watch(work):
    log = work.repo / "watch.log"  # it is no part of the patch, and so starts no run
    with log.open("w") as file:
        command = [CONSOLE, "verify", "--watch", "--runs", "1", "--json", work.root / "it.json"]
        (work.memo / "hold-sweep").touch()
        process = subprocess.Popen(
            command, cwd=work.repo, env=work.env, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    yield process, lambda words, times=1: wait_for(lambda: log.read_text().count(words) >= times)
    kill([process.pid, *work.worker_pids()])
    process.wait()


def test_watch_drops_an_outdated_run_and_leaves_the_host_while_it_waits(work, watch):
    process, sees = watch
    sees("✓ FIXED")
    write(work.repo, {"shapes.py": BROKEN + "# * tried\n"})
    sees("was dropped")
    (work.memo / "hold-sweep").unlink()
    sees("Waiting for a file")
    wait_for(lambda: not work.worker_pids())
    dropped, _ = sorted(
        work.home.glob("runs/*"), key=lambda run: (run / "run.json").stat().st_mtime
    )
    kept = work.summarised("attach", dropped.name)
    assert (kept.code, kept.verdict) == (130, ("FIXED", None))
    assert kept.markdown.count("The run was cancelled.") == 1

    write(work.repo, {"shapes.py": BROKEN, TEST_FILE: None})
    sees("no uncommitted work")
    write(work.repo, {"shapes.py": MENDED, TEST_FILE: ITEM})
    sees("Waiting for a file", times=3)
    sees("✓ Verified: ")
    process.send_signal(signal.SIGINT)
    assert (process.wait(90), len(list(work.home.glob("runs/*")))) == (0, 3)


def test_watch_cannot_be_detached(work):
    done = work.console("verify", "--watch", "--detach", cwd=work.repo)
    assert (done.returncode, done.stderr) == (2, "Error: Give --watch or --detach, not both.\n")


def test_watch_does_not_write_its_summary_into_the_patch(work):
    done = work.console("verify", "--watch", "--markdown", work.repo / "notes.py", cwd=work.repo)
    assert done.returncode == 2 and "each run would start another" in done.stderr
