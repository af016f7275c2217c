"""Drives Home, and what the views of a run have besides their table."""

import contextlib

import pexpect
from rich.console import Console

from console.model.job import Host
from console.report import export
from console.report.formats import Format
from console.run.control.probe import Probe
from console.run.store import runs as stored_runs
from console.run.store.bundle import open_bundle
from console.tui.board.hosts import WatchedHost, host_rows
from console.tui.board.pane import column_widths, share_rows
from console.tui.board.survey import Facts
from console.tui.widgets.syntax import coloured_hunk
from tests.support import gpus
from tests.support.inline_host import run_jobs_on_an_agent
from tests.support.marks import inline, pretended
from tests.support.project import AREA, CHECK, CONSOLE, FIX, MENDED, TEST_FILE, item, write
from tests.support.stored import FAILS, never_fixes, store

pytestmark = inline

HOLD = '[[check]]\ncommand = "while [ -e $MEMO/hold ]; do sleep .1; done"\n'


def test_each_recipe_with_its_last_outcome_what_changed_and_what_is_stale(project, use):
    project.with_bug()
    store(project.recipe(name="a.toml"))
    store(project.root / "a.toml", never_fixes)
    store(project.recipe(name="b[red].toml"))
    store(project.recipe(name="c.toml"))
    project.recipe(FIX + item(runs=2), name="c.toml")
    project.recipe(name="d.toml")
    store(project.recipe(name="e.toml"), base=project.base)

    async def steps(user):
        await user.sees_row(
            r"a.toml +✗ 1 NOT_FIXED +✓ +same +box +(now|\dm)",
            r"b\[red\].toml +✓ 1 FIXED +same",
            "c.toml +✓ 1 FIXED +stale: recipe",
            "d.toml +not run",
            "e.toml +✓ 1 FIXED +with --base",
        )
        await user.press("m")
        await user.sees_row("◆ a.toml", "  b", "◆ c.toml", "◆ d.toml", "4 marked")
        await user.press("escape", "=")
        await user.sees("FIXED → ✗ NOT_FIXED")
        project.branch("fix", {"shapes.py": MENDED + "#\n"})
        await user.press("escape")
        await user.sees_row(r"b\[red\].toml +✓ 1 FIXED +stale: patch")
        assert "◆" not in user.screen
        await user.press("o")
        await user.sees("✗ Still fails")

    use(steps)


def test_marked_recipes_queue_on_a_marked_host(project, use, monkeypatch):
    run_jobs_on_an_agent(monkeypatch)
    project.save_host("local", gpus.install(project.root / "bin", "nvidia-smi", gpus.NVIDIA))
    project.with_bug()
    for name in "abcd":
        project.recipe(HOLD, name=f"{name}.toml")
    (project.memo / "hold").touch()

    async def steps(user):
        await user.sees("d.toml", "2 of 2 GPUs free")
        await user.press("space", "space", "space", "3", "G", "space")
        await user.sees("3 marked", "runs go to local")
        await user.press("s")
        await user.sees_row(
            r"GPU 0 +Fake H100: held by \w.toml", r"GPU 1 .*held by", "waiting +c.toml"
        )
        await user.sees_row("a.toml +… running", "c.toml +… queued")
        (project.memo / "hold").unlink()
        await user.sees_row("c.toml +✓ passed +with --host +local", "d.toml +not run")

    try:
        use(steps, (200, 50))
    finally:
        (project.memo / "hold").unlink(missing_ok=True)


@pretended
def test_one_key_verifies_a_branch_and_another_reproduces(project, use, monkeypatch):
    project.with_bug(fix={"shapes.py": MENDED, TEST_FILE: CHECK + "    assert True\n"})
    write(
        project.repo,
        {
            ".git/info/exclude": "*.toml\n",
            ".patch-console.toml": "run.reach = false\nrun.confirm = false\n",
        },
    )
    monkeypatch.chdir(project.repo)

    async def paste(user, text):
        await user.press("p")
        await user.sees("(ctrl+s) Reproduce")
        user.app.screen.query_one("TextArea").insert(text)
        await user.press("ctrl+s")

    async def steps(user):
        await user.sees_row(r"fix +\+2 −1 +yes +no proof")
        await user.press("4", "v")
        await user.sees("Verify fix.", "local (this machine)")
        await user.press("enter")
        await user.sees("✓ Verified")
        await user.press("escape")
        await user.sees_row("fix .*✓ proven on local")
        project.branch("fix", {"shapes.py": MENDED + "#\n"})
        await user.press("ctrl+r")
        await user.sees("changed since its run")
        await paste(
            user, "To reproduce:\n```python\nimport shapes\nassert shapes.area(1, 1) == 1\n```\n"
        )
        await user.sees("Run this from the report, on local?", "assert shapes.area(1, 1)")
        await user.press("n")
        assert len(stored_runs.all_runs()) == 1
        await paste(user, f"FAILED {AREA} - assert 7 == 10")
        await user.sees("✗ REPRODUCED")

    use(steps)


def test_failing_rows_come_first_and_items_fold(project, use):
    tests = [f"{TEST_FILE}::test_fine", AREA]
    project.with_bug().branch("worse", {"shapes.py": "#\n"})
    recipe = project.recipe('[[patch]]\nbranch = "worse"\n' + FIX + item(TEST_FILE))
    store(recipe, never_fixes, tests)
    state = store(
        recipe,
        lambda side, test: FAILS if test == AREA and side != "patched fix" else "passed",
        tests,
    )

    async def steps(user):
        await user.sees_row(r"▾ bug · fix.*\n.*test_area.*\n.*test_fine.*\n.*▸ bug · worse")
        await user.press("j", "space")
        await user.sees_row(r"▶ ▸ bug · fix.*\n.*▸ bug · worse")
        await user.press("z")
        await user.sees_row(r"▾ bug · worse.*\n.*test_area")
        await user.press("enter", "G")
        await user.sees_row(r"this run .* box +base failed 1/1", r"\d:\d\d .*patched fix failed")
        await user.press("E")
        await user.sees_row("bundle +all of it and the source", "patch +the verified patch")

    use(steps, (100, 40), run=state.run)


def test_a_bundle_offers_to_repeat_itself(project, use):
    state = store(
        project.with_bug().recipe(FIX + '[[check]]\ncommand = "grep -q w.*h shapes.py"'),
        tests=["grep"],
    )
    export.to_file(state, Format.BUNDLE, project.root / "b.zip")

    async def steps(user):
        await user.sees("This is a bundle. r repeats it")
        await user.press("r")
        await user.answers("Repeat the bundle on", "local")
        await user.sees("check: ", "grep -q w.*h shapes.py", "trust its author")
        assert len(stored_runs.all_runs()) == 1
        await user.press("y")
        await user.sees("This repeats run", "local  done")

    use(steps, (120, 30), run=open_bundle(project.root / "b.zip"))


def test_a_real_terminal_is_notified_and_shows_the_output_and_a_shell(project):
    test = CHECK.replace("    assert", "    print('said', shapes.area(2, 5))\n    assert")
    recipe = project.with_bug({TEST_FILE: test}).recipe(top='title = "A\\u0007\\u001b]0;title"')
    env = project.env | {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "50"}
    env["HOME"] = str(project.root)  # the shell reads .bashrc
    with contextlib.closing(
        pexpect.spawn(
            CONSOLE,
            ["tui", str(recipe)],
            env=env,
            timeout=90,
            encoding="utf-8",
            dimensions=(50, 120),
        )
    ) as terminal:
        terminal.expect("applies")
        terminal.send("s")
        terminal.expect_exact("\x1b]9;patch-console: Verified: A. 1 test failed without")
        terminal.send("3")
        terminal.expect("said 7")
        terminal.expect("said 10")
        terminal.send("!")
        terminal.expect_exact("\x1b[?1049l")
        terminal.expect("patched")
        terminal.sendline("cat shapes.py; exit")
        terminal.expect_exact("return w * h")
        terminal.expect("Run it by hand")
        terminal.send("q")
        terminal.expect(pexpect.EOF)


def test_other_users_jobs_show_and_a_host_is_coloured_by_its_name_alone():
    found = Probe("box", True, pytest="9", waiting=["ann (run 20260101-0000-ab)"])
    host, waiting = host_rows({"box": WatchedHost(Host("box"), found)}, Facts())
    assert [cell.plain.strip() for cell in waiting.cells] == ["waiting", *found.waiting]
    name, state = (cell.get_style_at_offset(Console(), 2) for cell in host.cells)
    assert (name.color.name, state.color) == ("green", None)


def test_the_focused_pane_and_the_narrow_columns_are_served_first():
    assert share_rows([10, 200, 3, 12], 14, focused=0) == [10, 2, 1, 1]
    assert share_rows([10, 200, 3, 12], 14, focused=1) == [1, 11, 1, 1]
    assert column_widths([60, 8, 30], 50, needs_last=True) == [19, 8, 19]
    assert column_widths([60, 8, 30], 50, needs_last=False) == [40, 8, 0]


def test_code_is_coloured_also_after_the_end_of_a_docstring():
    lines = ("@@ -1 +1 @@", "     Its text.", '     """', "-    return 1", "+    return '[b]'")
    coloured = coloured_hunk("a.py", lines, True)
    assert [line.plain for line in coloured] == list(lines)
    text, keyword, string = (
        coloured[row].get_style_at_offset(Console(), column).color
        for row, column in ((1, 6), (4, 6), (4, 14))
    )
    assert text == string != keyword
