"""Rewrites the generated parts of the pages in docs/reference/ from the code."""

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from console.cli.main import GROUPS, console
from console.judge.wording import REASONS
from console.questions.item.wording import FLAGS
from console.questions.sweep.wording import CLASSES
from console.questions.table import KINDS
from console.recipe import keys
from console.report.next_steps import BY_REASON
from console.tui import keys as tui_keys

FOLDER = Path(__file__).parents[1] / "docs/reference"
PAGES = [FOLDER / name for name in ("recipe.md", "results.md", "commands.md", "app.md")]
PART = re.compile(r"(<!-- scripts/reference\.py: (.+?) -->).*?(<!-- end -->)", re.DOTALL)
SHARED_BY = 3  # a flag that this many commands take is listed once
SECTIONS = {
    "Top-level keys": ("", keys.TOP),
    "`[run]`": (
        "These settings apply to every host. A `[host.NAME]` table can override each key, "
        "except that its `env` is merged with this `env`.",
        keys.RUN,
    ),
    "`[[patch]]`": (
        "Set exactly one of `branch`, `file`, `commits`, `pr` and `uncommitted`. "
        "The only allowed pair is `branch` with `uncommitted`.",
        keys.PATCH,
    ),
    **{f"`[[{name}]]`": (kind.about, kind.keys) for name, kind in KINDS.items()},
    "`[[variant]]`": (
        "A [variant](../how-to/test-several-versions.md) is a named set of settings. "
        "Every host runs every variant.",
        keys.VARIANT,
    ),
    "`[host.NAME]`": (
        "This table describes one [host](../how-to/add-a-host.md). It can also be in `hosts.toml` "
        "or in the project settings. If several files set a key, the recipe wins.",
        keys.HOST,
    ),
}


def table(head: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in [head, ["---"] * len(head), *lines])


def recipe_keys() -> Iterator[str]:
    for title, (about, section) in SECTIONS.items():
        rows = ([f"`{name}`", key.about] for name, key in section.items())
        yield f"## {title}"
        yield textwrap.fill(about, 100, break_on_hyphens=False)
        yield table(["Key", "Meaning"], rows)


def flags_of(command: click.Command) -> list[tuple[str, str]]:
    options = (option for option in command.params if isinstance(option, click.Option))
    records = (option.get_help_record(click.Context(command)) for option in options)
    return [(f"`{flag}`", " ".join(about.split())) for flag, about in filter(None, records)]


def shared_flags() -> dict[tuple[str, str], str]:
    """Each with the commands that take it."""
    takers = defaultdict(list)
    for name, command in sorted(console.commands.items()):
        for flag in flags_of(command):
            takers[flag].append(f"`{name}`")
    return {flag: ", ".join(names) for flag, names in takers.items() if len(names) >= SHARED_BY}


def commands() -> Iterator[str]:
    shared = shared_flags()
    for name in (name for names in GROUPS.values() for name in names):
        command = console.commands[name]
        usage = " ".join(command.collect_usage_pieces(click.Context(command)))
        yield from (f"### `console {name}`", f"```text\nconsole {name} {usage}\n```")
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            # click prints a paragraph that starts with \b as it is.
            yield f"```text{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
        flags = flags_of(command)
        if own := [flag for flag in flags if flag not in shared]:
            yield table(["Flag", "Meaning"], own)
        if own != flags:
            yield "See also the [shared flags](#shared-flags)."


def app_keys() -> Iterator[str]:
    for title, group in tui_keys.GROUPS.items():
        yield f"### {title}"
        yield table(["Key", "Action"], ([f"`{name}`", key.meaning] for name, key in group.items()))
    yield from ("### Move", table(["Keys", "Action"], tui_keys.MOVING.items()))


def parts() -> dict[str, Iterable[str]]:
    """The paragraphs of each generated part, by the name in its mark."""
    shared = ([*flag, names] for flag, names in sorted(shared_flags().items()))
    reasons = ([f"`{r}`", REASONS[r], BY_REASON[r].format(run="RUN", host="HOST")] for r in REASONS)
    return {
        "recipe keys": recipe_keys(),
        "commands": commands(),
        "app keys": app_keys(),
        "shared flags": [table(["Flag", "Meaning", "Commands"], shared)],
        "reasons": [table(["Reason", "Meaning", "Next step"], sorted(reasons))],
        "flags": [table(["Flag", "Meaning"], ([f"`{f}`", FLAGS[f]] for f in sorted(FLAGS)))],
        "sweep classes": [table(["Class", "Meaning"], ([f"`{c}`", CLASSES[c]] for c in CLASSES))],
    }


def regenerated(page: Path) -> str:
    by_name = parts()
    return PART.sub(
        lambda part: "\n\n".join(filter(None, [part[1], *by_name[part[2]], part[3]])),
        page.read_text(),
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page))
