"""`setup`'s questions and output, at a terminal."""

import click

from console.cli import terminal
from console.cli.follow import follow
from console.hosts.link import Prompter
from console.report.hosts_text import describe_for_setup
from console.run.control.probe import Probe
from console.run.planning.plan import Plan
from console.run.store.state import RunState
from console.trees.settings import SettingsEdit


class SetupAtTerminal:
    def __init__(self, yes: bool, quiet: bool, verbose: bool) -> None:
        self.prompter: Prompter = terminal.TerminalPrompter()
        self._yes = yes
        self._quiet = quiet
        self._verbose = verbose

    def say(self, text: str) -> None:
        terminal.say(text, err=True)

    def show_probe(self, found: Probe) -> None:
        self.say(describe_for_setup(found))

    def approve(self, edit: SettingsEdit) -> None:
        terminal.approve_settings(edit, self._yes)

    def agrees(self, question: str, diff: list[str]) -> bool:
        self.say("\n".join(["", *diff, ""]))
        return self._yes or terminal.agrees_at_terminal(question)

    def name_packages(self, lacking: str) -> list[str]:
        return []  # the last lines say what to add to the file

    def follow(self, plan: Plan) -> RunState:
        state = RunState(run := plan.save())
        secrets = {run.id: plan.secrets}
        if follow({"": state}, run.id, quiet=self._quiet, verbose=self._verbose, secrets=secrets):
            raise click.Abort
        return state
