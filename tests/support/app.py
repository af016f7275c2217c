"""Someone at the app's keyboard."""

import asyncio
import re
import time

from textual import events

from console.tui.app import ConsoleApp


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.05)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def loses_sight_of(self, text):
        await self.until(lambda: text not in self.screen)

    async def types(self, text):
        self.app.post_message(events.Paste(text))  # each key would draw the screen again
        await self.pilot.pause()

    async def sees_row(self, *patterns):
        await self.until(lambda: all(re.search(pattern, self.screen) for pattern in patterns))

    async def answers(self, question, text):
        await self.sees(question)
        await self.press("ctrl+u")
        await self.types(text)
        await self.press("enter")


def use_app(steps, size=(80, 24), **opening):
    async def session():
        app = ConsoleApp(**opening)
        app.animation_level = "none"
        async with app.run_test(size=size, notifications=True) as pilot:
            await steps(User(pilot))
        app.controller.leave()
        return app

    return asyncio.run(session())
