"""A run's state, read from its stored events. Every view, live or not, reads this."""

import copy
from collections import Counter
from collections.abc import Iterator

from console.errors import ConsoleError
from console.evidence import events as ev
from console.evidence.inquiry import GREEN, PENDING, RED
from console.evidence.judge import Judgement, judge_job, judge_run
from console.evidence.ledger import Ledger
from console.run.store import PartFolder, StoredRun
from console.worker.files import read_from, size_of, write_json

READ_SIZE = 1 << 20
EXIT_CODES = {"green": 0, "red": 1, "undecided": 3, "cancelled": 130}
UNFINISHED = "The job ended before this was decided. Please report that as a bug in the console."


class Part:
    def __init__(self, folder: PartFolder) -> None:
        self.folder = folder
        self.job = folder.job()
        self.contact = folder.contact()
        self.ledger = Ledger()
        self._offset = 0
        self._judgement: Judgement | None = None

    @property
    def name(self) -> str:
        job = self.job
        return job.host.name + (f"/{job.shard + 1}" if job.host.shards > 1 and not job.targets else "")

    @property
    def is_explanation(self) -> bool:
        return bool(self.job.targets)

    @property
    def halt(self) -> ev.Halted | None:
        gave_up = ev.Halted(self.contact.reason, self.contact.detail) if self.contact.reason else None
        return self.ledger.halt or gave_up

    @property
    def phase(self) -> str:
        if self.contact.over:
            return self.halt.reason if self.halt else "done"
        return self.contact.phase or self.ledger.phase.text or "start"

    def refresh(self) -> bool:
        contact = self.folder.contact()  # read first, so that "over" covers the events read below
        changed, self.contact = contact != self.contact, contact
        if size_of(self.folder.events) < self._offset:  # the host lost the end of its journal
            self.ledger, self._offset, changed = Ledger(), 0, True
        while data := read_from(self.folder.events, self._offset, READ_SIZE):
            try:
                for event in ev.decode_lines(data):
                    self.ledger.apply(event)
            except (ValueError, KeyError, TypeError) as error:
                raise ConsoleError(f"{self.folder.events} is damaged ({error!r}). Run the recipe again.") from None
            self._offset += len(data)
            changed = True
        if changed:
            self._judgement = None
        return changed

    def judge(self) -> Judgement:
        if self._judgement is None:
            ledger = copy.copy(self.ledger)
            ledger.halt = self.halt or (ev.Halted("setup_failed", UNFINISHED) if ledger.finished else None)
            self._judgement = judge_job(self.job, ledger)
        return self._judgement


class RunState:
    def __init__(self, run: StoredRun) -> None:
        self.run, self.manifest = run, run.manifest
        self.parts: list[Part] = []
        self._judgement: Judgement | None = None
        self.refresh()

    def refresh(self) -> bool:
        self.parts += [Part(folder) for folder in self.run.parts()[len(self.parts) :]]
        changed = [part.refresh() for part in self.parts]
        if any(changed):
            self._judgement = None
        return any(changed)

    @property
    def main_parts(self) -> list[Part]:
        return [part for part in self.parts if not part.is_explanation]

    @property
    def host_names(self) -> list[str]:
        return list(dict.fromkeys(part.job.host.name for part in self.main_parts))

    def parts_on(self, host: str) -> list[Part]:
        return [part for part in self.main_parts if part.job.host.name == host]

    @property
    def over(self) -> bool:
        return all(part.contact.over for part in self.parts)

    @property
    def judgement(self) -> Judgement:
        if self._judgement is None:
            onlookers = {part.job.host.name for part in self.parts if part.job.host.reproduce_only}
            self._judgement = judge_run([part.judge() for part in self.parts], self.manifest.units, onlookers)
        return self._judgement

    @property
    def status(self) -> str:
        """green, red, undecided, cancelled or pending."""
        if any(result.reason == "cancelled" for result in self.judgement.results):
            return "cancelled"
        return self.judgement.colour if self.judgement.colour in (GREEN, RED, PENDING) else "undecided"

    @property
    def exit_code(self) -> int | None:
        return EXIT_CODES.get(self.status)

    @property
    def progress(self) -> tuple[int, int]:
        working = [part.ledger for part in self.parts if not part.contact.over] or [p.ledger for p in self.parts]
        return sum(ledger.results_seen for ledger in working), sum(ledger.results_expected() for ledger in working)

    def running(self) -> Iterator[tuple[Part, str, ev.Began]]:
        """The tests that are running now, each with its side."""
        for part in self.parts:
            if not part.contact.over:
                for process, began in list(part.ledger.running.items()):
                    yield part, part.ledger.launches[process].label, began

    def notices(self) -> list[str]:
        several = len(self.host_names) > 1
        own = [f"{p.job.host.name}: {text}" if several else text for p in self.parts for text in p.ledger.notices]
        return list(dict.fromkeys(self.manifest.notices + own))

    def remember_outcome(self) -> None:
        if self.over and not self.run.is_bundle:
            judged = self.judgement
            outcomes = Counter(item.outcome for item in judged.items if not item.excuse)
            outcomes.update(c.kind for sweep in judged.sweeps for c in sweep.changes if c.colour != GREEN)
            brief = {"status": self.status, "exit_code": self.exit_code, "outcomes": outcomes}
            write_json(self.run.path / "outcome.json", brief)
