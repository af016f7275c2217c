"""Regenerates docs/screenshot.svg from a real run of the first example."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from console.authoring.examples import write_examples
from console.tui.app import ConsoleApp
from console.tui.screens.run import RunScreen

TARGET = Path(__file__).absolute().parents[1] / "docs/screenshot.svg"


async def shoot(recipe: Path) -> str:
    app = ConsoleApp(recipe)
    async with app.run_test(size=(150, 36)) as pilot:
        await pilot.press("s")
        while not (
            isinstance(app.screen, RunScreen)
            and app.screen.overview
            and app.screen.overview.is_over
        ):
            await pilot.pause(0.2)
        await pilot.press("f", "f")
        await pilot.pause(0.5)
        return app.export_screenshot(simplify=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CONSOLE_HOME"] = folder
        picture = asyncio.run(shoot(write_examples(Path(folder, "demo"))))
    TARGET.write_text(
        re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    )  # they would be fetched from the web
