"""Home: the recipes under the current folder, the runs, and the hosts."""

import errno
import os
import time
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.events import DescendantFocus
from textual.widgets import Footer, OptionList, Static

from console.authoring import drafts
from console.authoring.examples import write_examples
from console.authoring.toml_writer import Draft
from console.hosts.link import NoPrompter, Prompter
from console.model.job import Host, split_question_key
from console.model.vocabulary import Colour
from console.recipe.finding import FoundRecipe, find_recipes
from console.recipe.hosts import hosts_file, saved_hosts
from console.recipe.project import NO_PROJECT
from console.report.hosts_text import describe_probe
from console.run.control.probe import Probe, probe
from console.run.store.runs import StoredRun, Unfinished, all_runs
from console.tui import look
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Ask, Paste
from console.tui.screens.launch import LaunchScreen
from console.tui.widgets.lists import Menu

MAX_RUNS = 200
WELCOME = """No recipe under this folder yet.

d  writes the examples to ./console-demo and opens the first
n  drafts a recipe from a pasted bug report"""


class Pane(StrEnum):
    """The values are the widgets' ids."""

    RECIPES = "recipes"
    RUNS = "runs"
    HOSTS = "hosts"


class ListedRun(NamedTuple):
    """A run, with what had to be read from disk to list it."""

    run: StoredRun
    status: Colour | Unfinished
    outcomes: str


class HomeScreen(Page):
    BINDINGS = [
        Binding("n", "new", "New recipe"),
        Binding("d", "demo", "Demo"),
        Binding("e", "edit", "Edit"),
        Binding("r", "reload", "Reload"),
        Binding("slash", "filter", "Filter"),
        Binding("escape", "unfilter", "Clear the filter", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._recipes: list[FoundRecipe] = []
        self._runs: list[ListedRun] = []
        self._hosts: dict[str, Host] = {}
        self._probes: dict[str, Probe | None] = {}  # None while it is under way
        self._needle = ""
        self._shown: dict[Pane, list[int]] = {}  # the entries that pass the filter
        self._has_looked = False

    def compose(self) -> ComposeResult:
        yield Static(
            Text.assemble(("patch-console  ", "bold"), look.line(str(Path.cwd()), "dim")),
            classes="title",
        )
        with Horizontal(id="home"):
            with Vertical(id="menus"):
                for pane in Pane:
                    yield Menu(pane.capitalize(), pane.value)
            yield Static(id="about")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.set_interval(1, self._look_at_runs)
        self.in_background(_list_hosts, self._probe_saved)
        if self.console_app.live:
            self._menu(Pane.RUNS).focus()

    def on_screen_resume(self) -> None:
        self.in_background(lambda: find_recipes(Path.cwd()), self._set_recipes)
        self._look_at_runs()

    def action_reload(self) -> None:
        self.on_screen_resume()
        self.in_background(_list_hosts, self._probe_saved)

    def _look_at_runs(self) -> None:
        if self.is_current:
            self.in_background(_list_runs, self._set_runs)

    def _set_runs(self, runs: list[ListedRun]) -> None:
        self._runs = runs
        self._draw()

    def _set_recipes(self, recipes: list[FoundRecipe]) -> None:
        self._recipes = recipes
        self._has_looked = True
        # Probing runs a host's `activate`, so one that only a recipe names waits to be asked for.
        for found in recipes:
            for host in found.recipe.hosts if found.recipe else []:
                self._hosts.setdefault(host.name, host)
        self._draw()

    def _probe_saved(self, hosts: list[tuple[Host, bool]]) -> None:
        for host, is_users_own in hosts:
            self._hosts[host.name] = host
            if is_users_own:
                self._probe(host, NoPrompter())

    def _probe(self, host: Host, prompter: Prompter) -> None:
        def probed(found: Probe | None) -> None:
            self._probes[host.name] = found
            self._draw()

        probed(None)
        self.in_background(lambda: probe(host, prompter), probed)

    def _host_state(self, name: str) -> tuple[Colour | None, list[str]]:
        if name not in self._probes:
            return None, ["Enter probes it"]
        found = self._probes[name]
        if found is None:
            return Colour.PENDING, ["probing"]
        colour = Colour.GREEN if found.is_ready else Colour.RED
        return colour, describe_probe(found)

    def _menu(self, pane: Pane) -> Menu:
        return self.query_one(f"#{pane}", Menu)

    def _draw(self) -> None:
        self._fill(Pane.RECIPES, [_recipe_label(found) for found in self._recipes])
        self._fill(Pane.RUNS, [_run_label(listed) for listed in self._runs])
        self._fill(Pane.HOSTS, [_host_label(name, *self._host_state(name)) for name in self._hosts])
        self._describe()

    def _fill(self, pane: Pane, labels: list[Text]) -> None:
        needle = self._needle.lower()
        self._shown[pane] = [n for n, label in enumerate(labels) if needle in label.plain.lower()]
        menu = self._menu(pane)
        menu.fill([labels[number] for number in self._shown[pane]])
        if needle:
            menu.border_subtitle = look.line(f"filter: {self._needle}")
        else:
            menu.border_subtitle = look.line("" if labels else "none yet")

    def _chosen(self) -> tuple[Pane, int | None]:
        menu = self.focused if isinstance(self.focused, Menu) else self._menu(Pane.RECIPES)
        pane = Pane(str(menu.id))
        if menu.highlighted is None:
            return pane, None
        return pane, self._shown[pane][menu.highlighted]

    @on(OptionList.OptionHighlighted)
    @on(DescendantFocus)
    def _describe(self) -> None:
        pane, number = self._chosen()
        if number is None:
            about = Text(WELCOME if self._has_looked and not self._recipes else "")
        elif pane is Pane.RECIPES:
            about = _about_recipe(self._recipes[number])
        elif pane is Pane.RUNS:
            about = _about_run(self._runs[number])
        else:
            name = list(self._hosts)[number]
            _, lines = self._host_state(name)
            about = look.text("\n".join([f"{name} ({self._hosts[name].ssh})", *lines]))
            about += look.text(f"\n\nHosts are kept in {hosts_file()}; e edits it.", "dim")
        self.query_one("#about", Static).update(about)

    def on_option_list_option_selected(self) -> None:
        pane, number = self._chosen()
        if number is None:
            return
        if pane is Pane.RECIPES:
            self.app.push_screen(LaunchScreen(self._recipes[number].path))
        elif pane is Pane.RUNS:
            self.console_app.show_run(self._runs[number].run)
        else:
            self._probe(list(self._hosts.values())[number], self.console_app.prompter)

    def action_edit(self) -> None:
        pane, number = self._chosen()
        if pane is Pane.HOSTS:
            hosts_file().parent.mkdir(parents=True, exist_ok=True)
            self.console_app.edit(hosts_file())
        elif pane is Pane.RECIPES and number is not None:
            self.console_app.edit(self._recipes[number].path)
        self.action_reload()

    def action_filter(self) -> None:
        self.ask(Ask("Show only what holds:", self._needle), self.action_unfilter)

    def action_unfilter(self, needle: str = "") -> None:
        self._needle = needle
        self._draw()

    def _launch(self, path: Path) -> None:
        self.app.push_screen(LaunchScreen(path))

    def action_demo(self) -> None:
        self.in_background(lambda: write_examples(Path("console-demo")), self._launch)

    def action_new(self) -> None:
        question = (
            "Paste an issue, a CI comment or a log, or an issue's URL. "
            "Leave it empty for a blank recipe."
        )
        self.ask(
            Paste(question),
            lambda pasted: self.in_background(lambda: _draft(pasted), self._name_draft),
        )

    def _name_draft(self, draft: Draft) -> None:
        def save(name: str) -> None:
            path = Path(name).expanduser()
            try:
                if path.exists():
                    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
                drafts.save(draft, path)
            except OSError as error:
                self.complain(f"Cannot write {path}: {error.strerror}. Choose another name.")
                self._name_draft(draft)
            else:
                self._launch(path)

        found = f"Tests found: {len(draft.data['item'])}."
        if draft.remarks:
            found += " Comments at its top say what was left out."
        self.ask(Ask(f"{found} Save the recipe as:", "recipe.toml"), save)


def _list_hosts() -> list[tuple[Host, bool]]:
    """Each with whether the project has no say in it. Opening a clone must run none of its text."""
    own = saved_hosts([], NO_PROJECT)
    return [(host, host in own) for host in saved_hosts([])]


def _list_runs() -> list[ListedRun]:
    return [ListedRun(run, run.status, run.outcomes_in_words) for run in all_runs()[:MAX_RUNS]]


def _draft(pasted: str) -> Draft:
    issue = drafts.issue_named(pasted)
    return drafts.draft_from_issue(issue) if issue else drafts.draft(pasted)


def _recipe_label(found: FoundRecipe) -> Text:
    path = os.path.relpath(found.path)
    if found.recipe is None:
        return look.badge(Colour.RED, f"{path} has mistakes")
    return look.line(f"  {found.recipe.title}") + look.line(f"  {path}", "dim")


def _host_label(name: str, colour: Colour | None, lines: list[str]) -> Text:
    return look.badge(colour, name) + look.line(f"  {'; '.join(lines)}", "dim")


def _run_label(listed: ListedRun) -> Text:
    manifest, status = listed.run.manifest, listed.status
    when = time.strftime("%b %d %H:%M", time.localtime(manifest.created))
    colour = status if isinstance(status, Colour) else Colour.PENDING
    if status is Unfinished.DAMAGED:
        colour = Colour.UNDECIDED
    word = listed.outcomes
    if not word or status is Colour.CANCELLED:
        word = status
    title = look.line(f"  {manifest.title}")
    return Text.assemble((f"{when} ", "dim"), look.badge(colour, word), title, no_wrap=True)


def _about_recipe(found: FoundRecipe) -> Text:
    recipe = found.recipe
    if recipe is None:
        mistakes = found.mistakes.replace(f"{found.path}: ", "")
        return look.text(mistakes, "red") + Text("\ne edits it.", "dim")
    lines = [f"hosts: {', '.join(host.name for host in recipe.hosts)}"]
    lines += [f"patch: {patch.name}" for patch in recipe.patches]
    for question in recipe.questions[:100]:
        lines.append(f"{question.kind}: {question.name}")
        lines += [f"    {test}" for test in question.tests[:5] if test != question.name]
    return _under_title(recipe.title, lines)


def _about_run(listed: ListedRun) -> Text:
    manifest = listed.run.manifest
    lines = [
        f"run {manifest.id}: {listed.status} {listed.outcomes}",
        f"base {manifest.base[:12]} {manifest.base_subject}",
    ]
    lines += [f"patch: {patch.name}" for patch in manifest.patches]
    for kind, name in map(split_question_key, manifest.questions[:100]):
        lines.append(f"{kind}: {name}")
    return _under_title(manifest.title, [*lines, manifest.command])


def _under_title(title: str, lines: list[str]) -> Text:
    return Text.assemble(look.text(title + "\n", "bold"), look.text("\n".join(lines)))
