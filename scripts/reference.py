"""Rewrites the tables of keys in docs/recipes.md from the keys that the console accepts."""

from pathlib import Path

from console.questions.table import KINDS
from console.recipe import keys

PAGE = Path(__file__).parents[1] / "docs/recipes.md"
MARK = "<!-- The rest is written by scripts/reference.py. -->"
SECTIONS = {
    "At the top": ("", keys.TOP),
    "[run]": ("A host can override each of these; `env` is merged.", keys.RUN),
    "[[patch]]": (
        "Give exactly one of `branch`, `file`, `commits`, `pr` and `uncommitted`; "
        "or `branch` with `uncommitted`.",
        keys.PATCH,
    ),
    **{f"[[{name}]]": (kind.about, kind.keys) for name, kind in KINDS.items()},
    "[[variant]]": ("Every host runs each. See [Variants](variants.md).", keys.VARIANT),
    "[host.NAME]": (
        "These tables can also live in `hosts.toml` or the project's settings; the recipe wins.",
        keys.HOST,
    ),
}


def page() -> str:
    parts = [PAGE.read_text().partition(MARK)[0] + MARK]
    for title, (about, table) in SECTIONS.items():
        rows = "".join(f"\n| `{name}` | {meaning} |" for name, (_, meaning) in table.items())
        parts += filter(None, [f"## {title}", about, f"| Key | Meaning |\n| --- | --- |{rows}"])
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
