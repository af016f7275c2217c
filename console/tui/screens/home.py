"""Home: the recipes under the current folder, the runs, and the hosts."""

import os
import time
from pathlib import Path

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.events import DescendantFocus
from textual.widgets import Footer, OptionList, Static

from console.evidence.job import Host
from console.hosts.link import Nobody, Prompter
from console.recipe.draft import to_toml
from console.recipe.examples import write_examples
from console.recipe.finding import Found, find_recipes
from console.recipe.hosts import hosts_file, saved_hosts
from console.report.hosts_text import describe_probe
from console.run import drafting, github, store
from console.run.hosts import Probe, probe
from console.tui import look
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Ask, Paste
from console.tui.screens.launch import LaunchScreen
from console.tui.widgets.lists import Menu

MOST_RUNS = 200
WELCOME = """No recipe under this folder yet.

d  writes the examples to ./console-demo and opens the first
n  drafts a recipe from a pasted bug report"""
_RUN_COLOURS = {"running": "pending", "detached": "pending"}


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
        self._recipes: list[Found] = []
        self._runs: list[tuple[store.StoredRun, str, str]] = []
        self._hosts: dict[str, Host] = {}
        self._probes: dict[str, Probe | None] = {}
        self._needle = ""
        self._shown: dict[str, list[int]] = {}
        self._has_looked = False

    def compose(self) -> ComposeResult:
        yield Static(Text.assemble(("patch-console  ", "bold"), look.line(str(Path.cwd()), "dim")), classes="title")
        with Horizontal(id="home"):
            with Vertical(id="menus"):
                yield Menu("Recipes", "recipes")
                yield Menu("Runs", "runs")
                yield Menu("Hosts", "hosts")
            yield Static(id="about")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.set_interval(1, self._look_at_runs)
        self.in_background(lambda: saved_hosts([]), self._probe_saved)
        if self.console_app.live:
            self.query_one("#runs").focus()

    def on_screen_resume(self) -> None:
        self.in_background(lambda: find_recipes(Path.cwd()), self._set_recipes)
        self._look_at_runs()

    def action_reload(self) -> None:
        self.on_screen_resume()
        self.in_background(lambda: saved_hosts([]), self._probe_saved)

    def _look_at_runs(self) -> None:
        if self.is_current:
            self.in_background(lambda: [(r, r.status, r.brief) for r in store.all_runs()[:MOST_RUNS]], self._set_runs)

    def _set_runs(self, runs: list[tuple[store.StoredRun, str, str]]) -> None:
        self._runs = runs
        self._draw()

    def _set_recipes(self, recipes: list[Found]) -> None:
        self._recipes, self._has_looked = recipes, True
        # Probing runs a host's `activate`, so a host that only a recipe names waits to be asked for.
        for host in (host for found in recipes if found.recipe for host in found.recipe.hosts):
            self._hosts.setdefault(host.name, host)
        self._draw()

    def _probe_saved(self, hosts: list[Host]) -> None:
        for host in hosts:
            self._hosts[host.name] = host
            self._probe(host, Nobody())

    def _probe(self, host: Host, prompter: Prompter) -> None:
        def probed(found: Probe | None) -> None:
            self._probes[host.name] = found
            self._draw()

        probed(None)
        self.in_background(lambda: probe(host, prompter), probed)

    def _host_state(self, name: str) -> tuple[str, list[str]]:
        if found := self._probes.get(name):
            return "green" if found.ready else "red", describe_probe(found)
        return ("pending", ["probing"]) if name in self._probes else ("", ["Enter probes it"])

    def _draw(self) -> None:
        hosts = {name: self._host_state(name) for name in self._hosts}
        labels = {
            "recipes": [_recipe_label(found) for found in self._recipes],
            "runs": [_run_label(*run) for run in self._runs],
            "hosts": [_host_label(name, *state) for name, state in hosts.items()],
        }
        for name, lines in labels.items():
            self._shown[name] = [n for n, line in enumerate(lines) if self._needle.lower() in line.plain.lower()]
            menu = self.query_one(f"#{name}", Menu)
            menu.fill([lines[n] for n in self._shown[name]])
            menu.border_subtitle = look.line(f"filter: {self._needle}" if self._needle else "" if lines else "none yet")
        self._describe()

    def _chosen(self) -> tuple[str, int | None]:
        menu = self.focused if isinstance(self.focused, Menu) else self.query_one("#recipes", Menu)
        name = str(menu.id)
        return name, None if menu.highlighted is None else self._shown[name][menu.highlighted]

    @on(OptionList.OptionHighlighted)
    @on(DescendantFocus)
    def _describe(self) -> None:
        pane, number = self._chosen()
        if number is None:
            about = Text(WELCOME if self._has_looked and not self._recipes else "")
        elif pane == "recipes":
            about = _about_recipe(self._recipes[number])
        elif pane == "runs":
            about = _about_run(*self._runs[number])
        else:
            name = list(self._hosts)[number]
            about = look.text("\n".join([f"{name} ({self._hosts[name].ssh})", *self._host_state(name)[1]]))
            about += look.text(f"\n\nHosts are kept in {hosts_file()}; e edits it.", "dim")
        self.query_one("#about", Static).update(about)

    def on_option_list_option_selected(self) -> None:
        pane, number = self._chosen()
        if number is None:
            return
        if pane == "recipes":
            self.app.push_screen(LaunchScreen(self._recipes[number].path))
        elif pane == "runs":
            self.console_app.show_run(self._runs[number][0])
        else:
            self._probe(list(self._hosts.values())[number], self.console_app.prompter)

    def action_edit(self) -> None:
        pane, number = self._chosen()
        if pane == "hosts":
            hosts_file().parent.mkdir(parents=True, exist_ok=True)
            self.console_app.edit(hosts_file())
        elif pane == "recipes" and number is not None:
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
        question = "Paste an issue, a CI comment or a log, or an issue's URL. Leave it empty for a blank recipe."
        self.ask(Paste(question), lambda pasted: self.in_background(lambda: _draft(pasted), self._name_draft))

    def _name_draft(self, data: drafting.Table) -> None:
        def save(name: str) -> None:
            path = Path(name).expanduser()
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with open(path, "x", encoding="utf-8") as file:
                    file.write(to_toml(drafting.with_repo(data, path)))
            except OSError as error:
                self.complain(f"Cannot write {path}: {error.strerror}. Choose another name.")
                self._name_draft(data)
            else:
                self._launch(path)

        self.ask(Ask(f"Tests found: {len(data['item'])}. Save the recipe as:", "recipe.toml"), save)


def _draft(pasted: str) -> drafting.Table:
    issue = github.parse_issue(pasted)
    return drafting.draft_from_issue(issue) if issue else drafting.draft(pasted)


def _recipe_label(found: Found) -> Text:
    path = os.path.relpath(found.path)
    if found.recipe is None:
        return look.badge("red", f"{path} has mistakes")
    return look.line(f"  {found.recipe.title}") + look.line(f"  {path}", "dim")


def _host_label(name: str, colour: str, lines: list[str]) -> Text:
    return look.badge(colour, name) + look.line(f"  {'; '.join(lines)}", "dim")


def _run_label(run: store.StoredRun, status: str, brief: str) -> Text:
    when = time.strftime("%b %d %H:%M", time.localtime(run.manifest.created))
    word = look.badge(_RUN_COLOURS.get(status, status), brief if brief and status != "cancelled" else status)
    return Text.assemble((f"{when} ", "dim"), word, look.line(f"  {run.manifest.title}"), no_wrap=True)


def _about_recipe(found: Found) -> Text:
    recipe = found.recipe
    if recipe is None:
        return look.text(found.mistakes.replace(f"{found.path}: ", ""), "red") + Text("\ne edits it.", "dim")
    lines = [f"hosts: {', '.join(host.name for host in recipe.hosts)}", *(f"patch: {p.name}" for p in recipe.patches)]
    for unit in recipe.units[:100]:
        lines += [f"{unit.kind}: {unit.name}", *(f"    {test}" for test in unit.tests[:5] if test != unit.name)]
    return Text.assemble(look.text(recipe.title + "\n", "bold"), look.text("\n".join(lines)))


def _about_run(run: store.StoredRun, status: str, brief: str) -> Text:
    manifest = run.manifest
    lines = [f"run {run.id}: {status} {brief}", f"base {manifest.base[:12]} {manifest.base_subject}"]
    lines += [
        *(f"patch: {patch.name}" for patch in manifest.patches),
        *(key.replace(":", ": ", 1) for key in manifest.units[:100]),
    ]
    return Text.assemble(look.text(manifest.title + "\n", "bold"), look.text("\n".join([*lines, manifest.command])))
