"""A run's state, read from its stored files. Every view, live or not, reads this."""

import contextlib
import copy
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from console import VERSION
from console.base.exit_codes import ExitCode
from console.base.files import read_lines, size_of
from console.base.text import listed
from console.errors import ConsoleError
from console.judge.earlier_runs import earlier_runs, on_same_trees
from console.judge.job_evidence import JobEvidence
from console.model import events as ev
from console.model import journal_format
from console.model.job import Lane, Trial, Variant, split_question_key
from console.model.vocabulary import Colour, Reason
from console.questions.judgement import Judgement, judge_job, judge_run, stands
from console.run.store.jobs import Damaged, StoredJob
from console.run.store.rentals import Rental, all_rentals
from console.run.store.runs import Brief, StoredRun

READ_SIZE = 1 << 20
_EXIT_CODES = {
    Colour.GREEN: ExitCode.GREEN,
    Colour.RED: ExitCode.RED,
    Colour.UNDECIDED: ExitCode.UNDECIDED,
    Colour.CANCELLED: ExitCode.CANCELLED,
}
_ENDED_EARLY = ev.JobHalted(
    Reason.SETUP_FAILED,
    "The job ended before this was decided. Please report that as a bug in the console.",
)


class JobState:
    """One job as of the last `refresh`. It is judged by the same code as on its host."""

    def __init__(self, folder: StoredJob) -> None:
        self.folder = folder
        self.job = folder.job()
        self.contact = folder.contact()
        self.evidence = JobEvidence()
        self._bytes_read = 0
        self._judgement: Judgement | None = None

    @property
    def name(self) -> str:
        job = self.job
        if job.host.machine.shards > 1 and not job.is_explanation:
            return f"{job.host.lane}/{job.shard + 1}"
        return str(job.host.lane)

    @property
    def halt(self) -> ev.JobHalted | None:
        """Why the worker stopped early, or else why the controller gave up."""
        if self.evidence.halt:
            return self.evidence.halt
        if self.contact.reason:
            return ev.JobHalted(self.contact.reason, self.contact.detail)
        return None

    @property
    def has_untold_failure(self) -> bool:
        """The controller gave it up when all was decided, as in `teardown`."""
        if not (self.contact.reason and self.contact.detail) or self.job.is_explanation:
            return False
        return all(answer.reason is not self.contact.reason for answer in self.judgement.answers)

    @property
    def may_have_left_checkout(self) -> bool:
        was_given_up = self.contact.is_submitted and self.contact.reason
        has_begun = self.evidence.phase and not self.evidence.is_finished
        return bool(self.job.host.machine.checkout and was_given_up and has_begun)

    @property
    def phase(self) -> str:
        """For people. Empty before anything has happened."""
        if not self.contact.is_over:
            return self.contact.phase or self.evidence.phase
        return self.halt.reason if self.halt else "done"

    @property
    def phase_with_progress(self) -> str:
        if self.contact.shipped_bytes > 1e5 and not self.contact.is_over:
            return f"{self.phase} ({self.contact.shipped_bytes / 1e6:.1f} MB)"
        return self.phase or "start"

    def refresh(self) -> bool:
        """Returns whether anything has changed."""
        contact = self.folder.contact()  # read first, so that `is_over` covers the events below
        has_changed = contact != self.contact
        self.contact = contact
        if size_of(self.folder.events) < self._bytes_read:  # the host lost the end of its journal
            self.evidence = JobEvidence()
            self._bytes_read = 0
            has_changed = True
        while lines := read_lines(self.folder.events, self._bytes_read, READ_SIZE):
            self._apply(lines)
            self._bytes_read += len(lines)
            has_changed = True
        if has_changed:
            self._judgement = None
        return has_changed

    def _apply(self, lines: bytes) -> None:
        try:
            for event in journal_format.decode_lines(lines):
                self.evidence.apply(event)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Damaged(self.folder.events, repr(error)) from None

    @property
    def judgement(self) -> Judgement:
        if self._judgement is None:
            self._judgement = judge_job(self.job, self._evidence_with_halt())
        return self._judgement

    def _evidence_with_halt(self) -> JobEvidence:
        evidence = copy.copy(self.evidence)
        evidence.halt = self.halt
        if evidence.is_finished and not evidence.halt:
            evidence.halt = _ENDED_EARLY  # counts only for an answer that still has requests
        return evidence

    def stands(self, trial: Trial) -> bool:
        return trial.standing is not None and stands(trial, self._evidence_with_halt())


class RunningTest(NamedTuple):
    job: JobState
    label: str
    began: ev.Began


class RunState:
    """All of a run's jobs as of the last `refresh`. It only reads files, and contacts no host."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self.manifest = run.manifest
        self.jobs: list[JobState] = []
        self._judgement: Judgement | None = None
        run.refuse_if_damaged()
        brief = run.brief
        self.refresh()
        # A run of format 1 does not list its jobs, so only this shows that it has lost the last.
        was_not_green = brief and brief.status is not Colour.GREEN
        if was_not_green and not run.manifest.job_folders and self.colour is Colour.GREEN:
            raise Damaged(run.path, "it lacks the part that was not green")

    def refresh(self) -> bool:
        """Returns whether anything has changed."""
        new = self.run.jobs()[len(self.jobs) :]  # `explain` adds some
        self.jobs += [JobState(folder) for folder in new]
        changes = [job.refresh() for job in self.jobs]
        if any(changes):
            self._judgement = None
        return any(changes)

    @property
    def main_jobs(self) -> list[JobState]:
        """All but those of `explain`."""
        return [state for state in self.jobs if not state.job.is_explanation]

    @property
    def host_names(self) -> list[str]:
        return list(dict.fromkeys(state.job.host.name for state in self.main_jobs))

    @property
    def lanes(self) -> list[Lane]:
        return list(dict.fromkeys(state.job.host.lane for state in self.main_jobs))

    @property
    def variants(self) -> list[Variant]:
        """As far as they were in effect. A run with none has the one with no name."""
        return list({s.job.host.variant.name: s.job.host.variant for s in self.main_jobs}.values())

    @property
    def names_lanes(self) -> bool:
        """Whether a result must say where it is from."""
        return len(self.lanes) > 1 or bool(self.manifest.variants)

    def jobs_on(self, lane: Lane) -> list[JobState]:
        return [state for state in self.main_jobs if state.job.host.lane == lane]

    @property
    def is_over(self) -> bool:
        return all(job.contact.is_over for job in self.jobs)

    def refuse_unless_over(self) -> None:
        if not self.is_over:
            raise ConsoleError(
                f"Run {self.run.id} has not ended. "
                f"`console attach {self.run.id}` follows it to its end."
            )

    @property
    def judgement(self) -> Judgement:
        if self._judgement is None:
            hosts = [state.job.host for state in self.jobs]
            self._judgement = judge_run(
                [job.judgement for job in self.jobs],
                question_order=self.manifest.questions,
                reproduce_only_hosts={host.name for host in hosts if host.reproduce_only},
            )
        return self._judgement

    @property
    def colour(self) -> Colour:
        reasons = [answer.reason for answer in self.judgement.answers]
        if Reason.CANCELLED in reasons + [reach.reason for reach in self.judgement.reach]:
            return Colour.CANCELLED
        colour = self.judgement.colour
        has_ended = all(job.contact.is_over or job.evidence.is_finished for job in self.main_jobs)
        if colour is Colour.GREEN and not has_ended:  # a process may yet die at its exit
            return Colour.PENDING
        return colour

    @property
    def exit_code(self) -> ExitCode | None:
        """None while it is pending. A machine that may still cost money keeps it from being 0."""
        code = _EXIT_CODES.get(self.colour)
        return ExitCode.UNDECIDED if code is ExitCode.GREEN and self.unreturned() else code

    @property
    def rents_machines(self) -> bool:
        return not self.run.is_bundle and any(job.job.host.machine.provider for job in self.jobs)

    def unreturned(self) -> list[Rental]:
        if not self.rents_machines:
            return []
        return [rental for rental in all_rentals() if rental.problem and self.run.id in rental.runs]

    @property
    def progress(self) -> tuple[int, int]:
        """How many results have come, and how many are expected."""
        jobs = [job for job in self.jobs if not job.contact.is_over] or self.jobs
        done = sum(job.evidence.results_seen for job in jobs)
        return done, sum(job.evidence.results_expected() for job in jobs)

    def running(self) -> Iterator[RunningTest]:
        for job in self.jobs:
            if not job.contact.is_over:
                for began in list(job.evidence.running.values()):
                    yield RunningTest(job, job.evidence.launches[began.process].label, began)

    def notices(self) -> list[str]:
        notices = [*self._on_rerun(), *self.manifest.notices]
        notices[:0] = [
            f"The machine of {rental.host.name} was not given back. `console clean` tries again."
            for rental in self.unreturned()
        ]
        names_lanes = self.names_lanes
        for state in self.jobs:
            prefix = f"{state.job.host.lane}: " if names_lanes else ""
            notices += [prefix + text for text in state.evidence.notices]
            if state.has_untold_failure:
                notices.append(f"{prefix}The job did not end in order. {state.contact.detail}")
            if state.may_have_left_checkout:
                checkout = state.job.host.machine.checkout
                notices.append(
                    f"{prefix}The checkout {checkout} may still be borrowed. "
                    f"`console attach {self.run.id}`, or the next run there, restores it."
                )
        return list(dict.fromkeys(notices))

    def _on_rerun(self) -> Iterator[str]:
        names: dict[str, list[str]] = {}  # of what stands, by the run that it stands from
        left_out = self.left_out
        for state in self.main_jobs:
            lane = state.job.host.lane
            for trial in state.job.trials:
                if trial.standing and state.stands(trial):
                    name = split_question_key(trial.question)[1]
                    if trial.question not in left_out:
                        name += f" with {trial.patch} on {lane}"
                    names.setdefault(trial.standing.run, []).append(name)
                elif trial.standing and state.evidence.described:
                    yield f"{lane} has changed, so what was green there must run again."
            asked = {answer.question.key for answer in state.judgement.answers}
            earlier = earlier_runs(state.job, state.evidence)
            if state.evidence.described and earlier != on_same_trees(state.job):
                yield f"The software on {lane} has changed, so its earlier runs do not count."
            if runs := list(dict.fromkeys(run.run for run in earlier if run.question in asked)):
                way_out = "" if self.manifest.options.is_verify else " `console run` starts afresh."
                yield (
                    f"The runs of {listed(runs, 3)} on the same trees count too, unless their "
                    f"error was the host's.{way_out}"
                )
        for run, own in names.items():
            yield f"Green in run {run} and not run again: {listed(list(dict.fromkeys(own)))}."

    @property
    def left_out(self) -> list[str]:
        """The questions that a rerun did not repeat, with any patch or on any host."""
        trials = [(state, trial) for state in self.main_jobs for trial in state.job.trials]
        standing = {trial.question for _, trial in trials}
        standing -= {trial.question for state, trial in trials if not state.stands(trial)}
        return [*self.manifest.left_out, *(k for k in self.manifest.questions if k in standing)]

    @property
    def stands_for(self) -> str:
        """The run before, if this is a rerun which found that all of that still holds."""
        return self.manifest.rerun_of if self.is_over and not self.judgement.answers else ""

    def halt_details(self) -> list[str]:
        return [f"{j.name}: {j.halt.detail}" for j in self.jobs if j.halt and j.halt.detail]

    @property
    def brief(self) -> Brief:
        outcomes: Counter[str] = Counter()
        for answer in self.judgement.answers:
            outcomes.update(answer.listed_verdicts())
        code = _EXIT_CODES.get(self.colour)
        return Brief(self.colour, code, outcomes, VERSION, self.left_out, self.stands_for)

    @property
    def recorded(self) -> Brief | None:
        """What another release made of this run, if this one reads its evidence otherwise."""
        old = self.run.brief
        if old is None or old.is_current or not self.is_over:
            return None
        now = self.brief
        return None if (old.status, old.outcomes) == (now.status, now.outcomes) else old

    def save_brief(self) -> None:
        if not self.is_over or self.run.is_bundle:
            return
        if (old := self.run.brief) is None or old.is_current:
            with contextlib.suppress(OSError):  # it only makes listings quick
                self.run.save_brief(self.brief)
