"""Takes one job to its end: ships it, starts it, and copies its journal, through any lost links."""

import contextlib
import errno
import os
import threading
import time
from collections.abc import Callable

from console.base.files import full_disk_in, is_disk_full, size_of
from console.base.locks import Lock
from console.base.secrets import Secrets
from console.base.text import one_line, shorten
from console.errors import ConsoleError
from console.hosts.agent_client import AgentClient
from console.hosts.connect import connect
from console.hosts.link import HostError, Prompter, Unreachable
from console.model import events as ev
from console.model.job import Job
from console.model.journal_format import is_event
from console.model.vocabulary import Reason
from console.protocol.calls import Ending, JobStatus
from console.protocol.frames import Frame, FrameKind
from console.providers.provider import Ready
from console.recipe.secrets import masked_error
from console.run.control.job_files import JobFiles
from console.run.control.renting import NotWanted, Renter
from console.run.control.retries import STEADY_SECONDS, Retries
from console.run.control.routes import Route, Routes
from console.run.control.shipping import ship
from console.run.store.jobs import Contact, StoredJob
from console.run.store.recall import unmasked
from console.run.store.rentals import Rental
from console.run.store.state import JobState
from console.schedulers.table import queue_of
from console.trees.repository import Source

MAX_FRUITLESS_STARTS = 6


class _Left(Exception):
    """The controller stops following. The job goes on."""


class Driver(threading.Thread):
    """It may be killed at any moment: another driver goes on from the stored job.

    Of several consoles, one drives a job at a time. When it gives up, the contact says why.
    """

    def __init__(
        self,
        folder: StoredJob,
        masked_job: Job,
        source: Source,
        secrets: Callable[[], Secrets],
        prompter: Prompter,
        routes: Routes | None = None,
        renter: Renter | None = None,
    ) -> None:
        super().__init__(daemon=True)
        self.follows = True
        self.dispatched = threading.Event()
        self._folder = folder
        self._source = source
        self._secrets = secrets
        self._prompter = prompter
        self._masked_job = masked_job
        self._job_name = folder.name_on_host(self._masked_job.run)
        self._leaving = threading.Event()
        self._contact_lock = threading.RLock()
        self._fruitless_starts = 0  # of workers, since the last result came
        self._last_words = ""  # of the last worker that died
        self._retries = Retries(self._masked_job.host.machine.reconnect_timeout)
        self._is_cancelled = threading.Event()  # the mark cannot be made on a full disk
        self._renter = renter
        self._rental: Rental | None = None  # as of the last connection
        host = self._masked_job.host
        self._route = routes.to(host, renter.key if renter else "") if routes else None

    # From other threads

    def start(self) -> None:
        if self._route:
            self._route.join(self)
        super().start()

    def take_up_again(self) -> bool:
        """A job that was given up may have gone on. Returns whether this is such a one."""
        contact = self._folder.contact()
        if not (contact.reason and (contact.is_submitted or contact.lacked_space)):
            return False
        if self._renter and not self._renter.rental:  # it went with its machine
            return False
        self._folder.save_contact(contact._replace(reason=None, detail="", lacked_space=False))
        return True

    def leave(self) -> None:
        self._leaving.set()

    def cancel(self) -> None:
        """The mark stays until some contact with the host delivers it."""
        with self._contact_lock:
            contact = self._folder.contact()
            if contact.is_complete:
                return
            self._is_cancelled.set()
            with contextlib.suppress(OSError):
                self._folder.cancel.touch()
            if not (contact.is_submitted or contact.reason):
                self._give_up(Reason.CANCELLED)

    def abandon(self) -> None:
        self.leave()
        if not self._folder.contact().is_over:
            advice = f"`console cancel {self._masked_job.run}` tries again."
            detail = "" if self._renter else f"The host has not confirmed it. {advice}"
            self._give_up(Reason.CANCELLED, detail)

    def _should_cancel(self) -> bool:
        return self._is_cancelled.is_set() or self._folder.cancel.exists()

    # The contact

    def _change_contact(self, change: Callable[[Contact], Contact]) -> None:
        with self._contact_lock:
            self._folder.save_contact(change(self._folder.contact()))

    def _set_phase(self, phase: str, shipped_bytes: int = 0, is_connecting: bool = False) -> None:
        self._change_contact(lambda contact: contact.in_phase(phase, shipped_bytes, is_connecting))

    def _give_up(self, reason: Reason, detail: str = "") -> None:
        lacked_space = full_disk_in(detail) is not None
        if lacked_space and self._renter:
            detail += " The machine's disk is full. Ask for a larger one."
        elif lacked_space:
            detail += (
                " The host's disk is full. Free some space, as with `console clean`. "
                f"Then `console attach {self._masked_job.run}` goes on."
            )

        def given_up(contact: Contact) -> Contact:
            ended = contact.in_phase("")
            return ended._replace(reason=reason, detail=detail, lacked_space=lacked_space)

        with contextlib.suppress(OSError):  # whoever follows sees that the driver has ended
            self._change_contact(given_up)

    def _fail(self, reason: Reason, detail: str) -> None:
        if self._should_cancel() and (self._renter or not self._folder.contact().is_submitted):
            self._give_up(Reason.CANCELLED)
            return
        secrets = Secrets()
        with contextlib.suppress(ConsoleError):
            secrets = self._secrets()
        self._give_up(reason, masked_error(detail, secrets))

    # In its own thread

    def run(self) -> None:
        lock = Lock(self._folder.lock)
        try:
            if not lock.take_within(0.1):  # a listing may be trying it
                self._wait_for_other_console(lock)
            if self._route:
                self._drive_in_turn(self._route)
            elif not self._folder.contact().is_over:
                self._drive_through_lost_links(self.follows)
        except _Left:
            if lock.is_current():  # or else the contact is another console's to write
                with contextlib.suppress(OSError):
                    self._set_phase("")
        except NotWanted:
            if not self._folder.contact().is_over:
                self._give_up(Reason.CANCELLED)
        except HostError as error:
            self._fail(error.reason, str(error))
        except (ConsoleError, OSError) as error:
            if not is_disk_full(error):  # else the job is left as it is, for `attach`
                self._fail(Reason.SETUP_FAILED, str(error))
        except Exception as error:
            self._fail(Reason.SETUP_FAILED, f"A bug in the console; please report it: {error!r}")
            raise
        finally:
            lock.release()
            if self._route:
                self._route.leave(self)
            self.dispatched.set()

    def _wait_for_other_console(self, lock: Lock) -> None:
        """That one follows the job, and this one reads what it stores. It holds up no other job."""
        if self._route:
            self._route.leave(self)
        while not lock.take():
            if self._folder.contact().is_submitted:
                self.dispatched.set()
            if self._leaving.wait(0.2):
                raise _Left
        if self._route:
            self._route.join(self)

    def _note_dispatched(self) -> None:
        if self._route:
            self._route.note_submitted(self)
        self.dispatched.set()

    def _drive_in_turn(self, route: Route) -> None:
        """A job with no seat is only submitted, or cancelled, and is followed later."""
        if not self._wait_until(lambda: route.may_submit(self)):
            return
        if not (self.follows and route.may_follow(self)):
            self._drive_through_lost_links(follows=False)
            if not (self.follows and self._wait_for_seat(route)):
                return
        self._drive_through_lost_links(follows=True)

    def _wait_for_seat(self, route: Route) -> bool:
        if not self._wait_until(lambda: route.may_follow(self) or self._should_cancel()):
            return False
        if not route.may_follow(self):  # the host must hear of it before the job gets its turn
            route.join_to_submit(self)
            if self._wait_until(lambda: route.may_submit(self)):
                self._drive_through_lost_links(follows=False)
        return self._wait_until(lambda: route.may_follow(self))

    def _wait_until(self, condition: Callable[[], bool]) -> bool:
        """Returns whether the job is still to be driven."""
        while not condition():
            if self._leaving.wait(0.05):
                raise _Left
        return not self._folder.contact().is_over

    def _pause(self, seconds: float) -> None:
        if self._leaving.wait(seconds) or self._folder.contact().is_over:
            raise _Left

    def _tell(self, phase: str) -> None:
        self._pause(0)
        if phase != self._folder.contact().phase:
            self._set_phase(phase)

    def _drive_through_lost_links(self, follows: bool) -> None:
        route = self._route
        self._begin_tries()
        phase = "connect"
        while True:
            if route and route.failure:
                raise Unreachable(f"{str(route.failure).rstrip('.')}. {self._advice()}")
            has_connected, machine = False, None  # in this try
            try:
                job = unmasked(self._masked_job, self._secrets())
                machine = self._wait_for_machine()
                self._set_phase(phase, is_connecting=True)
                shared = route.connection if route else None
                with connect(job.host, self._prompter, shared, machine, self._tell) as agent:
                    self._retries.note_connection()
                    has_connected = True
                    if route:
                        route.has_connected = True
                    self._drive(agent, job, follows)
                    return
            except HostError as error:
                # Giving up would cost the results on a machine that has let us in before.
                has_results = machine and self._folder.contact().machine == self._machine_name
                if not (isinstance(error, Unreachable) or (has_results and not has_connected)):
                    raise
                if self._renter and self._should_cancel():  # giving the machine back ends it too
                    raise
                try:
                    seconds = self._retries.seconds_to_wait(error, self._advice())
                except Unreachable:
                    if route and not (has_connected or route.failure):
                        route.failure = error
                    raise
                phase = "reconnect" if self._retries.has_connected else "connect"
                waiting = "link lost; trying again"
                if self._renter and not has_connected:  # this may last, so it says why
                    cause = masked_error(str(error), self._secrets())
                    phase = waiting = f"waiting for the machine: {shorten(one_line(cause), 300)}"
            self._set_phase(waiting)
            self._pause(seconds)

    def _begin_tries(self) -> None:
        rental = self._renter and self._renter.rental
        is_rented = bool(self._renter) and not (rental and time.time() > rental.deadline)
        has_answered = bool(self._route and self._route.has_connected)
        has_answered |= is_rented and self._folder.contact().is_submitted
        self._retries.begin(has_answered, is_rented)

    def _wait_for_machine(self) -> Ready | None:
        if self._renter is None:
            return None
        earlier = self._rental
        self._rental, machine = self._renter.wait_for_machine(
            self._secrets(),
            self._tell,
            self._pause,
            may_ask=lambda: not (self._should_cancel() or self._folder.contact().is_over),
        )
        if earlier and earlier.name != self._rental.name:
            self._retries = Retries(self._masked_job.host.machine.reconnect_timeout)
            self._begin_tries()
        return machine

    @property
    def _machine_name(self) -> str:
        return self._rental.name if self._rental else ""

    def _advice(self) -> str:
        job = self._masked_job
        if self._renter:
            return "Check the machine's provider and login. `reconnect_timeout` sets the wait."
        if self._folder.contact().is_submitted:
            return f"The job may still be running: `console attach {job.run}` goes on."
        return f"Check that `ssh {job.host.machine.ssh}` works."

    def _drive(self, agent: AgentClient, job: Job, follows: bool) -> None:
        """Each turn follows one worker. One that dies is started again."""
        files, rental = JobFiles(agent, self._job_name, self._folder), self._rental
        if rental and self._folder.contact().machine not in ("", rental.name):
            files.move_to(rental, agent.status(self._job_name, job))
            self._change_contact(lambda old: old._replace(machine=self._machine_name))
        while True:
            status = agent.status(self._job_name, job)
            files.match_hosts(status)
            needs_worker = not (status.is_alive or status.is_done)
            if self._should_cancel():
                agent.cancel(self._job_name)
                # A dead worker is started once more, to put the host in order; not so in a queue.
                if not status.is_submitted or (needs_worker and queue_of(job.host)):
                    self._give_up(Reason.CANCELLED)
                    return
            if needs_worker:
                self._start_worker(agent, job, status)
            self._change_contact(lambda old: old.in_phase("")._replace(is_submitted=True))
            self._note_dispatched()
            if not follows:
                return

            ending = self._copy_journal(agent)
            if ending.is_done:
                if job.host.artifacts:
                    files.fetch_artifacts(self._set_phase, bool(rental and rental.losses))
                self._note_completion()
                return
            if ending.cancelled_in:
                self._give_up(Reason.CANCELLED, f"The job was cancelled in {ending.cancelled_in}.")
                return
            if ending.is_disk_full:
                raise HostError(f"The worker stopped: {os.strerror(errno.ENOSPC)}.")
            self._last_words = ending.worker_log.strip()[-600:]

    def _note_completion(self) -> None:
        sizes = {path.name: size_of(path) for path in (self._folder.events, self._folder.output)}
        self._change_contact(lambda old: old.in_phase("")._replace(is_complete=True, sizes=sizes))

    def _start_worker(self, agent: AgentClient, job: Job, status: JobStatus) -> None:
        def shipped(total: int) -> None:
            if self._leaving.is_set() or self._folder.contact().is_over:
                raise _Left
            self._set_phase("ship", shipped_bytes=total)

        if self._fruitless_starts >= MAX_FRUITLESS_STARTS:
            silent = "It left no message; check the host's memory, disk and `wrap`."
            phase = self._last_phase() or "start"
            raise HostError(
                f"The worker keeps stopping, last at: {phase}. {self._last_words or silent}"
            )
        ship(agent, self._source, job, status, shipped)
        with self._contact_lock:  # a cancel from now on must reach the host
            if self._folder.contact().is_over:
                raise _Left
            self._change_contact(
                lambda old: old._replace(is_submitted=True, machine=self._machine_name)
            )
        self._fruitless_starts += 1
        agent.start_worker(self._job_name, self._masked_job, self._secrets(), status)

    def _last_phase(self) -> str:
        state = JobState(self._folder)
        state.refresh()
        return state.evidence.phase

    def _copy_journal(self, agent: AgentClient) -> Ending:
        folder = self._folder
        has_interrupted = False
        steady_from = time.monotonic() + STEADY_SECONDS

        def listen(frame: Frame) -> None:
            nonlocal has_interrupted
            if frame.payload or time.monotonic() > steady_from:
                self._retries.note_progress()
            if frame.kind is FrameKind.OUTPUT:
                output.write(frame.payload)
                output.flush()
            elif frame.kind is FrameKind.EVENTS:
                events.write(frame.payload)
                events.flush()
                if self._fruitless_starts and _holds_results(frame.payload):
                    self._fruitless_starts = 0
            elif frame.kind is FrameKind.WAITING:
                self._set_phase(frame.body)
            if not has_interrupted and self._should_cancel():
                agent.interrupt()
                has_interrupted = True
            if self._leaving.is_set():
                raise _Left

        with open(folder.events, "ab") as events, open(folder.output, "ab") as output:
            return agent.follow(
                self._job_name,
                events_from=size_of(folder.events),
                output_from=size_of(folder.output),
                listen=listen,
            )


def _holds_results(lines: bytes) -> bool:
    return any(is_event(line, ev.Result) for line in lines.splitlines())
