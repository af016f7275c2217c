"""Home's pane of hosts: each device, who holds it, and what waits."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from rich.text import Text

from console.base.text import counted
from console.hosts.link import Prompter
from console.hosts.sharing import SharedConnection
from console.model.job import Host
from console.model.vocabulary import Colour
from console.recipe.hosts import hosts_file
from console.report.hosts_text import describe_probe, use_of
from console.report.rentals_text import describe_rental
from console.report.views.board import age
from console.report.wording import describe_device
from console.run.control.probe import Probe, probe
from console.run.store.index.listing import Listed
from console.run.store.rentals import Rental
from console.run.store.runs import RUN_ID
from console.tui import look
from console.tui.board.pane import PaneRow
from console.tui.board.survey import Facts

HOST_COLUMNS = ["State"]
PROBE_SECONDS = 60
SOONEST_SECONDS = 5  # after a job has begun or ended there. A probe disturbs a measure a little


@dataclass
class WatchedHost:
    host: Host
    found: Probe | None = None
    probed_at: float = 0
    is_probing: bool = False
    jobs_seen: object = None  # the user's own, at the last probe
    connection: SharedConnection = field(default_factory=SharedConnection)

    def start_probe(self, prompter: Prompter, facts: Facts) -> Callable[[], Probe]:
        """Returns the slow part, whose result `take` wants."""
        self.is_probing, self.jobs_seen = True, self._own_jobs(facts)
        return lambda: probe(self.host, prompter, shared=self.connection)

    def take(self, found: Probe) -> None:
        self.found, self.probed_at, self.is_probing = found, time.monotonic(), False

    def is_due(self, facts: Facts) -> bool:
        """A host that refused is not asked again, since that can lock its user out."""
        if self.is_probing or not (self.found and self.found.is_reachable):
            return False
        has_news = self._own_jobs(facts) != self.jobs_seen
        return time.monotonic() - self.probed_at > (SOONEST_SECONDS if has_news else PROBE_SECONDS)

    def _own_jobs(self, facts: Facts) -> dict[str, bool]:
        """Whether each run's job waits."""
        return {job.run.id: job.is_waiting for job in facts.jobs if job.host == self.host.name}

    def jobs(self, facts: Facts, waiting: bool) -> list[str]:
        """The user's own as their journals have them, and then the others' as last probed."""
        names = [
            _name_of(job.run)
            for job in facts.jobs
            if job.host == self.host.name and job.is_waiting == waiting
        ]
        holders = (self.found.waiting if waiting else self.found.working) if self.found else []
        return names + [holder for holder in holders if not _run_of(holder, facts)]


def _name_of(run: Listed) -> str:
    return os.path.basename(run.recipe_path) if run.recipe_path else run.heading


def _run_of(holder: str, facts: Facts) -> Listed | None:
    """The user's own run that a lock's holder names."""
    found = RUN_ID.search(holder)
    return next((run for run in facts.runs if run.id == found[0]), None) if found else None


def _state_of(watched: WatchedHost) -> tuple[Colour | None, str]:
    found = watched.found
    if found is None:
        return (Colour.PENDING, "probing") if watched.is_probing else (None, "Enter probes it")
    if not found.is_ready:
        return Colour.RED, look.prose("; ".join(describe_probe(found))).plain
    if found.on_demand:
        return Colour.GREEN, "on demand"
    usable = [device for device in found.devices if not device.is_integrated]
    free = sum(not (device.holder or device.busy or device.problem) for device in usable)
    return Colour.GREEN, "ready, " + (
        f"{free} of {counted(len(usable), 'GPU')} free" if usable else "no GPU"
    )


def _held_by(name: str, facts: Facts) -> list[Rental]:
    return [rental for rental in facts.rentals if rental.host.name == name]


def _about_rental(rental: Rental) -> str:
    since = time.strftime("%b %d %H:%M", time.localtime(rental.since))
    return f"{'NOT GIVEN BACK: ' if rental.problem else ''}since {since}: {rental.title}"


def host_rows(hosts: dict[str, WatchedHost], facts: Facts) -> list[PaneRow]:
    rows = []
    for name, watched in sorted(hosts.items(), key=lambda pair: pair[0] == "local"):
        colour, state = _state_of(watched)
        by_word = {
            word: jobs
            for word, waiting in (("at work", False), ("waiting", True))
            if (jobs := watched.jobs(facts, waiting))
        }
        counts = "".join(f" · {len(jobs)} {word}" for word, jobs in by_word.items())
        summary = look.line(state, "dim") + look.line(counts, "not dim")
        rows.append(PaneRow((name, ""), [look.badge(colour, name), summary]))
        details = [("held", _about_rental(rental)) for rental in _held_by(name, facts)]
        for device in watched.found.devices if watched.found else []:
            run = _run_of(device.holder, facts)
            use = use_of(device._replace(holder=_name_of(run)) if run else device)
            details.append((f"GPU {device.number}", f"{device.model}: {use}"))
        details += [(word, ", ".join(jobs)) for word, jobs in by_word.items()]
        for number, (what, says) in enumerate(details):
            cells = [look.line(f"    {what}", "dim"), look.line(says)]
            rows.append(PaneRow((name, str(number)), cells, is_detail=True))
    return rows


def about_host(watched: WatchedHost, facts: Facts) -> Text:
    host, found = watched.host, watched.found
    title = look.text(f"{host.name} ({host.machine.ssh or 'on demand'})", "bold")
    lines = [_state_of(watched)[1]]
    if found:
        title += Text(f"  probed: {age(time.monotonic() - watched.probed_at)}", "not bold dim")
        devices = tuple(describe_device(device) for device in found.devices)
        lines = [
            line
            for line in describe_probe(found._replace(working=[], waiting=[]))
            if not any(device in line for device in devices)
        ]
        lines += devices
    lines += map(describe_rental, _held_by(host.name, facts))
    hint = (
        "space sends your runs to this host. S sets it up for this project. H adds another host, "
        f"and e changes this one. Hosts are kept in {hosts_file()}."
    )
    return Text("\n").join([title, *map(look.prose, lines), look.text(hint, "dim")])
