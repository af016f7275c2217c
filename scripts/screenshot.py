"""Regenerates the pictures in docs/images/ from real runs of the examples."""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from textual.pilot import Pilot

from console.authoring.examples import write_examples
from console.tui.app import ConsoleApp

DOCS = Path(__file__).absolute().parents[1] / "docs/images"


def run(*recipes: str) -> None:
    subprocess.run([sys.executable, "-m", "console", "run", "--quiet", *recipes], check=False)


def edit(path: str, old: str, new: str) -> None:
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


async def save(pilot: Pilot[str], name: str, once_it_shows: str) -> None:
    while once_it_shows not in (picture := pilot.app.export_screenshot(simplify=True)):
        await pilot.pause(0.5)
    # The fonts would be fetched from the web.
    (DOCS / name).write_text(re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL))


async def shoot() -> None:
    async with ConsoleApp().run_test(size=(160, 30)) as pilot:
        await save(pilot, "home.svg", "proven")
        await pilot.press("o")
        await pilot.pause(3)
        await pilot.press("f", "f")
        await pilot.pause(1)
        await save(pilot, "screenshot.svg", "FIXED")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "CONSOLE_HOME": f"{folder}/.console"}
        write_examples(Path(folder, "demo"))
        os.chdir(Path(folder, "demo"))
        run(*sorted(map(str, Path("recipes").glob("0[1-7]*.toml"))))
        edit("patches/race-explicit-gradient.patch", "a gradient", "the gradient")
        asyncio.run(shoot())
