"""Home's preview, and what can be done from its lists."""

import tomllib

from rich.color import Color

from console.run.store import runs as stored_runs
from console.run.store.state import RunState
from console.tui import last_read, look
from console.tui.widgets.syntax import coloured_diff
from tests.support.marks import inline
from tests.support.project import FIX, MENDED, Project, item, write
from tests.support.stored import never_fixes, store

pytestmark = inline


def current_head(user):
    [head] = user.app.screen.query(".head.-current")
    return head.parent.id


def test_a_run_shows_its_table_a_patch_its_diff_and_the_header_follows(project, use, monkeypatch):
    write(project.with_bug().repo, {"r.toml": FIX + item(), ".git/info/exclude": "*.toml"})
    monkeypatch.chdir(project.repo)
    store(project.repo / "r.toml")

    async def steps(user):
        await user.sees_row(r"test_area +failed ✗ +passed ● +✓ FIXED")
        for key, pane in zip("2341", ("runs", "hosts", "patches", "recipes"), strict=True):
            await user.press(key)
            assert current_head(user) == f"{pane}-pane"
        await user.press("4")
        await user.sees("proven on local", "-    return w + h", "+    return w * h")

    use(steps)


def test_a_running_run_shows_its_last_lines_and_is_cancelled_from_the_list(project, use):
    project.with_bug().recipe('[[check]]\ncommand = "echo tick; sleep 80"\n')

    async def steps(user):
        await user.sees("recipe.toml")
        await user.press("s")
        await user.sees("░", "│tick")
        await user.press("c")
        await user.sees("on box?")
        await user.press("y")
        await user.sees_row("recipe.toml +– cancelled")

    use(steps, (160, 45))


def test_any_two_runs_are_compared_and_other_repositories_are_hidden(project, use, monkeypatch):
    monkeypatch.chdir(project.with_bug().repo)
    recipe = project.recipe()
    store(recipe, never_fixes)
    store(project.recipe(top='title = "Between"', name="b.toml"))
    project.branch("fix", {"shapes.py": MENDED + "#\n"})
    store(recipe)
    store(Project(project.root / "other").with_bug().recipe(top='title = "Elsewhere"'))

    async def steps(user):
        await user.sees("2 Runs (3)")
        await user.press("2")
        await user.sees("A shows 1 more")
        assert "Elsewhere" not in user.screen
        await user.press("=")
        await user.sees("NOT_FIXED → ✓ FIXED")
        await user.press("escape", "j", "=")
        await user.sees("no earlier run")
        await user.press("space", "j", "space", "=")
        await user.sees_row("From +✗ 1 NOT_FIXED +Work on fix", "To +✓ 1 FIXED +Between")
        await user.press("escape", "escape", "space", "g", "=")
        await user.sees("NOT_FIXED → ✓ FIXED", "patch fix: 1 file, +1 −1 → changed, 1 file, +2 −1")
        await user.press("escape", "A")
        await user.sees("2 Runs (4)", "Elsewhere")

    use(steps, (160, 45))


def test_a_click_selects_and_a_double_click_opens(project, use):
    project.with_bug()
    for name in "ab":
        project.recipe(name=f"{name}.toml", top=f'title = "Bug {name}"')

    async def steps(user):
        await user.sees("b.toml")
        await user.pilot.click("#recipes", offset=(4, 1))
        await user.sees("Bug b  b.toml")
        await user.pilot.click("#recipes", offset=(4, 1), times=2)
        await user.sees("Launch  b.toml")

    use(steps)


def test_a_file_a_range_and_a_pull_request_are_added_by_name(project, use, monkeypatch):
    monkeypatch.chdir(project.with_bug().repo)
    project.export("far.patch", "diff", "main", "fix")
    project.git("clone", "-q", "--bare", project.repo, project.root / "me/lib.git")
    project.git("update-ref", "refs/pull/7/head", "fix", cwd=project.root / "me/lib.git")
    project.git("remote", "add", "origin", project.root / "me/lib.git")

    async def steps(user):
        await user.sees("no proof")
        await user.press("a")
        await user.answers("Add a patch", "https://github.com/you/other/pull/7")
        await user.sees("is not that of", "https://github.com/you/other/pull/7")
        await user.answers("Add a patch", "https://github.com/me/lib/pull/7")
        await user.sees_row(r"#7 +\+1 −1 +yes")
        for name in ("../far.patch", "main..fix"):
            await user.press("a")
            await user.answers("Add a patch", name)
            await user.sees_row(rf"{name} +\+1 −1 +yes")
        await user.sees("main..fix  v verifies it", "+    return w * h")
        project.branch("fix", {"shapes.py": MENDED + "#\n"})
        await user.press("ctrl+r")
        await user.sees_row(r"main..fix +\+2 −1 +yes")

    use(steps, (160, 45))


def test_launch_starts_with_the_marked_host_and_saves_its_choices(project, use):
    project.with_bug().branch("rival", {"shapes.py": MENDED + "#\n"})
    recipe = project.recipe(FIX + item() + "[[sweep]]  # slow\n")

    async def steps(user):
        await user.sees("recipe.toml", "ready, no GPU")
        await user.press("3", "G", "space", "1", "enter")
        await user.sees("[✓] local", "[ ] box", "host local")
        await user.press("a")
        await user.answers("Add a patch", "rival")
        await user.sees("[✓] rival")
        await user.press("#")
        await user.answers("How often", "4")
        await user.sees("4 runs")
        await user.press("l", "l", "j", "space", "W")
        await user.sees("Write this to recipe.toml?", "+# [[sweep]]  # slow")
        await user.press("y")
        await user.sees("Saved recipe.toml")

    use(steps, (120, 50))
    saved = tomllib.loads(recipe.read_text())
    assert (saved["hosts"], saved["item"][0]["runs"], "sweep" in saved) == (["local"], 4, False)
    assert saved["patch"] == [{"branch": "fix"}, {"branch": "rival"}]
    assert stored_runs.all_runs() == []


def test_the_preview_of_a_mail_has_its_files_and_no_signature():
    mail = "Subject: x\n---\ndiff --git a/a.py b/a.py\n--- a/a.py\n+++ /dev/null\n"
    mail += "@@ -1 +0,0 @@\n-x\n-- \n2.39\n"
    assert [line.plain for line in coloured_diff(mail, True, 9)] == ["a.py", "@@ -1 +0,0 @@", "-x"]


def test_amber_can_be_read_in_the_light_theme(project, use):
    def luminance(colour):
        linear = [((value / 255 + 0.055) / 1.055) ** 2.4 for value in colour]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    async def steps(user):
        user.app.theme = "textual-light"
        await user.pilot.pause()
        ground = luminance(user.app.screen.styles.background.rgb)
        for name in set(look.STYLES.values()):
            ink = luminance(Color.parse(name).get_truecolor(user.app.ansi_theme))
            assert (ground + 0.05) / (ink + 0.05) > 4.5, name

    use(steps)


def test_a_run_is_read_once_for_its_preview_and_its_screen(project, use, monkeypatch):
    monkeypatch.chdir(project.with_bug().repo)
    store(project.recipe())
    readings = []

    def read(run):
        readings.append(run.id)
        return RunState(run)

    monkeypatch.setattr(last_read, "RunState", read)

    async def steps(user):
        await user.press("2")
        await user.sees_row(r"test_area +failed ✗ +passed ● +✓ FIXED")
        await user.press("enter")
        await user.sees("✓ Verified", "5 Summary")
        assert len(readings) == 1
        await user.press("escape")
        await user.sees("2 Runs")
        await user.sees_row(r"test_area +failed ✗ +passed ● +✓ FIXED")

    use(steps)
