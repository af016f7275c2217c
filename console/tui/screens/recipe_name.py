"""The dialog that names a new recipe, and writes it."""

import os
from collections.abc import Callable
from pathlib import Path

from console.authoring.toml_writer import Draft
from console.errors import ConsoleError
from console.tui.screens.forms import Answers, Field, Form


def name_recipe(question: str, draft: Draft, then: Callable[[Path], object]) -> Form[Path]:
    def save(answers: Answers) -> Path:
        from console.authoring import drafts  # slow to import

        path = Path(os.path.expanduser(answers["name"]))
        if path.suffix != ".toml":
            raise ConsoleError("A recipe's name ends in .toml.")
        if os.path.lexists(path):
            raise ConsoleError(f"{path} is there already. Choose another name.")
        drafts.save(draft, path)
        return path

    return Form(question, [Field("name", "Save as", "recipe.toml")], "Save", save, then)
