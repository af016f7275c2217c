"""Drives the app against real runs."""

import asyncio
import contextlib
import json
import re

import pexpect

from console.judge.tally import tally
from console.model.events import Result
from console.model.vocabulary import Status
from console.run.store import runs as store
from console.tui import keys
from console.tui.app import ConsoleApp
from console.tui.result_rows import side_cell
from console.tui.screens import home, launch, run, run_actions
from console.tui.widgets import detail, documents, log, results
from tests.support.benchmark import measure, with_benchmark
from tests.support.marks import inline, pretended
from tests.support.project import (
    BROKEN,
    CONSOLE,
    FIX,
    MENDED,
    TEST_FILE,
    called,
    is_alive,
    item,
    over,
    write,
)
from tests.support.sshd import make_key

pytestmark = inline

ODD = r"""
    import os, time, memo, pytest, shapes
    @pytest.mark.parametrize("text", ["red", "/"])
    def test_area(text):
        print("\x1b]0;title\x07said", text, "long " * 40 + "end")
        (memo.HOME / "pid").write_text(str(os.getpid()))
        while (memo.HOME / "hold").exists():
            print("tick", ticks := memo.count("ticks")); time.sleep(0.3 if ticks > 100 else 0.001)
        assert shapes.area(2, 5) == 10, "[/] is [b]wrong"
    """


def test_from_home_to_the_summary(project, use):
    project.with_bug({TEST_FILE: ODD}).recipe()
    write(project.root, {"zz.toml": "[[item]]\ntets = 1\n"})

    async def steps(user):
        await user.sees("recipe.toml", "zz.toml", "has mistakes", "ready, no GPU")
        await user.press("j")
        await user.sees("Did you mean 'tests'?")
        await user.press("k", "enter")
        await user.sees("applies")
        await user.press("#")
        await user.answers("How often", "many")
        await user.sees("Runs must be a whole number", "many")
        await user.answers("How often", "2")
        await user.sees("2 runs")
        await user.press("s")
        await user.sees("✓ Verified", "test_area[red]", "test_area[/]", "failed ✗✗", "passed ●●")
        await user.press("slash")
        await user.answers("Show only", "[/")
        await user.until(lambda: "[red]" not in user.screen)
        await user.press("f", "enter")
        await user.sees(
            "test_area[/]",
            "Before: failed 2/2",
            "After: passed 2/2",
            "[/] is [b]wrong",
            "The test failed without",
        )
        await user.press("y")
        assert "--side patched" in user.app.clipboard and "test_area[/]'" in user.app.clipboard
        await user.press("4")
        await user.sees("+    return w * h")
        await user.press("x")
        await user.sees("1 hunk")
        await user.press("y")
        await user.sees("✓ needed by")
        await user.press("5")
        await user.sees("Verified: Work on fix")
        await user.press("y", "E", "enter")
        await user.sees("Save as")
        await user.press("enter")
        await user.sees("Wrote")
        assert user.app.clipboard == next(project.root.glob("console-*.md")).read_text()
        await user.press("E", *"json", "enter")
        await user.answers("Save as", "o")
        await user.until((project.root / "o").exists)
        await user.loses_sight_of("Save as")
        await user.press("R", "down", "enter")
        await user.answers("Notes", "ok")
        await user.until(lambda: user.app.clipboard.startswith("**weak-accepted item=1**"))
        await user.press("escape", "escape", "escape")
        await user.sees_row("recipe.toml +✓ 1 FIXED")

    use(steps)
    assert json.loads((project.root / "o").read_text())["hunks"][0]["verdict"] == "needed"


@pretended
def test_a_long_id_is_not_cut_while_other_columns_have_room(project, use):
    name = "test_area_of_a_wide_and_flat_shape"
    project.with_bug(
        {TEST_FILE: f"import shapes\ndef {name}():\n    assert shapes.area(2, 5) == 10\n"}
    ).run(FIX + item(TEST_FILE))

    async def steps(user):
        await user.sees("✓ Verified")
        await user.sees_row(f"{TEST_FILE}::{name} +failed.*FIXED")

    use(steps, (150, 36), run=store.all_runs()[0])


@pretended
def test_a_narrow_table_uses_whole_words_and_ticks_no_failing_test(project, use):
    project.with_bug(
        {"tests/test_old.py": "def test_old(): assert False\ndef test_ok(): pass\n"}
    ).run(FIX + item(runs=8) + '[[sweep]]\ntests = "tests/test_old.py"\n')

    async def steps(user):
        await user.sees("✓ Verified", "fail 8/8", "pass 8/8", "  BROKEN_BASE")
        assert "✓ BROKEN_BASE" not in user.screen

    use(steps, run=store.all_runs()[0])


def test_a_count_is_never_cut():
    passes = tally([Result(1, "test", Status.PASSED, 0, 0, 0)] * 200)
    assert side_cell(passes, 11).plain.rstrip() == "● 200/200"


def test_the_log_goes_on_following_when_the_terminal_grows(project, use):
    project.with_bug({TEST_FILE: "def test_talk():\n    print('line\\n' * 200)\n"}).run(
        FIX + item(TEST_FILE)
    )

    async def steps(user):
        await user.sees("test_talk")
        await user.press("2")
        await user.sees("│line", "following")
        await user.pilot.resize_terminal(80, 50)
        await user.until(lambda: user.screen.count("│line") > 30)
        assert "following" in user.screen

    use(steps, run=store.all_runs()[0])


def test_the_log_of_a_live_run_then_cancel_and_rerun(project, use):
    project.with_bug({TEST_FILE: ODD}).recipe()
    (project.memo / "hold").touch()

    async def steps(user):
        await user.sees("applies")
        await user.press("s")
        await user.sees("… running", "0:0", "base test_area[red]")
        await user.sees_row(r"tick \d{3}")
        await user.press("2")
        await user.sees("following")
        await user.press("k")
        await user.sees("new lines · G follows")
        top = user.screen.splitlines()[5]
        await asyncio.sleep(0.3)
        assert user.screen.splitlines()[5] == top
        await user.press("slash")
        await user.answers("Search for", "said")
        await user.sees("▶tests/test_shapes.py::test_area[red] said red")
        assert "long end" not in user.screen and "title" not in user.screen
        await user.press("w")
        await user.sees("long end")
        await user.press("y")
        assert "said red" in user.app.clipboard
        await user.press("c", "n", "c", "y")
        await user.sees("Cancelled")
        assert not is_alive((project.memo / "pid").read_text())
        (project.memo / "hold").unlink()
        await user.press("r")
        await user.sees("✓ Verified")
        await user.press("j", "j", "2", "f")
        await user.sees_row("▶.*FAILED")
        await user.press("t")
        await user.until(lambda: "said /" in user.screen and "said red" not in user.screen)
        await user.press("F")
        await user.answers("Show only the lines", "PASSED")
        await user.sees(" 1 lines")

    use(steps, (200, 50), recipe=project.root / "recipe.toml")


def test_quitting_leaves_a_run_that_the_next_start_picks_up(project, use):
    project.with_bug({TEST_FILE: ODD}).recipe()
    (project.memo / "hold").touch()

    async def leave(user):
        await user.press("s")
        await user.sees("… running")
        await user.press("q")
        await user.sees("Leave running")
        await user.press("l")
        await user.until(lambda: user.app.return_value)

    async def come_back(user):
        await user.sees("▸ 2 Runs", "… running")
        (project.memo / "hold").unlink()
        await user.press("enter")
        await user.sees("✓ Verified")
        await user.pilot.click("#results", offset=(10, 3), times=2)
        await user.sees("test_area[/]", "Before: failed 1/1")

    assert "console attach" in use(leave, recipe=project.root / "recipe.toml").return_value
    use(come_back)


def test_launch_choices_and_the_editor(project, use, monkeypatch):
    project.with_bug().recipe(FIX + item() + "[[sweep]]\n")
    project.branch("clash", {"shapes.py": MENDED + "# b\n"})
    write(
        project.root,
        {
            "patches/old.patch": project.git("diff", "main", "fix").replace(
                BROKEN.split("\n")[1], "    pass"
            )
        },
    )
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", "sed -i.bak s/bug/renamed/")

    async def steps(user):
        await user.sees("applies")
        for name in ("clash", "old"):
            await user.press("a")
            await user.answers("Add a patch", name)
            await user.loses_sight_of("Add a patch")
        await user.sees("item bug with clash", "patch_conflict")
        await user.press("l", "l", "j", "space")
        await user.until(lambda: "[ ] all tests" in user.screen and "sweep all" not in user.screen)
        await user.press("e")
        await user.sees("item renamed with fix")

    use(steps, (200, 50), recipe=project.root / "recipe.toml")


def test_questions_from_ssh_appear_in_the_app(project, use, sshd):
    key = make_key(project.root / "key", passphrase="sesame")
    sshd.authorize(key)
    config = sshd.write_config(
        project.root / "config", IdentityFile=key, UserKnownHostsFile=project.root / "known"
    )
    project.with_bug().recipe(FIX + called(), host=over(config))

    async def steps(user):
        await user.press("s")
        await user.sees("is not a known host")
        await user.press("y")
        await user.answers("Passphrase for", "sesame")
        await user.sees("✓ Verified")

    use(steps, recipe=project.root / "recipe.toml")


def test_an_empty_folder_a_pasted_report_and_the_habits(project, use):
    async def steps(user):
        await user.sees("To start, press")
        await user.press("question_mark")
        await user.sees("Start work", "Hosts, patches and recipes")
        await user.press("G")
        await user.sees("One bug, with the tests")
        await user.press("escape", "D")
        await user.sees("Paste an issue")
        user.app.screen.query_one("TextArea").insert("FAILED t.py::test_x - KeyError: 'k'")
        await user.press("ctrl+s")
        await user.sees("Tests found: 1")
        await user.press("enter")
        await user.sees("test_x", "not in a git")
        await user.press("escape", "ctrl+p", *"example")
        await user.sees("Key: d")
        await user.press("enter")
        await user.sees("pad-channel-check", "applies")
        user.app.theme = "nord"
        await user.pilot.pause()

    async def again(user):
        assert user.app.theme == "nord"

    use(steps)
    use(again)


def test_in_a_real_terminal_without_colour(project):
    project.with_bug().run(FIX + called())
    env = project.env | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "NO_COLOR": "1"}
    with contextlib.closing(
        pexpect.spawn(
            CONSOLE, ["tui", store.find_by_id("last").id], env=env, timeout=60, encoding="utf-8"
        )
    ) as terminal:
        terminal.expect("✓ FIXED")
        colours = re.findall(r"[34]8;2;(\d+);(\d+);(\d+)", terminal.before)
        terminal.send("Y")
        terminal.expect("\x1b]52;c;IyMgVmVyaWZpZWQ")
        terminal.send("q")
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 0 and all(len(set(colour)) == 1 for colour in colours)


def test_each_key_comes_from_the_one_table():
    """So it has one meaning, and the help and the manual have it."""
    owners = [home.HomeScreen, launch.LaunchScreen, run.RunScreen, run_actions.RunActions]
    owners += [detail.Detail, documents.SummaryView, log.Log, results.Results, ConsoleApp]
    bindings = [binding for owner in owners for binding in owner.BINDINGS]
    assert {binding.id for binding in bindings} - {None} == set(keys.KEYS)
    others = {key for binding in bindings if not binding.id for key in binding.key.split(",")}
    assert others.isdisjoint(keys.KEYS)
    assert {key for key in others if len(key) == 1} == set("12345hjklgG")


def test_a_measure_fills_in_a_bar_for_each_case(project, use):
    (with_benchmark(project).memo / "hold").touch()
    project.recipe(FIX + measure())

    async def steps(user):
        await user.sees("recipe.toml")
        await user.press("enter")
        await user.sees("applies")
        await user.press("s")
        await user.sees("measure ops", "◀━●━━━━┿", "0.500×")
        (project.memo / "hold").unlink()
        await user.sees("✓ BETTER 0.500×", "SAME 1.00", "··●····│")
        await user.press("down", "down", "enter")
        await user.sees("Before: 100", "Each run: 50")

    use(steps)


def test_edited_settings_are_shown_before_they_run(project, use):
    project.with_bug({".patch-console.toml": "\n"})
    write(project.repo, {".patch-console.toml": "run.activate = 'true theirs'\n"})

    async def steps(user):
        await user.sees("host box")
        await user.press("s")
        await user.sees("perhaps by a patch", "+run.activate = 'true theirs'")
        assert not list(project.home.glob("runs/*"))
        await user.press("y")
        await user.sees("✓ Verified")

    use(steps, recipe=project.recipe(FIX + called()))


def test_variants_are_chosen_at_launch_and_named_in_the_table(project, use):
    names = ["old", "[b]new[/]", "spare"]
    variants = "".join(f'[[variant]]\nname = "{n}"\nenv.N = "{n}"\n' for n in names)
    recipe = project.with_bug().recipe(FIX + called() + variants)

    async def steps(user):
        await user.sees("Variants 3/3", "host box ([b]new[/])")
        await user.press("tab", "G", "space")
        await user.sees("[ ] spare", "[✓] [b]new[/]", "--variant leaves out spare")
        await user.press("s")
        await user.sees("Verified", "old: bug · fix", "[b]new[/]: bug · fix")
        assert "spare: bug" not in user.screen

    use(steps, recipe=recipe)
