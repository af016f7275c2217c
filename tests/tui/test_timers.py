"""The app on a busy machine, where its thread may be held up at any moment."""

import asyncio
import time
import weakref
from types import SimpleNamespace

import pytest
from textual import timer

from console.run.store import runs as store
from console.tui.screens.dialogs import Ask
from tests.support.marks import inline
from tests.support.project import FIX, TEST_FILE, item

pytestmark = inline

WAITS_TO_BE_HEARD = """
    import time, memo
    def test_area():
        for word in ("first", "second", "third"):
            print(word, "words")
            while not (memo.HOME / word).exists():
                time.sleep(0.01)
    """


@pytest.fixture
def hold_up_timers(monkeypatch):
    """From the call on, each new timer finds that a second has passed since it read the clock."""
    started = weakref.WeakSet()

    def get_time():
        is_first = asyncio.current_task() not in started
        started.add(asyncio.current_task())
        return time.perf_counter() - is_first

    def hold_up():
        started.update(asyncio.all_tasks())
        monkeypatch.setattr(timer, "_time", SimpleNamespace(get_time=get_time))

    return hold_up


def test_a_live_log_goes_on(project, use, hold_up_timers):
    project.with_bug({TEST_FILE: WAITS_TO_BE_HEARD}).recipe()

    async def steps(user):
        await user.sees("applies")
        await user.press("s")
        await user.sees("first words")
        hold_up_timers()
        for word in ("first", "second", "third"):
            await user.sees(f"{word} words")
            (project.memo / word).touch()
        await user.sees("NOT_REPRODUCED")

    use(steps, (200, 50), recipe=project.root / "recipe.toml")


def test_the_screen_follows_the_size_of_the_terminal(project, use, hold_up_timers):
    project.with_bug().run(FIX + item())

    async def steps(user):
        await user.sees("✓ Verified")
        hold_up_timers()
        await user.pilot.resize_terminal(150, 40)
        await user.until(lambda: user.app.screen.has_class("-wide"))

    use(steps, run=store.all_runs()[0])


def test_a_timer_of_a_dialog_fires_once(use, hold_up_timers):
    calls = []

    async def steps(user):
        await user.app.push_screen(dialog := Ask("Name?"))
        hold_up_timers()
        dialog.set_timer(0.001, lambda: calls.append("short"))
        dialog.set_timer(0.1, lambda: calls.append("long"))
        await user.until(lambda: {"short", "long"} <= set(calls))

    use(steps)
    assert sorted(calls) == ["long", "short"]
