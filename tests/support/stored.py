"""Stored runs that are planned with real git, and whose results are drawn and not run."""

import json

from click.testing import CliRunner

from console.base.secrets import Secrets
from console.cli.main import console
from console.model import events as ev
from console.recipe.load import load_recipe
from console.recipe.model import Options
from console.run.planning.plan import make_plan
from console.run.store.jobs import Contact
from console.run.store.state import RunState
from console.worker.job.journal import Journal
from tests.support.project import AREA
from tests.support.simulation import simulate

FAILS = {"status": "failed", "message": "assert 7 == 10", "trace": "E  assert 7 == 10"}


def fixes(side, test):
    return "passed" if side.startswith(("patched", "untriggered")) else FAILS


def never_fixes(side, test):
    return FAILS


def store(recipe, draw=fixes, tests=(AREA,), python="3.12.1", events=(), by_host=None, **options):
    """`draw(side, test)` gives a result. A side is `base`, or such as `patched fix`."""
    run = make_plan(load_recipe(recipe, Options(**options))).save()
    return finish(run, draw, tests, python, events, by_host)


def finish(run, draw=fixes, tests=(AREA,), python="3.12.1", events=(), by_host=None):
    """`by_host(name)` gives a host's own `draw` and `events`."""
    for folder in run.jobs():
        job, journal = folder.job(), Journal(folder, Secrets())
        if by_host:
            draw, events = by_host(job.host.name)
        names = {}
        for trial in job.trials:
            for side, tree in trial.sides.items():
                names.setdefault(tree, side if side == "base" else f"{side} {trial.patch}")
        simulate(
            job,
            lambda one, names=names, draw=draw: draw(names[one.tree], one.test),
            collect=lambda tree: list(tests),
            events=[ev.HostDescribed("box", python, "python"), *events],
            evidence=_Recording(journal, job),
        )
        journal.emit(ev.JobFinished())
        folder.save_contact(Contact(is_submitted=True, is_complete=True))
    state = RunState(run)
    state.save_brief()
    return state


class _Recording:
    """Evidence that is also written down. A traced run executes every changed line."""

    def __init__(self, journal, job):
        self._journal, self._job, self._evidence = journal, job, journal.evidence

    def apply(self, event):
        self._journal.emit(event)
        if isinstance(event, ev.ProcessLaunched) and event.bucket == "traced":
            patch = next(patch for patch in self._job.patches if patch.commit == event.tree)
            lines = {code.path: code.lines for code in patch.changed_code}
            self._journal.emit(ev.LinesRan(event.process, lines))

    def __getattr__(self, name):
        return getattr(self._evidence, name)


def said(*arguments):
    """What a command prints, from within this process."""
    done = CliRunner().invoke(console, list(map(str, arguments)), catch_exceptions=False)
    return done.stdout


def listed(*arguments):
    return json.loads(said(*arguments, "--json"))
