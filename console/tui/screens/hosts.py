"""Choosing a host, and the form that adds one."""

from collections.abc import Callable
from pathlib import Path

from console.authoring.saved_hosts import FORM_KEYS, HostDraft, name_for, saved_table
from console.base.secret_values import secrets_in_command
from console.errors import ConsoleError
from console.recipe.hosts import saved_hosts
from console.recipe.project import ProjectFile, project_around, without_unapproved_edit
from console.report.hosts_text import describe_for_setup
from console.run.control.probe import Probe, probe
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Buttons, Reply
from console.tui.screens.forms import Answers, Field, Form
from console.tui.screens.setup import Setup

_SEPARATOR = "\n"


def host_field(page: Page) -> Field:
    """Its default is the marked hosts, or else the project's. `hosts_in` reads its answer."""
    project = without_unapproved_edit(project_around(Path.cwd()))
    names = [host.name for host in saved_hosts([], project)]
    own = project.data.get("hosts", "local")
    usual = [own] if isinstance(own, str) else own
    groups = [page.console_app.marked_hosts, usual, *([name] for name in names)]
    choices = {
        # The project's own hosts need no flag.
        "" if group == usual else _SEPARATOR.join(group): ", ".join(group)
        + (" (this machine)" if group == ["local"] else "")
        for group in groups
        if group
    }
    return Field("hosts", "Run on", choices=choices)


def hosts_in(answers: Answers) -> list[str]:
    return list(filter(None, answers["hosts"].split(_SEPARATOR)))


class HostForm(Form[Probe]):
    """Saves a host only once it has answered."""

    BUSY = "Connecting…"

    def __init__(self, page: Page, name: str, then: Callable[[Probe], object]) -> None:
        self._prompter = page.console_app.prompter
        self._edited = name
        saved = saved_table(name)
        value = {key: str(saved.get(key, "")) for key in FORM_KEYS}
        # One line cannot show a script, and no screen should show a token.
        is_hidden = "\n" in value["activate"] or any(secrets_in_command(value["activate"]))
        self._kept = {"activate"} if is_hidden else set()
        fields = [
            Field(
                "ssh",
                "SSH destination",
                value["ssh"] or ("" if saved else name),
                "me@gpu-box, or a name from your SSH config",
            ),
            Field("name", "Name", name, "optional: what to call it here"),
            Field("activate", "Activate", "", "not shown; it stays unless you type another")
            if is_hidden
            else Field(
                "activate", "Activate", value["activate"], "optional: source ~/venv/bin/activate"
            ),
            Field("python", "Python", value["python"], "optional: python3"),
            Field("ssh_config", "SSH config file", value["ssh_config"], "optional: ~/.ssh/config"),
        ]
        question = (
            f"Change the host {name}." if name else "Add a host: a machine that you reach with ssh."
        )
        fields = [field for field in fields if not (name and field.name == "name")]
        super().__init__(
            f"{question} Tab moves between fields.", fields, "Connect and save", self._try, then
        )

    def _try(self, answers: Answers) -> Probe:
        name = self._edited or answers["name"] or name_for(answers["ssh"])
        if not name:
            raise ConsoleError("Type the SSH destination, such as me@gpu-box.")
        if name != self._edited and (name == "local" or saved_table(name)):
            raise ConsoleError(f"There is a host named {name} already. Give this one another name.")
        draft = HostDraft(
            name, {key: answers[key] for key in FORM_KEYS if answers[key] or key not in self._kept}
        )
        found = probe(draft.host(), self._prompter)
        if found.error:
            start = (
                "Connected, but it cannot be used" if found.is_reachable else "Could not connect"
            )
            raise ConsoleError(f"{start}: {found.error}")
        if self.is_attached:  # or the user has closed the form meanwhile
            draft.save()
        return found


def edit_host(page: Page, name: str, then: Callable[[str], object], root: Path | None) -> None:
    """With no name, a new one. `then` gets its name once it is saved, and perhaps set up.

    `root` is the clone for which setup is offered, if there is one.
    """

    def offer_setup(found: Probe) -> None:
        def answered(reply: str | None) -> None:
            if reply is Reply.YES:
                set_up_host(page, found.name, lambda _: then(found.name), root)
            else:
                then(found.name)

        question = (
            f"Saved. {describe_for_setup(found._replace(note=''))}\n\n"
            f"Set up {found.name} for this project now? That installs what the tests need, in a "
            "folder of its own. You will see the settings first."
        )
        if root:
            page.app.push_screen(Buttons(question, Reply, default=Reply.YES), answered)
        else:
            then(found.name)

    page.open(lambda: HostForm(page, name, offer_setup))


def set_up_host(
    page: Page, name: str, then: Callable[[bool], object], root: Path | None = None
) -> None:
    """`then` hears whether it is ready."""

    def closed(reply: str | None) -> None:
        then(reply is Reply.YES)

    page.app.push_screen(Setup(page.console_app, name, root), closed)


def clone_of(project: ProjectFile) -> Path | None:
    """A plain folder, or a `repo` on another machine, cannot be set up."""
    return project.root if project.root and (project.root / ".git").exists() else None
