"""Advice is written for a recipe. A command that has none needs it in terms of its own flags."""

import re
from collections.abc import Collection

from console.recipe import keys
from console.run.store.state import RunState
from console.trees.settings import PROJECT_FILE

# The keys for which every command with no recipe has a flag, wherever the key applies.
FLAGS = {
    **{key: f"--{key}" for key in ("base", "runs", "timeout", "env", "python", "budget")},
    **{key: f"--{key}" for key in ("ranks", "launcher", "pattern", "results", "margin", "better")},
    "packages": "--with",
    "unskip = true": "--unskip",
    'claim = "better"': "--claim better",
    "value_column": "--value-column",
    "benchmark_files": "--benchmark-file",
}
_NAMED = re.compile(r"`([^`\n]+)`")


def as_flags(text: str, taken: Collection[str] | None = None) -> str:
    """`taken` are the flags of one command."""
    flags = {key: flag for key, flag in FLAGS.items() if taken is None or flag.split()[0] in taken}
    return _NAMED.sub(lambda found: f"`{flags.get(found[1], found[1])}`", text)


def with_flags(state: RunState, text: str) -> str:
    return text if _has_recipe(state) else as_flags(text)


def with_places(state: RunState, text: str, has_flags: bool = True) -> str:
    """Also says where the keys go that have no flag."""
    if _has_recipe(state):
        return text
    text = as_flags(text) if has_flags else text
    named = [name.partition(" =")[0] for name in _NAMED.findall(text)]
    of_questions = {key for table in keys.LISTS.values() for key in table}
    if any(name in keys.RUN or name in keys.HOST for name in named):
        return f"{text} Such settings go in `{PROJECT_FILE}`."
    if any(name in of_questions for name in named):
        return f"{text} Such keys go in a recipe, which `console init` drafts."
    return text


def _has_recipe(state: RunState) -> bool:
    return bool(state.manifest.recipe_path or state.manifest.repeats)
